//! A cluster and a ConfigGroup in it, with the real Kubernetes provider.

use serde_json::{Value as Json, json};

use super::{Stack, aws_provider, eks_cluster, kubeconfig};
use crate::rig::{self, ROLE, kubernetes};
use crate::support::repository;

/// `groups` names the ConfigGroups. Each has a ConfigMap, and the one named `main` has a LoadBalancer too.
fn platform(cluster: &str, eks_name: &str, groups: &[&str]) -> Json {
    let provider = json!({"type": "pulumi:providers:kubernetes", "properties": {"kubeconfig": {"fn::toJSON": kubeconfig("${cluster.endpoint}")}}});
    let mut resources = json!({"cloud": aws_provider(), "cluster": eks_cluster(eks_name, ROLE), "kube": provider});
    for group in groups {
        let metadata = json!({"name": format!("{cluster}-{group}"), "namespace": "default"});
        let mut objects = vec![json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})];
        objects.extend((*group == "main").then(|| json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}})));
        resources[group] = json!({"type": "kubernetes:yaml/v2:ConfigGroup", "options": {"providers": ["${kube}"]}, "properties": {"skipAwait": true, "objs": objects}});
    }
    resources
}

fn stack_of(cluster: &str, groups: &[&str]) -> Stack {
    rig::open_endpoint(cluster);
    let stack = Stack::new(&platform(cluster, cluster, groups));
    stack.bridge_aws(&["aws_eks_cluster"]);
    stack
}

fn exists(object: &str) -> bool {
    !kubernetes(object).is_null()
}

#[test]
fn children_are_judged_as_they_appear_outlive_a_replacement_and_go_with_their_cluster() {
    let stack = stack_of("first", &["main", "extra"]);
    let guests = repository("tests/guests/guests.wasm");
    stack.configure(&format!(
        "components = [{guests:?}]\n[policies.rogue]\nsettings.do = 'veto'\nselect.addresses = ['extra']"
    ));
    let vetoed = stack.run("up --yes").says("children are missing from the preview").says("vetoed by rogue");
    assert!(vetoed.code != 0 && !exists("configmaps/first-extra"));
    stack.configure("");
    stack.up();
    assert!(exists("configmaps/first-extra"));

    // Both clusters have one endpoint, as the rig has one API server.
    rig::call("share-endpoint", json!(["first", "second"]));
    stack.edit(&platform("first", "second", &["main"]));
    stack.up().says("the program may still declare it");
    assert_eq!(stack.resource("cluster")["id"], "second");
    assert_eq!(
        ["configmaps/first-main", "services/first-main", "configmaps/first-extra"].map(exists),
        [true, true, false]
    );

    stack.run("down --yes").exits(0).says("will be retained").says("1 is retained");
    assert_eq!(["configmaps/first-main", "services/first-main"].map(exists), [true, false]);
    assert!(stack.resource("cluster").is_null());
}

#[test]
fn with_the_api_server_down_the_error_names_the_leak_and_the_setting_that_accepts_it() {
    let stack = stack_of("down", &["main"]);
    stack.up();
    assert!(exists("configmaps/down-main"));
    rig::call("close-endpoint", json!(["down"]));
    assert_ne!(stack.run("destroy --yes").says("would leak its load balancer").says("accept_leaks").code, 0);
    assert!(!stack.resource("cluster").is_null());
    stack.configure("policies.cluster-teardown.settings.accept_leaks = true");
    stack.run("destroy --yes").exits(0);
    assert_eq!((exists("services/down-main"), stack.resource("cluster")), (true, Json::Null));
    rig::assert_nothing_left(&stack.scratch);
}
