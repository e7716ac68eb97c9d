//! Exit codes and colour.

use serde_json::json;

use crate::plans::{changes, update};
use crate::support::{Scratch, real_plan};

#[test]
fn fail_on_veto_passes_steering_but_not_a_plan_that_is_vetoed_as_written() {
    Scratch::new().check(&[&real_plan("nodegroup-replace"), "--fail-on", "veto"]).exits(0);
    let database = changes(
        json!([{"address": "db", "type": "aws_db_instance", "before": {"a": 1}, "after": {"a": 2}, "replace_paths": ["a"]}]),
    );
    let run = Scratch::with_config("[[ignore]]\npaths = ['a']").check_plan(&database, &["--fail-on", "veto"]).exits(3);
    assert_eq!((&run.json()["verdict"], &run.json()["vetoed_as_written"]), (&json!("steer"), &json!(true)));
}

#[test]
fn fail_on_warn_turns_a_warning_into_a_failure() {
    Scratch::new().check(&[&real_plan("eks-destroy-with-kubernetes"), "--fail-on", "warn"]).exits(1);
    Scratch::new().check(&[&real_plan("nodegroup-replace"), "--fail-on", "warn"]).exits(3);
}

#[test]
fn colour_goes_only_where_it_is_wanted() {
    let arguments = ["check", "--offline", &real_plan("nodegroup-replace")];
    let mut scratch = Scratch::new();
    scratch.run(&arguments).never_says("\u{1b}");
    scratch.set("CLICOLOR_FORCE", 1).run(&arguments).says("\u{1b}[31m");
    scratch.set("NO_COLOR", 1).run(&arguments).never_says("\u{1b}");
}

#[test]
fn the_diff_shows_what_differs_inside_json_and_far_into_a_long_text() {
    let long = "x".repeat(500);
    let before = json!({"policy": r#"{"n": 9007199254740992}"#, "script": format!("{long}old")});
    let after = json!({"policy": r#"{"n": 9007199254740993}"#, "script": format!("{long}new")});
    let run = Scratch::new().pipe(&["check"], update(before, after).to_string());
    run.says("~ n = 9007199254740992 -> 9007199254740993").says("xold\" -> ").says("xnew\"");
}

#[test]
fn with_no_credentials_the_check_goes_on_offline_with_a_warning() {
    let run = Scratch::new().run(&["check", &real_plan("nodegroup-replace")]).exits(3);
    run.says("no AWS credentials were found").says("no lookup was made");
}
