//! Generated values: another spelling is cleared, and one changed leaf inside that spelling always survives.

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

use crate::documents::{self, with_one_leaf_changed};
use crate::plan::{is_steered, judge_all};
use crate::support::Scratch;

/// Seeded samples. They are judged as one plan, which is why they are not shrunk.
fn samples<S: Strategy>(count: usize, strategy: S) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Each triple is an old value, the same in another spelling, and real changes in that spelling.
fn check(type_name: &str, object: fn(&Json) -> Json, triples: impl IntoIterator<Item = (Json, Json, Vec<Json>)>) {
    let (mut cases, mut is_noise) = (Vec::new(), Vec::new());
    for (old, same, changed) in triples {
        for new in changed.iter().chain([&same]).filter(|new| **new != old) {
            cases.push(json!({"type": type_name, "before": object(&old), "after": object(new)}));
            is_noise.push(*new == same);
        }
    }
    assert!(is_noise.contains(&true) && is_noise.contains(&false));
    for ((case, is_noise), entry) in cases.iter().zip(is_noise).zip(judge_all(&Scratch::new(), &cases)) {
        assert_eq!((entry["action"] == "no-op", is_steered(&entry)), (is_noise, is_noise), "{case}");
    }
}

fn check_documents(type_name: &str, object: fn(&Json) -> Json, documents: Vec<Json>, respell: fn(&Json) -> Json) {
    let written = |document: &Json| json!(format!("{:#}", respell(document)));
    let triple = |document: Json| {
        (
            json!(document.to_string()),
            written(&document),
            with_one_leaf_changed(&document).iter().map(written).collect(),
        )
    };
    check(type_name, object, documents.into_iter().map(triple));
}

#[test]
fn json() {
    check_documents(
        "aws_sfn_state_machine",
        |text| json!({"definition": text}),
        samples(60, documents::any_json()),
        Json::clone,
    );
}

#[test]
fn iam_policies() {
    let policies = samples(20, documents::iam_policy());
    check_documents("aws_iam_policy", |text| json!({"policy": text}), policies, documents::respell_policy);
}

#[test]
fn container_definitions() {
    let (object, containers) =
        (|text: &Json| json!({"container_definitions": text}), samples(25, documents::containers()));
    check_documents("aws_ecs_task_definition", object, containers, documents::respell_containers);
}

#[test]
fn sets() {
    let lists =
        samples(60, vec("[a-c]{1,2}", 2..6).prop_flat_map(|list| (Just(list.clone()), Just(list).prop_shuffle())));
    let triple = |(old, new): (Vec<String>, Vec<String>)| (json!(old), json!(new), with_one_leaf_changed(&json!(new)));
    check("aws:lb/loadBalancer:LoadBalancer", |list| json!({"subnets": list}), lists.into_iter().map(triple));
}

#[test]
fn quantities() {
    let triple = |(tenths, unit): (u128, usize)| {
        let milli = (tenths * 100) << (10 * (unit + 1));
        let written = |tenths: u128, suffix: &str| {
            json!(format!("{}.{}{}{suffix}", tenths / 10, tenths % 10, ["K", "M", "G", "T"][unit]))
        };
        let changed = vec![written(tenths + 1, "i"), written(tenths, ""), json!(format!("{}m", milli + 1))];
        (json!(format!("{milli}m")), written(tenths, "i"), changed)
    };
    let object = |size: &Json| json!({"spec": [{"hard": {"requests.memory": size}}]});
    check("kubernetes_resource_quota_v1", object, samples(60, (1..100_000u128, 0..4usize)).into_iter().map(triple));
}

#[test]
fn durations() {
    let triple = |seconds: u32| {
        let written = |all: u32| json!(format!("{}h{}m{}s", all / 3600, all / 60 % 60, all % 60));
        (json!(format!("{seconds}s")), written(seconds), [1, 60, 3600].map(|step| written(seconds + step)).into())
    };
    check(
        "nomad_acl_token",
        |ttl| json!({"expiration_ttl": ttl}),
        samples(60, 0..1_000_000u32).into_iter().map(triple),
    );
}

#[test]
fn instants_across_the_end_of_a_year() {
    let triple = |(year, hours): (u32, u32)| {
        let written = |year: u32, offset: u32| json!(format!("{year}-01-01T{:02}:00:00+{offset:02}:00", hours - 1));
        (
            json!(format!("{year}-12-31T23:00:00Z")),
            written(year + 1, hours),
            vec![written(year, hours), written(year + 1, hours + 1)],
        )
    };
    let instants = samples(60, (1990..2110u32, 1..14u32)).into_iter().chain([(2000, 1), (2100, 1)]);
    check("aws_ec2_fleet", |until| json!({"valid_until": until}), instants.map(triple));
}

/// Whatever else happens to the list, no rule that the user adds or drops may be lost among the held ones.
#[test]
fn every_edit_of_an_inline_list_survives_beside_an_owned_entry() {
    let permission = || (1..4u32, "[ab]");
    let rule = |(port, source): &(u32, String)| json!({"protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": [source]});
    let scenes = samples(150, (btree_set(permission(), 0..3), btree_set(permission(), 0..3), (1..4u32, "c")));
    let case =
        |(at, (old, new, owned)): (usize, &(std::collections::BTreeSet<_>, std::collections::BTreeSet<_>, _))| {
            let (id, mut separate) = (format!("sg-{at}"), rule(owned));
            (separate["type"], separate["security_group_id"]) = (json!("ingress"), json!(id));
            json!({"type": "aws_security_group",
               "before": {"id": id, "ingress": old.iter().chain([owned]).map(rule).collect::<Json>()},
               "after": {"id": id, "ingress": new.iter().map(rule).collect::<Json>()},
               "beside": [{"type": "aws_security_group_rule", "values": separate}]})
        };
    let cases: Vec<Json> = scenes.iter().enumerate().map(case).collect();
    for (((old, new, _), case), entry) in scenes.iter().zip(&cases).zip(judge_all(&Scratch::new(), &cases)) {
        assert_eq!(entry["action"] == "no-op", old == new, "{case}");
    }
}
