//! A run does what was judged and shown, on the test provider.

use serde_json::{Value as Json, json};

use super::Stack;
use crate::cloud::set_around_a_mandatory_ignore;
use crate::support::Run;

fn thing(properties: Json, options: Json) -> Json {
    let mut resources = json!({"it": {"type": "test:index:Thing", "properties": properties, "options": options}});
    resources["it"]["properties"]["name"] = "it".into();
    resources
}

#[test]
fn the_prompt_shows_what_changes_in_the_state_alone() {
    let stack = Stack::deployed(&thing(json!({}), json!({"protect": true})));
    let program =
        json!({"name": "p", "runtime": "yaml", "resources": thing(json!({}), json!({})), "outputs": {"port": 80}});
    stack.scratch.write("Pulumi.yaml", program.to_string());
    let declined = Run::of(&mut stack.command("up"), b"no\n").exits(1);
    declined.says("option protect = true -> false").says("+ output port = 80").never_says("no changes");
    assert_eq!(stack.resource("it")["protect"], true);
    stack.run("up --stack mistyped").exits(1).says("no stack named");
}

#[test]
fn a_veto_holds_with_any_flags_and_leaves_no_saved_plan() {
    let mut stack = Stack::deployed(&thing(json!({"zone": "a"}), json!({})));
    stack.scratch.set("PULUMI_EXPERIMENTAL", true);
    stack.edit(&thing(json!({"zone": "b"}), json!({})));
    stack.configure("[[protect]]");
    stack.run("up --yes --help=false").exits(1).says("vetoed by protect");
    stack.run("preview --save-plan saved").exits(1).says("vetoed by protect");
    assert!(!stack.scratch.path("saved").exists() && stack.cloud().take_journal().is_empty());
}

#[test]
fn an_ignore_that_the_provider_would_not_obey_is_refused() {
    let stack = Stack::deployed(&thing(json!({"ports": [1], "size": 1}), json!({})));
    stack.cloud().drift("it", "/ports", json!([1, 2]));
    stack.configure("[[ignore]]\npaths = ['ports']");
    for configured in [3, 1] {
        stack.edit(&thing(json!({"ports": [configured], "size": 2}), json!({})));
        stack.run("up --yes --refresh").exits(1).says("does not obey `ignoreChanges`");
        assert_eq!(stack.cloud().values("it", "/ports"), [json!([1, 2])]);
    }
}

#[test]
fn a_guard_sees_the_value_that_a_replacement_carries_over() {
    let program = |zone, size| thing(json!({"zone": zone, "size": size}), json!({}));
    let stack = Stack::deployed(&program("a", 9));
    stack.edit(&program("b", 2));
    stack.configure("[[carry-over]]\npaths = ['size']\n[[protect]]\npaths = ['size']\nwhen = 'decreased'");
    stack.up();
    assert_eq!(stack.cloud().values("it", "/size"), [9]);
}

#[test]
fn a_mandatory_ignore_holds_inside_a_weaker_set() {
    let stack = Stack::deployed(&thing(json!({"tags": {"owner": "platform", "tier": "1"}}), json!({})));
    stack.edit(&thing(json!({"tags": {"owner": "other", "tier": "1"}}), json!({})));
    stack.configure(&set_around_a_mandatory_ignore());
    stack.up();
    assert_eq!(stack.cloud().values("it", "/tags"), [json!({"owner": "platform", "tier": "2"})]);
}

#[test]
fn a_decision_goes_with_its_cause() {
    let program = |size: u32| {
        let mut resources = thing(json!({"size": size}), json!({}));
        resources["user"] = json!({"type": "test:index:Thing", "properties": {"name": "user", "link": "${it.size}"}});
        resources
    };
    let stack = Stack::deployed(&program(1));
    stack.edit(&program(2));
    stack.configure("[[ignore]]\npaths = ['size']\n[[replace-on]]\npaths = ['link']");
    stack.up();
    assert_eq!(stack.cloud().take_journal(), [""; 0]);
}

#[test]
fn every_call_gets_this_runs_token() {
    let program = |zone, token| thing(json!({"zone": zone, "token": token}), json!({"deleteBeforeReplace": true}));
    let stack = Stack::deployed(&program("a", "first"));
    stack.configure("[[ride-along]]\npaths = ['token']");
    stack.scratch.write("cloud/notes-reads", "");
    for (zone, token, line, operations) in [
        ("b", "second", "up --yes", &["delete", "create", "read"][..]),
        ("b", "third", "up --yes --refresh", &["read"]),
        ("b", "always", "up --yes", &["read"]),
        ("b", "fourth", "refresh --yes --run-program", &["read"]),
        ("b", "fifth", "up --yes", &[]),
        ("b", "fifth", "refresh --yes", &["read"]),
        ("b", "fifth", "destroy --preview-only --refresh", &["read"]),
        ("b", "sixth", "destroy --yes --run-program", &["delete"]),
    ] {
        stack.edit(&program(zone, token));
        if token == "always" {
            stack.extend_project(json!({"options": {"refresh": "always"}}));
        }
        stack.run(line).exits(0);
        let mut calls: Vec<_> =
            stack.cloud().take_calls().iter().map(|call| json!([call["operation"], call["object"]["token"]])).collect();
        calls.dedup();
        assert_eq!(calls, operations.iter().map(|operation| json!([operation, token])).collect::<Vec<_>>());
    }
}

#[test]
fn a_retry_has_the_carried_values() {
    let program = |zone, size| thing(json!({"zone": zone, "size": size}), json!({"deleteBeforeReplace": true}));
    let stack = Stack::deployed(&program("a", 9));
    stack.edit(&program("b", 2));
    stack.configure("[[carry-over]]\npaths = ['size']");
    stack.cloud().fail_once("create", "it");
    stack.run("up --yes").exits(1).says("It was carrying over size = 9");
    stack.up().says("an earlier replacement was carrying this over");
    assert_eq!(stack.cloud().values("it", "/size"), [9]);
}

#[test]
fn the_comparison_that_a_refresh_makes_decides_nothing() {
    let stack = Stack::deployed(&thing(json!({"size": 2, "zone": "a"}), json!({})));
    stack.cloud().drift("it", "/size", 5);
    stack.cloud().drift("it", "/zone", "b");
    stack.edit(&thing(json!({"size": 9, "zone": "b"}), json!({})));
    stack.configure("[[ignore]]\npaths = ['size']\nwhen = 'decreased'\n[[protect]]");
    stack.run("up --yes --refresh").exits(0);
    assert_eq!(stack.cloud().values("it", "/size"), [9]);
}
