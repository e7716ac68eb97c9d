//! The meaning of the policy contract: one call of one policy, with no WebAssembly in sight.
//!
//! Every `Err` here stops the policy.

mod decide;
mod json_edits;
mod known;
mod read;
mod scrub;
mod settings;
mod trace;
mod whole_plan;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use known::{Doubt, UNDECIDED};
pub use read::{Difference, Side};
pub use scrub::{Scrubber, each_part, forms, without};
pub use settings::with_defaults;
pub use trace::{Reply, Trace, UsedFact};
pub use whole_plan::WholePlan;

use crate::decision::{Decision, Kind};
use crate::grant::{Grant, Permission};
use crate::path::{Path, lookup};
use crate::plan::{ChangeId, Plan};
use crate::steer::{Steered, View};
use crate::value::Value;

pub type Result<T> = std::result::Result<T, String>;

/// A policy as the configuration set it up.
#[derive(Clone, Debug, Default)]
pub struct PolicyConfig {
    pub name: Arc<str>,
    pub grants: Vec<Grant>,
    pub settings: Value,
    pub variables: Arc<BTreeMap<String, String>>,
    pub mandatory: bool,
}

impl PolicyConfig {
    pub fn decision(&self, kind: Kind, path: Option<Path>, reason: String) -> Decision {
        Decision { mandatory: self.mandatory, ..Decision::new(self.name.clone(), kind, path, reason) }
    }
}

pub enum Fact {
    Known(Value),
    /// This run makes no lookups.
    Offline,
    /// The lookup is queued. The call goes on as if offline, is thrown away, and is made again later.
    Pending,
}

pub trait Facts: Send + Sync {
    /// The change that asks tells which credentials to use.
    fn get(&self, name: &str, arguments: &Value, plan: &Plan, asker: ChangeId) -> Result<Fact>;

    /// For a policy that can do without the fact: a lookup that fails counts as not made.
    fn get_optional(&self, name: &str, arguments: &Value, plan: &Plan, asker: ChangeId) -> Fact {
        self.get(name, arguments, plan, asker).unwrap_or(Fact::Offline)
    }
}

/// Makes no lookups.
pub struct NoFacts;

impl Facts for NoFacts {
    fn get(&self, _: &str, _: &Value, _: &Plan, _: ChangeId) -> Result<Fact> {
        Ok(Fact::Offline)
    }
}

pub struct PolicyCall {
    pub plan: Arc<Plan>,
    pub subject: ChangeId,
    view: Arc<View>,
    neighbours: Option<Arc<Steered>>,
    whole_plan: Option<WholePlan>,
    config: Arc<PolicyConfig>,
    facts: Arc<dyn Facts>,
    call_result: CallResult,
    json_edits: Vec<json_edits::JsonEdits>,
    lacked_a_fact: bool,
    /// It is made during an apply, with values that the plan had as unknowns.
    is_late: bool,
    /// Of a change that has failed, only a policy that asks about that has advice.
    asked_if_failed: bool,
    work: u64,
    /// The types and paths that it has looked up by.
    used_indexes: foldhash::HashSet<(String, Path)>,
    scrubber: scrub::Scrubber,
}

/// What came of one call.
#[derive(Clone, Debug, Default)]
pub struct CallResult {
    pub decisions: Vec<Decision>,
    /// What a policy about the whole plan decided on single resources.
    pub on_entries: Vec<(ChangeId, Decision)>,
    pub logs: Vec<String>,
    /// What the policy read, if the call is traced.
    pub trace: Option<Box<Trace>>,
    /// A fact is on its way, so the rest counts for nothing.
    pub pending: bool,
    /// The call ended with "cannot tell". One of the decisions is then a veto that is `in_doubt`.
    pub doubt: Option<Doubt>,
    /// The other changes whose new state the policy looked at.
    pub watched: Vec<ChangeId>,
}

const MOST_LOG_LINES: usize = 1000;
const LONGEST_TEXT: usize = 2000;

