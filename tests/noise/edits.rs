//! What each engine's record tells of the user's own edits to an owned value.

use serde_json::{Value as Json, json};

use crate::plan::{judge, judge_all};
use crate::support::Scratch;

fn target(type_name: &str) -> Json {
    json!([{"type": type_name, "values": {"resource_id": "service/main/api", "min_capacity": 1, "max_capacity": 50,
                                          "scalable_dimension": "ecs:service:DesiredCount"}}])
}

#[test]
fn terraforms_state_shows_a_raise_but_not_a_cut() {
    let service = |count: u32| json!({"name": "api", "cluster": "main", "desired_count": count});
    let table = [
        (Some(2), 14, 2, "no-op"),
        // An earlier apply saved the autoscaler's 9 into the state.
        (Some(9), 14, 2, "no-op"),
        (Some(4), 1, 4, "no-op"),
        (Some(2), 14, 5, "update"),
        (None, 2, 10, "update"),
        (None, 14, 0, "update"),
        (None, 51, 2, "update"),
    ];
    let case = |&(state, live, configured, _): &(Option<u32>, u32, u32, &str)| {
        let mut case = json!({"type": "aws_ecs_service", "before": service(live), "after": service(configured),
                              "beside": target("aws_appautoscaling_target")});
        state.into_iter().for_each(|count| case["state"] = service(count));
        case
    };
    for (row, entry) in table.iter().zip(judge_all(&Scratch::new(), &table.iter().map(case).collect::<Vec<_>>())) {
        assert_eq!(entry["action"], row.3, "{row:?}");
    }
}

#[test]
fn pulumis_old_inputs_show_any_edit() {
    let service = |count: u32| json!({"name": "api", "cluster": "main", "desiredCount": count});
    for (old_input, action) in [(2, "no-op"), (3, "update")] {
        let case = json!({"type": "aws:ecs/service:Service", "before": service(old_input), "outputs": service(14),
                          "after": service(2), "beside": target("aws:appautoscaling/target:Target")});
        assert_eq!(judge(&case)["action"], action);
    }
}

#[test]
fn an_autoscaler_is_found_under_pulumis_names_and_in_its_own_namespace_only() {
    let deployment =
        |replicas: u32| json!({"metadata": {"name": "web", "namespace": "shop"}, "spec": {"replicas": replicas}});
    for (namespace, action) in [("shop", "no-op"), ("staging", "update")] {
        let autoscaler = json!({"metadata": {"namespace": namespace},
                                "spec": {"maxReplicas": 9, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}});
        let case = json!({"type": "kubernetes:apps/v1:Deployment",
                          "before": deployment(2), "outputs": deployment(8), "after": deployment(2),
                          "beside": [{"type": "kubernetes:autoscaling/v2:HorizontalPodAutoscaler", "values": autoscaler}]});
        assert_eq!(judge(&case)["action"], action);
    }
}

#[test]
fn an_inline_rule_that_the_program_drops_goes_even_if_a_separate_rule_repeats_it() {
    let rule = json!({"protocol": "tcp", "fromPort": 443, "toPort": 443, "cidrBlocks": ["10.0.0.0/8"]});
    let mut separate = rule.clone();
    (separate["type"], separate["securityGroupId"]) = (json!("ingress"), json!("subject0"));
    for (old_inputs, action) in [(json!([]), "no-op"), (json!([rule]), "update")] {
        let case = json!({"type": "aws:ec2/securityGroup:SecurityGroup",
                          "before": {"ingress": old_inputs}, "outputs": {"ingress": [rule]}, "after": {"ingress": []},
                          "beside": [{"type": "aws:ec2/securityGroupRule:SecurityGroupRule", "values": separate}]});
        assert_eq!(judge(&case)["action"], action);
    }
}

#[test]
fn a_kept_tag_is_kept_in_tags_all_too() {
    let vpc = |tags: Json| json!({"id": "vpc-1", "tags": tags, "tags_all": tags});
    let case = json!({"type": "aws_vpc", "before": vpc(json!({"a": "1", "b": "2"})), "after": vpc(json!({"a": "1"})),
                      "beside": [{"type": "aws_ec2_tag", "values": {"resource_id": "vpc-1", "key": "b"}}]});
    assert_eq!(judge(&case)["action"], "no-op");
}

#[test]
fn a_list_at_its_services_quota_stays_within_the_policys_budget() {
    let ranges = || (0..1000).map(|at| format!("10.{}.{}.0/24", at / 256, at % 256));
    let owner =
        |cidr| json!({"type": "aws_ec2_managed_prefix_list_entry", "values": {"prefix_list_id": "pl-1", "cidr": cidr}});
    let list = json!({"type": "aws_ec2_managed_prefix_list", "beside": ranges().map(owner).collect::<Json>(),
                      "before": {"id": "pl-1", "entry": ranges().map(|cidr| json!({"cidr": cidr})).collect::<Json>()},
                      "after": {"id": "pl-1", "entry": [{"cidr": "192.0.2.0/24"}]}});
    let rule = |port: u32| json!({"type": "ingress", "security_group_id": "sg-1", "protocol": "tcp", "from_port": port, "to_port": port, "self": true});
    let group = json!({"type": "aws_security_group",
                       "beside": (0..1000).map(|port| json!({"type": "aws_security_group_rule", "values": rule(port)})).collect::<Json>(),
                       "before": {"id": "sg-1", "ingress": (0..1000).map(rule).collect::<Json>()},
                       "after": {"id": "sg-1", "ingress": [rule(8443)]}});
    for entry in judge_all(&Scratch::new(), &[list, group]) {
        assert_eq!(entry["action"], "update");
        assert_eq!(entry["decisions"].as_array().unwrap().len(), 1000);
    }
}
