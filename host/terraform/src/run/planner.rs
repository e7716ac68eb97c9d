//! The passes of one plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Answer, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_formats::saved_plan as stored;
use diffwarden_judge::Judge;
use diffwarden_judge::deferred::created_after_a_delete;
use diffwarden_support::failure::{Failure, Result};

use super::decision_checks::{DecisionChecks, HAS_PROVISIONER};
use super::engine::EngineCommands;
use super::events::Event;
use super::shown::ShownPlan;
use super::version::Version;
use super::{constraints, exposure, prompt, provisioners, stranding};
use crate::proxy::steering_plan::{LOOK_ALIKE, SteeringPlan, amend};
use crate::proxy::{Phase, PlanCalls, PlanPhase, UnsteadyValues};
use diffwarden_run::steering::{ObjectKey, Planned, Planner, Refusal, RunDecisions, Verified, unenforceable};

pub struct TerraformPlanner<'a, 'b> {
    engine: &'b mut EngineCommands<'a>,
    judge: Arc<Judge>,
    /// True until a pass has been steered on guesses.
    may_guess: bool,
    /// The plan of that pass as the engine made it, while it may turn out to be the last.
    guessed: Option<ShownPlan>,
    plan_calls: PlanCalls,
    unsteady: UnsteadyValues,
    count: usize,
    excuses_reads: bool,
    /// The first pass and the last, as the engine showed them and as read.
    pub as_written: Option<Arc<(ShownPlan, Plan)>>,
    pub last: Option<Arc<(ShownPlan, Plan)>>,
    /// The result and the diagnostics of the last pass.
    pub events: Vec<Event>,
    /// What an apply is to do. It is complete once the last plan is verified.
    pub steering_plan: SteeringPlan,
    /// The changes of the first plan whose refresh failed.
    pub unreadable: Vec<ChangeId>,
    /// What the notes say about the first plan.
    pub notes: Vec<stored::Note>,
}

impl<'a, 'b> TerraformPlanner<'a, 'b> {
    pub fn new(engine: &'b mut EngineCommands<'a>, judge: &Arc<Judge>) -> Self {
        // The pass that generates a configuration cannot be made again.
        let may_guess = engine.arguments.value("generate-config-out").is_none();
        engine.has_planned = true;
        let (plan_calls, as_written, last, events, steering_plan, unreadable, notes) = Default::default();
        Self {
            engine,
            judge: judge.clone(),
            may_guess,
            guessed: None,
            plan_calls,
            unsteady: UnsteadyValues::default(),
            count: 0,
            excuses_reads: true,
            as_written,
            last,
            events,
            steering_plan,
            unreadable,
            notes,
        }
    }

    fn next_pass(&mut self, steering_plan: SteeringPlan) -> Arc<PlanPhase> {
        self.count += 1;
        let (pass, judge, excuses_reads) = (self.count, self.may_guess.then(|| self.judge.clone()), self.excuses_reads);
        Arc::new(PlanPhase { pass, steering_plan, judge, excuses_reads, ..PlanPhase::default() })
    }

