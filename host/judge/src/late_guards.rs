//! Asks the deferred guards during an apply, with the object that a provider is about to get.
//!
//! A guard may compare several resources whose values come late. So each call that is let through is remembered, and
//! after each, the objects that exist by then satisfy every guard.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use diffwarden_config::{Condition, PolicySet};
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::grant::Grant;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::policy_call::{PolicyCall, PolicyConfig, UNDECIDED};
use diffwarden_core::steer::{Steered, View};
use diffwarden_core::type_name::TypePattern;
use diffwarden_core::value::Value;
use diffwarden_sandbox::{Answer, Doubt};
use diffwarden_support::output;
use diffwarden_support::sync::lock;

use crate::condition::{SecondChance, ask_policy};
use crate::deferred::{Guard, WITHHELD, with_planned_secrecy};
use crate::facts::{ENDLESS, FactCache, MOST_FETCHES};
use crate::instances::{Called, Instances};
use crate::sent_calls::{AppliedCall, SentCalls};
use crate::{Breach, Judge};

pub struct LateGuards {
    plan: Arc<Plan>,
    facts: Arc<FactCache>,
    guards: BTreeMap<ChangeId, Vec<Guard>>,
    /// Those that could not tell by themselves.
    policies: PolicySet,
    /// The mandatory ones that also judge an object which does not change.
    of_no_ops: BTreeSet<String>,
    /// It stays locked while a guard is asked. Otherwise two calls at once would each miss the other's object.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    sent: SentCalls,
    /// The guards that wait for the values of later calls, each as its change and its position there.
    open: BTreeSet<(ChangeId, usize)>,
    warnings: BTreeSet<String>,
    instances: Instances,
}

impl LateGuards {
    pub fn new(all: Vec<Guard>, plan: &Arc<Plan>, judge: &Judge) -> Self {
        let needed: BTreeSet<&str> =
            all.iter().filter(|guard| guard.digest.is_some()).map(|guard| &*guard.policy).collect();
        let policies = judge.policy_set.only(|policy| needed.contains(policy.name()));
        let of_no_ops =
            judge.policy_set.policies.iter().filter(|one| one.config.mandatory && one.wants_action(Action::NoOp));
        let of_no_ops = of_no_ops.map(|policy| policy.name().to_owned()).collect();
        let mut guards = BTreeMap::<_, Vec<_>>::new();
        for (id, guard) in all.into_iter().filter_map(|guard| Some((plan.at(&guard.address)?, guard))) {
            guards.entry(id).or_default().push(guard);
        }
        Self { plan: plan.clone(), facts: judge.facts.clone(), guards, policies, of_no_ops, progress: Mutex::default() }
    }

    pub fn changes(&self) -> impl Iterator<Item = ChangeId> {
        self.guards.keys().copied()
    }

    pub fn has(&self, id: ChangeId, policy: &str) -> bool {
        self.guards.get(&id).is_some_and(|guards| guards.iter().any(|guard| guard.policy == policy))
    }

    pub fn settle(&self, call: &AppliedCall) {
        lock(&self.progress).sent.settle(call);
    }

    /// Asks about the updates that got no call, since their unknowns turned out to be the old values.
    pub fn breach(&self) -> Option<Breach> {
        let Progress { sent, instances, .. } = &mut *lock(&self.progress);
        let idle = self.guards.iter().filter(|(id, _)| self.plan[**id].action == Action::Update && !sent.has(**id));
        let mut objects = sent.objects(self.plan.whole(), self.plan.whole());
        objects.extend(idle.clone().map(|(&id, _)| (id, &self.plan.view(id).before)));
        let asked = idle.flat_map(|(&id, guards)| guards.iter().map(move |guard| (id, guard)));
        let breach = |(id, guard): (ChangeId, &Guard)| {
            let fails = match (Question { late: self, id, guard, instances }).ask(&objects, false) {
                Ok((Answer::No, _)) => return None,
                Ok(_) => guard.vetoes_unknown,
                Err(_) => true,
            };
            Some(Breach { policy: guard.policy.clone(), fails })
        };
        let asked = asked.filter(|(_, guard)| self.of_no_ops.contains(&guard.policy));
        asked.filter_map(breach).max_by_key(|breach| breach.fails)
    }

