//! A default that only tidies never stops a run.

use super::{APPLY, AWS, Project, block};

const STEPS_ASIDE: &str = "so the engine's own diff goes through";

on_one_engine!(terraform: a_default_that_makes_the_plan_fail_steps_aside_and_a_mandatory_one_does_not);
on_one_engine!(tofu: tidying_does_not_put_a_replacement_at_risk);

fn a_default_that_makes_the_plan_fail_steps_aside_and_a_mandatory_one_does_not(engine: &'static str) {
    let scaled = |name| block("six_strict", name, "scaling {; desired = 2; max = 5; }");
    let mut project = Project::on_test_provider(engine, &(scaled("a") + &scaled("b")));
    // The provider refuses to plan with the value that `not-taken` would keep for `a`.
    project.scratch.write("cloud/lies-a", r#"{"scaling": [{"desired": 9, "max": 5}]}"#);
    project.scratch.write("cloud/lies-b", r#"{"scaling": [{"desired": 3, "max": 5}]}"#);
    project.apply();
    project.apply();
    project.cloud().take_journal();
    project.apply().says(STEPS_ASIDE);
    assert_eq!(project.cloud().take_journal(), ["update a"]);
    project.under_org("[policies.not-taken]\nlevel = 'mandatory'");
    project.assert_refused(APPLY, "desired is above max");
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
    project.run("plan -no-color").exits(0).says("1 to change").says(STEPS_ASIDE);
    project.plain("plan -out=native").exits(0);
    project.run("apply native").exits(0).says(STEPS_ASIDE).says("1 changed");
}

fn tidying_does_not_put_a_replacement_at_risk(engine: &'static str) {
    let code = |zone: &str| {
        let link = "{ mine-a = 1, mine-b = 2 }[\"${six_strict.a.note}-${terraform_data.v.output}\"]";
        format!("resource \"terraform_data\" \"v\" {{ input = \"{zone}\" }}\n")
            + &block("six_strict", "a", "note = \"mine\"")
            + &block("five_strict", "b", &format!("zone = \"{zone}\"; link = {link}"))
    };
    let project = Project::on_test_provider(engine, &code("a"));
    project.scratch.write("cloud/lies-a", r#"{"note": "theirs"}"#);
    project.apply();
    project.apply();
    project.cloud().take_journal();
    project.edit(&code("b"));
    project.apply().says(STEPS_ASIDE);
    assert_eq!(project.cloud().take_journal(), ["delete b", "update a", "create b"]);

    let checked = "note = \"mine\"; provisioner \"local-exec\" { command = \"true\" }";
    project.edit(
        &(block("six_strict", "a", checked) + &block("five_strict", "b", "zone = \"c\"; link = six_strict.a.name")),
    );
    project.apply().says(STEPS_ASIDE);
    assert_eq!(project.cloud().take_journal(), ["delete b", "update a", "create b"]);
}
