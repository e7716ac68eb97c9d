//! What only a policy about the whole plan can do.

use super::decide::MOST_DECISIONS;
use super::{PolicyCall, Result};
use crate::decision::{Decision, Kind};
use crate::grant::Permission;
use crate::plan::{Action, Change, ChangeId, Role};
use crate::value::Value;

/// It gets the top-level keys and whether to show secrets, and gives the text and the secrets that it shows.
type WriteJson = Box<dyn Fn(&[String], bool) -> Result<(String, Value)> + Send>;

pub struct WholePlan {
    pub selected: Vec<ChangeId>,
    pub json: WriteJson,
}

impl PolicyCall {
    pub fn about_whole(self, whole_plan: WholePlan) -> Self {
        Self { whole_plan: Some(whole_plan), ..self }
    }

    pub fn is_about_whole(&self) -> bool {
        self.whole_plan.is_some()
    }

    fn whole_plan(&self) -> Result<&WholePlan> {
        self.whole_plan
            .as_ref()
            .ok_or_else(|| "it used a function for policies whose scope is the whole plan".to_owned())
    }

    pub fn selected(&mut self) -> Result<Vec<ChangeId>> {
        Ok(self.whole_plan()?.selected.clone())
    }

    pub fn plan_json(&mut self, keys: &[String]) -> Result<String> {
        let reveals =
            self.config.grants.iter().any(|grant| grant.permission == Permission::Secrets && grant.types.is_none());
        let (json, secrets) = (self.whole_plan()?.json)(keys, reveals)?;
        self.scrubber.learn(&secrets);
        self.work += json.len() as u64 / 16;
        Ok(json)
    }

    pub fn move_object(&mut self, source: ChangeId, target: ChangeId, reason: &str) -> Result<()> {
        self.require(&Permission::Steer(Kind::Move), target)?;
        let (old, new) = (&self.plan[source], &self.plan[target]);
        let is_current = |change: &Change| {
            let metadata = &change.metadata;
            metadata.role == Role::Managed
                && metadata.deposed.is_none()
                && metadata.replaces_deposed.is_none()
                && !metadata.imported
        };
        let providers = self.plan.provider_key(source).zip(self.plan.provider_key(target));
        let fault = match () {
            () if !is_current(old) || !is_current(new) => {
                Some("one of them is deposed, imported or no managed resource")
            }
            () if !old.action.has_both_sides() && old.action != Action::Delete => Some("the first has no old object"),
            () if !new.action.has_both_sides() && new.action != Action::Create => Some("the second is not in the code"),
            () if old.type_name.as_str() != new.type_name.as_str() => Some("their types differ"),
            () if providers.is_some_and(|(one, other)| one != other) => Some("their providers differ"),
            () => None,
        };
        if let Some(fault) = fault {
            return Err(format!("it moved {} to {}, but {fault}", old.address, new.address));
        }
        if source == target { Ok(()) } else { self.record_on(target, Kind::Move, Some(old.address.clone()), reason) }
    }

    pub fn decide_on(&mut self, id: ChangeId, kind: Kind, reason: &str) -> Result<()> {
        self.record_on(id, kind, None, reason)
    }

    fn record_on(&mut self, id: ChangeId, kind: Kind, from: Option<String>, reason: &str) -> Result<()> {
        self.whole_plan()?;
        if self.call_result.on_entries.len() == MOST_DECISIONS {
            return Err(format!("it made more than {MOST_DECISIONS} decisions on one plan"));
        }
        self.work += reason.len() as u64 / 8;
        let decision = self.config.decision(kind, None, self.printable(reason));
        self.call_result.on_entries.push((id, Decision { from, ..decision }));
        Ok(())
    }
}