    /// Returns whether the engine failed.
    fn run_engine(
        &mut self,
        steering_plan: SteeringPlan,
        run_decisions: &RunDecisions,
        shows_progress: bool,
    ) -> Result<bool> {
        let planning = self.next_pass(steering_plan);
        self.engine.proxy.enter(Phase::Planning(planning.clone()));
        (self.plan_calls, self.events) = (PlanCalls { planning, ..PlanCalls::default() }, Vec::new());
        let (plan_file, arguments, display) = (self.engine.plan_file(), self.engine.arguments, self.engine.display);
        std::fs::remove_file(&plan_file).ok();
        let mut command = self.engine.command("plan");
        command
            .args(["-json", "-input=false", "-out"])
            .arg(&plan_file)
            .args(arguments.for_step(|usage| usage.is_for_plan))
            .args(&self.engine.typed_variables);
        command.args(run_decisions.keys_with(Kind::Replace).map(|key| format!("-replace={}", key.address)));
        // Once it is written, the generated file is a part of the configuration.
        if self.as_written.is_none() {
            command.args(arguments.only(&["generate-config-out"]));
        }
        self.engine.proxy.note_arguments(&command);
        let status = self.engine.supervisor.run_reading(&mut command, |line| {
            let event = Event::parse(line);
            if let Some((address, number)) = event.call_token() {
                self.plan_calls.calls.entry(address).or_default().push(number);
            } else if event.is_result() {
                self.events.push(event);
            } else if shows_progress {
                Version::of(&event).inspect(|&version| _ = self.engine.version.set(Some(version)));
                display.show(&event);
            }
        })?;
        self.plan_calls.link_second_calls();
        Ok(!status.success() || self.events.iter().any(Event::is_error))
    }

    fn read_plan_file(&self) -> Result<ShownPlan> {
        let (engine, plan_file) = (&self.engine, self.engine.plan_file());
        if std::fs::metadata(&plan_file).is_ok_and(|file| file.len() < 4096)
            && std::fs::read_to_string(&plan_file).is_ok_and(|text| text.contains("remote_plan_format"))
        {
            let remedy =
                "Set the workspace's execution mode to local, or judge the plan's JSON with `diffwarden check`.";
            return Err(Failure::new("the plan ran remotely, where no decision can be enforced", remedy));
        }
        engine.show_json()
    }

    /// The plan of a new pass, and whether the engine failed. None if it left no plan to read.
    fn make_plan(&mut self, run_decisions: &RunDecisions) -> Result<Option<(ShownPlan, bool)>> {
        let steering_plan = self
            .last
            .as_ref()
            .map(|last| self.plan_calls.steering_plan(&last.1, run_decisions, &self.unsteady))
            .unwrap_or_default();
        if let Some(guessed) = self.guessed.take().filter(|_| run_decisions.keys_with(Kind::Replace).next().is_none()) {
            let planning = self.next_pass(steering_plan.clone());
            if self.engine.supervisor.runtime.block_on(planning.repeats(&self.plan_calls.planning)) {
                self.plan_calls.planning = planning;
                return Ok(Some((guessed, false)));
            }
        }
        let is_first = self.count == 0;
        let mut failed = self.run_engine(steering_plan, run_decisions, is_first)?;
        while is_first && failed && prompt::ask_for_variables(self.engine, &self.events)? {
            failed = self.run_engine(SteeringPlan::default(), run_decisions, true)?;
        }
        self.may_guess = false;
        self.engine.supervisor.check_interrupted()?;
        let shown = match self.engine.plan_file().exists().then(|| self.read_plan_file()) {
            Some(Err(_)) if failed => None,
            shown => shown.transpose()?,
        };
        failed |= shown.as_ref().is_some_and(ShownPlan::has_errored);
        let guesses = self.plan_calls.guesses();
        if guesses.as_ref().is_some_and(|guesses| guesses.is_empty()) {
            return Ok(shown.map(|shown| (shown, failed)));
        }
        // A guess may be what made the engine fail.
        let updates =
            guesses.filter(|_| !failed).map(|all| all.into_iter().map(|(at, one)| (at, one.states)).collect());
        let Some(as_written) = updates.and_then(|updates| shown.as_ref()?.as_written(&updates)) else {
            return self.make_plan(run_decisions);
        };
        self.guessed = shown;
        Ok(Some((as_written, false)))
    }

