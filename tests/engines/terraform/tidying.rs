//! A default that only tidies never stops a run.

use super::{APPLY, AWS, Project, block};
use crate::support::tool;

const STEPS_ASIDE: &str = "so the engine's own diff goes through";

on_both_engines!(a_default_that_cannot_be_enforced_steps_aside_and_a_mandatory_one_does_not);

fn a_default_that_cannot_be_enforced_steps_aside_and_a_mandatory_one_does_not(engine: &'static str) {
    let code = |json: &str| {
        let spelt = |name| block("five_strict", name, &format!("tags = {{ policy = {json:?} }}; note = {json:?}"));
        spelt("a") + &spelt("b")
    };
    let mut project = Project::deployed(engine, &code("{\"a\": 1}"));
    project.edit(&code("{ \"a\":1 }"));
    project.run("plan -detailed-exitcode").exits(0).says("spellings");
    project.plain("plan -out=native").exits(0);
    project.run("apply native").exits(0).says(STEPS_ASIDE).says("2 changed");

    let folder = std::fs::read_dir(tool("test-provider/plugins/example.com/test/five/1.0.0")).unwrap().next();
    let overrides = format!("dev_overrides {{\n\"example.com/test/five\" = {:?}\n}}", folder.unwrap().unwrap().path());
    project.scratch.write(".terraformrc", format!("provider_installation {{\n{overrides}\n}}\n"));
    project.edit(&code("{\"a\" : 1}"));
    project.cloud().take_journal();
    project.under_org("[policies.spellings]\nlevel = 'mandatory'");
    project.assert_refused(APPLY, "cannot be enforced");
    project.under_org("format = 1");
    project.apply().says(STEPS_ASIDE).says("2 changed");
}

#[test]
fn a_queue_gets_its_tag() {
    let code = |tags: &str| {
        let redrive = "jsonencode({ deadLetterTargetArn = \"arn:aws:sqs:us-east-1:123456789012:tidy-dead\", maxReceiveCount = 3 })";
        format!(
            "{AWS}resource \"aws_sqs_queue\" \"q\" {{\nname = \"tidy\"\nredrive_policy = {redrive}\ntags = {tags}\n}}"
        )
    };
    crate::rig::aws("sqs", "create_queue", serde_json::json!({"QueueName": "tidy-dead"}));
    let project = Project::new("terraform", &code("{}"));
    project.plain(APPLY).exits(0);
    project.edit(&code("{ cost = \"7\" }"));
    project.run("plan -no-color").exits(0).says("1 to change").says("cost");
}
