//! The passes of one plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Answer, ChangeId};
use diffwarden_core::value::Value;
use diffwarden_judge::Judge;
use diffwarden_judge::deferred::created_after_a_delete;
use diffwarden_judge::moves::{Moves, Round, Unmovable};
use diffwarden_run::notes::{self, Unnoted};
use diffwarden_run::steering::{self, ObjectKey, Planner, Refusal, RunDecisions, Verified, account, unenforceable};
use diffwarden_support::failure::{Failure, Result};

use super::decision_checks::{self, HAS_PROVISIONER};
use super::engine::EngineCommands;
use super::events::Event;
use super::moved_state::MovedState;
use super::plan_file::PlanFile;
use super::shown::ShownPlan;
use super::{constraints, exposure, prompt, provisioners, stranding};
use crate::proxy::steering_plan::{LOOK_ALIKE, SteeringPlan, amend};
use crate::proxy::{PlanCalls, PlanPhase, Restatements, UnsteadyValues};

pub type Pass = steering::Pass<Record>;
pub type Passes = steering::Passes<Record>;
type Planned = steering::Planned<Record>;
type Steering<'a> = steering::Steering<'a, Record>;

pub struct Record {
    /// As it would be without any guess.
    pub shown: Arc<ShownPlan>,
    /// As the engine made it, if that is otherwise.
    with_guesses: Option<Arc<ShownPlan>>,
    pub calls: PlanCalls,
}

/// What becomes of a refresh that fails.
pub enum FailedReads {
    /// It is answered with the old state, in case its object turns out to be retained.
    Excused,
    /// One was not, so the engine gets the provider's own words. The policies have this advice on them.
    Reported(Vec<Failure>),
}

pub struct TerraformPlanner<'a, 'b> {
    engine: &'b mut EngineCommands<'a>,
    judge: Arc<Judge>,
    passes_made: usize,
    unsteady: UnsteadyValues,
    /// The notes that the next passes write. None until the plan holds still.
    restatements: Option<Arc<Restatements>>,
    /// What the passes plan on, once objects have been moved.
    moved_state: Option<MovedState>,
    pub failed_reads: FailedReads,
    /// The engine's latest result and diagnostics.
    pub events: Vec<Event>,
}

impl<'a, 'b> TerraformPlanner<'a, 'b> {
    pub fn new(engine: &'b mut EngineCommands<'a>, judge: &Arc<Judge>) -> Self {
        engine.has_planned = true;
        let (unsteady, restatements, events) = Default::default();
        Self {
            engine,
            judge: judge.clone(),
            passes_made: 0,
            unsteady,
            restatements,
            moved_state: None,
            failed_reads: FailedReads::Excused,
            events,
        }
    }

    /// What the proxy is to do with the calls of the next pass, or of the apply.
    pub fn steering_plan(&self, run_decisions: &RunDecisions, last: &Pass) -> SteeringPlan {
        last.record.calls.steering_plan(&last.plan, run_decisions, &self.unsteady)
    }

    fn next_phase(&mut self, steering: &Steering<'_>) -> PlanPhase {
        self.passes_made += 1;
        let excuses_reads = matches!(self.failed_reads, FailedReads::Excused);
        let restatements = self.restatements.clone().unwrap_or_default();
        let mut phase = PlanPhase { pass: self.passes_made, excuses_reads, restatements, ..PlanPhase::default() };
        match steering {
            // The pass that generates a configuration cannot be made again.
            Steering::Guesses if self.engine.arguments.value("generate-config-out").is_none() => {
                phase.judge = Some(self.judge.clone());
            }
            Steering::Guesses | Steering::Nothing => {}
            Steering::Decisions(decisions, passes) => phase.steering_plan = self.steering_plan(decisions, &passes.last),
        }
        phase
    }

    /// Returns the provider calls, and whether the engine failed.
    fn run_engine(&mut self, steering: &Steering<'_>) -> Result<(PlanCalls, bool)> {
        let (phase, engine) = (self.next_phase(steering), &*self.engine);
        std::fs::remove_file(engine.plan_file()).ok();
        let mut command = engine.command("plan");
        command.args(["-json", "-input=false", "-out"]).arg(engine.plan_file());
        command.args(engine.arguments.for_step(|usage| usage.is_for_plan)).args(&engine.typed_variables);
        match steering {
            Steering::Decisions(decisions, _) => {
                command.args(decisions.keys_with(Kind::Replace).map(|key| format!("-replace={}", key.address)))
            }
            // Once it is written, the generated file is a part of the configuration.
            Steering::Guesses => command.args(engine.arguments.only(&["generate-config-out"])),
            Steering::Nothing => &mut command,
        };
        self.moved_state.iter().for_each(|moved| moved.attach(&mut command));
        let shows_progress = matches!(steering, Steering::Guesses);
        self.events.clear();
        let (calls, status) = engine.plan(&mut command, phase, shows_progress, &mut self.events)?;
        if let Some(moved) = &self.moved_state {
            moved.detach(engine, &mut self.events)?;
        }
        Ok((calls, !status.success() || self.events.iter().any(Event::is_error)))
    }