    /// A held value may fail a provisioner, or an expression once an unknown beside it is known. Tidying an update is
    /// not worth that risk where a replacement has deleted its old object by then.
    fn risky_tidying(&self, run_decisions: &RunDecisions, plan: &Plan) -> Vec<Refusal> {
        let is_an_update = |key: &ObjectKey| {
            self.as_written
                .iter()
                .any(|first| first.1.at(&key.address).is_some_and(|id| first.1[id].action == Action::Update))
        };
        let mut tidying: Vec<_> = run_decisions
            .all()
            .filter(|(key, one)| self.judge.policy_set.only_tidies(one) && is_an_update(key))
            .collect();
        if !tidying.is_empty() {
            let has_provisioners = self.last.iter().any(|last| last.0.json.contains("\"provisioners\":"));
            let may_fail_late =
                |&id: &ChangeId| has_provisioners || self.inputs(plan, id).is_none_or(|inputs| inputs.holds_unknown());
            let at_risk = stranding::checked_after_a_delete(
                created_after_a_delete(plan).into_iter().filter(may_fail_late).collect(),
                plan,
            );
            tidying.retain(|(key, _)| plan.at(&key.address).is_some_and(|id| at_risk.contains(&id)));
        }
        let why = "a replacement that depends on it is evaluated only after its delete";
        tidying.into_iter().map(|(key, decision)| Refusal::new(key.clone(), decision, why)).collect()
    }

    /// The resources that use an unmarked secret would show it to the policies, in a report, and in a plan that fails.
    /// So this does not wait for the last pass. A value that is only held waits, since a later pass may let it go.
    fn refuse_exposure(&mut self, run_decisions: &RunDecisions, plan: &Plan, failed: bool) -> Result<()> {
        let Some(last) = &self.last else { return Ok(()) };
        let is_due = |decision: &Decision| {
            (failed || decision.kind == Kind::Set) && !self.judge.policy_set.only_tidies(decision)
        };
        let refusal = run_decisions.all().filter(|(_, decision)| is_due(decision)).find_map(|(key, decision)| {
            let why = exposure::check(decision, plan, plan.at(&key.address)?, &last.0).err()?;
            Some(unenforceable(&key.address, decision, why))
        });
        // The engine's diagnostics may quote it too.
        refusal.inspect(|_| self.events.clear()).map_or(Ok(()), Err)
    }

    fn verify_retains(&self, run_decisions: &RunDecisions) -> Result<()> {
        let retained: Vec<&str> = run_decisions.keys_with(Kind::Retain).map(|key| key.address.as_str()).collect();
        let Some(address) = provisioners::first_with_one(&self.engine.arguments.folder, &retained)? else {
            return Ok(());
        };
        let mut decisions = run_decisions
            .0
            .iter()
            .filter(|(key, _)| key.address == address)
            .flat_map(|(_, decided)| &decided.decisions);
        let retain = decisions.find(|decision| decision.kind == Kind::Retain);
        retain.map_or(Ok(()), |retain| Err(unenforceable(address, retain, HAS_PROVISIONER)))
    }
}

impl Planner for TerraformPlanner<'_, '_> {
    fn plan(&mut self, run_decisions: &RunDecisions) -> Result<Option<Planned>> {
        let is_first = self.as_written.is_none();
        let Some((shown, failed)) = self.make_plan(run_decisions)? else { return Ok(None) };
        if is_first {
            constraints::check(self.engine)?;
        }
        let mut plan = shown.plan()?;
        let last = shown.plan().map(|copy| Arc::new((shown, copy)))?;
        let as_written = self.as_written.get_or_insert_with(|| last.clone());
        self.engine.supervisor.runtime.block_on(self.plan_calls.find_amendments(&plan, &as_written.1))?;
        self.last = Some(last);
        amend(&mut plan, self.plan_calls.amendments.iter());
        self.refuse_exposure(run_decisions, &plan, failed)?;
        plan.metadata.refreshed = self.engine.arguments.switch("refresh") != Some(false);
        self.plan_calls.add_configurations(&mut plan);
        self.plan_calls.add_notes(&mut plan);
        self.plan_calls.add_providers(&mut plan);
        if is_first {
            self.notes = stored::Note::all_of(&plan);
        }
        Ok(Some(Planned { plan, failed }))
    }

