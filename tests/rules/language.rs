//! CEL's macros, numbers and field names.

use serde_json::{Value as Json, json};

use crate::support::{Run, Scratch};
use crate::{changes, findings};

fn check(config: &str, before: Json, after: Json) -> Run {
    let plan = changes(json!([{"address": "a", "type": "thing", "before": before, "after": after}]));
    Scratch::with_config(config).check_plan(&plan, &[])
}

fn assert_all_hold(conditions: &[&str], after: Json) {
    let rules = conditions.iter().map(|condition| format!("[[warn]]\nif = \"{condition}\"\n"));
    let mut expected: Vec<String> = conditions.iter().map(|condition| format!("a warn: `{condition}`")).collect();
    let mut found = findings(&check(&rules.collect::<String>(), Json::Null, after));
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
}

fn exact(json: &str) -> Json {
    serde_json::from_str(json).unwrap()
}

#[test]
fn a_macro_can_have_two_variables() {
    let conditions = [
        "after.tags.all(key, value, key == 'a' || value == 'y')",
        "after.ports.exists(at, port, at == 1 && port == 443)",
        "after.ports.existsOne(at, port, port > at + 100)",
        "after.ports.transformList(at, port, at > 0, port + 1) == [444]",
        "after.tags.transformMap(key, value, key + value) == {'a': 'ax', 'b': 'by'}",
        "after.tags.transformMapEntry(key, value, {value: key}) == {'x': 'a', 'y': 'b'}",
        "after.tags.map(key, key) == ['a', 'b'] && after.?ports.optMap(all, size(all)).value() == 2",
    ];
    assert_all_hold(&conditions, json!({"tags": {"a": "x", "b": "y"}, "ports": [80, 443]}));
}

#[test]
fn field_names_match_as_in_paths() {
    let conditions = [
        "after.metadata.generate_name == 'a'",
        "after.metadata.match_labels.cost_center == null && after.metadata.match_labels.costCenter == 'b'",
        "[after.metadata.match_labels].all(labels, labels.cost_center == null)",
    ];
    assert_all_hold(&conditions, json!({"metadata": {"generateName": "a", "matchLabels": {"costCenter": "b"}}}));
}

#[test]
fn numbers_stay_exact() {
    let after = exact(
        r#"{"large": 18446744073709551617, "less": 18446744073709551616.5, "fine": 0.10000000000000000001, "tenth": 0.1}"#,
    );
    let conditions = [
        "after.less < after.large && after.less != after.large && after.large > 5 && after.large < 1e30",
        "after.fine > 0.1 && after.fine != after.tenth && after.tenth == 0.1 && double(after.fine) == 0.1",
        "string(after.large) == '18446744073709551617'",
    ];
    assert_all_hold(&conditions, after.clone());
    check("[[set]]\npath = 'large'\nvalue = 'before.large'", after.clone(), json!({"large": 1}))
        .says("18446744073709551617");
    check("[[set]]\npath = 'large'\nvalue = 'before.large + 1.0'", after, json!({"large": 1}))
        .exits(2)
        .says("too many digits");
}

#[test]
fn a_part_of_a_secret_stays_secret_when_it_is_set() {
    let after = json!({"name": "a", "login": {"$secret": r#"{"password": "hunter2"}"#}});
    for value in ["json(after.login).password", "after.login.substring(14, 20).upperAscii()"] {
        let rule = format!("[[set]]\ngrants = ['set', 'secrets']\npath = 'name'\nvalue = '{value}'");
        check(&rule, Json::Null, after.clone()).exits(3).never_says("hunter").never_says("HUNTER");
    }
}

#[test]
fn a_macro_does_not_read_its_list_again() {
    let rules: Vec<Json> = (0..3000).map(|priority| json!({"priority": priority, "cidrs": ["10.0.0.0/24"]})).collect();
    let condition =
        "after.rules.all(rule, rule.priority < size(after.rules) && size(resources(type)[0].after.rules) > 0)";
    assert_all_hold(&[condition], json!({"rules": rules}));
}

#[test]
fn a_true_clause_counts_beside_a_missing_side() {
    let verdict = |condition: &str, length: Json| {
        let found = findings(&check(
            &format!("[[veto]]\nreason = 'short'\nif = '{condition}'"),
            Json::Null,
            json!({"length": length}),
        ));
        found.concat()
    };
    for condition in
        ["after.length < 16 || after.length < before.length", "after.length < before.length || after.length < 16"]
    {
        assert_eq!(verdict(condition, json!(4)), "a veto: short");
        assert_eq!(verdict(condition, json!(20)), "");
        assert!(verdict(condition, json!({"$unknown": true})).contains("cannot tell"));
    }
    for length in [json!(4), json!(null), json!({"$unknown": true})] {
        assert_eq!(verdict("after.length < 16 && before.length > 16", length), "");
    }
}
