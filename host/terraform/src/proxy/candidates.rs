//! Narrows the objects that a call may be for, so that no call has to be compared with all of its type.

use diffwarden_core::value::{Text, Value};
use foldhash::HashMap;

/// What an attribute's value is compared as. None if it may match any other.
pub type Comparable = fn(&Value) -> Option<Value>;

const FEW: usize = 8;

#[derive(Clone)]
pub struct Candidates {
    comparable: Comparable,
    root: Node,
}

#[derive(Clone)]
enum Node {
    Leaf(Vec<usize>),
    Split(Text, HashMap<Option<Value>, Node>),
}

impl Candidates {
    pub fn new(objects: Vec<(usize, &Value)>, comparable: Comparable) -> Self {
        Self { comparable, root: Node::new(objects, comparable) }
    }

    /// In rising order. It has every object that agrees with this one wherever both can be compared, and perhaps others.
    pub fn like(&self, object: &Value) -> Vec<usize> {
        let (mut found, mut waiting) = (Vec::new(), vec![&self.root]);
        while let Some(node) = waiting.pop() {
            match node {
                Node::Leaf(numbers) => found.extend(numbers),
                Node::Split(attribute, branches) => match object.get(attribute).and_then(self.comparable) {
                    None => waiting.extend(branches.values()),
                    value => waiting.extend([value, None].iter().filter_map(|value| branches.get(value))),
                },
            }
        }
        found.sort_unstable();
        found
    }
}

impl Node {
    fn new(objects: Vec<(usize, &Value)>, comparable: Comparable) -> Self {
        let count = objects.len();
        let split = |attribute: &Text| {
            let mut groups = HashMap::<_, Vec<_>>::default();
            objects
                .iter()
                .for_each(|&one| groups.entry(one.1.get(attribute).and_then(comparable)).or_default().push(one));
            // How many pairs it leaves together.
            let pairs = |(value, group): (&Option<_>, &Vec<_>)| {
                group.len() * if value.is_some() { group.len() } else { 2 * count }
            };
            (groups.iter().map(pairs).sum::<usize>(), attribute.clone(), groups)
        };
        let attributes =
            objects.first().filter(|_| count > FEW).into_iter().flat_map(|(_, first)| first.entries().iter());
        let splits = attributes.map(|(attribute, _)| split(attribute));
        match splits.filter(|(.., groups)| groups.keys().flatten().count() > 1).min_by_key(|(pairs, ..)| *pairs) {
            Some((_, attribute, groups)) => Self::Split(
                attribute,
                groups.into_iter().map(|(value, group)| (value, Self::new(group, comparable))).collect(),
            ),
            None => Self::Leaf(objects.iter().map(|(number, _)| *number).collect()),
        }
    }
}

#[test]
fn it_finds_few_and_misses_none() {
    use serde_json::json;
    let part = |number: usize, every| {
        if number.is_multiple_of(every) { json!({"$unknown": true}) } else { json!(number % 31) }
    };
    let object =
        |number| crate::testing::value(&json!({"a": part(number, 97), "b": part(number / 31 + 1, 29), "c": 1}));
    let objects: Vec<Value> = (0..900).map(object).collect();
    let comparable: Comparable = |value| (!value.holds_unknown()).then(|| value.clone());
    let (candidates, mut total) = (Candidates::new(objects.iter().enumerate().collect(), comparable), 0);
    for one in &objects {
        let agrees = |other: &Value| {
            let sides = ["a", "b"].map(|name| [one, other].map(|side| side.get(name).and_then(comparable)));
            sides.iter().all(|[own, others]| own.is_none() || others.is_none() || own == others)
        };
        let found = candidates.like(one);
        assert!((0..objects.len()).filter(|&number| agrees(&objects[number])).all(|number| found.contains(&number)));
        total += found.len();
    }
    assert!(total < 20 * objects.len(), "{total}");
}
