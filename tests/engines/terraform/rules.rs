//! CEL, limits and Rego in real runs.

use super::{APPLY, Project, block};

on_one_engine!(terraform:
    a_set_reaches_an_unchanged_object_where_asked,
    a_saved_plan_keeps_its_guards_and_meets_the_orgs,
    conditions_steer_and_the_whole_plan_is_judged_as_steered,
);
on_one_engine!(tofu:
    a_guard_is_asked_again_when_its_value_is_known,
    a_guard_that_would_come_after_the_delete_refuses_the_plan,
);

const GUARD: &str =
    "[[veto]]\nif = \"has(after.note) && after.note.startsWith('bad')\"\nreason = 'it is ${after.note}'\n";

/// Its note is known only once `source` exists.
fn with_late_note(name: &str, note: &str, lines: &str) -> String {
    block("five_strict", name, &format!("note = six_strict.source.id == \"\" ? \"\" : \"{note}\"; {lines}"))
}

fn a_guard_is_asked_again_when_its_value_is_known(engine: &'static str) {
    let code = |note| {
        block("six_strict", "source", "") + &with_late_note("good", "fine", "") + &with_late_note("it", note, "")
    };
    let project = Project::on_test_provider(engine, &code("bad news"));
    project.configure(&format!("{GUARD}level = 'mandatory'"));
    project.run("plan").exits(0).says("It is asked again before the change is made");
    project.run(APPLY).exits(1).says("vetoed by veto: it is (withheld)").never_says("it is bad");
    assert_eq!(project.cloud().take_journal(), ["create source", "create good"]);
    project.assert_refused(APPLY, "it is bad news");
    project.edit(&code("good news"));
    project.apply();
    assert_eq!(project.cloud().take_journal(), ["create it"]);
}

fn a_saved_plan_keeps_its_guards_and_meets_the_orgs(engine: &'static str) {
    for is_the_orgs in [false, true] {
        let mut project = Project::deployed(engine, &block("five_strict", "it", ""));
        project.edit(&(block("six_strict", "source", "") + &with_late_note("it", "bad news", "")));
        project.configure(if is_the_orgs { "" } else { GUARD });
        project.run("plan -out=saved").exits(0);
        project.configure("");
        if is_the_orgs {
            project.under_org(&format!("{GUARD}level = 'mandatory'"));
        }
        project.run("apply saved").exits(1).says("veto: it is (withheld)");
        assert_eq!(project.cloud().take_journal(), ["create source"]);
    }
}

fn a_guard_that_would_come_after_the_delete_refuses_the_plan(engine: &'static str) {
    let project = Project::deployed(engine, &block("five_strict", "it", ""));
    let code = |lines: &str| {
        block("six_strict", "source", "") + &with_late_note("it", "bad", &format!("zone = \"b\"; {lines}"))
    };
    project.configure(GUARD);
    project.edit(&code(""));
    project.assert_refused(APPLY, "cannot tell in time");
    project.edit(&code("lifecycle { create_before_destroy = true }"));
    project.run(APPLY).exits(1).says("it is (withheld)");
    assert_eq!(project.cloud().take_journal(), ["create source"]);
}

fn conditions_steer_and_the_whole_plan_is_judged_as_steered(engine: &'static str) {
    let project = Project::deployed(engine, &block("five_strict", "it", "zone = \"a\"; size = 9"));
    project.edit(&block("five_strict", "it", "zone = \"b\"; size = 2; note = \"new\""));
    let rego = "package main\ndeny contains \"a delete\" if input.resource_changes[_].change.actions[_] == \"delete\"";
    project.scratch.write("a.rego", rego);
    let (limit, rego) = ("[[limit]]\nactions = ['replace']\nmax = 0\n", "[[rego]]\nfiles = ['a.rego']\n");
    for (guard, cause) in [(limit, "The limit is 0"), (rego, "a delete")] {
        project.configure(guard);
        project.assert_refused(APPLY, cause);
    }
    project.configure(&format!(
        "{limit}{rego}[[ignore]]\npaths = ['zone']\nif = \"workspace == 'default'\"\n\
         [[set]]\npath = 'size'\nvalue = 'before.size + 1'\nif = 'after.size < before.size'"
    ));
    project.apply();
    assert_eq!(project.cloud().take_journal(), ["update it"]);
    assert_eq!(project.cloud().values("it", "/size"), [10]);
}

fn a_set_reaches_an_unchanged_object_where_asked(engine: &'static str) {
    let project = Project::deployed(engine, &block("six_strict", "db", "size = 99"));
    project.configure("[[set]]\npath = 'size'\nvalue = 3");
    project.assert_clean();
    project.configure("[[set]]\npath = 'size'\nvalue = 3\nactions = ['no-op', 'update']");
    project.apply();
    assert_eq!(project.cloud().values("db", "/size"), [3]);
    project.assert_clean();
}