impl PolicyCall {
    pub fn new(
        plan: Arc<Plan>,
        subject: ChangeId,
        view: Arc<View>,
        config: Arc<PolicyConfig>,
        facts: Arc<dyn Facts>,
    ) -> Self {
        let (neighbours, call_result, json_edits, used_indexes, scrubber) = Default::default();
        Self {
            plan,
            subject,
            view,
            neighbours,
            whole_plan: None,
            config,
            facts,
            call_result,
            json_edits,
            lacked_a_fact: false,
            is_late: false,
            asked_if_failed: false,
            work: 0,
            used_indexes,
            scrubber,
        }
    }

    /// Shows the other changes with their steering.
    pub fn among(self, neighbours: Arc<Steered>) -> Self {
        Self { neighbours: Some(neighbours), ..self }
    }

    pub fn late(self) -> Self {
        Self { is_late: true, ..self }
    }

    pub fn traced(mut self, is_traced: bool) -> Self {
        self.call_result.trace = is_traced.then(Box::default);
        self
    }

    pub fn finish(mut self) -> CallResult {
        self.record_json_edits();
        self.call_result.decisions.retain(|_| self.asked_if_failed || !self.plan[self.subject].metadata.failed);
        self.call_result.watched.sort_unstable();
        self.call_result.watched.dedup();
        self.call_result.decisions.iter_mut().for_each(|decision| decision.provisional = self.lacked_a_fact);
        self.call_result
    }

    pub fn policy_name(&self) -> Arc<str> {
        self.config.name.clone()
    }

    /// The host's work since the last call of this, for charging it to the policy's budget.
    pub fn take_work(&mut self) -> u64 {
        std::mem::take(&mut self.work)
    }

    pub fn setting(&self, path: &str) -> Result<Option<Value>> {
        Ok(lookup(&self.config.settings, &path.parse()?).cloned())
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.config.variables.get(name).cloned()
    }

    pub fn fact(&mut self, name: &str, arguments: &Value, is_optional: bool) -> Result<Option<Value>> {
        self.require(&Permission::Facts(name.to_owned()), self.subject)?;
        if arguments.holds_unknown() || self.scrubber.conceal(arguments).holds_secret() {
            return Err(format!("the arguments of the fact {name} hold an unknown or a secret"));
        }
        let mut value = None;
        let fact = match is_optional {
            true => self.facts.get_optional(name, arguments, &self.plan, self.subject),
            false => self.facts.get(name, arguments, &self.plan, self.subject)?,
        };
        match fact {
            Fact::Known(known) => value = Some(known),
            Fact::Offline => self.lacked_a_fact = true,
            Fact::Pending => self.call_result.pending = true,
        }
        if let Some(trace) = &mut self.call_result.trace {
            trace.facts.push(UsedFact { name: name.to_owned(), arguments: arguments.clone(), value: value.clone() });
        }
        if let Some(value) = value.as_mut().filter(|_| self.require(&Permission::Secrets, self.subject).is_ok()) {
            self.scrubber.learn(value);
            *value = value.revealed();
        }
        Ok(value)
    }

    pub fn log(&mut self, message: &str) -> Result<()> {
        if self.call_result.logs.len() == MOST_LOG_LINES {
            return Err(format!("it logged more than {MOST_LOG_LINES} lines for one change"));
        }
        self.call_result.logs.push(self.printable(message));
        Ok(())
    }

    /// A policy's text, cut to size and without the secrets that the policy has seen.
    pub fn printable(&self, text: &str) -> String {
        shortened(self.scrubber.scrub(text))
    }

    fn require(&self, permission: &Permission, id: ChangeId) -> Result<()> {
        if self.is_about_whole() && matches!(permission, Permission::Steer(kind) if *kind != Kind::Move) {
            return Err("it judges the whole plan, and so can only veto, warn and move".to_owned());
        }
        let type_name = &self.plan[id].type_name;
        if self.config.grants.iter().any(|grant| grant.allows(permission, type_name)) {
            return Ok(());
        }
        let subject = if id == self.plan.whole() { "the whole plan" } else { type_name.as_str() };
        Err(format!("it has no grant `{permission}` for {subject}"))
    }
}

/// A policy's text, cut to the size that a report takes.
pub fn shortened(mut text: String) -> String {
    if text.len() > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text.push('…');
    }
    text
}
