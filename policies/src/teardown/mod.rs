//! Lets the objects inside a Kubernetes cluster go with it.

mod home;

use diffwarden_sdk::{Action, Change, Entry, Grant, Info, Policy, Result, Value};

use home::doomed_cluster;

pub struct ClusterTeardown;

/// The objects, and then the clusters.
const TYPES: &[&str] = &[
    "kubernetes*",
    "kubectl_*",
    "helm_release",
    "aws_eks_cluster",
    "azure-native:containerservice:ManagedCluster",
    "*_kubernetes_cluster",
    "google_container_cluster",
    "kind_cluster",
    "linode_lke_cluster",
];
const OBJECT_TYPES: usize = 3;

const ACCEPT: &str = "set `accept_leaks = true` under [policies.cluster-teardown.settings]";

impl Policy for ClusterTeardown {
    const INFO: Info = Info::new(
        "cluster-teardown",
        "When a cluster is destroyed, the Kubernetes objects inside it are retained instead of deleted one by one, except those that own cloud resources.",
    )
    .types(TYPES)
    .actions(&[Action::Delete])
    .grants(&[Grant::Retain])
    .settings(
        r#"{
          "type": "object",
          "additionalProperties": false,
          "properties": {
            "accept_leaks": {
              "type": "boolean",
              "default": false,
              "description": "Also retain LoadBalancer services, ingresses, volume claims and Helm releases, whose cloud resources then outlive the cluster."
            }
          }
        }"#,
    );

    fn evaluate(change: &Change) -> Result {
        if !TYPES[..OBJECT_TYPES].iter().any(|object| change.is_type(object)) {
            warn_of_leaks(change);
            return Ok(());
        }
        let Some(cluster) = change.provider().and_then(|provider| doomed_cluster(&provider)) else { return Ok(()) };
        match cloud_resource(change).filter(|_| change.setting("accept_leaks") != Value::Bool(true)) {
            None => change.retain(&format!("it goes with its cluster, {}", cluster.address())),
            Some(leak) if change.is("failed") => {
                change.warn(&format!("retaining it instead would leak {leak}; to accept that, {ACCEPT}"));
            }
            Some(_) => {}
        }
        Ok(())
    }
}

/// One warning for each cluster, however many objects are in it.
fn warn_of_leaks(cluster: &Change) {
    let points_here = |provider: &Entry| {
        provider.property("role") == "provider".into()
            && doomed_cluster(provider).is_some_and(|home| home.address() == cluster.address())
    };
    let has_objects =
        |provider: &Entry| provider.dependents().iter().any(|object| object.planned_action() == Action::Delete);
    if cluster.dependents().iter().any(|provider| points_here(provider) && has_objects(provider)) {
        cluster
            .warn("its objects go with it, so cloud resources that operators and controllers made for them can leak");
    }
}

/// What the object owns outside the cluster, which only deleting it releases.
fn cloud_resource(object: &Entry) -> Option<&'static str> {
    let kinds = ["kind", "manifest.kind"].map(|path| object.before(path));
    let is = |type_name: &str, kind| kinds.iter().any(|own| own.as_str() == Some(kind)) || object.is_type(type_name);
    if is("kubernetes_service", "Service") {
        let types = ["spec.type", "manifest.spec.type"].map(|path| object.before(path));
        let is_harmless =
            |service_type: &Value| matches!(service_type.as_str(), Some("ClusterIP" | "NodePort" | "ExternalName"));
        let has_default_type = types.iter().all(Value::is_empty) && !object.is_type("kubectl_*");
        return (!types.iter().any(is_harmless) && !has_default_type).then_some("its load balancer");
    }
    if is("kubernetes_ingress", "Ingress") || is("kubernetes_gateway", "Gateway") {
        return Some("its load balancer");
    }
    if is("kubernetes_persistent_volume_claim", "PersistentVolumeClaim") {
        return Some("its volume");
    }
    let is_hidden = matches!(kinds[1], Value::Secret);
    (is("helm_release", "HelmRelease") || is_hidden).then_some("any load balancers and volumes that it made")
}
