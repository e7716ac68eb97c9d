//! Pulumi's flags, variables and policy packs do what they do without us.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value as Json, json};

use super::{Stack, thing};
use crate::support::{Run, tool};

const A: &str = "urn:pulumi:dev::p::test:index:Thing::a";

/// `b` depends on `a`, so that a change of both comes in that order.
fn things(notes: [&str; 2], size: i64) -> Json {
    let thing =
        |name, note| json!({"type": "test:index:Thing", "properties": {"name": name, "note": note, "size": size}});
    let mut resources = json!({"a": thing("a", notes[0]), "b": thing("b", notes[1])});
    resources["b"]["options"] = json!({"dependsOn": ["${a}"]});
    resources
}

/// Takes two stacks through the same steps: one with the engine alone, and one through us with a change to ignore.
fn assert_as_the_engine(steps: impl Fn(&mut Stack, i64, &dyn Fn(&Stack, &str) -> i32) -> Vec<i32>, calls: &[&str]) {
    let outcomes = [false, true].map(|is_ours| {
        let mut stack = Stack::deployed(&things(["old"; 2], 1));
        stack.configure("[[ignore]]\npaths = ['size']");
        let size = if is_ours { 2 } else { 1 };
        stack.edit(&things(["new"; 2], size));
        let run = |stack: &Stack, line: &str| {
            let run = if is_ours { stack.run(line) } else { stack.plain(line) };
            eprintln!("{line}\n{}", run.all_output());
            run.code.min(1)
        };
        let codes = steps(&mut stack, size, &run);
        assert_eq!(stack.cloud().take_journal(), calls);
        assert_eq!(stack.cloud().values("b", "/size"), [1]);
        codes
    });
    assert_eq!(outcomes[0], outcomes[1]);
}

#[test]
fn targets_exclusions_and_replacements() {
    let lines = [format!("up -y --target {A}"), format!("up -y --exclude {A}"), format!("up -y --replace {A}")];
    assert_as_the_engine(
        |stack, _, run| lines.iter().map(|line| run(stack, line)).collect(),
        &["update a", "update b", "create a", "delete a"],
    );
}

#[test]
fn an_update_plan_is_kept_to_and_a_breach_changes_nothing() {
    assert_as_the_engine(
        |stack, size, run| {
            let saved = run(stack, "preview --save-plan saved");
            stack.edit(&things(["new", "not planned"], size));
            let breached = run(stack, "up -y --plan saved");
            assert_eq!((breached, stack.cloud().take_journal().len()), (1, 0));
            stack.edit(&things(["new"; 2], size));
            vec![saved, run(stack, "up -y --plan saved")]
        },
        &["update a", "update b"],
    );
}

#[test]
fn strict_and_expect_no_changes() {
    assert_as_the_engine(
        |stack, size, run| {
            let mut codes = ["up -f --strict", "up -y --strict --refresh", "up -y --expect-no-changes"]
                .map(|line| run(stack, line))
                .to_vec();
            stack.edit(&things(["new", "newer"], size));
            codes.extend(["preview --expect-no-changes", "up -y --expect-no-changes"].map(|line| run(stack, line)));
            codes
        },
        &["update a", "update b", "update b"],
    );
}

#[test]
fn continue_on_error_and_option_variables() {
    assert_as_the_engine(
        |stack, size, run| {
            let mut resources = things(["new"; 2], size);
            resources["b"]["options"] = json!({});
            stack.edit(&resources);
            stack.cloud().fail_once("update", "a");
            let continued = run(stack, "up -y --continue-on-error --parallel 1");
            assert_eq!(stack.plain("stack unselect").code, 0);
            for (name, value) in
                [("YES", "TRUE"), ("STACK", "dev"), ("STRICT", "1"), ("SAVE_PLAN", "saved"), ("PREVIEW_ONLY", "true")]
            {
                stack.scratch.set(&format!("PULUMI_OPTION_{name}"), value);
            }
            let codes = vec![continued, run(stack, "up")];
            assert!(!stack.scratch.path("saved").exists());
            codes
        },
        &["update b", "update a"],
    );
}

#[test]
fn a_policy_packs_violations_are_shown() {
    let stack = Stack::deployed(&things(["old"; 2], 1));
    let modules = tool("pulumi-node/node_modules/@pulumi").display().to_string();
    let policy = |name: &str, level: &str, test: &str| {
        let check = format!("({{props}}, report) => {{ if ({test}) report('{name} is broken') }}");
        format!("{{name: '{name}', description: 'Text.', enforcementLevel: '{level}', validateResource: {check}}}")
    };
    let policies =
        [policy("small", "mandatory", "props.size > 1"), policy("noted", "advisory", "props.note == 'new'")].join(",");
    stack.scratch.write(
        "pack/index.js",
        format!("new (require('{modules}/policy').PolicyPack)('house', {{policies: [{policies}]}})"),
    );
    stack.scratch.write("pack/package.json", r#"{"name": "house", "version": "1.0.0"}"#);
    stack.scratch.write("pack/PulumiPolicy.yaml", "runtime: nodejs");
    // The Node language host would start it in this way.
    stack.scratch.write(
        "pack/start",
        format!("#!/bin/sh\ncd \"${{0%/*}}\" && exec node {modules}/pulumi/cmd/run-policy-pack \"$1\" \"$PWD\"\n"),
    );
    std::fs::set_permissions(stack.scratch.path("pack/start"), PermissionsExt::from_mode(0o755)).unwrap();
    stack.edit(&things(["new"; 2], 2));
    let line = format!("up --policy-pack {}", stack.scratch.path("pack/start").display());
    let declined = || Run::of(&mut stack.command(&line), b"no\n").exits(1).never_says("<{%");
    declined().says(&format!("[mandatory] house/small {A}")).says("small is broken").never_says("Do you want");
    stack.configure("[[ignore]]\npaths = ['size']");
    declined().says("noted is broken").never_says("small is broken").says("Do you want");
    assert_eq!(stack.cloud().take_journal(), [""; 0]);
}

#[test]
fn a_report_takes_the_place_of_no_file_of_the_engine() {
    let stack = Stack::of_things(&json!({}));
    stack.scratch.write("file", "kept");
    for line in ["up --yes --plan file", "preview --save-plan=file", "preview --observe --config-file file"] {
        stack.run(&format!("{line} --report json=./file")).exits(1).says("would overwrite");
        assert_eq!(stack.scratch.read("file"), "kept");
    }
}

#[test]
fn an_observed_run_is_the_engines_own_and_its_record_has_no_secret() {
    let program =
        |zone: &str, secret: &str| json!({"db": thing("db", json!({"zone": zone, "note": {"fn::secret": secret}}))});
    let stack = Stack::deployed(&program("a", "hush-one"));
    stack.edit(&program("b", "hush-two"));
    stack.configure("[[protect]]\nname = 'keep-it'");
    stack.run("preview --record records").exits(1).says("vetoed by keep-it");
    stack.run("up --yes --observe --record records").exits(0).says("keep-it").says("only observed");
    assert_eq!(stack.cloud().take_journal(), ["create db", "delete db"]);
    assert!(!stack.state().contains("__diffwarden"));

    let records = std::fs::read_dir(stack.scratch.path("records"))
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    assert_eq!(records.map(|record| record.contains("hush")).collect::<Vec<_>>(), [false; 2]);
    stack.scratch.write("old.toml", "");
    stack.scratch.write("new.toml", "[[veto]]\nif = \"create_first && changed('note')\"");
    stack.scratch.run(&["impact", "old.toml", "new.toml", "records"]).exits(1).says("2 resources in 2 plans");
}
