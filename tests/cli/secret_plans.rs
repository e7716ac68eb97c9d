//! Each engine's plan with a marked secret in every position.

use serde_json::{Value as Json, json};

use crate::support::secrets::{DIGITS, MARK};

/// `secret` marks a value in the engine's way. Each age has other secrets.
fn object(age: u64, secret: &dyn Fn(Json) -> Json) -> Json {
    let text = |place: &str| json!(format!("{MARK}-{place}-{age}"));
    let moved = secret(json!(format!("{MARK}-moved")));
    json!({
        "plain": age,
        "password": secret(text("top \"quoted\"\n")),
        "number": secret(json!(DIGITS * 10 + age)),
        "block": [{"key": secret(text("block")), "plain": age}],
        "deep": {"a": {"b": [[secret(text("deep"))]]}},
        "items": if age == 1 { json!([moved, "plain", secret(text("item"))]) } else { json!(["plain", secret(text("item")), moved]) },
        "named": [{"name": secret(text("name")), "plain": age}, {"name": secret(text("other")), "plain": 0}],
        "map": secret(json!({format!("{MARK}-key"): text("entry"), format!("{MARK}-key-{age}"): 1})),
        "list": secret(json!([text("whole"), {"name": text("inner")}])),
        "policy": secret(json!(json!({"Statement": [{"Sid": text("json")}]}).to_string())),
        "tags": {"kubernetes.io/cluster/x": secret(text("tag"))},
        "arn": secret(text("arn")),
        "id": secret(text("id")),
        "scaling_config": [{"desired_size": secret(json!(DIGITS * 10 + age)), "min_size": 0, "max_size": 9}],
    })
}

/// Splits an object whose secrets are written `{"$": VALUE}` into Terraform's value and mask.
fn split(marked: &Json, is_mask: bool) -> Json {
    match marked {
        Json::Object(fields) if fields.contains_key("$") => {
            if is_mask {
                json!(true)
            } else {
                marked["$"].clone()
            }
        }
        Json::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), split(field, is_mask))).collect(),
        Json::Array(items) => items.iter().map(|item| split(item, is_mask)).collect(),
        _ => {
            if is_mask {
                json!(false)
            } else {
                marked.clone()
            }
        }
    }
}

pub const NAMES: [&str; 4] = ["updated", "replaced", "created", "deleted"];

pub fn terraform() -> Json {
    let [applied, old, new] = [0, 1, 2].map(|age| object(age, &|value| json!({"$": value})));
    let change = |name: &str, actions: &[&str], old: &Json, new: &Json| {
        json!({"address": format!("aws_eks_node_group.{name}"), "type": "aws_eks_node_group", "change": {
            "actions": actions, "before": split(old, false), "after": split(new, false),
            "before_sensitive": split(old, true), "after_sensitive": split(new, true),
            "replace_paths": [["map", format!("{MARK}-key")], ["named", 0, "name"]],
            "after_unknown": {"map": {format!("{MARK}-key"): false}},
            "importing": {"id": MARK}, "generated_config": MARK, "before_identity": {"name": MARK},
        }})
    };
    let constant = json!({"constant_value": MARK});
    let data = json!({"address": "data.t.d", "mode": "data", "type": "t", "values": split(&old, false), "sensitive_values": split(&old, true)});
    json!({
        "format_version": "1.2",
        "variables": {"password": {"value": MARK}},
        "planned_values": {"outputs": {"o": {"sensitive": true, "value": MARK}}},
        "output_changes": {"o": {"actions": ["create"], "after": MARK, "after_sensitive": true}},
        "resource_drift": NAMES.map(|name| change(name, &["update"], &applied, &old)),
        "resource_changes": [
            change("updated", &["update"], &old, &new),
            change("replaced", &["delete", "create"], &old, &new),
            change("created", &["create"], &Json::Null, &new),
            change("deleted", &["delete"], &old, &Json::Null),
        ],
        "prior_state": {"values": {"root_module": {"resources": [data]}}},
        "configuration": {
            "provider_config": {"aws": {"name": "aws", "expressions": {"secret_key": constant, "assume_role": [{"external_id": constant}]}}},
            "root_module": {"variables": {"password": {"default": MARK, "sensitive": true}}, "resources": NAMES.map(|name| json!({
                "address": format!("aws_eks_node_group.{name}"), "provider_config_key": "aws",
                "expressions": {"password": constant, "plain": {"references": ["data.t.d.plain"]}},
            }))},
        },
    })
}

pub fn urn(name: &str) -> String {
    format!("urn:pulumi:dev::p::aws:eks/nodeGroup:NodeGroup::{name}")
}

/// As with `--show-secrets`. Some providers give an input's secret back as a plain output.
pub fn pulumi_steps() -> Vec<Json> {
    let secret = |value: Json| json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": value.to_string()});
    let provider = "urn:pulumi:dev::p::pulumi:providers:aws::default";
    let state = |age| json!({"custom": true, "id": "i", "provider": format!("{provider}::id"), "inputs": object(age, &secret), "outputs": object(age, &|plain| plain)});
    let details =
        json!({format!("map[\"{MARK}-key\"]"): {"kind": "update-replace"}, "named[0].name": {"kind": "update"}});
    let step = |name: &str, op: &str, old: Json, new: Json| json!({"op": op, "urn": urn(name), "oldState": old, "newState": new, "detailedDiff": details, "diffReasons": ["password", format!("map.{MARK}-key")]});
    let settings = json!({"inputs": {"secretKey": secret(json!(MARK))}});
    vec![
        json!({"op": "same", "urn": provider, "oldState": settings, "newState": settings}),
        step("updated", "update", state(1), state(2)),
        step("replaced", "replace", state(1), state(2)),
        step("created", "create", Json::Null, state(2)),
        step("deleted", "delete", state(1), Json::Null),
    ]
}
