//! Steering never leaves an object deleted and not created again.

use serde_json::{Value as Json, json};

use super::{Stack, thing, with_options};

fn deleted_first(name: &str, properties: Json, after: &[&str]) -> Json {
    with_options(thing(name, properties), json!({"deleteBeforeReplace": true, "dependsOn": after}))
}

#[test]
fn a_guard_that_could_veto_in_the_middle_of_a_replacement_vetoes_at_once() {
    let config = "[[veto]]\naddresses = ['guarded']\nif = \"after.note.startsWith('bad')\"\nreason = 'it is bad'";
    let program = |zone: &str, dependent: Json| {
        let (source, guarded) =
            (deleted_first("source", json!({"zone": zone}), &[]), json!({"note": format!("{zone} ${{source.id}}")}));
        json!({"source": source, "guarded": thing("guarded", guarded), "other": dependent})
    };
    let with_the_source = || deleted_first("other", json!({"parent": "${source.id}"}), &["${guarded}"]);
    let stack = Stack::deployed(&program("good", with_the_source()));
    stack.configure(config);
    for other in [with_the_source(), deleted_first("other", json!({"zone": "new"}), &[])] {
        stack.edit(&program("bad", other));
        stack.run("up --yes").exits(1).says("::other may be deleted and not created again");
        assert_eq!(stack.cloud().take_journal(), [""; 0]);
    }

    let rego = "package main\ndeny contains \"no\" if startswith(input.steps[_].newState.inputs.note, \"bad\")";
    stack.scratch.write("notes.rego", rego);
    stack.configure("[[rego]]\nfiles = ['notes.rego']\nlevel = 'mandatory'");
    stack.run("up --yes").exits(1).says("cannot tell: the plan does not show note");
    assert_eq!(stack.cloud().take_journal(), [""; 0]);
    stack.configure(config);

    // This one goes only after the guard has been asked, and the source is back by then.
    let afterwards = |zone| deleted_first("other", json!({"zone": zone}), &["${guarded}"]);
    stack.edit(&program("good", afterwards("a")));
    stack.up();
    stack.cloud().take_journal();
    stack.edit(&program("bad", afterwards("b")));
    stack.run("up --yes").exits(1).says("It is asked again").says("vetoed by veto: it is bad");
    assert_eq!(stack.cloud().take_journal(), ["delete source", "create source"]);
}

#[test]
fn a_retained_object_may_not_keep_the_name_of_its_replacement() {
    let program = |name, zone| json!({"it": deleted_first(name, json!({"zone": zone}), &[])});
    let stack = Stack::deployed(&program("fixed", "a"));
    stack.configure("[[retain]]");
    stack.edit(&program("fixed", "b"));
    stack.run("up --yes").exits(1).says("would keep the name").says("Nothing was changed");
    assert_eq!(stack.cloud().take_journal(), [""; 0]);
    stack.edit(&program("other", "b"));
    stack.up();
    assert_eq!(stack.cloud().take_journal(), ["create other"]);
}

#[test]
fn a_name_that_is_known_late_may_not_be_that_of_a_retained_object() {
    for (name, code, calls) in [("kept", 1, &["create source"][..]), ("other", 0, &["create source", "create other"])] {
        let stack = Stack::deployed(&json!({"old": thing("kept", json!({}))}));
        stack.configure("[[retain]]");
        let mut new = thing("", json!({}));
        new["properties"]["name"] = json!({"fn::select": [0, {"fn::split": [" ", format!("{name} ${{source.id}}")]}]});
        stack.edit(&json!({"source": thing("source", json!({})), "new": new}));
        let run = stack.run("up --yes");
        assert_eq!((run.code.min(1), run.all_output().contains("take the name")), (code, code == 1));
        assert_eq!(stack.cloud().take_journal(), calls);
    }
}

