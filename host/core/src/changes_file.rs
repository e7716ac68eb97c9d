//! Our own plan format, for any tool that can write old and new objects. `docs/reference/inputs.md` describes it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use crate::path::{Path, PathSet};
use crate::plan::{
    Action, Answer, Body, Change, ChangeId, ChangeMetadata, Group, NotTaken, Noted, Origin, Plan, PlanMetadata,
    ReplaceOrder, Role, Sources,
};
use crate::type_name::TypeName;
use crate::value::{Text, Value};

/// The key that marks the format and holds its version.
pub const VERSION_KEY: &str = "diffwarden_changes";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangesFile {
    #[serde(rename = "diffwarden_changes")]
    pub version: u32,
    #[serde(default = "yes")]
    pub refreshed: bool,
    pub changes: Vec<Entry>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub address: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub action: Option<Action>,
    #[serde(default)]
    pub role: Role,
    #[serde(default)]
    pub before: Value,
    #[serde(default)]
    pub after: Value,
    pub last_applied: Option<Value>,
    pub last_configured: Option<Value>,
    #[serde(default)]
    pub not_taken: Vec<NotTaken>,
    #[serde(default)]
    pub replace_paths: Vec<Path>,
    /// Paths whose unknown value is the tool's to fill in.
    #[serde(default)]
    pub computed: Vec<Path>,
    pub parent: Option<String>,
    pub provider: Option<String>,
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// For each attribute, the addresses that its value is computed from.
    #[serde(default)]
    pub sources: BTreeMap<String, Vec<String>>,
    /// The old object's id, where it is no attribute.
    pub id: Option<String>,
    /// A cause of the replacement that is no path, such as a taint.
    pub replace_cause: Option<String>,
    /// A replacement creates its new object before it deletes the old one.
    #[serde(default)]
    pub create_first: bool,
    /// Paths that differ although the values do not show it, as a withheld secret may.
    #[serde(default)]
    pub opaque: Vec<Path>,
    /// The only attributes that differ in the provider's eyes.
    pub reported: Option<Vec<Text>>,
}

impl ChangesFile {
    pub fn into_plan(self) -> Result<Plan, String> {
        self.into_plan_with(PlanMetadata { engine: "changes".to_owned(), ..PlanMetadata::default() })
    }

    /// Reads the changes as if another engine had planned them.
    pub fn into_plan_with(self, metadata: PlanMetadata) -> Result<Plan, String> {
        if self.version != 1 {
            return Err(format!(
                "it is version {} of the changes format, and this diffwarden reads version 1",
                self.version
            ));
        }
        let changes = self.changes.iter().map(Entry::change).collect::<Result<_, _>>()?;
        let metadata = PlanMetadata { refreshed: self.refreshed, ..metadata };
        let origin = Entries { entries: self.changes.clone(), computed: vec![OnceLock::new(); self.changes.len()] };
        let plan = Plan::new(metadata, changes, origin);
        for (id, entry) in self.changes.iter().enumerate() {
            if plan.at(&entry.address) != Some(id) {
                return Err(format!("the address {} is used twice", entry.address));
            }
            if let Some(missing) =
                entry.needs().chain(&entry.parent).chain(&entry.provider).find(|other| plan.at(other).is_none())
            {
                return Err(format!("{} refers to {missing}, which is not in the file", entry.address));
            }
        }
        Ok(plan)
    }
}

impl Entry {
    fn change(&self) -> Result<Change, String> {
        let (before, after) = (self.before.with_markers_read(), self.after.with_markers_read());
        let implied = match (&before, &after) {
            (Value::Null, Value::Map(_)) => Action::Create,
            (Value::Map(_), Value::Null) => Action::Delete,
            (Value::Map(_), Value::Map(_)) if !self.replace_paths.is_empty() => Action::Replace,
            (Value::Map(_), Value::Map(_)) if before.same(&after) && self.opaque.is_empty() => Action::NoOp,
            (Value::Map(_), Value::Map(_)) => Action::Update,
            _ => return Err(format!("{} needs an object as `before`, as `after`, or as both", self.address)),
        };
        let action = self.action.unwrap_or(implied);
        let fits = match action {
            Action::Update | Action::Replace => implied.has_both_sides(),
            // A provider's settings can be unknown without changing.
            Action::NoOp => before == after,
            Action::Forget => implied == Action::Delete,
            Action::Read => true,
            _ => action == implied,
        };
        if !fits {
            return Err(format!("{} has the action {action}, but its values show a {implied}", self.address));
        }
        let Self { replace_paths, opaque, reported, id, replace_cause, role, not_taken, .. } = self.clone();
        let noted = Noted {
            last_configured: self.last_configured.as_ref().map(Value::with_markers_read),
            not_taken,
            drift: None,
        };
        let noted = (noted != Noted::default()).then(|| Arc::new(noted));
        let body = Body { before, after, replace_paths, opaque, reported, ..Body::default() };
        let replace_order = (self.create_first && action == Action::Replace).then_some(ReplaceOrder::CreateFirst);
        let metadata = ChangeMetadata { role, id, replace_cause, replace_order, noted, ..ChangeMetadata::default() };
        Ok(Change::new(self.address.clone(), Arc::new(TypeName::new(&self.type_name)), action, metadata, || body))
    }

    fn needs(&self) -> impl Iterator<Item = &String> {
        self.depends_on.iter().chain(self.sources.values().flatten())
    }
}

struct Entries {
    entries: Vec<Entry>,
    /// The places that each entry's `computed` names.
    computed: Vec<OnceLock<PathSet>>,
}

impl Origin for Entries {
    fn configured(&self, plan: &Plan, id: ChangeId, path: &Path) -> Answer {
        let view = plan.view(id);
        let computed = || {
            let sites = self.entries[id].computed.iter().flat_map(|pattern| view.locator().find(pattern));
            sites.map(|site| site.path).collect()
        };
        match view.locator().find(path).iter().find_map(|site| site.new) {
            None | Some(Value::Null) => Answer::No,
            _ if self.computed[id].get_or_init(computed).covers(path) => Answer::No,
            _ => Answer::Yes,
        }
    }

    fn sources(&self, plan: &Plan, id: ChangeId, path: &Path) -> Sources {
        let addresses = path.attribute().and_then(|attribute| self.entries[id].sources.get(attribute));
        let feeds =
            addresses.into_iter().flatten().filter_map(|address| Some((Group::One(plan.at(address)?), None))).collect();
        Sources { feeds, complete: addresses.is_some() }
    }

    fn dependencies(&self, plan: &Plan, id: ChangeId) -> Vec<Group> {
        self.entries[id].needs().filter_map(|address| plan.at(address)).map(Group::One).collect()
    }

    fn parent(&self, plan: &Plan, id: ChangeId) -> Option<ChangeId> {
        plan.at(self.entries[id].parent.as_ref()?)
    }

    fn provider(&self, plan: &Plan, id: ChangeId) -> Option<ChangeId> {
        plan.at(self.entries[id].provider.as_ref()?)
    }

    fn last_applied(&self, _: &Plan, id: ChangeId) -> Option<Value> {
        self.entries[id].last_applied.as_ref().map(Value::with_markers_read)
    }
}
