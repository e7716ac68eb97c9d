//! Guards about values that a preview does not show.

use serde_json::{Value as Json, json};

use super::{Stack, thing};

#[test]
fn a_guard_compares_two_late_values() {
    let guard =
        "[[veto]]\nlevel = 'mandatory'\nif = \"has(after.note) && size(resources(type, 'note', after.note)) > 1\"";
    for (second, code, creates) in [("x", 1, 2), ("y", 0, 3)] {
        let late = |name, prefix| thing(name, json!({"note": format!("{prefix}${{source.id}}")}));
        let stack = Stack::of_things(
            &json!({"source": thing("source", json!({})), "a": late("a", "x"), "b": late("b", second)}),
        );
        stack.configure(guard);
        stack.run("up --yes").exits(code).never_says("(cannot tell: ");
        assert_eq!(stack.cloud().take_journal().len(), creates);
    }
}

#[test]
fn the_secrets_grant_shows_a_guard_what_the_preview_withholds() {
    let program = |note: Json| json!({"source": thing("source", json!({})), "it": thing("it", json!({"note": {"fn::secret": note}}))});
    let cel = "[[veto]]\nlevel = 'mandatory'\ngrants = ['secrets']\nreason = 'it is ${after.note}'\n\
               if = \"has(after.note) && after.note.startsWith('planted-bad')\"";
    for guard in [cel, "[[rego]]\nlevel = 'mandatory'\nfiles = ['a.rego']"] {
        let stack = Stack::of_things(&program(json!("planted-bad-${source.id}")));
        let rego = "package main\ndeny contains sprintf(\"it is %s\", [note]) if {\n\
                    note := input.steps[_].newState.inputs.note\nstartswith(note, \"planted-bad\")\n}";
        stack.scratch.write("a.rego", rego);
        stack.configure(guard);
        stack.run("up --yes").exits(1).says("vetoed by").never_says("planted");
        assert_eq!(stack.cloud().take_journal(), ["create source"]);

        stack.edit(&program(json!("planted-good")));
        stack.up().never_says("planted").never_says("cannot tell");
        stack.edit(&program(json!("planted-bad")));
        stack.run("preview").exits(1).says("vetoed by").never_says("planted").never_says("cannot tell");
        assert!(!stack.state().contains("planted"));
    }
}
