//! CEL, limits and Rego in real runs.

use serde_json::{Value as Json, json};

use super::{Stack, thing};

#[test]
fn a_guard_is_asked_again_when_its_value_is_known() {
    let stack = Stack::deployed(&json!({"it": thing("it", json!({}))}));
    let program = |it: Json| json!({"source": thing("source", json!({})), "it": it});
    stack.configure(
        "[[veto]]\nif = \"has(after.note) && after.note.startsWith('bad')\"\nreason = 'it is ${after.note}'",
    );

    let mut replaced = thing("it", json!({"note": "bad ${source.id}", "zone": "b"}));
    replaced["options"] = json!({"deleteBeforeReplace": true});
    stack.edit(&program(replaced));
    stack.run("up --yes").exits(1).says("cannot tell in time");
    assert_eq!(stack.cloud().take_journal(), [""; 0]);

    stack.edit(&program(thing("it", json!({"note": "bad ${source.id}"}))));
    stack.run("up --yes").exits(1).says("It is asked again").says("it is bad id-");
    assert_eq!(stack.cloud().take_journal(), ["create source"]);
}

#[test]
fn conditions_steer_and_the_whole_plan_is_judged_as_steered() {
    let stack = Stack::deployed(&json!({"it": thing("it", json!({"zone": "a", "size": 9}))}));
    stack.edit(&json!({"it": thing("it", json!({"zone": "b", "size": 2}))}));
    stack.scratch.write("a.rego", "package main\ndeny contains \"a replacement\" if input.steps[_].op == \"replace\"");
    let guards = "[[limit]]\nactions = ['replace']\nmax = 0\n[[rego]]\nfiles = ['a.rego']\n";
    stack.configure(guards);
    stack.run("up --yes").exits(1).says("The limit is 0").says("a replacement");
    stack.configure(&format!(
        "{guards}[[ignore]]\npaths = ['zone']\nif = \"address.contains(':' + stack + '::')\"\n\
         [[set]]\npath = 'size'\nvalue = 'before.size + 1'\nif = 'after.size < before.size'"
    ));
    stack.up();
    assert_eq!(stack.cloud().take_journal(), ["update it"]);
    assert_eq!(stack.cloud().values("it", "/size"), [10]);
}

#[test]
fn a_change_under_replace_on_changes_is_a_replacement_in_the_real_run_too() {
    let program = |note: &str| {
        let mut it = thing("it", json!({"note": note}));
        it["options"] = json!({"replaceOnChanges": ["note"]});
        json!({"source": thing("source", json!({})), "it": it})
    };
    let stack = Stack::deployed(&program("old"));
    stack
        .configure("[[ignore]]\nactions = ['update']\npaths = ['note']\n[[veto]]\nactions = ['update']\nreason = 'no'");
    stack.edit(&program("new"));
    stack.up();
    assert_eq!(stack.cloud().take_journal(), ["create it", "delete it"]);
    assert_eq!(stack.cloud().values("it", "/note"), ["new"]);
}
