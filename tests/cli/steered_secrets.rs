//! Seeded plans with a secret on either side of a change, under every kind of decision, against every report format.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::support::Scratch;
use crate::support::secrets::{MARK, REPORTS, assert_no_mark};

const CHANGES: usize = 60;
const PATHS: [&str; 8] = ["text", "map", "map.key", "list", "list[*]", "block", "block.key", "**"];

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    /// `{"$": VALUE}` stands for a secret.
    fn leaf(&mut self) -> Json {
        match self.below(5) {
            0 | 1 => json!({"$": format!("{MARK}-{}", self.below(2))}),
            2 => Json::Null,
            plain => json!(format!("plain-{plain}")),
        }
    }

    fn perhaps_whole(&mut self, container: Json) -> Json {
        if self.below(4) == 0 { json!({"$": spell(&container, &|secret| secret.clone())}) } else { container }
    }

    fn object(&mut self) -> Json {
        let [map, list] = [json!({"key": self.leaf(), "other": self.leaf()}), json!([self.leaf(), "x", self.leaf()])];
        json!({"size": self.below(2), "text": self.leaf(), "map": self.perhaps_whole(map),
            "list": self.perhaps_whole(list), "block": [{"key": self.leaf()}]})
    }

    fn rule(&mut self, name: &str) -> String {
        let path = PATHS[self.below(PATHS.len())];
        let (table, settings) = match self.below(8) {
            0 => ("retain", String::new()),
            1 => ("set", "path = 'size'\nvalue = 7\nreason = '${before} ${after}'".to_owned()),
            2 => ("warn", "if = 'true'\nreason = '${after.text} ${after.map} ${after.list}'".to_owned()),
            kind => (
                ["ignore", "ride-along", "carry-over", "replace-on", "protect"][kind - 3],
                format!("paths = ['{path}']"),
            ),
        };
        format!("[[{table}]]\naddresses = ['*{name}']\n{settings}\n")
    }
}

fn spell(object: &Json, secret: &dyn Fn(&Json) -> Json) -> Json {
    match object {
        Json::Object(fields) if fields.contains_key("$") => secret(&object["$"]),
        Json::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), spell(field, secret))).collect(),
        Json::Array(items) => items.iter().map(|item| spell(item, secret)).collect(),
        _ => object.clone(),
    }
}

fn terraform_change(name: &str, is_replaced: bool, [old, new]: &[Json; 2]) -> Json {
    let [values, mask] = [&|secret: &Json| secret.clone(), &|_: &Json| json!(true)] as [&dyn Fn(&Json) -> Json; 2];
    json!({"address": format!("t.{name}"), "type": "t", "change": {
        "actions": if is_replaced { json!(["delete", "create"]) } else { json!(["update"]) },
        "before": spell(old, values), "before_sensitive": spell(old, mask),
        "after": spell(new, values), "after_sensitive": spell(new, mask),
    }})
}

fn pulumi_step(name: &str, is_replaced: bool, sides: &[Json; 2]) -> Json {
    let secret = |value: &Json| json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": value.to_string()});
    let [old, new] = sides.each_ref().map(|side| spell(side, &secret));
    json!({"op": if is_replaced { "replace" } else { "update" }, "urn": format!("urn:pulumi:dev::p::t:index:T::{name}"),
        "oldState": {"custom": true, "id": "i", "inputs": old, "outputs": old}, "newState": {"custom": true, "inputs": new}})
}

#[test]
fn no_decision_shows_a_secret() {
    let mut kinds = BTreeSet::new();
    for seed in 0..4 {
        let (mut random, mut config, mut changes, mut steps) = (Random(seed), String::new(), Vec::new(), Vec::new());
        for name in (0..CHANGES).map(|number| format!("n{number}x")) {
            let (is_replaced, old) = (random.below(2) == 0, random.object());
            // A rule has the whole say only where little else differs.
            let (mut new, other, attribute) =
                (old.clone(), random.object(), ["text", "map", "list", "block"][random.below(4)]);
            new[attribute] = other[attribute].clone();
            let sides = [old, if random.below(2) == 0 { new } else { other }];
            changes.push(terraform_change(&name, is_replaced, &sides));
            steps.push(pulumi_step(&name, is_replaced, &sides));
            config.extend([random.rule(&name), random.rule(&name)]);
        }
        for plan in [json!({"format_version": "1.2", "resource_changes": changes}), json!({"steps": steps})] {
            let scratch = Scratch::with_config(&config);
            let report = assert_no_mark(&scratch, scratch.check_plan(&plan, &["--report", REPORTS])).json();
            let decisions =
                report["resources"].as_array().unwrap().iter().flat_map(|row| row["decisions"].as_array().unwrap());
            kinds.extend(decisions.map(|decision| decision["kind"].as_str().unwrap().to_owned()));
        }
    }
    assert_eq!(Vec::from_iter(kinds), ["ignore", "replace", "retain", "ride-along", "set", "veto", "warn"]);
}