    /// The pass that was steered on guesses, if the engine would make the same plan under the decisions.
    fn repeat_guessed_pass(&mut self, steering: &Steering<'_>) -> Option<Record> {
        let Steering::Decisions(decisions, Passes { last, .. }) = steering else { return None };
        let replaces_any = decisions.keys_with(Kind::Replace).next().is_some();
        let shown = last.record.with_guesses.clone().filter(|_| !replaces_any)?;
        let calls = PlanCalls { planning: Arc::new(self.next_phase(steering)), ..last.record.calls.clone() };
        let repeats = self.engine.supervisor.runtime.block_on(calls.planning.repeats(&last.record.calls.planning));
        repeats.then_some(Record { shown, with_guesses: None, calls })
    }

    fn read_pass(&mut self, steering: &Steering<'_>, mut record: Record, failed: bool) -> Result<Pass> {
        let mut plan = record.shown.plan()?;
        match steering {
            Steering::Guesses | Steering::Nothing => constraints::check(self.engine)?,
            Steering::Decisions(decisions, passes) => {
                self.engine.supervisor.runtime.block_on(record.calls.find_amendments(&plan, &passes.first.plan))?;
                amend(&mut plan, record.calls.amendments.iter());
                // The resources that use an unmarked secret would show it to the policies, in a report, and in a plan
                // that fails. So this does not wait for the last pass, except for a value that a later one may let go.
                let is_due =
                    |one: &Decision| (failed || one.kind == Kind::Set) && !self.judge.policy_set.only_tidies(one);
                for (key, decision) in decisions.all().filter(|(_, decision)| is_due(decision)) {
                    if let Some(id) = plan.at(&key.address)
                        && let Err(why) = exposure::check(decision, [&passes.first.plan, &plan], id, &record.shown)
                    {
                        // The engine's diagnostics may quote the secret too.
                        self.events.clear();
                        return Err(unenforceable(&key.address, decision, why));
                    }
                }
            }
        }
        plan.metadata.refreshed = self.engine.arguments.switch("refresh") != Some(false);
        record.calls.add_configurations(&mut plan);
        record.calls.add_notes(&mut plan);
        if let Steering::Decisions(_, passes) = steering {
            notes::keep_drift_of(&passes.first.plan, &mut plan);
        }
        record.calls.add_providers(&mut plan);
        PlanFile::read(&self.engine.plan_file()).iter().for_each(|file| file.add_provider_keys(&mut plan));
        Ok(Pass::new(plan, failed, record))
    }

    /// A held value may fail a provisioner, or an expression once an unknown beside it is known. Tidying an update is
    /// not worth that risk where a replacement has deleted its old object by then.
    fn risky_tidying(&self, run_decisions: &RunDecisions, Passes { first, last }: &Passes) -> Vec<Refusal> {
        let (as_written, plan) = (&first.plan, &last.plan);
        let is_an_update =
            |key: &ObjectKey| as_written.at(&key.address).is_some_and(|id| as_written[id].action == Action::Update);
        let mut tidying: Vec<_> = run_decisions
            .all()
            .filter(|(key, one)| self.judge.policy_set.only_tidies(one) && is_an_update(key))
            .collect();
        if !tidying.is_empty() {
            let has_provisioners = last.record.shown.json.contains("\"provisioners\":");
            let may_fail_late =
                |&id: &ChangeId| has_provisioners || Self::inputs(last, id).is_none_or(|inputs| inputs.holds_unknown());
            let created_late = created_after_a_delete(plan).into_iter().filter(may_fail_late).collect();
            let at_risk = stranding::checked_after_a_delete(created_late, plan);
            tidying.retain(|(key, _)| plan.at(&key.address).is_some_and(|id| at_risk.contains(&id)));
        }
        let why = "a replacement that depends on it is evaluated only after its delete";
        tidying.into_iter().map(|(key, decision)| Refusal::new(key.clone(), decision, why)).collect()
    }

    /// Returns whether any note is to be written by one more pass.
    fn find_restatements(&mut self, run_decisions: &RunDecisions, Passes { first, last }: &Passes) -> bool {
        if !self.engine.arguments.may_be_applied()
            || !self.judge.policy_set.keeps_notes
            || !first.plan.metadata.refreshed
        {
            return false;
        }
        let objects = Unnoted::all(&self.judge, run_decisions, &first.plan, &last.plan);
        let found = self.engine.supervisor.runtime.block_on(first.record.calls.restatements(objects, &first.plan));
        !self.restatements.insert(Arc::new(found)).is_empty()
    }

    fn verify_retains(&self, run_decisions: &RunDecisions) -> Result<()> {
        let retained: Vec<&str> = run_decisions.keys_with(Kind::Retain).map(|key| key.address.as_str()).collect();
        let address = provisioners::first_with_one(&self.engine.arguments.folder, &retained)?;
        let retain = run_decisions.all().find(|(key, one)| one.kind == Kind::Retain && Some(&*key.address) == address);
        retain.map_or(Ok(()), |(key, retain)| Err(unenforceable(&key.address, retain, HAS_PROVISIONER)))
    }
}

