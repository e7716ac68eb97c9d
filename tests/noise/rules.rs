//! Rows from the user's configuration. The examples are those of the manual.

use serde_json::{Value as Json, json};

use crate::plan::judge_all;
use crate::support::{Scratch, repository};

fn manuals_examples() -> Scratch {
    let manual = std::fs::read_to_string(repository("docs/noise.md")).unwrap();
    let blocks = manual.split("```toml\n").skip(1).map(|block| block.split("```").next().unwrap());
    Scratch::with_config(&blocks.collect::<String>())
}

fn actions(cases: &[Json]) -> Vec<Json> {
    judge_all(&manuals_examples(), cases).iter().map(|entry| entry["action"].clone()).collect()
}

#[test]
fn an_equivalence_holds_for_its_type_and_condition_only() {
    let record = |type_name: &str, kind: &str| {
        json!({"type": type_name, "before": {"type": kind, "targets": ["a.example.com.", "b.example.com."]},
               "after": {"type": kind, "targets": ["B.example.com", "a.example.com"]}})
    };
    let cases = [record("acme_record", "NS"), record("acme_record", "TXT"), record("acme_zone", "NS")];
    assert_eq!(actions(&cases), ["no-op", "update", "update"]);
}

#[test]
fn an_owned_count_needs_its_owner_and_its_bounds() {
    let pool = |name: &str, live: u32| {
        json!({"type": "acme_pool", "before": {"name": name, "size": live}, "after": {"name": name, "size": 2},
               "beside": [{"type": "acme_autoscaler", "values": {"target": "pools/web", "enabled": true, "floor": 1, "ceiling": 9}}]})
    };
    assert_eq!(actions(&[pool("web", 7), pool("web", 10), pool("batch", 7)]), ["no-op", "update", "update"]);
}

#[test]
fn reserved_keys_stay_and_others_go() {
    let queue = |key: &str| json!({"type": "aws_sqs_queue", "before": {"tags": {key: "1"}}, "after": {"tags": null}});
    assert_eq!(actions(&[queue("finops:unit"), queue("team")]), ["no-op", "update"]);
}

#[test]
fn a_misspelt_kind_is_refused_with_the_choices() {
    let scratch = Scratch::with_config("[[rules]]\npolicy = 'equivalent'\npaths = ['a']\nas = 'jsn'\n");
    let plan = json!({"format_version": "1.2", "resource_changes": []});
    scratch.check_plan(&plan, &[]).exits(2).says("diffwarden.toml:1").says("`jsn` is not a kind").says("iam-policy");
}

#[test]
fn the_built_in_tables_are_rules_that_a_user_could_write() {
    let queue = json!({"type": "aws_sqs_queue", "before": {"policy": "[1, 2]"}, "after": {"policy": "[1,2]"}});
    for file in std::fs::read_dir(repository("policies/noise")).unwrap().map(Result::unwrap) {
        // The one path that only a built-in row can have.
        let rules = std::fs::read_to_string(file.path()).unwrap().replace(r#""**.*_id", "#, "");
        let scratch = Scratch::with_config(&format!("{rules}\n[policies.spellings]\nenabled = false"));
        let expected = if file.file_name() == "spellings.toml" { "no-op" } else { "update" };
        assert_eq!(judge_all(&scratch, std::slice::from_ref(&queue))[0]["action"], expected, "{file:?}");
    }
}
