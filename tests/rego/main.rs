#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod action;
mod conftest;
#[path = "../governance/fixtures.rs"]
mod fixtures;
mod hidden_values;
mod loading;
mod messages;
mod names;
#[path = "../cli/secret_plans.rs"]
mod secret_plans;
#[path = "../support/mod.rs"]
mod support;
mod unit_tests;

use serde_json::{Value as Json, json};
use support::{Run, Scratch, repository};

const NO_REPLACEMENT: &str = r#"package main
deny contains msg if {
    some change in input.resource_changes
    change.name == "patched"
    "delete" in change.change.actions
    msg := sprintf("do not replace %s.", [change.address])
}
"#;

fn with_policy(config: &str, rego: &str) -> Scratch {
    let scratch = Scratch::with_config(config);
    scratch.write("policy/a.rego", rego);
    scratch
}

fn check_example(scratch: &Scratch, arguments: &[&str]) -> Run {
    scratch.check(&[&[repository("examples/recipes/plan.json").as_str()], arguments].concat())
}

fn check(rego: &str, arguments: &[&str]) -> Run {
    check_example(&with_policy("", rego), &[&["-p", "policy"], arguments].concat())
}

/// A plan that creates these objects. The type of each is the start of its address.
fn creating(objects: &[(&str, Json)]) -> Json {
    let change = |(address, after): &(&str, Json)| json!({"address": address, "type": address.split('.').next(), "after": after});
    json!({"diffwarden_changes": 1, "changes": Json::from_iter(objects.iter().map(change))})
}

fn waiver(policy: &str, address: &str) -> String {
    format!("[[waivers]]\npolicy = '{policy}'\naddresses = ['{address}']\nreason = 'r'\nexpires = 2999-01-01\n")
}

/// One line for each of the report's `decisions` or `inactive_decisions`: its address, and these two of its keys.
fn lines(run: &Run, list: &str, [first, second]: [&str; 2]) -> Vec<String> {
    let (report, text) = (run.json(), |value: &Json| value.as_str().unwrap().to_owned());
    assert_eq!(report["errors"], json!([]));
    assert_eq!(fixtures::misfit("report", &report), None);
    let of_one = |resource: &Json| {
        let line = |one: &Json| format!("{} {}: {}", text(&resource["address"]), text(&one[first]), text(&one[second]));
        resource[list].as_array().unwrap().iter().map(line).collect::<Vec<_>>()
    };
    report["resources"].as_array().unwrap().iter().flat_map(of_one).collect()
}

fn findings(run: &Run) -> Vec<String> {
    lines(run, "decisions", ["kind", "reason"])
}

fn set_aside(run: &Run) -> Vec<String> {
    lines(run, "inactive_decisions", ["status", "reason"])
}
