//! `diffwarden.toml`, and the flags that override it.

use serde_json::{Value as Json, json};

use crate::plans::{changes, update};
use crate::support::{Scratch, real_plan};

fn deletes() -> Json {
    changes(json!([
        {"address": "module.app[0].aws_instance.web", "type": "aws_instance", "before": {"tags": {"env": "prod-eu"}}},
        {"address": "module.apple.aws_instance.web", "type": "aws:ec2/instance:Instance", "before": {"size": 3}},
        {"address": "aws_vpc.main", "type": "aws_vpc", "before": {}},
    ]))
}

/// Which of the three deletes are vetoed.
fn vetoed(config: &str, arguments: &[&str]) -> Vec<usize> {
    let report = Scratch::with_config(config).check_plan(&deletes(), arguments).json();
    (0..3).filter(|&at| report["resources"][at]["decisions"][0]["kind"] == "veto").collect()
}

#[test]
fn selectors_narrow_a_rule() {
    for (selector, expected) in [
        ("", &[0, 1, 2][..]),
        ("types = ['aws_instance']", &[0, 1]),
        ("types = ['*_vpc']", &[2]),
        ("addresses = ['module.app']", &[0]),
        ("addresses = ['*.web']", &[0, 1]),
        ("actions = ['replace']", &[]),
        ("tags = { env = 'prod*' }", &[0]),
        ("attributes = { size = [2, 3] }", &[1]),
        ("skip = ['module.*']", &[2]),
        ("enabled = false", &[]),
    ] {
        assert_eq!(vetoed(&format!("[[protect]]\n{selector}"), &[]), expected, "{selector}");
    }
}

#[test]
fn an_address_covers_the_children_of_a_component() {
    let run = Scratch::with_config("[[protect]]\naddresses = ['flux']")
        .check(&[&real_plan("pulumi-cluster-destroy")])
        .exits(1);
    assert_eq!(run.resource("/front")["decisions"][0]["kind"], "veto");
    assert_eq!(run.resource("::cluster")["vetoed_as_written"], false);
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let mut scratch = Scratch::with_config("vars.env = 'dev'\n[[protect]]\nvars = { env = 'prod' }");
    scratch.check_plan(&deletes(), &[]).exits(0);
    scratch.set("DIFFWARDEN_VAR_env", "prod").check_plan(&deletes(), &[]).exits(1);
    scratch.check_plan(&deletes(), &["--var", "env=test"]).exits(0);
    Scratch::with_config("[[protect]]\nvars = { env = 'prod' }")
        .check_plan(&deletes(), &[])
        .says("the variable env is not set");
}

#[test]
fn the_skip_that_a_veto_names_gets_past_it() {
    let scratch = Scratch::with_config("[[protect]]\naddresses = ['module.app']");
    let skip = "protect=module.app[0].aws_instance.web";
    scratch.pipe(&["check"], deletes().to_string()).exits(1).says(&format!("--skip '{skip}'"));
    let instance = scratch.check_plan(&deletes(), &["--skip", skip]).exits(0).resource("[0].aws_instance.web");
    assert_eq!((&instance["decisions"], &instance["inactive_decisions"][0]["status"]), (&json!([]), &json!("skipped")));
    scratch.check_plan(&deletes(), &["--skip", "protcet"]).exits(2).says("Did you mean `protect`?");
}

#[test]
fn the_nearest_file_is_found_from_a_subfolder() {
    let scratch = Scratch::with_config("[[protect]]");
    scratch.write("deep/er/plan.json", deletes().to_string());
    let status = scratch
        .command(crate::support::BINARY)
        .current_dir(scratch.path("deep/er"))
        .args(["check", "plan.json"])
        .output();
    assert_eq!(status.unwrap().status.code(), Some(1));
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    for (config, message) in [
        ("\n[[ignroe]]", "Did you mean `ignore`?"),
        ("\n[policies.eks-capasity]", "Did you mean `eks-capacity`?"),
        ("\npolicies.eks-capacity.enabeld = false", "Did you mean `enabled`?"),
        ("\n[policies.eks-capacity]\nsettings.both_direction = true", "Did you mean `both_directions`?"),
        ("\n[policies.eks-capacity]\nsettings.both_directions = 'yes'", "`both_directions` is wrong"),
        ("\npolicies.eks-capacity.grants = ['sett']", "Did you mean `set`?"),
        ("\n[[ignore]]\npath = ['a']", "Did you mean `paths`?"),
        ("\n[[ignore]]\npaths = ['a']\ntype = ['t']", "Did you mean `types`?"),
        ("\n[[ignore]]", "missing properties 'paths'"),
        ("\n[[ignore]]\npaths = ['a..b']", "is not a path"),
        ("\n[[protect]]\nactions = ['delte']", "Did you mean `delete`?"),
        ("\n[[protect]]\ntypes = []", "selects nothing"),
        ("\nnot toml", "Correct it"),
    ] {
        Scratch::with_config(config).check_plan(&deletes(), &[]).exits(2).says("diffwarden.toml:2").says(message);
    }
    Scratch::with_config("format = 2\nnew = 1").check_plan(&deletes(), &[]).exits(2).says("Upgrade diffwarden");
}

#[test]
fn a_path_that_matches_nothing_is_reported_with_the_nearest_real_one() {
    let check = |path: &str| {
        Scratch::with_config(&format!("[[ignore]]\npaths = ['{path}']")).check(&[&real_plan("nodegroup-replace")])
    };
    check("scaling_config.desired_sise").says("The nearest real path is `scaling_config[0].desired_size`");
    check("scalingConfig.desiredSize").never_says("exists on none");
}

#[test]
fn two_different_sets_are_an_error_that_names_both_policies() {
    let scratch = Scratch::with_config("[[carry-over]]\npaths = ['scaling_config.desired_size']");
    let facts = std::fs::read_to_string(crate::support::repository("examples/node-group/facts.json")).unwrap();
    scratch.write("facts.json", facts.replace(r#""desired_capacity": 9"#, r#""desired_capacity": 11"#));
    let run = scratch.run(&["check", &real_plan("nodegroup-replace"), "--facts", "facts.json"]).exits(2);
    run.says("carry-over sets scaling_config[0].desired_size to 9, but eks-capacity sets");
}

#[test]
fn a_policy_can_be_switched_off() {
    Scratch::with_config("policies.eks-capacity.enabled = false").check(&[&real_plan("nodegroup-replace")]).exits(0);
    Scratch::with_config("[[ignore]]\npaths = ['a']\nenabled = false")
        .check_plan(&update(json!({"a": 1}), json!({})), &[])
        .exits(0);
}