    fn discards_guesses(&mut self, run_decisions: &RunDecisions) -> bool {
        let key = |address: &str| ObjectKey { address: address.to_owned(), deposed: None };
        let guesses = self.plan_calls.guesses();
        let discards = guesses.is_none_or(|all| all.iter().any(|(at, one)| !run_decisions.keeps(&key(at), &one.edits)));
        if discards {
            (self.guessed, self.as_written, self.last) = (None, None, None);
        }
        discards
    }

    fn inputs(&self, plan: &Plan, id: ChangeId) -> Option<Value> {
        let configured = || {
            let attributes = plan[id].body().after.entries().iter();
            let is_given = |name: &str| plan.configured(id, &Path::key(name)) == Answer::Yes;
            attributes.filter(|(name, _)| is_given(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        self.plan_calls.inputs(&ObjectKey::of(&plan[id])).or_else(|| plan[id].action.has_both_sides().then(configured))
    }

    fn verify(&mut self, run_decisions: &RunDecisions, plan: &Plan) -> Result<Verified> {
        // The engine's file does not hold the plan that was judged.
        if self.guessed.is_some() {
            return Ok(Verified::PlanAgain);
        }
        let wrongly_excused = self.plan_calls.wrongly_excused(plan, run_decisions);
        if !wrongly_excused.is_empty() {
            // The next pass fails with the provider's own words.
            let in_first = |id: ChangeId| self.as_written.as_ref()?.1.at(&plan[id].address);
            self.unreadable = wrongly_excused.into_iter().flatten().filter_map(in_first).collect();
            self.excuses_reads = false;
            return Ok(Verified::PlanAgain);
        }
        if let Some(address) = self.plan_calls.mistaken_address() {
            if self.unsteady.learn(&self.plan_calls) {
                return Ok(Verified::PlanAgain);
            }
            return Err(Failure::new(
                format!("its steering cannot be enforced: {LOOK_ALIKE}"),
                "Skip the policies that steer it, or give it a name of its own.",
            )
            .at(address));
        }
        self.steering_plan = self.plan_calls.steering_plan(plan, run_decisions, &self.unsteady);
        let twins = |steering_plan: &SteeringPlan| {
            steering_plan
                .objects
                .iter()
                .filter(|object| object.object_edits.binds_late)
                .map(|object| object.key.clone())
                .collect::<BTreeSet<_>>()
        };
        if twins(&self.steering_plan) != twins(&self.plan_calls.planning.steering_plan) {
            return Ok(Verified::PlanAgain);
        }
        if let Some(first) = &self.as_written {
            stranding::check_dependents_of_twins(&twins(&self.steering_plan), plan, &first.1)?;
            stranding::check_caused_replacements(plan, &first.1, &self.plan_calls)?;
        }
        let Some(last) = &self.last else { return Ok(Verified::PlanAgain) };
        let checks = DecisionChecks::new(plan, &last.0, &self.plan_calls, &self.steering_plan, &self.engine.proxy);
        let (index, mut refusals) = (ObjectKey::index(plan), Vec::new());
        for (object, decided) in
            self.steering_plan.objects.iter().filter_map(|object| Some((object, run_decisions.0.get(&object.key)?)))
        {
            for decision in &decided.decisions {
                let why = checks.verify(decision, &decided.decisions, object, index[&object.key]).err();
                refusals.extend(why.map(|why| Refusal::new(object.key.clone(), decision, why)));
            }
        }
        self.verify_retains(run_decisions)?;
        refusals.extend(self.risky_tidying(run_decisions, plan));
        Ok(Verified::Except(refusals))
    }

    fn failed_addresses(&self) -> Vec<String> {
        let errors = self.events.iter().filter(|event| event.is_error());
        errors.map(|event| event.text("/diagnostic/address").to_owned()).collect()
    }
}
