//! Decides which element of an old list became which element of a new one.

use foldhash::HashMap;

use super::common_run::common_run;
use crate::path::is_field_name;
use crate::value::{Text, Value};

/// A field shared by more leftover elements than this says nothing about identity. It keeps pairing linear.
const MOST_CANDIDATES: usize = 16;

/// For each new element, the position of its old partner.
pub(super) fn partners(old: &[Value], new: &[Value], key: Option<&str>) -> Vec<Option<usize>> {
    if let Some(key) = key {
        let positions: HashMap<_, _> = old.iter().enumerate().map(|(at, item)| (item.get(key), at)).collect();
        return new.iter().map(|item| positions.get(&item.get(key)).copied()).collect();
    }
    if old.len() == 1 && new.len() == 1 {
        return vec![Some(0)];
    }
    let mut pairing = Pairing { old, new, partner: vec![None; new.len()], taken: vec![false; old.len()] };
    let run = common_run(old, new);
    run.iter().for_each(|&(old, new)| pairing.join(old, new));
    pairing.pair_moved();
    pairing.pair_similar();
    pairing.pair_in_place(&run);
    pairing.partner
}

/// The field that names each element, if the two lists have one.
pub(super) fn identity_field(old: &[Value], new: &[Value]) -> Option<Text> {
    let rank = |field: &str| match field {
        "name" | "key" => Some(0),
        _ if field.ends_with("_name") || field.ends_with("Name") => Some(1),
        _ => None,
    };
    let names_each = |list: &[Value], field: &str| {
        let mut seen = foldhash::HashSet::default();
        list.iter()
            .all(|item| item.get(field).is_some_and(|name| name.is_scalar() && !name.is_empty() && seen.insert(name)))
    };
    let fields = old.first().or(new.first())?.entries().iter().map(|(field, _)| field);
    fields
        .filter(|field| rank(field).is_some() && is_field_name(field))
        .filter(|field| names_each(old, field) && names_each(new, field))
        .min_by_key(|field| rank(field))
        .cloned()
}

struct Pairing<'a> {
    old: &'a [Value],
    new: &'a [Value],
    partner: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairing<'_> {
    fn join(&mut self, old: usize, new: usize) {
        if !self.taken[old] && self.partner[new].is_none() {
            self.taken[old] = true;
            self.partner[new] = Some(old);
        }
    }

    fn leftovers(&self) -> (Vec<usize>, Vec<usize>) {
        let old = (0..self.old.len()).filter(|&at| !self.taken[at]).collect();
        (old, (0..self.new.len()).filter(|&at| self.partner[at].is_none()).collect())
    }

    fn pair_moved(&mut self) {
        let (old, new) = self.leftovers();
        let mut waiting: HashMap<&Value, Vec<usize>> = HashMap::default();
        for at in old.into_iter().rev() {
            waiting.entry(&self.old[at]).or_default().push(at);
        }
        for at in new {
            if let Some(old) = waiting.get_mut(&self.new[at]).and_then(Vec::pop) {
                self.join(old, at);
            }
        }
    }

    /// Pairs edited objects by the fields that they still share, the rarer the better.
    fn pair_similar(&mut self) {
        let (old, new) = self.leftovers();
        let mut holders: HashMap<(&Text, &Value), Vec<usize>> = HashMap::default();
        for at in old {
            for field in self.old[at].entries().iter().filter(|(_, value)| !value.is_empty()) {
                holders.entry(field).or_default().push(at);
            }
        }
        let mut scores: HashMap<(usize, usize), usize> = HashMap::default();
        for at in new {
            let shared = self.new[at].entries().iter().filter_map(|field| holders.get(&field));
            for candidates in shared.filter(|candidates| candidates.len() <= MOST_CANDIDATES) {
                for &old in candidates {
                    *scores.entry((old, at)).or_default() += 1024 / candidates.len();
                }
            }
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_by_key(|&(pair, score)| (std::cmp::Reverse(score), pair));
        ranked.into_iter().for_each(|((old, new), _)| self.join(old, new));
    }

    /// A lone container swapped for another in the same place was edited; scalars only come and go.
    fn pair_in_place(&mut self, run: &[(usize, usize)]) {
        let gap_starts = [(0, 0)].into_iter().chain(run.iter().map(|(old, new)| (old + 1, new + 1)));
        let gap_ends = run.iter().copied().chain([(self.old.len(), self.new.len())]);
        for ((old, new), end) in gap_starts.zip(gap_ends) {
            if end == (old + 1, new + 1) && !self.old[old].is_scalar() && !self.new[new].is_scalar() {
                self.join(old, new);
            }
        }
    }
}
