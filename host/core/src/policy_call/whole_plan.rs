//! What only a policy about the whole plan can do.

use super::decide::MOST_DECISIONS;
use super::{PolicyCall, Result};
use crate::decision::Kind;
use crate::grant::Permission;
use crate::plan::ChangeId;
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

    /// `veto` or `warn`.
    pub fn decide_on(&mut self, id: ChangeId, kind: Kind, reason: &str) -> Result<()> {
        self.whole_plan()?;
        if self.call_result.on_entries.len() == MOST_DECISIONS {
            return Err(format!("it made more than {MOST_DECISIONS} decisions on one plan"));
        }
        self.work += reason.len() as u64 / 8;
        let decision = self.config.decision(kind, None, self.printable(reason));
        self.call_result.on_entries.push((id, decision));
        Ok(())
    }
}
