//! Observed runs, records, and the guide to both.

use serde_json::Value as Json;

use super::{APPLY, Project, block};
use crate::support::repository;

on_both_engines!(
    an_observed_run_is_the_engines_own,
    a_record_has_the_evidence_and_no_secret,
    a_record_has_no_key_of_a_secret_and_no_copy_of_a_short_one,
    a_record_has_the_plan_before_its_moves,
    a_value_that_is_set_at_a_sensitive_attribute_is_a_secret,
    a_saved_plan_reports_and_names_diffwarden
);

#[test]
fn the_guide_works_as_written() {
    let project = Project::on_test_provider("terraform", "");
    let (guide, mut exports) = (std::fs::read_to_string(repository("docs/rollout.md")).unwrap(), String::new());
    let mut commands = 0;
    for (heading, body) in guide.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let Some((_, file)) = heading.split_once(' ') {
            project.scratch.write(file, body);
            continue;
        }
        for (command, shown) in body.split("$ ").skip(1).filter_map(|step| step.split_once('\n')) {
            exports += &if command.starts_with("export ") { format!("{command}\n") } else { String::new() };
            shown.lines().fold(project.shell(&format!("{exports}{command}")).exits(0), |run, line| run.says(line));
            commands += 1;
        }
    }
    assert_eq!(commands, 10);
}

fn an_observed_run_is_the_engines_own(engine: &'static str) {
    let mut project = Project::deployed(engine, &block("six_strict", "db", "zone = \"a\""));
    project.edit(&block("six_strict", "db", "zone = \"b\""));
    project.configure("[[protect]]\nname = 'keep-it'");
    let observed = project.run("plan -detailed-exitcode --observe").exits(2).says("keep-it");
    assert_eq!(observed.stdout, project.plain("plan -detailed-exitcode").stdout);

    project.scratch.write("file", "kept");
    for line in ["apply --observe file", "plan --observe -out=file", "plan -var-file=file", "plan -state=file"] {
        project.assert_refused(&format!("{line} --report json=file"), "would overwrite");
        assert_eq!(project.scratch.read("file"), "kept");
    }

    project.under_org("[[protect]]\nlevel = 'mandatory'");
    project.assert_refused("apply -auto-approve --observe", "the org has a mandatory policy");
    project.under_org("org.observe = ['acme/*']\n[[protect]]\nlevel = 'mandatory'");
    project.scratch.set("GITHUB_REPOSITORY", "other/shop").set("DIFFWARDEN_REPOSITORY", "acme/shop");
    project.assert_refused(APPLY, "vetoed by");

    project.scratch.set("GITHUB_REPOSITORY", "acme/shop");
    project.configure("this is no TOML");
    project.run("plan -out=saved").exits(0).says("could not observe this run");
    project.configure("");
    project.run("apply saved").exits(0).says("org/protect");
    assert_eq!(project.cloud().take_journal(), ["delete db", "create db"]);
    assert!(project.plain("plan -detailed-exitcode").exits(0).stdout.contains("No changes"));
}

fn a_record_has_the_evidence_and_no_secret(engine: &'static str) {
    let code = |secret: &str| {
        format!(
            "variable \"pin\" {{\nsensitive = true\ndefault = \"{secret}\"\n}}\noutput \"o\" {{\nsensitive = true\nvalue = var.pin\n}}\n"
        ) + &block(
            "six_strict",
            "db",
            &format!("size = 1; secret = var.pin; link = \"db://{secret}@host\"; tags = {{ a = var.pin }}"),
        )
    };
    let project = Project::on_test_provider(engine, &code("hush-one"));
    project.apply();
    project.cloud().drift("db", "/size", 9);
    project.cloud().drift("db", "/tags/a", "hush-hot");
    project.run("refresh").exits(0);
    project.edit(&code("hush-two"));
    project.run("plan --record records").exits(0);
    assert!(!project.shell("cat records/*.record.json").stdout.contains("hush"));

    project.scratch.write("old.toml", "");
    project
        .scratch
        .write("new.toml", "[[veto]]\nname = 'both'\nif = \"changed('secret') && changed('link') && drifted('size')\"");
    project
        .scratch
        .run(&["impact", "old.toml", "new.toml", "records"])
        .exits(1)
        .says("Newly vetoed by both")
        .says("six_strict.db");
}

fn a_record_has_no_key_of_a_secret_and_no_copy_of_a_short_one(engine: &'static str) {
    let code = "variable \"pin\" {\nsensitive = true\ndefault = \"hush\"\n}\n\
        resource \"terraform_data\" \"copy\" { input = var.pin }\n\
        output \"o\" {\nsensitive = true\nvalue = { hush-key = 481.5 }\n}\n\
        resource \"six_strict\" \"a\" {\nname = \"a\"\ntags = sensitive({ hush-a = \"x\", hushb = \"y\" })\n}\n\
        resource \"six_strict\" \"b\" {\nname = six_strict.a.tags[\"hush-a\"]\nnote = six_strict.a.tags.hushb\n}\n\
        output \"n\" {\nsensitive = true\nvalue = 481.5\n}\n";
    let project = Project::on_test_provider(engine, code);
    project.apply();
    project.run("plan --record records").exits(0);
    let record = project.shell("cat records/*.record.json").stdout;
    assert!(record.contains("redacted-") && !record.contains("hush") && !record.contains("481.5"), "{record}");
}

fn a_record_has_the_plan_before_its_moves(engine: &'static str) {
    let code = |label: &str| format!("resource \"six_strict\" \"{label}\" {{ name = \"a\" }}\n");
    let project = Project::on_test_provider(engine, &code("old"));
    project.scratch.write("cloud/named-a", "");
    project.apply();
    project.edit(&code("new"));
    project.run("plan --record records").exits(0).says("has moved to");
    project.scratch.write("old.toml", "[[protect]]");
    project.scratch.write("new.toml", "[[protect]]\n[policies.renames]\nlevel = 'off'");
    project.scratch.run(&["impact", "old.toml", "new.toml", "records"]).exits(1).says("Newly vetoed by protect");
}

fn a_value_that_is_set_at_a_sensitive_attribute_is_a_secret(engine: &'static str) {
    let mut project = Project::on_test_provider(engine, &block("six_strict", "db", "size = 1"));
    project.scratch.set("DIFFWARDEN_VAR_pw", "hush-one");
    project.configure("[[set]]\ngrants = ['set', 'secrets']\npath = 'secret'\nvalue = 'vars.pw'");
    let line = format!("{APPLY} --record out --report json=report.json --report markdown=report.md");
    project.run(&line).exits(0).never_says("hush");
    assert_eq!(project.cloud().values("db", "/secret"), ["hush-one"]);
    project.shell("cat out/* report.json report.md").exits(0).never_says("hush");
}

fn a_saved_plan_reports_and_names_diffwarden(engine: &'static str) {
    let project = Project::deployed(engine, &block("six_strict", "db", "size = 9; note = \"a\""));
    project.edit(&block("six_strict", "db", "size = 1; note = \"b\""));
    project.configure("[[ignore]]\npaths = ['size']");
    project.run("plan -out=saved --report json=planned.json").exits(0);
    project.plain("apply saved").exits(1).says("diffwarden");
    project.scratch.check(&["saved"]).exits(3);
    project.configure("");
    project.run("apply saved --report json=applied.json").exits(0);
    let [planned, applied] =
        ["planned.json", "applied.json"].map(|file| serde_json::from_str::<Json>(&project.scratch.read(file)).unwrap());
    assert_eq!((&applied["resources"], &applied["verdict"]), (&planned["resources"], &planned["verdict"]));
}
