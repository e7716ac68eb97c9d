//! Spurious diffs and their look-alikes, most after a public report. The values are made up, and the expected
//! outcomes are model-labelled.

use serde_json::{Value as Json, json};

use crate::plan::{is_steered, judge};

/// What is wrong with the outcome of one case.
fn faults(case: &Json) -> Vec<String> {
    let entry = judge(case);
    let decisions = entry["decisions"].as_array().unwrap();
    let of_kind = |kind: &str| decisions.iter().find(|decision| decision["kind"] == kind);
    let got = json!({"action": entry["action"], "steered": is_steered(&entry), "vetoed": of_kind("veto").is_some(),
                     "set": of_kind("set").map(|decision| &decision["value"])});
    let mut faults = Vec::new();
    let as_expected = case["expect"].as_object().unwrap().iter().all(|(key, expected)| got[key] == *expected);
    let says = |text: &str| decisions.iter().any(|decision| decision["reason"].as_str().unwrap().contains(text));
    if !as_expected || !case["says"].as_str().is_none_or(says) {
        faults.push(format!("{}: got {entry}", case["name"]));
    }
    if let Some(edits) = case["twin"].as_object() {
        let mut twin = case.clone();
        twin.as_object_mut().unwrap().extend(edits.clone());
        let entry = judge(&twin);
        if is_steered(&entry) || entry["action"] != entry["base_action"] {
            faults.push(format!("the twin of {}: got {entry}", case["name"]));
        }
    }
    faults
}

fn check_file(text: &str) {
    let cases: Vec<Json> = serde_json::from_str(text).unwrap();
    let faults: Vec<String> = cases.iter().flat_map(faults).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn noise_is_cleared_and_look_alikes_go_through() {
    check_file(include_str!("cases.json"));
}

#[test]
fn each_reported_diff_is_cleared_with_its_reason_and_its_twin_goes_through() {
    check_file(include_str!("reports.json"));
}