    /// Holds a call to the guards of each change that it fits, but for those that `is_settled`, and to the guards that
    /// were waiting for it. The error says why the call must not be made.
    pub fn admit(&self, fits: &[ChangeId], after: &Value, is_settled: impl Fn(&str) -> bool) -> Result<(), String> {
        if !fits.iter().any(|id| self.guards.contains_key(id)) {
            return Ok(());
        }
        let Progress { sent, open, warnings, instances } = &mut *lock(&self.progress);
        let (with_call, place) = sent.with(fits, after);
        let own = fits.iter().flat_map(|&id| {
            let guards = self.guards.get(&id).into_iter().flatten().enumerate();
            // Nothing shows whether a policy in code compares resources, so it is asked among the others in any case.
            guards
                .filter(|(_, guard)| guard.digest.is_some() || !is_settled(&guard.policy))
                .map(move |(at, _)| (id, at, true))
        });
        let mut still_open = BTreeSet::new();
        for (id, at, is_own) in own.chain(open.iter().map(|&(id, at)| (id, at, false))) {
            let objects = with_call.objects(place, if is_own { id } else { place });
            let guard = &self.guards[&id][at];
            let mut question = Question { late: self, id, guard, instances };
            let doubt = match question.ask(&objects, false)? {
                (Answer::No, _) => continue,
                (Answer::Yes(_), _) => return Err(question.veto(is_own, "")),
                _ if is_own && is_settled(&guard.policy) => continue,
                (_, true) if matches!(question.ask(&objects, true)?, (Answer::No, _)) => {
                    still_open.extend(with_call.has(id).then_some((id, at)));
                    continue;
                }
                (Answer::CannotTell((_, doubt)) | Answer::LacksValue(doubt), _) => {
                    format!(" (cannot tell: {})", doubt.why)
                }
            };
            if guard.vetoes_unknown {
                return Err(question.veto(is_own, &doubt));
            }
            let warning = format!("{}: {}: {}{doubt}", guard.address, guard.policy, question.reason(&doubt));
            if warnings.insert(warning.clone()) {
                output::note(&format!("warning: {warning}"));
            }
        }
        (*sent, *open) = (with_call, still_open);
        Ok(())
    }
}

struct Question<'a> {
    late: &'a LateGuards,
    id: ChangeId,
    guard: &'a Guard,
    instances: &'a mut Instances,
}

