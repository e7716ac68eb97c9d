use proptest::prelude::*;

use super::*;
use crate::path::Locator;
use crate::testing::{objects, seeded, value};

fn deltas(old: &Value, new: &Value) -> Vec<Delta> {
    diff(old, new, &Alignments::default())
}

fn described(old: &str, new: &str) -> Vec<String> {
    let sign = |delta: &Delta| match delta.kind {
        DeltaKind::Added { .. } => '+',
        DeltaKind::Removed => '-',
        DeltaKind::Reordered => '%',
        _ => '~',
    };
    deltas(&value(old), &value(new)).iter().map(|delta| format!("{}{}", sign(delta), delta.path)).collect()
}

#[test]
fn one_insertion_is_one_change() {
    assert_eq!(described(r#"["a","b","c"]"#, r#"["z","a","b","c"]"#), [r#"+[="z"]"#]);
    assert_eq!(described("[1,2,1,2]", "[1,1,2,1,2]").len(), 1);
    assert_eq!(described(r#"[{"p":1},{"p":2}]"#, r#"[{"p":0},{"p":1},{"p":2}]"#), ["+[+0]"]);
}

#[test]
fn a_set_in_another_order_is_one_reordering() {
    assert_eq!(described(r#"{"a":["x","y","z"]}"#, r#"{"a":["z","x","y"]}"#), ["%a"]);
}

#[test]
fn an_edited_element_is_found_again() {
    let old = r#"[{"name":"a","size":1},{"name":"b","size":1}]"#;
    assert_eq!(described(old, r#"[{"name":"b","size":2}]"#), [r#"-[name="a"]"#, r#"~[name="b"].size"#]);
    assert_eq!(described(r#"[{"p":1,"c":"x"},{"p":2,"c":"y"}]"#, r#"[{"p":2,"c":"z"}]"#), ["-[@0]", "~[@1].c"]);
}

#[test]
fn absent_null_unknown_and_secret_all_differ() {
    let sides = ["{}", r#"{"a":null}"#, r#"{"a":{"$unknown":true}}"#, r#"{"a":{"$secret":"s"}}"#];
    for (row, old) in sides.iter().enumerate() {
        for (column, new) in sides.iter().enumerate() {
            let equal = row == column && !old.contains("unknown");
            assert_eq!(described(old, new).is_empty(), equal, "{old} {new}");
        }
    }
}

#[test]
fn json_inside_a_text_is_compared_by_its_content() {
    let inside = |old: &str, new: &str| deltas(&old.into(), &new.into())[0].embedded().unwrap();
    assert!(inside(r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1.0 }"#).is_empty());
    assert_eq!(inside(r#"{"a":9007199254740992}"#, r#"{"a":9007199254740993}"#)[0].path.to_string(), "a");
}

/// Builds the new value from the old one and the deltas alone.
fn rebuild(old: Option<&Value>, deltas: &[&Delta], depth: usize) -> Option<Value> {
    let (here, below): (Vec<&Delta>, Vec<&Delta>) = deltas.iter().partition(|delta| delta.path.0.len() == depth);
    let under = |test: &dyn Fn(&Step) -> bool| -> Vec<&Delta> {
        below.iter().filter(|delta| test(&delta.path.0[depth])).copied().collect()
    };
    match (here.first(), old) {
        (Some(delta), _) => delta.new.clone(),
        (None, Some(Value::Map(map))) => {
            let added =
                below.iter().filter_map(|delta| Path(delta.path.0[depth..].to_vec()).attribute().map(str::to_owned));
            let keys = map.iter().map(|(key, _)| key.to_string()).chain(added);
            let entry = |key: String| {
                let rebuilt =
                    rebuild(map.get(&key), &under(&|step| *step == Step::Key(key.as_str().into())), depth + 1);
                Some((key, rebuilt?))
            };
            Some(keys.filter_map(entry).collect())
        }
        (None, Some(Value::List(items))) => {
            let position = |delta: &Delta| match delta.kind {
                DeltaKind::Added { position } if delta.path.0.len() == depth + 1 => position,
                _ => None,
            };
            let survivor = |(at, item): (usize, &Value)| {
                let mut own =
                    under(&|step| matches!(step, Step::Index(i) | Step::Was(i) if *i == at) || picks(step, item));
                own.retain(|delta| position(delta).is_none());
                rebuild(Some(item), &own, depth + 1)
            };
            let mut rebuilt: Vec<Value> = items.iter().enumerate().filter_map(survivor).collect();
            for delta in &below {
                if let Some(at) = position(delta) {
                    rebuilt.insert(at, delta.new.clone()?);
                }
            }
            Some(rebuilt.into_iter().collect())
        }
        (None, old) => old.cloned(),
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn the_diff_rebuilds_the_new_value((old, new) in objects()) {
        let deltas = deltas(&old, &new);
        prop_assert_eq!(rebuild(Some(&old), &deltas.iter().collect::<Vec<_>>(), 0), Some(new.clone()));
        prop_assert_eq!(deltas.is_empty(), old.same(&new));
    }

    #[test]
    fn every_printed_path_finds_its_own_difference((old, new) in objects()) {
        for delta in deltas(&old, &new) {
            let sites = Locator::new(&old, &new, &Alignments::default()).find(&delta.path.to_string().parse().unwrap());
            let found: Vec<_> = sites.iter().map(|site| (&site.path, site.old, site.new)).collect();
            prop_assert_eq!(found, [(&delta.path, delta.old.as_ref(), delta.new.as_ref())]);
        }
    }
}