#[test]
fn the_provider_validates_a_set_before_anything_is_destroyed() {
    let program = |zone: &str, is_configured: bool| {
        let mut it = deleted_first("it", json!({"zone": zone, "size": 1, "parent": "${source.id}"}), &[]);
        it["options"]["provider"] = "${cloud}".into();
        let token = if is_configured { "fixed" } else { "${source.id}" };
        let source = deleted_first("source", json!({"zone": if is_configured { "a" } else { zone }}), &[]);
        json!({"source": source, "cloud": {"type": "pulumi:providers:test", "properties": {"token": token}}, "it": it})
    };
    for (is_configured, refusal) in [(true, "must not be negative"), (false, "only after the old object is deleted")] {
        let stack = Stack::deployed(&program("a", is_configured));
        stack.edit(&program("b", is_configured));
        stack.configure("[[set]]\naddresses = ['it']\npath = 'size'\nvalue = 'before.size - 2'");
        stack.run("up --yes").exits(1).says(refusal);
        assert_eq!(stack.cloud().take_journal(), [""; 0]);
    }
}

#[test]
fn no_name_is_steered_that_the_preview_did_not_check() {
    let rule = "[[carry-over]]\npaths = ['name']\nif = \"has(after.note) && after.note != ''\"\n";
    for (level, code, name) in [("", 0, "new"), ("level = 'mandatory'", 1, "old")] {
        let stack = Stack::deployed(&json!({"it": thing("old", json!({"zone": "a"}))}));
        let it = thing("new", json!({"zone": "b", "note": "${source.id}"}));
        stack.edit(&json!({"source": thing("source", json!({})), "it": it}));
        stack.configure(&format!("{rule}{level}"));
        stack.run("up --yes").exits(code);
        assert_eq!(stack.resource("it")["outputs"]["name"], name);
    }
}

#[test]
fn a_secret_name_is_not_kept_where_a_new_object_needs_it() {
    let named = |name: &str, zone: &str| json!({"type": "test:index:Thing", "properties": {"name": {"fn::secret": name}, "zone": zone}});
    let stack = Stack::of_things(&json!({"it": named("old", "a")}));
    stack.plain("up --yes --skip-preview").exits(0);
    stack.cloud().take_calls();
    for (rule, program) in [
        ("carry-over", json!({"it": named("new", "b")})),
        ("ignore", json!({"it": named("new", "a"), "other": named("old", "a")})),
    ] {
        stack.edit(&program);
        stack.configure(&format!("[[{rule}]]\npaths = ['name']"));
        stack.run("up --yes").exits(1).says(" the name ");
        assert!(stack.cloud().take_calls().is_empty());
    }
}

#[test]
fn an_object_that_the_program_retains_is_not_replaced_in_silence() {
    let program = |mut properties: serde_json::Value| {
        properties["name"] = "it".into();
        json!({"it": {"type": "test:index:Thing", "properties": properties, "options": {"retainOnDelete": true}}})
    };
    let stack = Stack::deployed(&program(json!({"size": 1, "zone": "a"})));
    for (properties, config, cause) in [
        (json!({"size": 2, "zone": "a"}), "[[replace-on]]\npaths = ['size']", "needs the name that the old one has"),
        (json!({"size": 1, "zone": "b"}), "[[protect]]\nactions = ['replace']", "vetoed by protect"),
    ] {
        stack.edit(&program(properties));
        stack.configure(config);
        stack.run("up --yes").exits(1).says(cause);
        assert_eq!(stack.cloud().take_journal(), [""; 0]);
    }
}

#[test]
fn a_carried_name_does_not_stop_the_retry_of_a_replacement() {
    let stack = Stack::deployed(&json!({"it": thing("old", json!({"zone": "a"}))}));
    let mut it = thing("new", json!({"zone": "b"}));
    it["options"] = json!({"deleteBeforeReplace": true});
    stack.edit(&json!({"it": it}));
    stack.configure("[[carry-over]]\npaths = ['name']");
    stack.cloud().fail_once("create", "old");
    stack.run("up --yes").exits(1).says("told to fail");
    stack.up();
    assert_eq!(stack.cloud().values("old", "/zone"), ["b"]);
}