impl Question<'_> {
    /// The answer with these new objects, and whether it looked at a guarded change whose call is still to come.
    /// With `as_things_stand`, those still have their old objects.
    fn ask(&mut self, objects: &BTreeMap<ChangeId, &Value>, as_things_stand: bool) -> Result<(Answer, bool), String> {
        let (LateGuards { plan, facts, guards, .. }, guard) = (self.late, self.guard);
        let failed = |cause: &str| format!("the policy {} failed: {cause}", guard.policy);
        let is_to_come = |id: &ChangeId| guards.contains_key(id) && !objects.contains_key(id);
        let view = |id: ChangeId| -> Arc<View> {
            match objects.get(&id) {
                Some(after) => Arc::new(plan.view(id).with_after(with_planned_secrecy(plan, id, after))),
                None if as_things_stand && is_to_come(&id) => {
                    Arc::new(plan.view(id).with_after(plan.view(id).before.clone()))
                }
                None => plan.view(id).clone(),
            }
        };
        // Most guards look at no other resource, so the others are put in only for one that does.
        let mut others: Option<Arc<Steered>> = None;
        for _ in 0..=MOST_FETCHES {
            let id = self.id;
            let call = |config: &Arc<PolicyConfig>| {
                PolicyCall::new(plan.clone(), id, view(id), config.clone(), facts.clone())
                    .among(others.clone().unwrap_or_default())
                    .late()
            };
            let called = if guard.digest.is_some() { self.ask_policy(call) } else { self.ask_condition(call) };
            let (call_result, answer) = called.map_err(|cause| failed(&cause))?;
            if call_result.pending {
                facts.fetch_pending();
            } else if others.is_none() && !call_result.watched.is_empty() {
                let mut steered = Steered::default();
                for &id in objects.keys().chain(guards.keys()) {
                    steered.insert(id, view(id));
                }
                others = Some(Arc::new(steered));
            } else {
                return Ok((answer.map_err(|_| failed(WITHHELD))?, call_result.watched.iter().any(is_to_come)));
            }
        }
        Err(failed(ENDLESS))
    }

    fn ask_condition(&mut self, call: impl Fn(&Arc<PolicyConfig>) -> PolicyCall) -> Result<Called<Answer>, String> {
        let condition = Condition::of(self.config()).map_err(|failure| failure.cause)?;
        Ok(self.instances.ask_condition(&condition, call(&condition.config)))
    }

    /// Only a veto counts now, since it is too late to steer. None of the policy's words are passed on.
    fn ask_policy(&mut self, call: impl Fn(&Arc<PolicyConfig>) -> PolicyCall) -> Result<Called<Answer>, String> {
        let policy = self.late.policies.named(&self.guard.policy).ok_or("it is not in force")?;
        let (call_result, result) = ask_policy(self.instances, policy, SecondChance::None, call);
        let (doubtful, certain): (Vec<_>, Vec<_>) = call_result.decisions.iter().partition(|one| one.in_doubt);
        let is_replaced = self.late.plan[self.id].action == Action::Replace;
        let steers = |one: &&Decision| one.kind.steers() && !(one.kind == Kind::Replace && is_replaced);
        let doubt = |why: &str| Answer::LacksValue(Doubt { why: why.to_owned(), is_known_later: false });
        let answer = match () {
            () if certain.iter().any(|decision| decision.kind == Kind::Veto) => Answer::Yes(String::new()),
            () if certain.iter().any(steers) => {
                doubt("it would steer this change, and learnt the value too late. Apply again")
            }
            () if doubtful.is_empty() => Answer::No,
            () => doubt("a value is still hidden"),
        };
        Ok((call_result, result.map(|()| answer)))
    }

    fn config(&self) -> PolicyConfig {
        let (guard, types) = (self.guard, Some(vec![TypePattern::new(self.late.plan[self.id].type_name.as_str())]));
        let grant = |name: &String| Some(Grant { permission: name.parse().ok()?, types: types.clone() });
        PolicyConfig {
            name: guard.policy.as_str().into(),
            grants: guard.grants.iter().filter_map(grant).collect(),
            settings: Value::from_iter([
                ("if", guard.condition.as_str().into()),
                ("reason", guard.reason.as_str().into()),
            ]),
            variables: Arc::new(guard.variables.clone()),
            ..PolicyConfig::default()
        }
    }

    /// An unknown may have become a secret, and no call says so. So the reason quotes only what the plan showed.
    fn reason(&mut self, doubt: &str) -> String {
        if self.guard.digest.is_some() {
            return if doubt.is_empty() { WITHHELD } else { UNDECIDED }.to_owned();
        }
        match self.ask(&BTreeMap::new(), false) {
            Ok((Answer::Yes(reason) | Answer::CannotTell((reason, _)), _)) => {
                reason.replace("(not known yet)", "(withheld)")
            }
            _ => self.guard.condition.clone(),
        }
    }

    fn veto(&mut self, is_own: bool, doubt: &str) -> String {
        let (Guard { policy, address, .. }, reason) = (self.guard, self.reason(doubt));
        let subject = if is_own { String::new() } else { format!("{address} is ") };
        format!("{subject}vetoed by {policy}: {reason}{doubt}")
    }
}
