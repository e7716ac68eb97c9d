//! What the engine said during a preview whose own display is not shown.

use std::io::Write;
use std::path::Path;

use diffwarden_support::printable::printable;
use serde::Deserialize;

use super::state_changes::events_with;

#[derive(Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
pub struct Diagnostic {
    urn: String,
    message: String,
    severity: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    policy_event: Violation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Violation {
    resource_urn: String,
    message: String,
    policy_name: String,
    policy_pack_name: String,
    enforcement_level: String,
}

/// The preview's JSON leaves out the violations of Pulumi's own policy packs, so they come from the event log.
pub fn show(diagnostics: &[Diagnostic], event_log: &Path) {
    let mut out = anstream::stderr();
    for Event { policy_event } in events_with(event_log, "policyEvent") {
        let Violation { resource_urn, message, policy_name, policy_pack_name, enforcement_level } = policy_event;
        let heading =
            format!("Policy violation: [{enforcement_level}] {policy_pack_name}/{policy_name} {resource_urn}");
        writeln!(out, "{}", printable(heading.trim_end())).ok();
        let message = anstream::adapter::strip_str(&without_colours(&message)).to_string();
        message.trim().lines().for_each(|line| _ = writeln!(out, "    {}", printable(line)));
    }
    // The engine repeats a warning about a plugin each time that it looks for it.
    let mut warned = foldhash::HashSet::default();
    let diagnostics = diagnostics.iter().filter(|one| one.severity != "debug");
    let diagnostics = diagnostics.filter(|one| one.severity != "warning" || warned.insert(*one));
    for Diagnostic { urn, message, severity } in diagnostics {
        let place = if urn.is_empty() { String::new() } else { format!("{urn}:\n  ") };
        let is_labelled = message.contains(severity.as_str()) || severity.starts_with("info");
        let label = if is_labelled { String::new() } else { format!("{severity}: ") };
        writeln!(out, "{place}{label}{}", message.trim_end()).ok();
    }
}

/// The URNs that have an error.
pub fn failed(diagnostics: &[Diagnostic]) -> Vec<String> {
    diagnostics.iter().filter(|one| one.severity == "error").map(|one| one.urn.clone()).collect()
}

/// An event may spell a colour as `<{%fg 1%}>`.
fn without_colours(text: &str) -> String {
    text.split("<{%").map(|piece| piece.split_once("%}>").map_or(piece, |(_, rest)| rest)).collect()
}
