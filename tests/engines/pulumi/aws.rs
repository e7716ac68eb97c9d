//! The real AWS provider, parameterized through the dynamic bridge.

use serde_json::{Value as Json, json};

use super::{Stack, aws_provider, eks_cluster, in_aws};
use crate::rig::{self, ROLE, autoscale, desired_size, report_size};
use crate::support::{Run, tool};

const GROUPS: [&str; 4] = ["resized", "ignoring", "create-first", "delete-first"];

fn node_groups(instance_type: &str, max: u32) -> Json {
    let mut resources = json!({"cloud": aws_provider(), "cluster": eks_cluster("nodes-pulumi", ROLE)});
    for name in GROUPS {
        let mut group = in_aws(
            "EksNodeGroup",
            json!({
                "clusterName": "${cluster.name}", "nodeGroupNamePrefix": format!("{name}-"), "nodeRoleArn": ROLE, "subnetIds": ["subnet-1"],
                "instanceTypes": [if name.ends_with("first") { instance_type } else { "t3.medium" }], "remoteAccess": {"ec2SshKey": "eksKeypair"},
                "scalingConfig": {"desiredSize": 5, "minSize": 1, "maxSize": max},
            }),
        );
        group["options"]["deleteBeforeReplace"] = json!(name == "delete-first");
        if name == "ignoring" {
            group["options"]["ignoreChanges"] = json!(["scalingConfig.desiredSize"]);
        }
        resources[name] = group;
    }
    resources
}

#[test]
fn node_groups_keep_their_sizes_with_no_refresh() {
    let mut stack = Stack::new(&node_groups("t3.medium", 20));
    stack.bridge_aws(&["aws_eks_cluster", "aws_eks_node_group"]);
    // Only a wrapper has the keys, so the lookups have to get them from there.
    let (engine, own) = (tool("pulumi/bin/pulumi"), stack.scratch.variables.clone());
    stack.write_script("wrapper", &format!("AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b exec {engine:?} \"$@\""));
    stack.scratch.set("DIFFWARDEN_PULUMI", "./wrapper").variables.retain(|(name, _)| !name.contains("ACCESS_KEY"));
    let live = || {
        GROUPS.map(|name| {
            rig::node_group("nodes-pulumi", stack.resource(name)["outputs"]["nodeGroupName"].as_str().unwrap())
        })
    };
    stack.up();
    for (group, count) in live().iter().zip([9, 9, 11, 12]) {
        report_size(group, 8);
        autoscale(group, count);
    }

    stack.edit(&node_groups("t3.large", 30));
    stack.up().says("scalingConfig.desiredSize = 9 instead of 5");
    let groups = live();
    assert_eq!(groups.each_ref().map(desired_size), [9, 9, 11, 12]);
    assert!(groups.iter().all(|group| group["scalingConfig"]["maxSize"] == 30));
    assert_eq!((&groups[3]["instanceTypes"][0], rig::node_groups("nodes-pulumi").len()), (&json!("t3.large"), 4));

    groups.iter().for_each(|group| autoscale(group, desired_size(group)));
    stack.assert_clean();
    stack.scratch.variables = own;
}

#[test]
fn after_a_refresh_an_attached_volume_replaces_nothing() {
    let server = |tags: Json| {
        let devices = json!([{"deviceName": "/dev/sdf", "volumeSize": 20}]);
        json!({
            "cloud": aws_provider(),
            "app": in_aws("Instance", json!({"ami": "ami-12c6146b", "instanceType": "t3.small", "availabilityZone": "us-east-1a", "ebsBlockDevices": devices, "tags": tags})),
            "data": in_aws("EbsVolume", json!({"availabilityZone": "us-east-1a", "size": 50})),
            "attached": in_aws("VolumeAttachment", json!({"deviceName": "/dev/sdg", "instanceId": "${app.id}", "volumeId": "${data.id}"})),
        })
    };
    let stack = Stack::new(&server(json!({"a": "old"})));
    stack.bridge_aws(&["aws_instance", "aws_ebs_volume", "aws_volume_attachment"]);
    stack.up();
    let ids = || ["app", "attached"].map(|name| stack.resource(name)["id"].clone());
    let old_ids = ids();

    stack.edit(&server(json!({"a": "new"})));
    stack
        .run("up --yes --refresh")
        .exits(0)
        .says("app will be updated in place (as written: replaced)")
        .says("attached will not change");
    let live =
        &rig::aws("ec2", "describe_instances", json!({"InstanceIds": [old_ids[0]]}))["Reservations"][0]["Instances"][0];
    assert_eq!((ids(), &live["State"]["Name"], &live["Tags"][0]["Value"]), (old_ids, &json!("running"), &json!("new")));
    stack.assert_clean();
}

#[test]
fn a_replacement_that_would_be_the_same_create_again_is_held_after_a_refresh() {
    let logs = |days: u32| {
        let group = json!({"name": "notes-pulumi", "logGroupClass": "INFREQUENT_ACCESS", "retentionInDays": days});
        json!({"cloud": aws_provider(), "logs": in_aws("CloudwatchLogGroup", group)})
    };
    let stack = Stack::new(&logs(1));
    stack.bridge_aws(&["aws_cloudwatch_log_group"]);
    let live = || {
        rig::aws("logs", "describe_log_groups", json!({"logGroupNamePrefix": "notes-pulumi"}))["logGroups"][0].clone()
    };
    stack.up();
    let created = live()["creationTime"].clone();

    stack.run("up --yes --refresh").exits(0).says("the provider does not take this value");
    stack.edit(&logs(7));
    stack.run("up --yes --refresh").exits(0).says("logs will be updated in place (as written: replaced)");
    stack.assert_clean();
    assert_eq!((&live()["creationTime"], &live()["retentionInDays"]), (&created, &json!(7)));
    let plain = ["preview", "--refresh"];
    Run::of(stack.scratch.command(tool("pulumi/bin/pulumi")).args(plain), b"").exits(0).says("1 to replace");
}

#[test]
fn a_set_is_fed_by_a_function_of_the_resources_provider() {
    rig::aws("ssm", "put_parameter", json!({"Name": "/pulumi/retention", "Type": "String", "Value": "14"}));
    let logs = in_aws("CloudwatchLogGroup", json!({"name": "fed-pulumi", "retentionInDays": 1}));
    let stack = Stack::new(&json!({"cloud": aws_provider(), "logs": logs}));
    stack.bridge_aws(&["aws_cloudwatch_log_group", "aws_ssm_parameter"]);
    let set_from = |argument: &str| {
        let call = format!("fact('data.aws_ssm_parameter', {{'{argument}': '/pulumi/retention'}})");
        stack.configure(&format!(
            "[[set]]\npath = 'retention_in_days'\nvalue = \"int({call}.insecure_value)\"\nreason = \"it is ${{{call}.value}}\"\n\
             grants = ['set', 'facts:data.aws_ssm_parameter']"
        ));
    };
    set_from("nmae");
    stack.run("up --yes").exits(1).says("Did you mean `name`?");
    set_from("name");
    stack.up().says("it is (sensitive value)");
    let live = rig::aws("logs", "describe_log_groups", json!({"logGroupNamePrefix": "fed-pulumi"}));
    assert_eq!(live["logGroups"][0]["retentionInDays"], 14);
    assert_eq!(rig::requests(r#""Name": ?"/pulumi/retention", ?"WithDecryption"#), 1);
    rig::assert_nothing_left(&stack.scratch);
}
