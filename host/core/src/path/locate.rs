//! Finds the places that a path names in an old and a new object.

use std::cell::Cell;

use super::naming::find_key;
use super::{JsonText, Naming, Path, Step};
use crate::diff::{Alignments, Pair};
use crate::value::{Text, Value};

/// One place, with its value on each side.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    /// The canonical spelling: every way to name this place gives the same path.
    pub path: Path,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
    /// The place is inside a list element that only one side has.
    pub one_sided: bool,
    /// The place is inside an unknown or a secret, which stands in for its value.
    pub concealed: bool,
}

/// The first value that a path names in one object.
pub fn lookup<'a>(value: &'a Value, path: &Path) -> Option<&'a Value> {
    lookup_with(&Alignments::default(), value, path)
}

pub(crate) fn lookup_with<'a>(alignments: &Alignments, value: &'a Value, path: &Path) -> Option<&'a Value> {
    Locator::new(value, value, alignments).first(path)?.old
}

pub struct Locator<'a, 'b> {
    old: &'a Value,
    new: &'a Value,
    alignments: &'b Alignments,
    create: Option<Naming>,
    by_old_position: bool,
    visited: Cell<u64>,
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    one_sided: bool,
}

impl<'a> Cursor<'a> {
    /// The values of the sides that have one.
    fn sides(self) -> impl Iterator<Item = &'a Value> {
        self.old.into_iter().chain(self.new)
    }

    fn lists(self) -> (&'a [Value], &'a [Value]) {
        (self.old.map_or(&[], Value::items), self.new.map_or(&[], Value::items))
    }

    fn has_map(self) -> bool {
        self.sides().any(|side| matches!(side, Value::Map(_)))
    }

    fn is_single_block(self) -> bool {
        let (old, new) = self.lists();
        old.len().max(new.len()) == 1 && old.iter().chain(new).all(|item| matches!(item, Value::Map(_)))
    }
}

struct Walk<'a> {
    trail: Vec<Step>,
    found: Vec<Site<'a>>,
    /// None where JSON in a text is not entered.
    in_json: Option<Vec<JsonText>>,
}

impl<'a, 'b> Locator<'a, 'b> {
    pub fn new(old: &'a Value, new: &'a Value, alignments: &'b Alignments) -> Self {
        Self { old, new, alignments, create: None, by_old_position: false, visited: Cell::new(0) }
    }

    /// Also finds attributes that neither side has yet, spelt the engine's way.
    pub fn creating(self, naming: Naming) -> Self {
        Self { create: Some(naming), ..self }
    }

    /// Names elements by their old position, which no steering moves.
    pub(crate) fn by_old_position(self) -> Self {
        Self { by_old_position: true, ..self }
    }

    /// How much work the searches so far took, in places and elements looked at.
    pub fn visited(&self) -> u64 {
        self.visited.get()
    }

