//! The same files give the same messages here and in the real conftest.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::support::{Run, Scratch, real_plan, repository, tool};

const OLD_SYNTAX: &str = r#"package main
import data.lib.plan

deny[msg] { r := plan.deleted[_]; msg := sprintf("%s goes: %v", [r.address, r.change.actions]) }
deny_sizes[msg] { r := input.resource_changes[_]; r.change.after.size > data.most; msg := sprintf("%d %s", [r.change.after.size, r.name]) }
deny_excepted["never"] { true }
denying["never"] { true }
exception[rules] { rules := ["excepted"] }
violation[{"msg": msg, "details": {}}] { any([re_match("^aws_iam", input.resource_changes[i].type)]); msg := input.resource_changes[i].name }
warn_verbs[msg] { msg := sprintf("%s %d %q %5.2f %v %v %v %t %03d %s", [1, "a", "b", 1.5, {"a": [1, null]}, {2, 1}, true, true, 7]) }
"#;
/// It parses as v1, which has no `any`.
const EITHER_SYNTAX: &str = "package lib.either\nyes := any([true])";
const LIBRARY: &str =
    "package lib.plan\ndeleted[r] { r := input.resource_changes[_]; r.change.actions[_] == \"delete\" }";
const NEW_SYNTAX: &str = r#"package other
import rego.v1

warn contains sprintf("%s has %d", [type, count(names)]) if {
    some type in {r.type | some r in input.resource_changes}
    names := [r.name | some r in input.resource_changes; r.type == type]
    every name in names { name != "web" }
}
deny contains concat(".", path) if { walk(input.planned_values, [steps, "::/0"]); path := [sprintf("%v", [step]) | some step in steps] }
warn contains sprintf("%v", [[net.cidr_contains("10.0.0.0/8", inner), net.cidr_is_valid(inner), inner]]) if {
    some inner in ["10.1.2.3", "10.1.2.3/16", "0.0.0.0/0", "::/0", "none"]
}
is_large(size) := size > 9
sizes(plan) := [r.change.after.size | some r in plan.resource_changes]
deny_large contains "a large one" if is_large(sizes(input)[_])
deny contains "never" if to_number("no number") > 0
deny contains sprintf("%s in %s", [data.conftest.file.name, data.conftest.file.dir]) if true
warn contains sprintf("%v %v", [0.1 + 0.2, yaml.unmarshal("a: &x {b: 1}\nc: {<<: *x}")]) if true
# METADATA
# title: Quoted in its own message
warn contains rego.metadata.rule().title if true
"#;

fn all<'a>(value: &'a Json, key: &'a str) -> impl Iterator<Item = &'a Json> {
    value.as_array().unwrap().iter().flat_map(move |item| item[key].as_array().into_iter().flatten())
}

#[test]
fn the_messages_are_those_of_conftest() {
    let (scratch, plan) = (Scratch::new(), repository("examples/recipes/plan.json"));
    scratch.write("policy/old.rego", OLD_SYNTAX);
    scratch.write("policy/lib/plan.rego", LIBRARY);
    scratch.write("policy/lib/either.rego", EITHER_SYNTAX);
    scratch.write("policy/new.rego", NEW_SYNTAX);
    scratch.write("data/limits.yaml", "most: 25");
    scratch.write("data/deep/more.json", r#"{"least": 1}"#);
    for namespaces in [&[][..], &["--namespace", "other"], &["--all-namespaces"]] {
        let arguments = [&[plan.as_str(), "-p", "policy", "--data", "data"], namespaces].concat();
        let mut conftest = scratch.command(tool("engines/bin/conftest"));
        let results = Run::of(conftest.args(["test", "--rego-version", "v0", "-o", "json"]).args(&arguments), b"")
            .exits(1)
            .json();
        let of_kind = |key, kind| all(&results, key).map(move |result| (kind, result["msg"].as_str().unwrap()));
        let theirs: BTreeSet<_> = of_kind("failures", "veto").chain(of_kind("warnings", "warn")).collect();

        let report = scratch.check(&arguments).exits(1).json();
        let decisions = all(&report["resources"], "decisions")
            .filter(|decision| decision["policy"].as_str().unwrap().starts_with("rego/"));
        let ours = decisions.map(|decision| (decision["kind"].as_str().unwrap(), decision["reason"].as_str().unwrap()));
        assert_eq!(ours.collect::<BTreeSet<_>>(), theirs);
    }
}

#[test]
fn a_pulumi_preview_has_the_fields_that_conftest_sees() {
    let scratch = Scratch::new();
    let rego = r#"package main
warn contains sprintf("%s %v", [step.urn, [path, value]]) if {
    some step in input.steps
    step.op in {"update", "same", "delete"}
    walk(step, [path, value])
    type_name(value) in {"string", "number", "boolean"}
    every key in path { not regex.match(`^(__|inputDiff)`, sprintf("%v", [key])) }
    not contains(sprintf("%v", [value]), "[secret]")
}
warn contains sprintf("%v", [input.changeSummary]) if true
"#;
    scratch.write("a.rego", rego);
    for name in ["pulumi-nodegroup-desired-size-drift", "pulumi-cluster-destroy"] {
        let arguments = [&real_plan(name), "-p", "a.rego"];
        let mut conftest = scratch.command(tool("engines/bin/conftest"));
        let results = Run::of(conftest.args(["test", "-o", "json"]).args(arguments), b"").exits(0).json();
        let theirs: BTreeSet<_> = all(&results, "warnings").map(|result| result["msg"].as_str().unwrap()).collect();
        let report = scratch.check(&[&arguments[..], &["-c", &repository("bench/baseline.toml")]].concat()).json();
        let decisions = all(&report["resources"], "decisions").filter(|one| one["policy"] == "rego/main.warn");
        let ours: BTreeSet<_> = decisions.map(|decision| decision["reason"].as_str().unwrap()).collect();
        assert!(theirs.len() > 50);
        assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [&""; 0]);
    }
}
