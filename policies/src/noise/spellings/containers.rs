//! ECS container definitions, less what ECS fills in.

use diffwarden_sdk::{Change, Value};

use super::documents::{field, parse};
use super::kinds::Meaning;
use crate::noise::conditions::sides;

/// An empty `command` or `entryPoint` is left alone, since it may override the image's.
const EMPTY_BY_DEFAULT: [&str; 17] = [
    "credentialSpecs",
    "dependsOn",
    "dnsSearchDomains",
    "dnsServers",
    "dockerLabels",
    "dockerSecurityOptions",
    "environment",
    "environmentFiles",
    "extraHosts",
    "links",
    "mountPoints",
    "portMappings",
    "resourceRequirements",
    "secrets",
    "systemControls",
    "ulimits",
    "volumesFrom",
];

pub fn definitions(change: &Change, text: &str) -> Option<Meaning> {
    let mut containers = parse(text)?;
    let modes = sides(change, "network_mode");
    let shares_ports = modes.iter().all(|mode| matches!(mode.as_str(), Some("awsvpc" | "host")));
    for container in items(Some(&mut containers)) {
        normalise(container, shares_ports);
    }
    sort_by_name(Some(&mut containers));
    Some(Meaning { core: containers.to_json()?, scope: None })
}

fn normalise(container: &mut Value, shares_ports: bool) {
    for mapping in items(field(container, "portMappings")) {
        let host_port = if shares_ports { mapping.get("containerPort").clone() } else { 0.into() };
        drop_defaults(Some(mapping), &[("protocol", "tcp".into()), ("hostPort", host_port)], &[]);
    }
    for list in ["mountPoints", "volumesFrom"] {
        for mount in items(field(container, list)) {
            drop_defaults(Some(mount), &[("readOnly", false.into())], &[]);
        }
    }
    let health = [("interval", 30.into()), ("retries", 3.into()), ("timeout", 5.into())];
    drop_defaults(field(container, "healthCheck"), &health, &[]);
    drop_defaults(field(container, "logConfiguration"), &[], &["options", "secretOptions"]);
    if let Some(linux) = field(container, "linuxParameters") {
        drop_defaults(field(linux, "capabilities"), &[], &["add", "drop"]);
        drop_defaults(Some(linux), &[], &["devices", "tmpfs"]);
    }
    sort_by_name(field(container, "environment"));
    sort_by_name(field(container, "secrets"));
    drop_defaults(Some(container), &[("cpu", 0.into()), ("essential", true.into())], &EMPTY_BY_DEFAULT);
}

fn drop_defaults(object: Option<&mut Value>, defaults: &[(&str, Value)], empty_by_default: &[&str]) {
    let Some(Value::Map(fields)) = object else { return };
    fields.retain(|(key, value)| {
        let is_default = *value == Value::Null
            || defaults.iter().any(|(name, default)| name == key && default == value)
            || (value.is_empty() && empty_by_default.contains(&key.as_str()));
        !is_default
    });
}

/// Entries that share a name keep their order, since the last one wins.
fn sort_by_name(list: Option<&mut Value>) {
    items(list).sort_by(|a, b| a.get("name").as_str().cmp(&b.get("name").as_str()));
}

fn items(list: Option<&mut Value>) -> &mut [Value] {
    if let Some(Value::List(items)) = list { items } else { &mut [] }
}
