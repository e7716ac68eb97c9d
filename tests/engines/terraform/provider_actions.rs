//! Provider actions, which only Terraform has.

use super::{APPLY, Project};

const INVOKE: &str = "-invoke=action.local_command.touch";

/// The action makes the file that `file` names.
fn code(file: &str, size: u8) -> String {
    format!(
        r#"
resource "random_pet" "source" {{}}
resource "random_pet" "p" {{
  length = {size}
  lifecycle {{
    action_trigger {{
      events  = [after_create]
      actions = [action.local_command.touch]
    }}
  }}
}}
action "local_command" "touch" {{
  config {{
    command   = "touch"
    arguments = ["{file}"]
    stdin     = sensitive("hush")
  }}
}}
"#
    )
}

fn has_run(project: &Project) -> bool {
    std::fs::remove_file(project.scratch.path("ran")).is_ok()
}

#[test]
fn a_freeze_stops_an_invocation_in_any_kind_of_run() {
    let mut project = Project::new("terraform", &code("ran", 1));
    project.apply().says("1 to invoke").says("Action complete").never_says("hush");
    assert!(has_run(&project));
    project.run(&format!("plan -out=saved {INVOKE}")).exits(0);
    project.plain(&format!("plan -out=foreign {INVOKE}")).exits(0);
    project.under_org("[[veto]]\nlevel = 'mandatory'\nreason = 'Frozen.'");
    for line in [&format!("{APPLY} {INVOKE}"), "apply saved", "apply foreign"] {
        project.run(line).exits(1).says("action.local_command.touch").says("Frozen.");
        assert!(!has_run(&project), "{line}");
    }
    project.under_org("notes = true");
    project.run("apply saved").exits(0);
    assert!(has_run(&project));
}

#[test]
fn steering_decides_whether_an_action_is_triggered() {
    let project = Project::new("terraform", &code("ran", 1));
    project.apply();
    assert!(has_run(&project));
    project.edit(&code("ran", 2));
    project.configure("[[ignore]]\npaths = ['length']\n[[veto]]\naddresses = ['action']");
    project.apply().says("will not be invoked");
    assert!(!has_run(&project));
}

#[test]
fn a_guard_is_asked_again_before_the_invocation() {
    let rego = "package main\ndeny contains \"no\" if startswith(input.action_invocations[_].config_values.arguments[0], \"ran\")";
    for rule in [
        "[[veto]]\ntypes = ['local_command']\nif = \"after.arguments[0].startsWith('ran')\"",
        "[[rego]]\nlevel = 'mandatory'\nfiles = ['a.rego']",
    ] {
        let project = Project::new("terraform", &code(r#"${random_pet.source.id == "" ? "" : "ran"}"#, 1));
        project.scratch.write("a.rego", rego);
        project.configure(rule);
        project.run(APPLY).exits(1).says("cannot tell yet").says("This action was not invoked").says("vetoed by");
        assert!(!has_run(&project), "{rule}");
    }
}

#[test]
fn an_invocation_that_the_approved_plan_lacks_reaches_no_provider() {
    let mut project = Project::new("terraform", &code("ran", 1));
    project.plain(APPLY).exits(0);
    assert!(has_run(&project));
    project.plain(&format!("plan -out=other {INVOKE}")).exits(0);
    project.edit(&code("approved", 1));
    project.wrap(r#"case " $* " in *" apply "*) for last; do :; done; cp other "$last";; esac; exec "$REAL" "$@""#);
    project.run(&format!("{APPLY} {INVOKE}")).exits(1).says("The approved plan has no such invocation");
    assert!(!has_run(&project));
}
