//! A plan file as `show -json` gives it, with the parts that only a real run needs.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_formats as formats;
use diffwarden_formats::terraform::as_written::{self, PlannedStates};
use diffwarden_support::failure::{Failure, Result};
use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub struct ShownPlan {
    pub json: String,
    workspace: String,
    details: Details,
    /// Where each address stands among the changes. The current object comes before a deposed one.
    positions: HashMap<String, usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    applyable: Option<bool>,
    errored: bool,
    resource_changes: Vec<ResourceChange>,
    resource_drift: Vec<IgnoredAny>,
    output_changes: BTreeMap<String, Actions>,
    action_invocations: Vec<ActionInvocation>,
    checks: Vec<Check>,
}

/// The conditions of a block, and the same for each of its instances.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Check {
    address: CheckAddress,
    status: String,
    instances: Vec<Check>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckAddress {
    kind: String,
    /// The module instance, if it is not the root.
    module: String,
    to_display: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ActionInvocation {
    address: String,
    provider_name: String,
    lifecycle_action_trigger: ActionTrigger,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ActionTrigger {
    triggering_resource_address: String,
    action_trigger_event: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceChange {
    address: String,
    mode: String,
    provider_name: String,
    previous_address: Option<IgnoredAny>,
    action_reason: Option<IgnoredAny>,
    change: Actions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Actions {
    actions: Vec<String>,
    importing: Option<IgnoredAny>,
    after_sensitive: Value,
}

impl Actions {
    fn does_anything(&self) -> bool {
        self.actions != ["no-op"] || self.importing.is_some()
    }
}

impl ShownPlan {
    pub fn new(printed: Vec<u8>, workspace: String) -> Result<Self> {
        let json = formats::one_document(printed)?;
        let details: Details = serde_json::from_str(&json).map_err(|error| {
            Failure::new(formats::json::cause(&error), "Upgrade diffwarden.").at("the engine's plan")
        })?;
        let listed = details.resource_changes.iter().enumerate().rev();
        let positions = listed.map(|(at, listed)| (listed.address.clone(), at)).collect();
        Ok(Self { json, workspace, details, positions })
    }

    /// This plan without the steering of these updates. None if it does not list them so.
    pub fn as_written(&self, updates: &HashMap<&str, PlannedStates>) -> Option<Self> {
        Self::new(as_written::restore(&self.json, updates)?.into_bytes(), self.workspace.clone()).ok()
    }

    pub fn plan(&self) -> Result<Plan> {
        let mut plan = formats::one_plan(self.json.as_bytes())?;
        plan.metadata.workspace = Some(self.workspace.clone());
        Ok(plan)
    }

    /// The JSON does not name the mode, but only a plan to destroy gives no reason for a delete.
    pub fn destroys(&self) -> bool {
        let is_destroyed =
            |listed: &ResourceChange| listed.change.actions == ["delete"] && listed.action_reason.is_none();
        self.details.resource_changes.iter().any(is_destroyed)
    }

    pub fn has_errored(&self) -> bool {
        self.details.errored
    }

    /// Whether the engine would ask for approval. Its exit code would tell too, but wrappers alter that.
    pub fn has_changes(&self, is_refresh_only: bool) -> bool {
        let details = &self.details;
        let is_changed = |listed: &ResourceChange| {
            listed.mode != "ephemeral" && (listed.change.does_anything() || listed.previous_address.is_some())
        };
        details.applyable.unwrap_or_else(|| {
            details.resource_changes.iter().any(is_changed)
                || details.output_changes.values().any(Actions::does_anything)
                || !details.action_invocations.is_empty()
                || (is_refresh_only && !details.resource_drift.is_empty())
        })
    }

    /// The entries of this plan that wait for a condition which can be checked only at apply.
    pub fn with_open_conditions(&self, plan: &Plan) -> Vec<ChangeId> {
        let (mut found, mut scopes) = (Vec::new(), BTreeSet::new());
        for check in &self.details.checks {
            for Check { address, .. } in check.instances.iter().filter(|instance| instance.status == "unknown") {
                match check.address.kind.as_str() {
                    "resource" => found.extend(plan.at(&address.to_display)),
                    "var" if !address.module.is_empty() => _ = scopes.insert(format!("{}.", address.module)),
                    // The plan does not say who reads a module's output.
                    "output_value" if !address.module.is_empty() => _ = scopes.insert(String::new()),
                    _ => {}
                }
            }
        }
        found.extend(plan.ids().filter(|&id| scopes.iter().any(|scope| plan[id].address.starts_with(scope))));
        found
    }

    /// Whether the engine runs a provider's action before or after it deletes this object.
    pub fn has_destroy_action(&self, address: &str) -> bool {
        let mut triggers =
            self.details.action_invocations.iter().map(|invocation| &invocation.lifecycle_action_trigger);
        triggers.any(|on| on.triggering_resource_address == address && on.action_trigger_event.ends_with("Destroy"))
    }

    pub fn provider_of(&self, address: &str) -> &str {
        let of_action = || {
            let is_its = |action: &str| {
                address.strip_prefix(action).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let invocation = self.details.action_invocations.iter().find(|invocation| is_its(&invocation.address));
            invocation.map_or("", |invocation| &invocation.provider_name)
        };
        self.listed(address).map_or_else(of_action, |listed| &listed.provider_name)
    }

    /// A change's new object, secret only where the engine will keep it from being shown.
    pub fn with_engines_marks(&self, address: &str, after: &Value) -> Value {
        let mask = self.listed(address).map_or(&Value::Null, |listed| &listed.change.after_sensitive);
        formats::terraform::with_secrets(after.revealed(), mask)
    }

    fn listed(&self, address: &str) -> Option<&ResourceChange> {
        self.details.resource_changes.get(*self.positions.get(address)?)
    }
}

#[test]
fn only_an_action_around_a_delete_counts() {
    let on = |address, event| serde_json::json!({"lifecycle_action_trigger": {"triggering_resource_address": address, "action_trigger_event": event}});
    let invocations =
        [on("t.a", "BeforeDestroy"), on("t.b", "AfterDestroy"), on("t.c", "AfterCreate"), serde_json::json!({})];
    let json = serde_json::json!({"format_version": "1.2", "resource_changes": [], "action_invocations": invocations});
    let shown = ShownPlan::new(json.to_string().into_bytes(), String::new()).unwrap();
    assert_eq!(["t.a", "t.b", "t.c"].map(|address| shown.has_destroy_action(address)), [true, true, false]);
}
