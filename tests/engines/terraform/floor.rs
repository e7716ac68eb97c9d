//! What a repository's steering leads to in the engine's real plan takes no decision from the org.

use super::{APPLY, Project, block};

on_one_engine!(terraform: steering_does_not_hide_the_occasion_of_a_retain, steering_does_not_settle_a_late_guard);
on_one_engine!(tofu: a_replacement_that_steering_causes_does_not_undo_a_mandatory_ignore);

const MANDATORY: &str = "level = 'mandatory'\n";

fn steering_does_not_hide_the_occasion_of_a_retain(engine: &'static str) {
    let (retain, set) = ("[[retain]]\nif = \"after.note == 'keep'\"\n", "[[set]]\npath = 'note'\nvalue = \"'z'\"\n");
    for is_the_orgs in [false, true] {
        let mut project = Project::deployed(engine, &block("six_strict", "db", "zone = \"a\""));
        project.edit(&block("six_strict", "db", "zone = \"b\"; note = \"keep\""));
        project.configure(&format!("{set}{}", if is_the_orgs { "" } else { retain }));
        if is_the_orgs {
            project.under_org(&format!("{retain}{MANDATORY}"));
        }
        project.apply();
        assert_eq!(project.cloud().take_journal(), ["create db"]);
    }
}

fn a_replacement_that_steering_causes_does_not_undo_a_mandatory_ignore(engine: &'static str) {
    let code = |size: u32| {
        block("six_strict", "source", &format!("size = {size}"))
            + &block("six_strict", "held", &format!("size = {size}; zone = six_strict.source.id"))
    };
    let mut project = Project::deployed(engine, &code(1));
    project.edit(&code(2));
    project.under_org(&format!("[[ignore]]\naddresses = ['*.held']\npaths = ['size']\n{MANDATORY}"));
    for steering in [
        "[[set]]\naddresses = ['*.held']\npath = 'zone'\nvalue = \"'z'\"",
        "[[replace-on]]\naddresses = ['*.source']\npaths = ['size']",
    ] {
        project.configure(steering);
        project.assert_refused(APPLY, "would undo this ignore");
    }
    project.configure("[[ignore]]\naddresses = ['*.source']\npaths = ['size']");
    project.apply();
    assert_eq!(project.cloud().values("held", "/size"), [1]);
}

fn steering_does_not_settle_a_late_guard(engine: &'static str) {
    let code =
        block("six_strict", "source", "") + &block("six_strict", "user", "size = 1; note = six_strict.source.id");
    let mut project = Project::on_test_provider(engine, &code);
    let selector = "addresses = ['*.user']\n";
    project.under_org(&format!("[[veto]]\n{selector}if = \"after.note != '' && after.size == 1\"\n{MANDATORY}"));
    project.configure(&format!("[[set]]\n{selector}path = 'size'\nvalue = 2"));
    project.assert_refused(APPLY, "the repository's steering cannot lift this");
}

#[test]
fn a_hotfix_to_a_value_that_the_org_forbids_is_not_kept() {
    let rego = "package main\ndeny contains one.address if {\nsome one in input.resource_changes\n\
        \"update\" in one.change.actions\none.change.after.size > 5\n}";
    for guard in ["[[veto]]\nif = 'after.size > 5'\n", "[[rego]]\nfiles = ['size.rego']\n"] {
        let mut project = Project::deployed("terraform", &block("six_strict", "db", "size = 1"));
        project.scratch.write("size.rego", rego);
        project.under_org(&format!("{guard}{MANDATORY}"));
        project.configure("[[ignore]]\nname = 'hotfixes'\npaths = ['**']\nwhen = 'drifted'");
        project.cloud().drift("db", "/size", 5);
        project.apply().says("No changes");
        project.cloud().drift("db", "/size", 9);
        project.assert_refused(APPLY, "the repository's steering would keep it");
        project.shell("unset DIFFWARDEN_ORG; diffwarden terraform plan -out=saved").exits(0);
        project.assert_refused("apply saved", "the repository's steering would keep it");
        project.run("apply -auto-approve --skip hotfixes").exits(0);
        assert_eq!(project.cloud().values("db", "/size"), [1]);
    }
}
