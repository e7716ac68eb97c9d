//! A marked secret in every position of each engine's plan, against every output.

use diffwarden_formats::{SteeredJson, one_plan};
use serde_json::json;

use crate::secret_plans::{NAMES, pulumi_steps, terraform, urn};
use crate::support::secrets::{DIGITS, MARK, REPORTS, assert_no_mark};
use crate::support::{Scratch, repository};

const CONFIG: &str = r#"
[policies.rogue]
grants = ["secrets"]
settings.do = "blab"
[[ignore]]
addresses = ["*updated"]
paths = ["**.key", "items[*]", "map.*", "pasword"]
[[carry-over]]
paths = ["*"]
[[protect]]
paths = ["**"]
[[warn]]
if = "after.password != '' || after.map.exists(key, key == '')"
reason = "${before} ${after.password} ${after.map} ${after.list[0]} ${json(after.policy)} ${after.named[0].name}"
"#;

#[track_caller]
fn assert_nothing_shows(plan: &str, address: fn(&str) -> String) {
    let mut scratch =
        Scratch::with_config(&format!("components = [{:?}]{CONFIG}", repository("tests/guests/guests.wasm")));
    scratch.set("DIFFWARDEN_CACHE_DIR", &*crate::sandbox::CACHE).write("plan", plan);
    scratch.write("no-facts", r#"{"diffwarden_facts": 1, "facts": []}"#);
    let run = |line: &str| assert_no_mark(&scratch, scratch.run(&line.split(' ').collect::<Vec<_>>()));
    // The capacity policy cannot look a secret ARN up, and its error is an output too.
    run(&format!("check plan --facts no-facts --report {REPORTS}")).exits(2);
    let flags = "--offline --skip eks-capacity";
    let checked = run(&format!("check plan {flags} --record-facts out/facts --report {REPORTS}")).exits(1);
    checked.says("(sensitive value)").says(r#"saw "(secret)""#).says("`pasword` exists on none");
    for address in NAMES.map(address) {
        run(&format!("explain {address} plan {flags}")).exits(0);
        run(&format!("policy cut {address} plan {flags}")).exits(0).says("redacted-");
    }

    // What a policy about the whole plan gets without the grant.
    let read = one_plan(plan.as_bytes()).unwrap();
    let (masked, _) =
        SteeredJson { plan: &read, steered: &Default::default(), keys: &[], reveals: false }.write().unwrap();
    assert!(masked.contains("(sensitive value)") && !masked.contains(MARK) && !masked.contains(&DIGITS.to_string()));

    // A parser's error quotes what it met.
    for (at, _) in plan.match_indices(&format!("\"{MARK}")).step_by(23) {
        for damage in ["", "\"\\x", "1\""] {
            scratch.write("plan", format!("{}{damage}{}", &plan[..at], &plan[at + 1..]));
            run("check plan --offline -o json --skip rogue");
        }
    }
}

#[test]
fn in_a_terraform_plan() {
    assert_nothing_shows(&terraform().to_string(), |name| format!("aws_eks_node_group.{name}"));
}

#[test]
fn in_a_pulumi_preview() {
    assert_nothing_shows(&json!({"config": {"p:password": MARK}, "steps": pulumi_steps()}).to_string(), urn);
}

#[test]
fn in_a_pulumi_event_log() {
    let steps = pulumi_steps().into_iter().map(|step| json!({"resourcePreEvent": {"metadata": step}}));
    let events = [json!({"preludeEvent": {"config": {"p:password": MARK}}})].into_iter().chain(steps);
    assert_nothing_shows(
        &events.chain([json!({"summaryEvent": {}})]).map(|event| format!("{event}\n")).collect::<String>(),
        urn,
    );
}
