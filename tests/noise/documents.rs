//! Generates documents, and spells them in other ways.

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

fn word() -> impl Strategy<Value = String> {
    "[a-c]{1,3}"
}

fn words() -> impl Strategy<Value = Json> {
    btree_set(word(), 1..4).prop_map(|words| json!(words))
}

pub fn any_json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<u64>().prop_map(Json::from),
        word().prop_map(Json::from)
    ];
    let tree = leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 1..4).prop_map(Json::from),
            btree_map(word(), inner, 1..4).prop_map(|map| json!(map))
        ]
    });
    tree.prop_map(|tree| json!({"a": tree, "b": 1}))
}

pub fn iam_policy() -> impl Strategy<Value = Json> {
    let statement =
        (any::<bool>(), words(), words(), words(), words()).prop_map(|(allows, actions, resources, roles, values)| {
            json!({"Effect": if allows { "Allow" } else { "Deny" }, "Action": actions, "Resource": resources,
               "Principal": {"AWS": roles}, "Condition": {"StringEquals": {"aws:SourceVpc": values}}})
        });
    vec(statement, 1..4).prop_map(|statements| json!({"Version": "2012-10-17", "Statement": statements}))
}

pub fn containers() -> impl Strategy<Value = Json> {
    let parts = (btree_map(word(), word(), 0..4), vec(word(), 1..3), 1..9000u32, any::<bool>(), 0..3u32);
    let container = |(name, (variables, command, port, essential, cpu)): (
        String,
        (std::collections::BTreeMap<_, _>, _, _, _, _),
    )| {
        let variables: Vec<Json> =
            variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        json!({"name": name, "environment": variables, "command": command, "essential": essential, "cpu": cpu,
               "mountPoints": [], "portMappings": [{"containerPort": port, "protocol": "tcp"}]})
    };
    btree_map(word(), parts, 1..3).prop_map(move |containers| containers.into_iter().map(container).collect())
}

/// Reverses every list, and writes a list of one as its element.
pub fn respell_policy(value: &Json) -> Json {
    match value {
        Json::Array(items) if items.len() == 1 => respell_policy(&items[0]),
        Json::Array(items) => items.iter().rev().map(respell_policy).collect(),
        Json::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), respell_policy(field))).collect(),
        _ => value.clone(),
    }
}

/// Leaves the defaults out, and reverses every list but the command.
pub fn respell_containers(value: &Json) -> Json {
    let defaults = json!({"essential": true, "cpu": 0, "protocol": "tcp", "mountPoints": [], "environment": []});
    let field = |(key, field): (&String, &Json)| {
        (key.clone(), if key == "command" { field.clone() } else { respell_containers(field) })
    };
    match value {
        Json::Array(items) => items.iter().rev().map(respell_containers).collect(),
        Json::Object(fields) => {
            fields.iter().filter(|(key, value)| defaults.get(key) != Some(value)).map(field).collect()
        }
        _ => value.clone(),
    }
}

/// The document with each of its leaves changed in turn.
pub fn with_one_leaf_changed(value: &Json) -> Vec<Json> {
    let replacing = |put: &dyn Fn(&mut Json, Json), child: &Json| -> Vec<Json> {
        let into_copy = |changed| {
            let mut copy = value.clone();
            put(&mut copy, changed);
            copy
        };
        with_one_leaf_changed(child).into_iter().map(into_copy).collect()
    };
    match value {
        Json::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| replacing(&|copy, new| copy[at] = new, item)).collect()
        }
        Json::Object(fields) => {
            fields.iter().flat_map(|(key, field)| replacing(&|copy, new| copy[key] = new, field)).collect()
        }
        Json::Null => vec![json!("")],
        Json::Bool(flag) => vec![json!(!flag)],
        Json::Number(number) => vec![json!(number.as_u64().unwrap() ^ 1)],
        Json::String(text) => vec![json!(format!("{text}z"))],
    }
}
