//! The real Kubernetes provider, which speaks protocol 6, against a real API server.

use serde_json::json;

use super::{AWS, Project, kubernetes_provider};
use crate::rig::{self, kubernetes};

on_one_engine!(terraform: a_token_rides_along_and_a_replacement_is_forced_or_vetoed);
on_one_engine!(tofu: a_destroyed_cluster_takes_its_objects_along);

fn a_token_rides_along_and_a_replacement_is_forced_or_vetoed(engine: &'static str) {
    let provider = kubernetes_provider(&format!("{:?}", rig::open_endpoint(&format!("rides-{engine}"))));
    let code = |token: &str, tier: &str| {
        let data = format!("data = {{ token = \"{token}\", tier = \"{tier}\" }}");
        let manifest = format!(
            "{{ apiVersion = \"v1\", kind = \"ConfigMap\", metadata = {{ name = \"raw-NAME\", namespace = \"default\" }}, {data} }}"
        );
        format!(
            "{provider}resource \"kubernetes_config_map_v1\" \"m\" {{\n  metadata {{ name = \"rides-NAME\" }}\n  {data}\n}}\n\
             resource \"kubernetes_manifest\" \"raw\" {{\n  manifest = {manifest}\n}}"
        )
    };
    let project = Project::new(engine, &code("first", "gold"));
    let live = |name: &str| kubernetes(&format!("configmaps/{name}-{engine}"));
    project.configure("[[ride-along]]\npaths = ['**.data.token']");
    project.apply();

    project.edit(&code("second", "gold"));
    project.apply().says("No changes.").says("ride-along data.token");
    assert_eq!([&live("rides")["data"]["token"], &live("raw")["data"]["token"]], ["first", "first"]);
    project.edit(&code("third", "silver"));
    project.apply();
    assert_eq!([&live("rides")["data"], &live("raw")["data"]], [&json!({"token": "third", "tier": "silver"}); 2]);

    let (uid, force) = (live("rides")["metadata"]["uid"].clone(), "[[replace-on]]\npaths = ['data.tier']\n");
    project.edit(&code("third", "bronze"));
    project.configure(&format!("{force}[[protect]]"));
    project
        .run("apply -auto-approve -no-color")
        .exits(1)
        .says("vetoed by protect")
        .says("--skip protect=kubernetes_config_map_v1.m");
    assert_eq!([&live("rides")["data"]["tier"], &live("raw")["data"]["tier"]], ["silver", "silver"]);
    project.configure(force);
    project.apply().says("1 added, 1 changed, 1 destroyed");
    assert_ne!(live("rides")["metadata"]["uid"], uid);
    project.assert_clean();
}

const CLUSTER: &str = r#"
resource "aws_eks_cluster" "c" {
  name     = "doomed-NAME"
  role_arn = "arn:aws:iam::123456789012:role/eks"
  vpc_config { subnet_ids = ["subnet-1", "subnet-2"] }
}
resource "kubernetes_config_map_v1" "settings" {
  metadata { generate_name = "doomed-NAME-" }
}
resource "kubernetes_service_v1" "front" {
  wait_for_load_balancer = false
  metadata { generate_name = "doomed-NAME-" }
  spec {
    type = "LoadBalancer"
    port { port = 80 }
  }
}
"#;

fn a_destroyed_cluster_takes_its_objects_along(engine: &'static str) {
    let cluster = format!("doomed-{engine}");
    rig::open_endpoint(&cluster);
    let project = Project::new(engine, &format!("{AWS}{}{CLUSTER}", kubernetes_provider("aws_eks_cluster.c.endpoint")));
    project.last_plan.set("plan -target=aws_eks_cluster.c");
    let deploy = || {
        // The provider cannot be configured before its cluster is there.
        project.run("apply -auto-approve -target=aws_eks_cluster.c").exits(0);
        project.apply();
        [("configmaps", "settings"), ("services", "front")].map(|(kind, name)| {
            format!("{kind}/{}", project.instances(name)[0]["metadata"][0]["name"].as_str().unwrap())
        })
    };
    let exist = |objects: &[String; 2]| objects.each_ref().map(|object| !kubernetes(object).is_null());
    let has_cluster = || rig::aws("eks", "list_clusters", json!({}))["clusters"].to_string().contains(&cluster);

    let objects = deploy();
    let destroy = project
        .run("destroy -auto-approve -no-color")
        .exits(0)
        .never_says("settings will be destroyed")
        .never_says("settings: Destr");
    destroy
        .says("settings will be retained")
        .says("2 to destroy. 1 to retain.")
        .says("Destroy complete! Resources: 2 destroyed, 1 retained.");
    assert_eq!((exist(&objects), has_cluster(), project.instances("settings").len()), ([true, false], false, 0));

    let objects = deploy();
    rig::call("close-endpoint", json!([cluster]));
    project
        .run("destroy -auto-approve -no-color")
        .exits(1)
        .says("connection refused")
        .says("would leak its load balancer")
        .says("accept_leaks");
    assert!(has_cluster());
    project.configure("policies.cluster-teardown.settings.accept_leaks = true");
    project.run("destroy -auto-approve -no-color").exits(0).says("1 destroyed, 2 retained");
    assert_eq!((exist(&objects), has_cluster(), project.instances("front").len()), ([true, true], false, 0));
}
