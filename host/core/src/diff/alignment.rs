//! Two lists side by side, and the names of their elements.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::pairing;
use crate::path::Step;
use crate::path::naming::find_key;
use crate::value::{Text, Value};

/// An element's position in the old list and in the new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    pub old: Option<usize>,
    pub new: Option<usize>,
}

type Lists<'a> = (&'a [Value], &'a [Value]);

impl Pair {
    pub fn values<'a>(self, (old, new): Lists<'a>) -> (Option<&'a Value>, Option<&'a Value>) {
        (self.old.and_then(|at| old.get(at)), self.new.and_then(|at| new.get(at)))
    }
}

pub struct Alignment {
    /// In the new order, each removed element after its old predecessor.
    pairs: Vec<Pair>,
    old_to_new: Vec<Option<usize>>,
    new_to_old: Vec<Option<usize>>,
    /// Where every element has a name: the field that holds it (none for scalars), and the pair of each name.
    names: Option<(Option<Text>, HashMap<Value, Pair>)>,
    /// For each field that has been picked by, the pairs that have each value there.
    picked: Mutex<HashMap<Option<Text>, PairsByValue>>,
}

type PairsByValue = HashMap<Value, Vec<Pair>>;

impl Alignment {
    pub fn new(old: &[Value], new: &[Value]) -> Self {
        let several = old.len() > 1 || new.len() > 1;
        let key = several.then(|| pairing::identity_field(old, new)).flatten();
        let mut alignment = Self::from_partners(old.len(), pairing::partners(old, new, key.as_deref()));
        if key.is_some() || (several && old.iter().chain(new).all(Value::is_scalar)) {
            let name_of = |pair: &Pair| {
                let (old, new) = pair.values((old, new));
                name(old.or(new)?, key.as_deref()).map(|name| (name.clone(), *pair))
            };
            let names: HashMap<_, _> = alignment.pairs.iter().filter_map(name_of).collect();
            if names.len() == alignment.pairs.len() {
                alignment.names = Some((key, names));
            }
        }
        alignment
    }

    fn from_partners(old_length: usize, new_to_old: Vec<Option<usize>>) -> Self {
        let mut old_to_new = vec![None; old_length];
        for (new, old) in new_to_old.iter().enumerate() {
            if let Some(old) = old {
                old_to_new[*old] = Some(new);
            }
        }
        let removed_from = |start: usize| {
            let run = (start..old_length).take_while(|&at| old_to_new[at].is_none());
            run.map(|at| Pair { old: Some(at), new: None })
        };
        let mut pairs: Vec<Pair> = removed_from(0).collect();
        for (new, &old) in new_to_old.iter().enumerate() {
            pairs.push(Pair { old, new: Some(new) });
            pairs.extend(old.into_iter().flat_map(|old| removed_from(old + 1)));
        }
        Self { pairs, old_to_new, new_to_old, names: None, picked: Mutex::default() }
    }

    /// The same lists, with these pairs forced and the pairs that contradict them broken up.
    pub(crate) fn forcing(&self, forced: &[Pair]) -> Self {
        let mut new_to_old = self.new_to_old.clone();
        for pair in forced {
            if let Some(former) = pair.old.and_then(|old| self.old_to_new[old])
                && new_to_old[former] == pair.old
            {
                new_to_old[former] = None;
            }
            if let Some(new) = pair.new {
                new_to_old[new] = pair.old;
            }
        }
        Self::from_partners(self.old_to_new.len(), new_to_old)
    }

    pub fn pairs(&self) -> &[Pair] {
        &self.pairs
    }

    /// The old position of each new element.
    pub fn new_to_old(&self) -> &[Option<usize>] {
        &self.new_to_old
    }

    pub(crate) fn has(&self, pair: Pair) -> bool {
        pair.old.is_none_or(|old| self.old_to_new[old] == pair.new)
            && pair.new.is_none_or(|new| self.new_to_old[new] == pair.old)
    }

    pub fn is_reordered(&self) -> bool {
        !self.new_to_old.iter().flatten().is_sorted()
    }

    /// The canonical step for one of this alignment's pairs.
    pub(crate) fn label(&self, pair: Pair, lists: Lists<'_>, by_old_position: bool) -> Step {
        let (old, new) = pair.values(lists);
        if let Some((field, _)) = &self.names
            && let Some(equals) = old.or(new).and_then(|item| name(item, field.as_deref()))
        {
            return Step::Pick { field: field.clone(), equals: equals.clone() };
        }
        match (pair.old, pair.new) {
            (Some(old), _) if by_old_position => Step::Was(old),
            (Some(old), Some(new)) if old == new => Step::Index(old),
            (Some(old), None) if old >= lists.1.len() => Step::Index(old),
            (None, Some(new)) if new >= lists.0.len() => Step::Index(new),
            (Some(old), _) => Step::Was(old),
            (None, new) => Step::Added(new.unwrap_or_default()),
        }
    }

