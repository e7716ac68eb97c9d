//! Proves which cluster a provider talks to.

use diffwarden_sdk::{Action, Entry, Value};

use super::{OBJECT_TYPES, TYPES};

/// Where providers are told their endpoint.
const PROVIDER_ENDPOINTS: [&str; 3] = ["host", "kubernetes.host", "kubeconfig"];

/// Where clusters report theirs.
const CLUSTER_ENDPOINTS: [&str; 5] =
    ["endpoint", "private_cluster_config.private_endpoint", "fqdn", "private_fqdn", "api_endpoints[0]"];

fn is_cluster(entry: &Entry) -> bool {
    TYPES[OBJECT_TYPES..].iter().any(|cluster| entry.is_type(cluster))
}

/// The cluster that the provider's endpoint comes from, if this run destroys it.
pub fn doomed_cluster(provider: &Entry) -> Option<Entry> {
    let (path, sources) = PROVIDER_ENDPOINTS
        .iter()
        .map(|path| (path, provider.sources(path)))
        .find(|(_, sources)| !sources.entries.is_empty())?;
    let mut clusters = Vec::new();
    for source in sources.entries.into_iter().filter(is_cluster) {
        clusters.push(if source.property("role") == "data".into() { managed_twin(&source)? } else { source });
    }
    let servers = servers(&provider.before(path));
    let goes =
        |cluster: &Entry| cluster.action() == Action::Delete && !cluster.is("uncertain") && !cluster.is("deposed");
    let agrees = |cluster: &Entry| {
        let endpoints = endpoints(cluster);
        endpoints.is_empty() || servers.iter().all(|server| endpoints.contains(server))
    };
    (sources.complete && clusters.iter().all(|cluster| goes(cluster) && (servers.is_empty() || agrees(cluster))))
        .then(|| clusters.into_iter().next())?
}

/// The managed cluster that a data source reads.
fn managed_twin(data_source: &Entry) -> Option<Entry> {
    let seen = endpoints(data_source);
    data_source
        .dependencies()
        .into_iter()
        .find(|cluster| is_cluster(cluster) && !seen.is_empty() && endpoints(cluster) == seen)
}

fn endpoints(cluster: &Entry) -> Vec<String> {
    CLUSTER_ENDPOINTS
        .iter()
        .filter_map(|path| cluster.before(path).as_str().map(host_of))
        .filter(|host| !host.is_empty())
        .collect()
}

/// The servers that a host or a kubeconfig names. None if it cannot be seen.
fn servers(setting: &Value) -> Vec<String> {
    let Some(text) = setting.as_str() else { return Vec::new() };
    if let Some(kubeconfig) = Value::from_json(text) {
        let listed = kubeconfig.get("clusters").items().iter();
        return listed.map(|entry| host_of(entry.get("cluster").get("server").as_str().unwrap_or_default())).collect();
    }
    let yaml_servers: Vec<String> = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("server:"))
        .map(|server| host_of(server.trim().trim_matches(['"', '\''])))
        .collect();
    // A path to a kubeconfig, or one that we cannot read, agrees with no endpoint.
    if yaml_servers.is_empty() { vec![host_of(text)] } else { yaml_servers }
}

fn host_of(endpoint: &str) -> String {
    let host = endpoint.strip_prefix("https://").unwrap_or(endpoint).trim_end_matches('/');
    host.strip_suffix(":443").unwrap_or(host).to_ascii_lowercase()
}
