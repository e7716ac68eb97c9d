//! A Pulumi alias does not take an object out of a guard's reach, or into a waiver's.

use serde_json::{Value as Json, json};

use crate::fixtures::{repo, under_org};

const DATABASE: &str = "aws:rds/instance:Instance";

/// From each ancestor's type and name, the outermost first, and then the resource's own.
fn state(chain: &[(&str, &str)]) -> Json {
    let urn = |chain: &[(&str, &str)]| {
        let types: Vec<&str> = chain.iter().map(|(type_name, _)| *type_name).collect();
        chain.last().map(|(_, name)| format!("urn:pulumi:dev::p::{}::{name}", types.join("$")))
    };
    let is_custom = !chain[chain.len() - 1].0.starts_with("my:");
    json!({"urn": urn(chain), "parent": urn(&chain[..chain.len() - 1]), "custom": is_custom, "inputs": {}, "outputs": {}})
}

fn step(op: &str, old: &[(&str, &str)], new: &[(&str, &str)]) -> Json {
    json!({"op": op, "urn": state(new)["urn"], "oldState": state(old), "newState": state(new)})
}

const DATA: (&str, &str) = ("my:index:Group", "data");
const SCRATCH: (&str, &str) = ("my:index:Group", "scratch");
const INNER: (&str, &str) = ("my:index:Inner", "inner");
const THING: (&str, &str) = ("test:index:Thing", "it");

#[test]
fn an_object_that_leaves_a_component_keeps_its_guard() {
    let scratch = repo("[[protect]]\naddresses = ['data']");
    let check = |steps: &[Json]| {
        let components = [step("same", &[DATA], &[DATA]), step("same", &[SCRATCH], &[SCRATCH])];
        let steps = [&components, steps].concat();
        scratch.check_plan(&json!({"steps": steps}), &[])
    };
    check(&[step("replace", &[SCRATCH, THING], &[THING])]).exits(0);
    check(&[step("replace", &[DATA, THING], &[THING])]).exits(1);
    // Under a parent of the same type, the URN stays as it is.
    check(&[step("replace", &[DATA, THING], &[SCRATCH, THING])]).exits(1);
    check(&[step("same", &[DATA, INNER], &[INNER]), step("replace", &[DATA, INNER, THING], &[INNER, THING])]).exits(1);
}

#[test]
fn an_object_that_enters_a_component_does_not_get_its_waiver() {
    let waiver = "[[waivers]]\npolicy = 'protect'\naddresses = ['scratch']\nreason = 'copies'\nexpires = 2999-01-01";
    let scratch = under_org(&format!("[[protect]]\nlevel = 'mandatory'\n{waiver}"), "");
    let check = |from| {
        let steps = [step("same", &[SCRATCH], &[SCRATCH]), step("replace", &[from, THING], &[SCRATCH, THING])];
        scratch.check_plan(&json!({"steps": steps}), &[])
    };
    check(SCRATCH).exits(0);
    check(DATA).exits(1);
}

#[test]
fn an_object_that_takes_another_type_keeps_the_guards_of_its_own() {
    let preview = json!({"steps": [step("replace", &[(DATABASE, "it")], &[THING])]});
    repo("").check_plan(&preview, &[]).exits(1).says("protect-data");
    let off = "[policies.protect-data]\nlevel = 'off'\n";
    repo(off).check_plan(&preview, &[]).exits(0);
    repo(&format!("{off}[[protect]]\ntypes = ['aws_db_instance']")).check_plan(&preview, &[]).exits(1);
}