    /// The pairs that a step names. A position or a pick can name a pair that the alignment did not make.
    pub(crate) fn select(&self, step: &Step, old: &[Value], new: &[Value]) -> Vec<Pair> {
        let within = |list: &[Value], at: usize| (at < list.len()).then_some(at);
        let pair = match (step, &self.names) {
            (Step::Index(at), _) => Some(Pair { old: within(old, *at), new: within(new, *at) }),
            (Step::Was(at), _) => within(old, *at).map(|at| Pair { old: Some(at), new: self.old_to_new[at] }),
            (Step::Added(at), _) => within(new, *at).map(|at| Pair { old: self.new_to_old[at], new: Some(at) }),
            (Step::Pick { field, equals }, Some((key, names))) if field == key => names.get(equals).copied(),
            (Step::Pick { field, equals }, _) => return self.pick(field, equals, (old, new)),
            _ => None,
        };
        pair.into_iter().filter(|pair| pair.old.is_some() || pair.new.is_some()).collect()
    }

    /// Of a step that has been selected. The lists have only so many fields to index, but a policy can make up others.
    pub(crate) fn cost_of(&self, step: &Step) -> u64 {
        let Step::Pick { field, .. } = step else { return 1 };
        let picked = self.picked.lock().unwrap_or_else(PoisonError::into_inner);
        if picked.get(field).is_some_and(PairsByValue::is_empty) { self.pairs.len() as u64 } else { 1 }
    }

    fn pick(&self, field: &Option<Text>, equals: &Value, (old, new): Lists<'_>) -> Vec<Pair> {
        let index = || {
            let mut index = PairsByValue::default();
            for pair in &self.pairs {
                let (old, new) = pair.values((old, new));
                let [old, new] = [old, new].map(|item| picked_by(field.as_ref(), item?));
                for value in old.into_iter().chain(new.filter(|new| old != Some(new))) {
                    index.entry(value.clone()).or_default().push(*pair);
                }
            }
            index
        };
        // One alignment stands for all single blocks, so it must remember nothing.
        let candidates = if self.pairs.len() <= 2 {
            self.pairs.clone()
        } else {
            let mut picked = self.picked.lock().unwrap_or_else(PoisonError::into_inner);
            picked.entry(field.clone()).or_insert_with(index).get(equals).cloned().unwrap_or_default()
        };
        let (mut found, mut lone_old, mut lone_new) = (Vec::new(), Vec::new(), Vec::new());
        let fits = |item: &Value| picked_by(field.as_ref(), item) == Some(equals);
        for pair in &candidates {
            match (pair.old.filter(|&at| fits(&old[at])), pair.new.filter(|&at| fits(&new[at]))) {
                (Some(_), Some(_)) => found.push(*pair),
                (old, new) => {
                    lone_old.extend(old);
                    lone_new.extend(new);
                }
            }
        }
        let lone = 0..lone_old.len().max(lone_new.len());
        found.extend(lone.map(|at| Pair { old: lone_old.get(at).copied(), new: lone_new.get(at).copied() }));
        found
    }
}

fn name<'a>(item: &'a Value, field: Option<&str>) -> Option<&'a Value> {
    field.map_or(Some(item), |field| item.get(field))
}

/// Whether a pick matches an element.
pub(crate) fn picks(step: &Step, item: &Value) -> bool {
    matches!(step, Step::Pick { field, equals } if picked_by(field.as_ref(), item) == Some(equals))
}

/// What a pick compares. Its field matches in either spelling.
fn picked_by<'a>(field: Option<&Text>, item: &'a Value) -> Option<&'a Value> {
    field.map_or(Some(item), |field| item.get(&find_key(field, None, [item.entries(); 2])?))
}

/// Remembers the alignments of lists, so that many lookups in one list cost one alignment.
#[derive(Default)]
pub struct Alignments(Mutex<HashMap<(usize, usize), Remembered>>);

/// The lists are kept so that their addresses, which are the key, cannot be reused.
type Remembered = (Arc<Alignment>, [Option<Value>; 2]);

thread_local! {
    /// By the two lengths. Most lists are one block or none, and what they hold does not matter.
    static OF_SINGLE_BLOCKS: [[Arc<Alignment>; 2]; 2] = {
        let lists: [&[Value]; 2] = [&[], &[Value::Null]];
        lists.map(|old| lists.map(|new| Arc::new(Alignment::new(old, new))))
    };
}

impl Alignments {
    pub fn of(&self, old: Option<&Value>, new: Option<&Value>) -> Arc<Alignment> {
        let [old_items, new_items] = [old, new].map(|side| side.map_or(&[][..], Value::items));
        if let (old @ 0..=1, new @ 0..=1) = (old_items.len(), new_items.len()) {
            return OF_SINGLE_BLOCKS.with(|alignments| alignments[old][new].clone());
        }
        let align = || Arc::new(Alignment::new(old_items, new_items));
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (old_items.as_ptr().addr(), new_items.as_ptr().addr());
        known.entry(key).or_insert_with(|| (align(), [old.cloned(), new.cloned()])).0.clone()
    }
}
