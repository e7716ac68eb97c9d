//! What the docs show is what is tested.

use serde_json::json;

use crate::fixtures::{examples, misfit, one_change, write_pack};
use crate::support::{Scratch, repository};

#[test]
fn the_everyday_rules_pass_their_cases_on_a_real_plan() {
    let recipes = examples("everyday-rules", "toml");
    let tested = std::fs::read_to_string(repository("examples/recipes/diffwarden.toml")).unwrap();
    assert_eq!((recipes.len(), recipes.join("\n")), (10, tested.clone()));
    assert_eq!(misfit("config", &toml::from_str(&tested).unwrap()), None);
    Scratch::new().run(&["policy", "test", &repository("examples/recipes")]).exits(0).says("3 passed");
}

#[test]
fn cases_run_against_a_configuration_or_a_pack() {
    let [veto, _, case] = <[String; 3]>::try_from(examples("rules", "toml")).unwrap();
    let scratch = Scratch::with_config(&veto);
    scratch.write("a.cases.toml", &case);
    scratch.run(&["policy", "test"]).exits(0).says("1 passed");

    write_pack(&scratch, "acme", "1", &veto.replace('<', ">"));
    scratch.write("acme/cases/a.cases.toml", &case);
    scratch.run(&["policy", "test", "acme"]).exits(1).says("1 failed");
}

#[test]
fn each_recipe_acts_on_its_problem() {
    let fleet = |count: u32| json!({"compute_capacity": [{"desired_instances": count}]});
    let method = |name: &str| json!({"parameter": [{"name": "a", "apply_method": name}]});
    let problems = [
        ("aws_appstream_fleet", fleet(9), fleet(2), "ignore"),
        ("aws_db_parameter_group", method("pending-reboot"), method("immediate"), "ignore"),
        ("aws_vpc", json!({"tags": {"env": "prod"}}), json!(null), "veto"),
        ("pulumi-nodejs:dynamic:Resource", json!({"kubeconfig": "a"}), json!({"kubeconfig": "b"}), "ride-along"),
        ("aws_cloudwatch_log_group", json!({"name": "a"}), json!(null), "retain"),
        ("aws_instance", json!({"ami": "a"}), json!({"ami": "b"}), "ignore"),
    ];
    // The last is Rego, which `tests/rego` tries.
    let recipes: [String; 7] = examples("recipes", "toml").try_into().unwrap();
    for (recipe, (type_name, before, after, kind)) in recipes.iter().zip(problems) {
        let mut scratch = Scratch::with_config(recipe);
        scratch.write("plan.json", one_change(&format!("{type_name}.it"), before, after));
        let decisions = scratch.set("TF_WORKSPACE", "prod").check(&["plan.json"]).resource("it")["decisions"].take();
        assert!(decisions.as_array().unwrap().iter().any(|decision| decision["kind"] == kind), "{recipe}{decisions}");
    }
}