    pub fn find(&self, pattern: &Path) -> Vec<Site<'a>> {
        self.walk(pattern, None).found
    }

    pub fn first(&self, pattern: &Path) -> Option<Site<'a>> {
        self.find(pattern).into_iter().next()
    }

    /// Also gives the texts with JSON that the pattern leads into. `**` enters none.
    pub fn find_with_json(&self, pattern: &Path) -> (Vec<Site<'a>>, Vec<JsonText>) {
        let walk = self.walk(pattern, (!pattern.0.contains(&Step::Deep)).then(Vec::new));
        (walk.found, walk.in_json.unwrap_or_default())
    }

    fn walk(&self, pattern: &Path, in_json: Option<Vec<JsonText>>) -> Walk<'a> {
        let present = |value: &'a Value| (*value != Value::Null).then_some(value);
        let mut walk = Walk { trail: Vec::new(), found: Vec::new(), in_json };
        let root = Cursor { old: present(self.old), new: present(self.new), one_sided: false };
        self.descend(root, &pattern.0, &mut walk);
        if pattern.0.contains(&Step::Deep) {
            let mut seen = foldhash::HashSet::default();
            walk.found.retain(|site| seen.insert(site.path.clone()));
        }
        walk
    }

    fn descend(&self, at: Cursor<'a>, steps: &[Step], walk: &mut Walk<'a>) {
        self.visited.set(self.visited.get() + 1);
        let Some((step, rest)) = steps.split_first() else {
            if at.old.is_some() || at.new.is_some() || self.create.is_some() {
                let path = Path(walk.trail.clone());
                walk.found.push(Site { path, old: at.old, new: at.new, one_sided: at.one_sided, concealed: false });
            }
            return;
        };
        let first_found = walk.found.len();
        match step {
            Step::Deep => {
                self.descend(at, rest, walk);
                self.each_child(at, steps, walk);
                return;
            }
            Step::Any => {
                self.each_child(at, rest, walk);
                // The wildcard may be meant for the fields of a block, as it is where the block is an object.
                if walk.found.len() == first_found && at.is_single_block() {
                    self.each_child(at, steps, walk);
                }
            }
            _ => self.take(at, steps, walk),
        }
        if at.sides().any(Value::is_hidden) {
            self.mark_concealed(at, steps, first_found, walk);
        } else if let Some(in_json) = &mut walk.in_json {
            let [old, new] = [at.old, at.new].map(|side| side.and_then(Value::embedded_json));
            if old.is_some() || new.is_some() {
                let length: usize = at.sides().filter_map(Value::as_str).map(str::len).sum();
                self.visited.set(self.visited.get() + length as u64 / 16);
                let (path, rest) = (Path(walk.trail.clone()), Path(steps.to_vec()));
                in_json.push(JsonText { path, old: old.unwrap_or_default(), new: new.unwrap_or_default(), rest });
            }
        }
    }

    /// Nothing can be said of a place inside an unknown or a secret, except that it is inside one.
    fn mark_concealed(&self, at: Cursor<'a>, steps: &[Step], first_found: usize, walk: &mut Walk<'a>) {
        if walk.found.len() == first_found && !steps.iter().any(|step| matches!(step, Step::Any | Step::Deep)) {
            let path = Path([walk.trail.as_slice(), steps].concat());
            walk.found.push(Site { path, old: None, new: None, one_sided: at.one_sided, concealed: true });
        }
        for site in &mut walk.found[first_found..] {
            site.concealed = true;
            site.old = at.old.filter(|old| old.is_hidden()).or(site.old);
            site.new = at.new.filter(|new| new.is_hidden()).or(site.new);
        }
    }

    fn take(&self, at: Cursor<'a>, steps: &[Step], walk: &mut Walk<'a>) {
        let (step, rest) = (&steps[0], &steps[1..]);
        let is_list = at.sides().any(|side| matches!(side, Value::List(_)));
        match step {
            // A block that one engine shows as a list of one, another shows as an object.
            Step::Name(_) | Step::Key(_) if is_list => {
                if at.sides().all(|list| list.items().len() <= 1) {
                    self.each_child(at, steps, walk);
                }
            }
            Step::Name(name) => self.take_key(at, self.key_for(at, name, walk), rest, walk),
            Step::Key(key) => self.take_key(at, Some(key.clone()), rest, walk),
            Step::Index(0) if !is_list && at.has_map() => self.descend(at, rest, walk),
            Step::Pick { .. } if !is_list && at.has_map() => {
                if at.sides().all(|object| crate::diff::picks(step, object)) {
                    self.descend(at, rest, walk);
                }
            }
            _ => {
                let alignment = self.alignments.of(at.old, at.new);
                let (old, new) = at.lists();
                let pairs = alignment.select(step, old, new);
                self.visited.set(self.visited.get() + alignment.cost_of(step));
                for pair in pairs {
                    let label = if alignment.has(pair) {
                        alignment.label(pair, (old, new), self.by_old_position)
                    } else {
                        step.clone()
                    };
                    self.take_element(at, pair, label, rest, walk);
                }
            }
        }
    }

    fn key_for(&self, at: Cursor<'a>, name: &str, walk: &Walk<'a>) -> Option<Text> {
        let parent = match walk.trail.last() {
            Some(Step::Key(key)) => Some(key.as_str()),
            _ => None,
        };
        let maps = [at.old, at.new].map(|side| side.unwrap_or(&Value::Null).entries());
        find_key(name, parent, maps).or_else(|| Some(self.create?.spell(name, parent)))
    }

    fn take_key(&self, at: Cursor<'a>, key: Option<Text>, rest: &[Step], walk: &mut Walk<'a>) {
        let Some(key) = key.filter(|_| !at.new.is_some_and(Value::is_scalar) || at.has_map()) else { return };
        let child =
            Cursor { old: at.old.and_then(|old| old.get(&key)), new: at.new.and_then(|new| new.get(&key)), ..at };
        walk.trail.push(Step::Key(key));
        self.descend(child, rest, walk);
        walk.trail.pop();
    }

    fn take_element(&self, at: Cursor<'a>, pair: Pair, label: Step, rest: &[Step], walk: &mut Walk<'a>) {
        let (old, new) = pair.values(at.lists());
        let one_sided = at.one_sided || (!rest.is_empty() && (old.is_none() || new.is_none()));
        walk.trail.push(label);
        self.descend(Cursor { old, new, one_sided }, rest, walk);
        walk.trail.pop();
    }

    fn each_child(&self, at: Cursor<'a>, rest: &[Step], walk: &mut Walk<'a>) {
        let [old, new] = [at.old, at.new].map(|side| side.unwrap_or(&Value::Null));
        for (key, _, _) in old.entries().zip(new.entries()) {
            self.take_key(at, Some(key.clone()), rest, walk);
        }
        if !old.items().is_empty() || !new.items().is_empty() {
            let alignment = self.alignments.of(at.old, at.new);
            for &pair in alignment.pairs() {
                self.take_element(at, pair, alignment.label(pair, at.lists(), self.by_old_position), rest, walk);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{path, value};

    fn found(old: &str, new: &str, pattern: &str) -> Vec<String> {
        let (old, new) = (value(old), value(new));
        let sites = Locator::new(&old, &new, &Alignments::default()).find(&path(pattern));
        sites.iter().map(|site| site.path.to_string()).collect()
    }

    fn found_in(object: &str, pattern: &str) -> Vec<String> {
        found(object, object, pattern)
    }

    #[test]
    fn one_path_serves_both_spellings() {
        let (snake, camel) =
            (r#"{"scaling_config": [{"desired_size": 5}]}"#, r#"{"scalingConfig": {"desiredSize": 5}}"#);
        for pattern in ["scaling_config.desired_size", "scaling_config[0].desired_size", "scalingConfig.desiredSize"] {
            assert_eq!(found_in(snake, pattern), ["scaling_config[0].desired_size"]);
            assert_eq!(found_in(camel, pattern), ["scalingConfig.desiredSize"]);
        }
    }

    #[test]
    fn only_lists_are_pluralised() {
        let object = r#"{"ebsBlockDevices": [{"deviceName": "a"}, {"deviceName": "b"}], "versions": 2}"#;
        assert_eq!(found_in(object, r#"ebs_block_device[device_name="b"]"#), [r#"ebsBlockDevices[deviceName="b"]"#]);
        assert!(found_in(object, "version").is_empty());
    }

    #[test]
    fn map_keys_match_exactly() {
        let object = r#"{"tags": {"costCenter": "1"}, "other": {"costCenter": "1"}}"#;
        assert!(found_in(object, "tags.cost_center").is_empty());
        assert!(found_in(object, r#"other["cost_center"]"#).is_empty());
    }

    #[test]
    fn wildcards_reach_both_sides() {
        assert_eq!(found(r#"{"a": {"x": 1}}"#, r#"{"a": {"y": 1}}"#, "a.*"), ["a.x", "a.y"]);
        assert_eq!(found_in(r#"{"a": [{"b": {"id": 1}}], "id": 2}"#, "**.id"), ["id", "a[0].b.id"]);
    }

    #[test]
    fn a_wildcard_passes_through_a_block_to_its_fields() {
        assert_eq!(found_in(r#"{"a": [{"x": [{"n": 1}], "y": [{"n": 2}]}]}"#, "a.*.n"), ["a[0].x[0].n", "a[0].y[0].n"]);
        assert_eq!(found_in(r#"{"a": [{"n": 1, "x": [{"n": 1}]}]}"#, "a.*.n"), ["a[0].n"]);
    }

    #[test]
    fn a_pick_never_takes_another_element_with_it() {
        let (old, new) = (value(r#"{"d": [{"name": "f"}]}"#), value(r#"{"d": [{"name": "g"}]}"#));
        let sites = Locator::new(&old, &new, &Alignments::default()).find(&path(r#"d[name="f"]"#));
        assert_eq!((sites.len(), sites[0].new), (1, None));
    }

    #[test]
    fn a_secret_gives_nothing_away_about_its_keys() {
        let object = value(r#"{"data": {"$secret": {"token": "t"}}}"#);
        assert_eq!(lookup(&object, &path("data.token")), lookup(&object, &path("data.missing")));
        assert!(found_in(r#"{"data": {"$secret": {"token": "t"}}}"#, "data.*").is_empty());
    }
}
