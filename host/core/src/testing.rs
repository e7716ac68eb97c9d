//! Shorthands and generators for this crate's tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::path::Path;
use crate::value::Value;

pub fn value(json: &str) -> Value {
    Value::from_strict_json(json).unwrap().with_markers_read()
}

pub fn path(text: &str) -> Path {
    text.parse().unwrap()
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Values from a small alphabet, so that two of them have much in common.
fn values() -> impl Strategy<Value = Value> {
    let leaves = ["null", "true", "1", "2", r#""x""#, r#""y""#, r#""""#, r#"{"$unknown":true}"#, r#"{"$secret":"s"}"#];
    prop::sample::select(leaves.map(value).to_vec()).prop_recursive(3, 24, 5, |inner| {
        let keys = prop::sample::select(vec!["a", "b", "name", "x.y"]);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from_iter),
            prop::collection::vec((keys, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// A copy of `old` with some parts swapped, dropped, added or moved, as the dice say.
fn mutated(old: &Value, other: &Value, dice: &mut impl Iterator<Item = u8>) -> Value {
    let roll = dice.next().unwrap_or(u8::MAX);
    let copy = old.map_children(|child| mutated(child, other, dice));
    let mut items = copy.items().to_vec();
    match roll {
        0 => return other.clone(),
        1 | 2 if !items.is_empty() => drop(items.remove(items.len() / 2)),
        3 | 4 if !items.is_empty() => items.insert(usize::from(roll) % items.len(), other.clone()),
        5 if !items.is_empty() => items.rotate_left(1),
        _ => return copy,
    }
    items.into_iter().collect()
}

/// An old and a new object, one attribute edited and one unrelated.
pub fn objects() -> impl Strategy<Value = (Value, Value)> {
    (values(), values(), values(), prop::collection::vec(0..12u8, 32)).prop_map(|(first, second, other, dice)| {
        let edited = mutated(&first, &other, &mut dice.into_iter());
        (Value::from_iter([("a", first), ("b", second)]), Value::from_iter([("a", edited), ("b", other)]))
    })
}
