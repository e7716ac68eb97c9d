//! Corrects the engine's own words about a retained object, which it takes to be destroyed.

use std::collections::BTreeSet;

use diffwarden_core::plan::Plan;
use diffwarden_run::steering::ObjectKey;
use serde_json::Value as Json;

use super::events::{Event, totals_less_retained};
use crate::proxy::steering_plan::SteeringPlan;

#[derive(Default)]
pub struct Retained(pub BTreeSet<ObjectKey>);

impl Retained {
    /// Under the keys that the engine knows them by.
    pub fn of(steering_plan: &SteeringPlan, plan: &Plan) -> Self {
        let engines_key = |key: &ObjectKey| {
            let replaced = || plan[plan.at(&key.address)?].metadata.replaces_deposed.clone();
            ObjectKey { address: key.address.clone(), deposed: key.deposed.clone().or_else(replaced) }
        };
        Self(steering_plan.retained().map(engines_key).collect())
    }

    fn has_address(&self, address: &str) -> bool {
        self.0.range(ObjectKey::at(address)..).next().is_some_and(|key| key.address == address)
    }

    /// The heading of a retained object's block in `show`.
    fn subject(key: &ObjectKey) -> String {
        key.deposed.as_ref().map_or_else(
            || format!("  # {}", key.address),
            |deposed| format!("  # {} (deposed object {deposed})", key.address),
        )
    }

    pub fn in_text(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        let subjects: foldhash::HashSet<String> = self.0.iter().map(Self::subject).collect();
        let (mut corrected, mut is_skipping) = (String::new(), false);
        for line in text.split_inclusive('\n') {
            let plain = anstream::adapter::strip_str(line).to_string();
            let subject =
                |ending: &str| plain.trim_end().strip_suffix(ending).filter(|subject| subjects.contains(*subject));
            if is_skipping {
                is_skipping = plain.trim_end() != "    }"
                    && !(plain.starts_with("  - resource") && plain.trim_end().ends_with('}'));
            } else if let Some(subject) = subject(" will be destroyed") {
                corrected += &format!("{subject} will be retained: dropped from the state, not destroyed\n");
                is_skipping = true;
            } else if plain.starts_with("Plan: ") {
                corrected += &totals_less_retained(line, self.0.len());
            } else {
                corrected += line;
                let endings =
                    [" must be replaced", " will be replaced, as requested", " is tainted, so must be replaced"];
                if endings.iter().any(|ending| subject(ending).is_some()) {
                    corrected += "  # (the old object will be retained, not destroyed)\n";
                }
            }
        }
        corrected
    }

    /// In the output of `show -json`, a delete becomes the engine's own `forget`.
    pub fn in_json(&self, json: Vec<u8>) -> Vec<u8> {
        if self.0.is_empty() {
            return json;
        }
        let Ok(mut plan) = serde_json::from_slice::<Json>(&json) else { return json };
        for listed in plan.get_mut("resource_changes").and_then(Json::as_array_mut).into_iter().flatten() {
            let key = ObjectKey {
                address: listed["address"].as_str().unwrap_or_default().to_owned(),
                deposed: listed["deposed"].as_str().map(str::to_owned),
            };
            if self.0.contains(&key)
                && let Some(Json::Array(actions)) = listed.pointer_mut("/change/actions")
            {
                actions.iter_mut().filter(|action| **action == "delete").for_each(|action| *action = "forget".into());
            }
        }
        format!("{plan}\n").into_bytes()
    }

    pub fn in_event(&self, mut event: Event) -> Event {
        let (part, words) = match event.kind() {
            "planned_change" => ("change", "Plan to retain"),
            "apply_start" | "apply_progress" => ("hook", "Retaining..."),
            "apply_complete" => ("hook", "Retained: dropped from the state, not destroyed"),
            _ => return event,
        };
        let address = event.text(&format!("/{part}/resource/addr")).to_owned();
        if event.text(&format!("/{part}/action")) != "delete" || !self.has_address(&address) {
            return event;
        }
        event.0[part]["action"] = "remove".into();
        event.with_message(format!("{address}: {words}"))
    }
}
