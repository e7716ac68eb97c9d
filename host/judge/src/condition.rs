//! A rule's `if`: whether the rule is asked, and what its decisions count for where the `if` cannot tell.

use std::sync::Arc;

use diffwarden_config::{Condition, Policy};
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::policy_call::{CallResult, PolicyCall, PolicyConfig};
use diffwarden_sandbox::CallError;

use super::instances::{Called, Instances};

/// A deferred guard's reason goes on with this.
pub const NOT_YET: &str = " (cannot tell yet: ";

/// What a condition says of a change that its rule may apply to.
pub struct MayApply {
    /// The rule's, with the values that it quotes.
    pub reason: String,
    pub doubt: Option<Doubt>,
}

pub struct Doubt {
    pub why: String,
    /// An unknown is in the way that will be known before the provider's call.
    is_known_later: bool,
}

/// Whether a guard can be asked again about a change.
#[derive(Clone, Copy)]
pub enum SecondChance {
    None,
    BeforeTheCall,
    /// A replacement deletes first.
    TooLate,
}

/// The decisions of the result are used up.
pub fn ask(
    instances: &mut Instances,
    condition: &Condition,
    policy_call: PolicyCall,
) -> (CallResult, Result<Option<MayApply>, CallError>) {
    let (mut call_result, result) = instances.evaluate(&condition.component, Condition::POLICY, policy_call);
    let decisions = std::mem::take(&mut call_result.decisions);
    let of_kind = |kind| decisions.iter().find(|decision| decision.kind == kind);
    let doubt = of_kind(Kind::Warn)
        .map(|warning| Doubt { why: warning.reason.clone(), is_known_later: warning.path.is_some() });
    let answer = of_kind(Kind::Veto).map(|veto| MayApply { reason: veto.reason.clone(), doubt });
    (call_result, result.map(|()| answer).map_err(|stop| located(condition, stop)))
}

fn located(condition: &Condition, stop: CallError) -> CallError {
    let message = condition.locate(&stop.message).map(|(place, cause)| format!("{place}: {cause}"));
    CallError { message: message.unwrap_or(stop.message), ..stop }
}

/// Asks a policy about a change, if its condition lets it. `call` makes the call for either's configuration.
pub fn ask_policy(
    instances: &mut Instances,
    policy: &Policy,
    second_chance: SecondChance,
    call: impl Fn(&Arc<PolicyConfig>) -> PolicyCall,
) -> Called {
    let ask_itself = |instances: &mut Instances| instances.ask(policy, call(&policy.config));
    let Some(condition) = &policy.condition else { return ask_itself(instances) };
    let (mut both, answer) = match ask(instances, condition, call(&condition.config)) {
        (call_result, Ok(Some(answer))) if !call_result.pending => (call_result, answer),
        (call_result, result) => return (call_result, result.map(drop)),
    };
    let (own, result) = ask_itself(instances);
    both.decisions =
        own.decisions.into_iter().filter_map(|decision| answer.qualify(decision, condition, second_chance)).collect();
    both.pending = own.pending;
    both.logs.extend(own.logs);
    both.watched.extend(own.watched);
    if let Some((trace, own)) = both.trace.as_mut().zip(own.trace) {
        trace.reads.extend(own.reads);
        trace.entries.extend(own.entries);
        trace.facts.extend(own.facts);
        trace.is_cut |= own.is_cut;
    }
    (both, result.map_err(|stop| located(condition, stop)))
}

impl MayApply {
    /// A rule that cannot tell does not steer.
    fn qualify(&self, mut decision: Decision, condition: &Condition, second_chance: SecondChance) -> Option<Decision> {
        if condition.text("reason") == Some(&decision.reason) {
            decision.reason.clone_from(&self.reason);
        }
        let Some(Doubt { why, is_known_later }) = &self.doubt else { return Some(decision) };
        let is_guard = decision.kind == Kind::Veto;
        decision.reason += &match if is_guard && *is_known_later { second_chance } else { SecondChance::None } {
            _ if decision.kind.steers() => return None,
            SecondChance::BeforeTheCall => {
                (decision.kind, decision.deferred) = (Kind::Warn, true);
                format!("{NOT_YET}{why}. It is asked again before the change is made)")
            }
            SecondChance::TooLate => format!(
                " (cannot tell in time: {why}, and the old object is deleted before it is. Apply what it comes from first, \
                 or have the new object created first)"
            ),
            SecondChance::None => {
                decision.kind = if is_guard && condition.vetoes_unknown { Kind::Veto } else { Kind::Warn };
                format!(" (cannot tell: {why})")
            }
        };
        Some(decision)
    }
}
