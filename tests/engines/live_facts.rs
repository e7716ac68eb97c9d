//! `check` with real lookups. EKS, the plan and the Auto Scaling group each have another count.

use serde_json::{Value as Json, json};

use crate::rig::{self, ROLE, aws, requests};
use crate::support::{Run, Scratch, real_plan};

/// A real plan that replaces a node group, made to be about a new group in moto. The plan says 9 and EKS says 7.
fn plan_for(cluster: &str) -> (Json, String) {
    aws("eks", "create_cluster", json!({"name": cluster, "roleArn": ROLE, "resourcesVpcConfig": {}}));
    let sizes = json!({"minSize": 1, "desiredSize": 7, "maxSize": 20});
    let request = json!({"clusterName": cluster, "nodegroupName": "ng", "nodeRole": ROLE, "subnets": ["s"], "scalingConfig": sizes});
    let group = aws("eks", "create_nodegroup", request)["nodegroup"].clone();
    let recorded = "arn:aws:eks:us-east-1:123456789012:nodegroup/c1/ng/05ef7fd0-d695-4517-92f1-237c6e284d87";
    let plan = std::fs::read_to_string(real_plan("nodegroup-replace"))
        .unwrap()
        .replace(recorded, group["nodegroupArn"].as_str().unwrap());
    (group, plan)
}

fn check(scratch: &Scratch, plan: &str, arguments: &[&str]) -> Run {
    scratch.pipe(&[&["check", "-o", "json"], arguments].concat(), plan)
}

fn size(run: Run) -> Json {
    run.exits(3).resource(".ng")["decisions"][0]["value"].clone()
}

#[test]
fn the_scaling_groups_count_is_looked_up_once_recorded_and_replayed() {
    let (scratch, (group, plan)) = (rig::scratch(), plan_for("recorded"));
    rig::autoscale(&group, 11);
    assert_eq!(size(check(&scratch, &plan.repeat(3), &["--record-facts", "facts.json"])), 11);
    assert_eq!(requests("GET /clusters/recorded/"), 1);
    rig::autoscale(&group, 12);
    assert_eq!(size(check(&scratch, &plan, &["--facts", "facts.json"])), 11);
    assert_eq!(size(check(&scratch, &plan, &["--offline"])), 9);
    check(&scratch, &plan, &["--skip", "eks-capacity"]).exits(0);
    assert_eq!(requests("GET /clusters/recorded/"), 1);
}

#[test]
fn throttling_is_retried_and_a_refusal_is_an_error() {
    let (scratch, (group, plan)) = (rig::scratch(), plan_for("faulty"));
    check(&scratch, &plan, &[]).exits(2).says("does not exist");
    rig::autoscale(&group, 11);
    rig::call("fail", json!(["/clusters/faulty/", 429, "ThrottlingException", 3]));
    assert_eq!(size(check(&scratch, &plan, &[])), 11);
    rig::call("fail", json!(["/clusters/faulty/", 403, "AccessDeniedException", 1]));
    check(&scratch, &plan, &[]).exits(2).says("eks:DescribeNodegroup: AccessDeniedException").says("--offline");
}

#[test]
fn an_endpoint_that_is_down_is_an_error() {
    let mut scratch = rig::scratch();
    scratch.set("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
    scratch
        .run(&["check", &real_plan("nodegroup-replace")])
        .exits(2)
        .says("the lookup could not call eks:DescribeNodegroup");
}

#[test]
fn credentials_for_another_account_are_an_error_and_no_count() {
    let (group, plan) = plan_for("foreign");
    rig::autoscale(&group, 11);
    let run = check(&rig::scratch(), &plan.replace("123456789012", "999988887777"), &[]);
    run.exits(2).says("the credentials are for account 123456789012").says("[aws.accounts.999988887777]");
}

#[test]
fn an_account_gets_its_own_profile_and_role() {
    let (scratch, (group, plan)) = (rig::scratch(), plan_for("profiled"));
    rig::autoscale(&group, 11);
    scratch.write(".aws/credentials", "[prod]\naws_access_key_id = of-the-profile\naws_secret_access_key = made-up");
    scratch.write(
        "diffwarden.toml",
        "[aws.accounts.123456789012]\nprofile = 'prod'\nrole_arn = 'arn:aws:iam::123456789012:role/reader'",
    );
    assert_eq!(size(check(&scratch, &plan, &[])), 11);
    assert_eq!(
        (requests("AssumeRole.*reader.*of-the-profile"), requests("GET /clusters/profiled/.*Credential=ASIA")),
        (1, 1)
    );

    scratch.write("diffwarden.toml", "");
    let naming_the_profile =
        plan.replace(r#""s3_use_path_style":"#, r#""profile":{"constant_value":"prod"},"s3_use_path_style":"#);
    assert_eq!(size(check(&scratch, &naming_the_profile, &[])), 11);
    assert_eq!(requests("GET /clusters/profiled/.*of-the-profile"), 1);

    scratch.write("diffwarden.toml", "aws.accounts.123456789012.profile = 'missing'");
    check(&scratch, &plan, &[]).exits(2).says("could not get credentials");
}
