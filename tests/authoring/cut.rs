//! `policy cut`

use serde_json::json;

use crate::support::{Scratch, real_plan};

#[test]
fn every_change_of_the_real_plans_makes_a_case_that_passes() {
    let scratch = Scratch::new();
    for name in [
        "asg-attachment-flipflop-detach",
        "ebs-block-device-replace-cascade",
        "eks-destroy-with-kubernetes",
        "pulumi-cluster-destroy",
        "pulumi-nodegroup-replace",
    ] {
        let plan = real_plan(name);
        for (number, resource) in scratch.check(&[&plan]).json()["resources"].as_array().unwrap().iter().enumerate() {
            let cut = scratch.run(&["policy", "cut", resource["address"].as_str().unwrap(), &plan, "--offline"]);
            let cut =
                cut.exits(0).never_says("Warning").says(&format!("[case.expect]\naction = {}", resource["action"]));
            scratch.write(&format!("{name}-{number}.cases.toml"), cut.stdout);
        }
    }
    scratch.run(&["policy", "test"]).exits(0);
}

#[test]
fn secrets_and_their_copies_are_removed_and_their_equalities_kept() {
    let secret = |text: &str| json!({"$secret": text});
    let object = |password: &str| {
        json!({"password": secret(password), "pin": secret("42"), "url": format!("db://{password}@host"), "note": "'''\u{7f}",
            "json": json!({"token": "to\"ken-1"}).to_string(), "by_key": {password: 1}})
    };
    let changes = json!([
        {"address": "db", "type": "thing", "before": object("hunter2"), "after": object("swordfish")},
        {"address": "vault", "type": "other", "after": {"token": secret("to\"ken-1")}},
    ]);
    let scratch = Scratch::with_config("[[protect]]\npaths = ['password', 'pin']");
    scratch.write("plan.json", json!({"diffwarden_changes": 1, "changes": changes}).to_string());
    let cut = scratch.run(&["policy", "cut", "db", "plan.json"]).exits(0).never_says("Warning");
    let cut =
        cut.never_says("hunter2").never_says("swordfish").never_says("ken-1").never_says("42").never_says("vault");
    cut.says("db://redacted-").says(r#"path = "password""#).never_says(r#"path = "pin""#);
    scratch.run(&["policy", "cut", "*", "plan.json"]).exits(2).says("it covers 2 resources");
}

#[test]
fn the_facts_that_were_used_come_along() {
    let before = json!({"arn": "arn:aws:autoscaling:eu-west-1:1:g", "name": "g", "desired_capacity": 2, "min_size": 1, "max_size": 20});
    let change = json!({"address": "g", "type": "aws_autoscaling_group", "before": before, "after": before, "replace_paths": ["name"]});
    let fact = json!({"name": "aws.autoscaling.group", "arguments": {"account": "1", "region": "eu-west-1", "name": "g"},
        "value": {"arn": before["arn"], "desired_capacity": 9}});
    let scratch = Scratch::new();
    scratch.write("plan.json", json!({"diffwarden_changes": 1, "changes": [change]}).to_string());
    scratch.write("facts.json", json!({"diffwarden_facts": 1, "facts": [fact]}).to_string());
    let cut = scratch.run(&["policy", "cut", "g", "plan.json", "--facts", "facts.json"]).exits(0);
    scratch.write("g.cases.toml", cut.says(r#"value_json = "9""#).says("[[case.facts]]").stdout);
    scratch.run(&["policy", "test"]).exits(0);
    scratch.write("g.cases.toml", scratch.read("g.cases.toml").replace("aws.autoscaling.group", "aws.eks.nodegroup"));
    scratch.run(&["policy", "test"]).says("the case has no fact aws.autoscaling.group").never_says("--record-facts");
    let explained = scratch.run(&["explain", "g", "plan.json", "--facts", "facts.json"]).exits(0);
    explained.says(r#"fact    aws.autoscaling.group({"account":"1","name":"g","region":"eu-west-1"}) = {"#);
}
