//! No command changes real objects unjudged and in silence.

use super::{Project, block};

on_both_engines!(an_odd_command_line_is_judged, a_test_says_that_it_is_not_judged_or_is_refused);

const MANDATORY: &str = "[[protect]]\nlevel = 'mandatory'\n";

fn an_odd_command_line_is_judged(engine: &'static str) {
    let mut project = Project::deployed(engine, &block("five_strict", "db", ""));
    project.under_org(MANDATORY);
    project.assert_refused(" destroy -auto-approve", "vetoed by org/protect");
    project.assert_refused("-chdir=.   apply -destroy -auto-approve", "vetoed by org/protect");
    project.run("destroy -auto-approve -help").exits(0).says("Usage:");
    // The engine stops reading this variable at the semicolon.
    project.scratch.set("TF_CLI_ARGS_destroy", "-auto-approve ; -help");
    project.run("destroy").exits(1);
    project.scratch.set("TF_CLI_ARGS", "destroy -auto-approve");
    project.assert_refused("-no-color", "would come from TF_CLI_ARGS");
    project.scratch.set("TF_CLI_ARGS", "");
}

fn a_test_says_that_it_is_not_judged_or_is_refused(engine: &'static str) {
    let mut project = Project::on_test_provider(engine, &block("five_strict", "db", ""));
    project.scratch.write("main.tftest.hcl", "run \"real\" {}");
    project.run("test").exits(0).says(&format!("diffwarden does not judge `{engine} test`"));
    assert_eq!(project.cloud().take_journal(), ["create db", "delete db"]);
    project.under_org(MANDATORY);
    project.assert_refused("test", "the mandatory org/protect cannot judge it");
    project.assert_refused("yet-to-come", "the mandatory org/protect cannot judge it");
    project.run("validate").exits(0).never_says("diffwarden");
}
