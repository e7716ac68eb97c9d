//! What an update changes in the state alone. The preview's JSON calls all of it `same`, and has no stack outputs.

use std::io::{BufRead, BufReader};
use std::path::Path;

use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::properties::object;
use diffwarden_formats::pulumi::step::{State, Step, type_and_name};
use diffwarden_judge::report::spell_short;
use serde::Deserialize;
use serde::de::DeserializeOwned;

const STACK: &str = "pulumi:pulumi:Stack";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    res_outputs_event: StepEvent,
}

#[derive(Deserialize)]
struct StepEvent {
    metadata: Step,
}

pub fn is_stack(step: &Step) -> bool {
    type_and_name(&step.urn).is_some_and(|(type_name, _)| type_name == STACK)
}

/// A line for each option that guards an object and changes.
pub fn of_options(steps: &[Step]) -> Vec<String> {
    let options = |state: &State| [("protect", state.protect), ("retainOnDelete", state.retain_on_delete)];
    let mut lines = Vec::new();
    for step in steps.iter().filter(|step| matches!(step.op.as_str(), "same" | "update" | "replace")) {
        let Some((old, new)) = step.old_state.as_ref().zip(step.new_state.as_ref()) else { continue };
        for ((name, old), (_, new)) in options(old).into_iter().zip(options(new)).filter(|(old, new)| old != new) {
            lines.push(format!("~ {}: option {name} = {old} -> {new}", step.urn));
        }
    }
    lines
}

/// The events of this shape whose line holds a word.
pub fn events_with<T: DeserializeOwned>(event_log: &Path, word: &str) -> impl Iterator<Item = T> {
    let lines =
        std::fs::File::open(event_log).map(BufReader::new).into_iter().flat_map(BufRead::lines).map_while(Result::ok);
    lines.filter(move |line| line.contains(word)).filter_map(|line| serde_json::from_str(&line).ok())
}

/// A line for each stack output that changes, or may. Suppressed outputs share one line, with no name or value.
pub fn of_outputs(event_log: &Path, are_suppressed: bool) -> Vec<String> {
    let events = events_with::<Event>(event_log, STACK);
    let steps = events.map(|event| event.res_outputs_event.metadata);
    let Some(stack) = steps.filter(|step| step.op != "refresh" && is_stack(step)).last() else { return Vec::new() };
    let [old, new] = [stack.old_state, stack.new_state].map(|state| object(&state.unwrap_or_default().outputs));
    let line = |(name, old, new): (_, Option<&Value>, Option<&Value>)| match (old, new) {
        (Some(old), Some(new)) if old == new => {
            new.holds_secret().then(|| format!("? output {name} holds a secret, which the preview does not compare"))
        }
        (Some(old), Some(new)) => Some(format!("~ output {name} = {} -> {}", spell_short(old), spell_short(new))),
        (None, new) => Some(format!("+ output {name} = {}", spell_short(new?))),
        (Some(_), None) => Some(format!("- output {name}")),
    };
    let lines: Vec<String> = old.entries().zip(new.entries()).filter_map(line).collect();
    if are_suppressed && !lines.is_empty() {
        return vec!["? the stack's outputs may change; --suppress-outputs hides them".to_owned()];
    }
    lines
}
