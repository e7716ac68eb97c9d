//! How the decisions of a run settle.

use super::{Project, block};

on_one_engine!(terraform:
    an_ignore_does_not_outlive_the_value_that_it_was_about,
    a_mandatory_ignore_holds_inside_a_weaker_set,
);
on_one_engine!(tofu: a_decision_goes_with_its_cause, a_long_cascade_settles);

fn pair(zone: &str, size: u32, lines: &str) -> String {
    block("five_strict", "source", &format!("zone = \"{zone}\"; size = {size}")) + &block("six_strict", "user", lines)
}

fn a_decision_goes_with_its_cause(engine: &'static str) {
    let code = |size| pair("a", size, "link = five_strict.source.size");
    let project = Project::deployed(engine, &code(1));
    project.edit(&code(2));
    project.configure("[[ignore]]\ntypes = ['five_strict']\npaths = ['size']\n[[replace-on]]\npaths = ['link']");
    project.apply();
    assert_eq!(project.cloud().take_journal(), [""; 0]);
}

fn an_ignore_does_not_outlive_the_value_that_it_was_about(engine: &'static str) {
    let code = |zone, size| pair(zone, size, "size = five_strict.source.size");
    let project = Project::deployed(engine, &code("a", 5));
    project.cloud().drift("source", "/size", 9);
    project.edit(&code("b", 3));
    project.configure(
        "[[carry-over]]\npaths = ['size']\n[[ignore]]\ntypes = ['six_strict']\npaths = ['size']\nwhen = 'decreased'",
    );
    project.apply();
    assert_eq!(project.cloud().values("user", "/size"), [9]);
}

fn a_long_cascade_settles(engine: &'static str) {
    let link =
        |at: usize| format!("resource \"terraform_data\" \"n{at}\" {{ input = terraform_data.n{}.id }}\n", at - 1);
    let code = |input: u32| {
        format!("resource \"terraform_data\" \"n0\" {{ input = {input} }}\n") + &(1..10).map(link).collect::<String>()
    };
    let project = Project::deployed(engine, &code(1));
    project.edit(&code(2));
    project.configure("[[replace-on]]\npaths = ['input']");
    project.apply().says("10 added, 0 changed, 10 destroyed");
}

fn a_mandatory_ignore_holds_inside_a_weaker_set(engine: &'static str) {
    let code = |owner: &str| block("five_strict", "db", &format!("tags = {{ owner = \"{owner}\", tier = \"1\" }}"));
    let project = Project::deployed(engine, &code("platform"));
    project.edit(&code("other"));
    project.configure(&crate::cloud::set_around_a_mandatory_ignore());
    project.apply();
    assert_eq!(project.cloud().values("db", "/tags"), [serde_json::json!({"owner": "platform", "tier": "2"})]);
}