impl Planner for TerraformPlanner<'_, '_> {
    type Record = Record;

    fn plan(&mut self, steering: Steering<'_>) -> Result<Planned> {
        if let Some(record) = self.repeat_guessed_pass(&steering) {
            return self.read_pass(&steering, record, false).map(Planned::Pass);
        }
        let (mut calls, mut failed) = self.run_engine(&steering)?;
        while matches!(steering, Steering::Guesses) && failed && prompt::ask_for_variables(self.engine, &self.events)? {
            (calls, failed) = self.run_engine(&steering)?;
        }
        let shown = match self.engine.plan_file().exists().then(|| self.engine.show_own_plan()) {
            Some(Err(_)) if failed => None,
            shown => shown.transpose()?.map(Arc::new),
        };
        failed |= shown.as_ref().is_some_and(|shown| shown.has_errored());
        let Some(guesses) = calls.guesses().filter(|guesses| guesses.is_empty() || !failed) else {
            return Ok(Planned::SpoiltByGuesses);
        };
        let Some(shown) = shown else { return Ok(Planned::NoPlan) };
        let mut record = Record { shown, with_guesses: None, calls };
        if !guesses.is_empty() {
            let updates = guesses.iter().map(|(key, guess)| (key.address.as_str(), guess.states.clone())).collect();
            let Some(as_written) = record.shown.as_written(&updates) else { return Ok(Planned::SpoiltByGuesses) };
            record.with_guesses = Some(std::mem::replace(&mut record.shown, Arc::new(as_written)));
        }
        let guesses = guesses.into_iter().map(|(key, guess)| (key, guess.edits)).collect();
        Ok(Planned::Pass(Pass { guesses, ..self.read_pass(&steering, record, failed)? }))
    }

    fn move_objects(&mut self, round: &Round, moves: &Moves) -> Result<(), Unmovable> {
        self.moved_state = Some(MovedState::new(self.engine, round, moves)?);
        (self.unsteady, self.restatements) = Default::default();
        self.failed_reads = FailedReads::Excused;
        Ok(())
    }

    fn inputs(Pass { plan, record, .. }: &Pass, id: ChangeId) -> Option<Value> {
        let is_given = |name: &str, _: &Value| plan.configured(id, &Path::key(name)) == Answer::Yes;
        let configured = || steering::only_attributes(&plan[id].body().after, is_given);
        let sent = |is_new| record.calls.configuration(&ObjectKey::of(&plan[id]), is_new);
        sent(false).or_else(|| sent(true)).or_else(|| plan[id].action.has_both_sides().then(configured))
    }

    fn verify(&mut self, run_decisions: &RunDecisions, passes: &Passes) -> Result<Verified> {
        let (as_written, plan, calls) = (&passes.first.plan, &passes.last.plan, &passes.last.record.calls);
        let wrongly_excused = calls.wrongly_excused(plan, run_decisions);
        if !wrongly_excused.is_empty() {
            let in_first = |id: ChangeId| as_written.at(&plan[id].address);
            let unreadable: Vec<_> = wrongly_excused.into_iter().flatten().filter_map(in_first).collect();
            let advice = account::advice(&self.judge, passes.first.record.shown.plan()?, &unreadable);
            self.failed_reads = FailedReads::Reported(advice);
            return Ok(Verified::PlanAgain);
        }
        if let Some(address) = calls.mistaken_address() {
            if self.unsteady.learn(calls) {
                return Ok(Verified::PlanAgain);
            }
            let remedy = "Skip the policies that steer it, or give it a name of its own.";
            return Err(Failure::new(format!("its steering cannot be enforced: {LOOK_ALIKE}"), remedy).at(address));
        }
        let steering_plan = self.steering_plan(run_decisions, &passes.last);
        let twins = |steering_plan: &SteeringPlan| -> BTreeSet<ObjectKey> {
            let twins = steering_plan.objects.iter().filter(|object| object.edits.binds_late);
            twins.map(|object| object.key.clone()).collect()
        };
        let twins_now = twins(&steering_plan);
        if twins_now != twins(&calls.planning.steering_plan) {
            return Ok(Verified::PlanAgain);
        }
        stranding::check_dependents_of_twins(&twins_now, plan, as_written)?;
        stranding::check_caused_replacements(plan, as_written, calls)?;
        let mut refusals = decision_checks::refusals(run_decisions, passes, &steering_plan, &self.engine.proxy);
        self.verify_retains(run_decisions)?;
        refusals.extend(self.risky_tidying(run_decisions, passes));
        let is_due =
            refusals.is_empty() && self.restatements.is_none() && self.find_restatements(run_decisions, passes);
        Ok(if is_due { Verified::PlanAgain } else { Verified::Except(refusals) })
    }

    fn failed_addresses(&self) -> Vec<String> {
        let errors = self.events.iter().filter(|event| event.is_error());
        errors.map(|event| event.text("/diagnostic/address").to_owned()).collect()
    }
}
