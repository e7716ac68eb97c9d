//! Nothing but the real outcome lifts a veto.

use super::{APPLY, Project, block};

on_both_engines!(
    an_ignore_that_does_not_stop_a_replacement_lifts_no_veto,
    steering_that_a_saved_plan_lacks_lifts_no_veto,
    a_vetoed_plan_leaves_no_earlier_one,
    guards_see_the_values_of_twins,
    a_guard_is_not_shaken_off,
    a_create_can_be_vetoed,
    a_saved_plan_is_not_applied_without_the_rego_that_it_waits_for,
);

const MANDATORY: &str = "[[protect]]\nlevel = 'mandatory'\n";

fn an_ignore_that_does_not_stop_a_replacement_lifts_no_veto(engine: &'static str) {
    let code = |trigger| format!("resource \"terraform_data\" \"db\" {{ triggers_replace = {trigger} }}");
    let mut project = Project::deployed(engine, &code(1));
    let old = project.instances("db");
    project.edit(&code(2));
    let ignore = "[[ignore]]\npaths = ['triggers_replace']\n";
    project.configure(ignore);
    project.assert_refused(APPLY, "the engine replaces the object all the same");
    project.configure(&format!("{ignore}[[protect]]"));
    project.assert_refused(APPLY, "vetoed by protect");
    project.configure("");
    project.under_org(&format!("{ignore}{MANDATORY}"));
    project.assert_refused(APPLY, "vetoed by org/protect");
    assert_eq!(project.instances("db"), old);
}

fn steering_that_a_saved_plan_lacks_lifts_no_veto(engine: &'static str) {
    let mut project = Project::deployed(engine, &block("five_legacy", "db", "zone = \"a\""));
    project.edit(&block("five_legacy", "db", "zone = \"b\""));
    project.run("plan -out=unsteered").exits(0);
    project.configure("[[retain]]");
    project.run("plan -out=retaining").exits(0);
    project.configure("");
    for steering in ["[[retain]]", "[[ignore]]\npaths = ['zone']"] {
        project.under_org(&format!("{MANDATORY}{steering}"));
        project.assert_refused("apply unsteered", "without the veto of the mandatory org/protect");
    }
    project.under_org(MANDATORY);
    project.assert_refused("apply retaining", "without the veto of the mandatory org/protect");
    project.under_org(&format!("{MANDATORY}[[retain]]"));
    project.run("apply retaining").exits(0);
    assert_eq!(project.cloud().take_journal(), ["create db"]);
}

fn a_vetoed_plan_leaves_no_earlier_one(engine: &'static str) {
    let project = Project::deployed(engine, &block("six_strict", "db", ""));
    project.run("plan -destroy -out=saved").exits(0);
    project.configure("[[protect]]");
    project.assert_refused("plan -destroy -out=saved", "vetoed by protect");
    project.assert_refused("apply saved", "cannot read it");
    project.assert_refused("plan -destroy -out=main.tf", "vetoed by protect");
    assert!(project.scratch.path("main.tf").exists());
}

fn guards_see_the_values_of_twins(engine: &'static str) {
    let code = |lines: &str| block("six_strict", "twin", &format!("count = 2; {lines}"));
    let mut project = Project::deployed(engine, &code("size = 16 + count.index"));
    project.edit(&code("size = 4; zone = \"b\""));
    let guard = "[[protect]]\nlevel = 'mandatory'\npaths = ['size']\nwhen = 'decreased'\n";
    let carry_over = "[[carry-over]]\nlevel = 'mandatory'\npaths = ['size']\n";
    let of_the_first = format!("{carry_over}addresses = ['six_strict.twin[0]']\n");
    project.configure(&format!("{guard}{of_the_first}"));
    project.run(APPLY).exits(1).says("twin[1]: vetoed").never_says("twin[0]: vetoed");

    project.configure(&of_the_first);
    project.run("plan -out=partial").exits(0);
    project.configure("");
    project.under_org(carry_over);
    project.assert_refused("apply partial", "twin[1]: the saved plan was made without the set");
    project.under_org(&format!("{guard}{carry_over}"));
    project.run("plan -out=saved").exits(0);
    project.run("apply saved").exits(0);
    assert_eq!(project.instances("twin").iter().map(|twin| &twin["size"]).collect::<Vec<_>>(), [16, 17]);
    assert_eq!(project.cloud().values("twin", "/size"), [16, 17]);
}

fn a_guard_is_not_shaken_off(engine: &'static str) {
    let db = |lines: &str| block("five_strict", "db", lines);
    let mut project = Project::deployed(engine, &db("tags = { env = \"dev\" }"));
    project.under_org(&format!(
        "{MANDATORY}tags = {{ env = 'prod' }}\n[[ignore]]\ntags = {{ env = 'prod' }}\npaths = ['zone']"
    ));
    project.edit(&db("zone = \"b\"; tags = { env = \"dev\" }"));
    project.run("plan").exits(0);
    for tags in ["{ env = sensitive(\"prod\") }", "sensitive({ env = \"prod\" })", "{ env = timestamp() }"] {
        project.edit(&db(&format!("zone = \"b\"; tags = {tags}")));
        project.assert_refused(APPLY, "secret or not known yet");
    }

    let moved = "moved {\n  from = five_strict.db\n  to = five_strict.old\n}";
    project.edit(&(block("five_strict", "old", "") + moved));
    project.under_org(&format!("{MANDATORY}addresses = ['five_strict.db']"));
    project.assert_refused(APPLY, "vetoed by org/protect");
    let waiver = "[[waivers]]\npolicy = 'protect'\naddresses = ['five_strict.old']\nreason = 'r'\nexpires = 2999-01-01";
    project.under_org(&format!("{MANDATORY}{waiver}"));
    project.assert_refused(APPLY, "vetoed by org/protect");
}

fn a_create_can_be_vetoed(engine: &'static str) {
    let project = Project::on_test_provider(engine, &block("five_strict", "db", "zone = \"a\""));
    project.configure("[[protect]]\nactions = ['create']\nattributes = { zone = 'a' }");
    project.assert_refused(APPLY, "vetoed by protect");
    project.configure("[[protect]]\n[[retain]]\nactions = ['create']");
    project.run(APPLY).exits(0).says("retain never applies");
}

fn a_saved_plan_is_not_applied_without_the_rego_that_it_waits_for(engine: &'static str) {
    let code = block("five_strict", "a", "") + &block("five_strict", "b", "link = five_strict.a.id");
    let project = Project::on_test_provider(engine, &code);
    project.scratch.write(
        "policy/main.rego",
        "package main\ndeny contains \"no\" if input.resource_changes[_].change.after.link == \"x\"\n",
    );
    let mandatory = "[[rego]]\nlevel = 'mandatory'\nfiles = ['policy']";
    project.configure(mandatory);
    project.run("plan -out=saved").exits(0);
    project.configure("");
    project.assert_refused("apply saved", "needs the mandatory rego/main.deny to be asked again");
    project.configure(mandatory);
    project.run("apply saved").exits(0).says("2 added");
}
