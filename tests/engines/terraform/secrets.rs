//! A secret in each place that a configuration can put one, against everything that a run prints or reports.

use super::Project;
use crate::support::repository;
use crate::support::secrets::{MARK, REPORTS, assert_no_mark};

on_both_engines!(a_reason_quotes_nothing_that_is_made_of_a_secret, no_output_of_a_run_shows_a_secret);

const CODE: &str = r#"
variable "secret" { sensitive = true }
variable "plain" {}
resource "local_file" "f" {
  filename = "f.txt"
  content  = var.secret
}
resource "random_pet" "p" {
  keepers = { password = var.secret, plain = var.plain }
}
resource "terraform_data" "d" {
  triggers_replace = { list = ["x", var.secret], blocks = [{ name = var.secret }], whole = sensitive({ (var.secret) = 1 }) }
}
output "o" {
  value     = var.secret
  sensitive = true
}
"#;

fn no_output_of_a_run_shows_a_secret(engine: &'static str) {
    let mut project = Project::new(engine, CODE);
    project.scratch.set("DIFFWARDEN_REPORT", REPORTS);
    project.last_plan.set("plan -var secret=a -var plain=b");
    let run = |words: &str, age: u8| {
        let run = project.run(&words.replace("VARS", &format!("-var=secret={MARK}{age} -var=plain={age}")));
        assert_no_mark(&project.scratch, run)
    };
    run("apply -auto-approve VARS", 1).exits(0);
    project.configure("[[protect]]\npaths = ['**']");
    run("plan VARS", 2).exits(1).says("(sensitive value)").says("vetoed by protect");
    run("plan -json VARS", 2).exits(1).says("diffwarden_decision");
    run("apply saved VARS", 2).exits(1).says("too many arguments");

    let guests = repository("tests/guests/guests.wasm");
    project.configure(&format!(
        "components = [{guests:?}]\n[policies.rogue]\nsettings.do = 'copy'\nselect.types = ['random_pet']\ngrants = ['secrets', 'set']"
    ));
    run("plan VARS", 2).exits(1).says("it puts a secret where the engine would show it");

    project.configure("[[carry-over]]\npaths = ['keepers.password']\n[[ignore]]\npaths = ['content']");
    run("plan -out=saved VARS", 2).exits(0).says("set keepers.password = (sensitive value)");
    run("show saved", 2).exits(0);
    assert_no_mark(&project.scratch, project.scratch.run(&["check", "saved"])).exits(3);
    run("apply saved", 2).exits(0);
    let keepers = &project.instances("p")[0]["keepers"];
    assert_eq!([&keepers["password"], &keepers["plain"]], [&format!("{MARK}1"), "2"]);
    assert_eq!(project.scratch.read("f.txt"), format!("{MARK}1"));
}

#[test]
fn a_plan_whose_events_are_lost_fails() {
    let project = Project::new("terraform", "resource \"random_pet\" \"p\" {}");
    project.scratch.limited("exec >/dev/full", &["terraform", "plan", "-json"]).exits(1).never_says("panicked");
}

fn a_reason_quotes_nothing_that_is_made_of_a_secret(engine: &'static str) {
    let code = super::block("six_strict", "db", "size = 4; secret = jsonencode({ password = \"hunter2\" })");
    let project = Project::on_test_provider(engine, &code);
    let quoted = [
        "json(after.secret).password",
        "after.secret.upperAscii()",
        "after.secret.substring(13, 17)",
        "size(after.secret)",
        "after.name",
    ];
    let reason = quoted.map(|expression| format!("${{{expression}}}")).join(", ");
    project.configure(&format!("[[veto]]\ngrants = ['secrets']\nif = 'after.size > 0'\nreason = '{reason}'"));
    project.run("plan").exits(1).says("(secret), (secret), (secret), 22, db");
    project.configure("[[veto]]\ngrants = ['secrets']\nif = 'ip(after.secret.substring(13, 19)).isLoopback()'");
    project.run("plan").exits(1).says("it fails on a secret").never_says("hunter");
}

on_one_engine!(terraform: a_write_only_value_is_a_secret_and_not_null);

fn a_write_only_value_is_a_secret_and_not_null(engine: &'static str) {
    let parameter = |name: &str, lines: &str| {
        format!(
            "resource \"aws_ssm_parameter\" \"{name}\" {{\nname = \"{name}\"\ntype = \"SecureString\"\n{lines}\n}}\n"
        )
    };
    let code = parameter("given", "value_wo = \"x\"\nvalue_wo_version = 1")
        + &parameter("unset", "value = \"x\"\nvalue_wo = sensitive(null)");
    let project = Project::new(engine, &format!("{}{code}", super::AWS));
    let guard =
        |name, test| format!("[[veto]]\nname = '{name}'\nlevel = 'mandatory'\nif = 'has(after.value_wo){test}'\n");
    project.configure(&(guard("any", "") + &guard("short", " && size(after.value_wo) < 12")));
    let run = project.run("plan -no-color").exits(1).never_says("unset: vetoed");
    run.says("given: vetoed by any").says("given: vetoed by short");
}
