use diffwarden_core::decision::Kind;
use diffwarden_formats::pulumi as preview;
use serde_json::json;

use super::*;
use crate::testing::{judge, value};

const KEPT: &str = "urn:pulumi:s::p::t:index:T::kept";
const GONE: &str = "urn:pulumi:s::p::t:index:T::gone";

fn approved(config: &str) -> ApprovedPreview {
    let old = json!({"id": "1", "inputs": {"size": 1}, "outputs": {"size": 1}});
    let new = json!({"inputs": {"size": 2, "token": "[secret]", "link": "04da6b54-80e4-46f7-96ec-b56ff0331ba9"}});
    let steps = json!([{"op": "update", "urn": KEPT, "oldState": old, "newState": new}, {"op": "delete", "urn": GONE, "oldState": old}]);
    approved_steps(config, &steps)
}

fn approved_steps(config: &str, steps: &serde_json::Value) -> ApprovedPreview {
    let steps: Vec<Step> = serde_json::from_str(&steps.to_string()).unwrap();
    let plan = Arc::new(preview::plan(steps.clone(), true, false).unwrap());
    let (judge, (notes, secrecy)) = (Arc::new(judge(config)), Default::default());
    let admission = Admission::new(Vec::new(), &[], &plan, &judge);
    ApprovedPreview::new(judge, (steps.clone(), steps), plan, admission, notes, secrecy)
}

#[test]
fn only_the_object_that_was_shown_going_may_go() {
    let approved = approved("");
    assert_eq!(
        [(GONE, "1"), (GONE, "2"), (KEPT, "1")].map(|(urn, id)| approved.being_deleted(urn, id)),
        [Some(1), None, None]
    );
}

#[test]
fn an_update_to_an_unknown_may_become_a_replacement_only_where_stopping_could_cost_an_object() {
    let old = json!({"id": "1", "inputs": {"size": 1}});
    let update = json!({"op": "update", "urn": KEPT, "oldState": old, "newState": {"inputs": {"size": "04da6b54-80e4-46f7-96ec-b56ff0331ba9"}}});
    for (halves, may) in
        [(["delete-replaced", "create-replacement"], true), (["create-replacement", "delete-replaced"], false)]
    {
        let [one, other] = halves.map(|op| json!({"op": op, "urn": GONE, "oldState": old}));
        assert_eq!(approved_steps("", &json!([one, other, update])).is_uncompared(KEPT, "1"), may);
    }
}

#[test]
fn a_withheld_secret_fits_any_value_and_an_unknown_none() {
    let has_shown = |previewed: &str, real: &str| {
        let old = json!({"id": "1", "inputs": {"token": "old"}});
        let step = json!({"op": "update", "urn": KEPT, "oldState": old, "newState": {"inputs": {"token": previewed}}});
        approved_steps("", &json!([step])).has_shown(KEPT, Action::Update, &value(&json!({"token": real})))
    };
    assert!(has_shown("[secret]", "new") && has_shown("new", "new") && !has_shown("new", "another"));
    assert!(!has_shown("04da6b54-80e4-46f7-96ec-b56ff0331ba9", "known now"));
}

#[test]
fn a_step_is_judged_among_the_previews_others_with_its_real_values() {
    let found = "size(resources('t:index:T', 'size', after.size))";
    let approved = approved(&format!(
        "[[veto]]\nif = \"after.size > 0\"\nreason = \"${{{found}}} of ${{size(resources('t:*'))}}\""
    ));
    let old = OldState { inputs: value(&json!({"size": 1})), outputs: value(&json!({"size": 1})) };
    let reason = |op, urn, old, size| {
        let step = approved.step(op, urn, old, Some(&value(&json!({"size": size}))));
        approved.judge(step, None).unwrap().veto.unwrap().cause
    };
    assert_eq!(reason("update", KEPT, Some(("1", &old)), 7), "vetoed by veto: 1 of 2");
    assert_eq!(reason("create", "urn:pulumi:s::p::t:index:T::new", None, 2), "vetoed by veto: 2 of 3");
}

#[test]
fn a_predicted_ignore_lifts_no_veto_from_what_the_provider_really_does() {
    let approved = approved("[[ignore]]\npaths = ['size']\n[[protect]]\npaths = ['size']");
    let old = OldState { inputs: value(&json!({"size": 1})), outputs: value(&json!({"size": 1})) };
    let step = approved.step("update", KEPT, Some(("1", &old)), Some(&value(&json!({"size": 3}))));
    let predicted = approved.judge(step.clone(), None).unwrap();
    assert!(predicted.veto.is_none() && predicted.decided.has(Kind::Ignore));
    assert!(approved.judge(step, Some(&predicted.decided)).unwrap().veto.is_some());
}
