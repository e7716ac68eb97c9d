//! The previews of one run.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::lookup;
use diffwarden_core::plan::{Change, ChangeId, Plan, Role};
use diffwarden_core::value::Value;
use diffwarden_formats::Slice;
use diffwarden_formats::pulumi as preview;
use diffwarden_formats::pulumi::properties::object;
use diffwarden_formats::pulumi::step::{State, Step, property_path, type_and_name};
use diffwarden_judge::Judge;
use diffwarden_judge::moves::{self, Moves, Round, Unmovable};
use diffwarden_run::process::exit_code;
use diffwarden_run::steering::{self, ObjectKey, Planner, Refusal, RunDecisions, Verified, is_alike, is_shown};
use diffwarden_support::failure::{Failure, Result};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::command::Subcommand;
use super::diagnostics::{self, Diagnostic};
use super::engine::{EngineCommands, as_json, set_for_the_engine};
use super::stranding;
use crate::proxy::edits::{check_secret, is_plain};
use crate::proxy::{EngineRun, GuessedSteps, Guesses, Mode};

/// The flags that are about the result of a preview, which only the last one has.
pub const NOT_FOR_PASSES: [&str; 12] = [
    "attach-debugger",
    "copilot",
    "diff",
    "event-log",
    "expect-no-changes",
    "import-file",
    "json",
    "neo",
    "neo-task-on-failure",
    "output",
    "save-plan",
    "show-secrets",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preview {
    steps: Vec<Step>,
    diagnostics: Vec<Diagnostic>,
    config: Value,
}

pub type Pass = steering::Pass<Record>;
type Planned = steering::Planned<Record>;
type Steering<'a> = steering::Steering<'a, Record>;

pub struct Record {
    pub engine_run: Arc<EngineRun>,
    pub json: Slice,
    /// As they would be without any guess.
    pub steps: Vec<Step>,
    /// What a preview with the guesses as its decisions shows, if that is certain.
    with_guesses: Option<Vec<Step>>,
}

impl Record {
    /// The steps with the secrets that the engine withholds. A provider's Diff need not name each one that changes.
    pub fn judged_steps(&self) -> Vec<Step> {
        self.steps.iter().map(|step| self.engine_run.with_secrets(step)).collect()
    }
}

pub struct PulumiPlanner<'a> {
    engine: &'a EngineCommands<'a>,
    judge: &'a Arc<Judge>,
    /// Of the engine's latest preview.
    diagnostics: Vec<Diagnostic>,
    config: Value,
    pub exit_code: u8,
}

impl<'a> PulumiPlanner<'a> {
    pub fn new(engine: &'a EngineCommands<'a>, judge: &'a Arc<Judge>) -> Self {
        Self { engine, judge, diagnostics: Vec::new(), config: Value::Null, exit_code: 0 }
    }

    /// A preview that only runs the program. None if that leaves nothing to read.
    pub fn plan_of_the_program(&mut self) -> Result<Option<Arc<Plan>>> {
        let planned = self.run(&Steering::Nothing, EngineCommands::program_run)?;
        Ok(if let Planned::Pass(pass) = planned { Some(pass.plan) } else { None })
    }

    pub fn show_diagnostics(&self) {
        diagnostics::show(&self.diagnostics, &self.event_log());
    }

    pub fn event_log(&self) -> PathBuf {
        self.engine.supervisor.path("events")
    }

    fn run(&mut self, steering: &Steering<'_>, command: impl Fn(&EngineCommands<'a>) -> Command) -> Result<Planned> {
        let engine = self.engine;
        let (engine_run, (status, json)) = loop {
            let engine_run = match steering {
                Steering::Guesses => {
                    engine.proxy.enter(Mode::Guessing(Guesses::new(self.judge)), &RunDecisions::default())
                }
                Steering::Nothing => engine.proxy.enter(Mode::Previewing, &RunDecisions::default()),
                Steering::Decisions(decisions, _) => engine.proxy.enter(Mode::Previewing, decisions),
            };
            let ended = engine.capture(|| {
                let mut preview = command(engine);
                as_json(&mut preview);
                // Only the event log has the stack's outputs. The variable makes the engine accept the flag.
                std::fs::remove_file(self.event_log()).ok();
                set_for_the_engine(preview.arg("--event-log").arg(self.event_log()), "PULUMI_DEBUG_COMMANDS", "true");
                preview
            })?;
            if !engine.move_new_files_home()? {
                break (engine_run, ended);
            }
        };
        engine.supervisor.check_interrupted()?;
        self.exit_code = exit_code(status);
        let guesses = engine_run.guesses().filter(|guesses| !guesses.is_empty());
        if guesses.is_some() && !status.success() {
            return Ok(Planned::SpoiltByGuesses);
        }
        // With every resource protected, the engine stops before it has a preview to print.
        let has_nothing_to_do = status.success() && json.is_empty() && engine.arguments.is_on("exclude-protected");
        let json = if has_nothing_to_do { br#"{"steps": []}"#.to_vec() } else { json };
        let start = if json.starts_with(b"{") { Some(0) } else { memchr::memmem::find(&json, b"\n{") };
        let first = |start| serde_json::Deserializer::from_slice(&json[start..]).into_iter::<&RawValue>().next()?.ok();
        let document = start.and_then(first).and_then(|text| Some((serde_json::from_str(text.get()).ok()?, text)));
        let Some((Preview { mut steps, diagnostics, config }, text)) = document else {
            let unreadable = Failure::new("cannot read the engine's preview", "Upgrade diffwarden.");
            return if status.success() { Err(unreadable) } else { Ok(Planned::NoPlan) };
        };
        (self.diagnostics, self.config) = (diagnostics, config);
        preview::step::mark_refreshes(&mut steps);
        self.mark_unconfigured_providers(&mut steps, &engine_run);
        engine.proxy.learn_secrecy(&steps);
        let json = Slice::whole(text.get().to_owned());
        let mut record = Record { engine_run: engine_run.clone(), json, steps, with_guesses: None };
        let Some(guesses) = guesses else { return self.read_pass(record, !status.success()).map(Planned::Pass) };
        let Some(GuessedSteps { as_written, steered }) = guesses.in_preview(&record.steps) else {
            return Ok(Planned::SpoiltByGuesses);
        };
        // Pulumi's own policies have seen only the inputs as written.
        let events = std::fs::read(self.event_log()).unwrap_or_default();
        record.with_guesses = steered.filter(|_| memchr::memmem::find(&events, b"\"policyLoadEvent\"").is_none());
        record.steps = as_written;
        let guesses = engine_run.decisions().0.into_iter().map(|(key, guess)| (key, guess.for_existing_object()));
        Ok(Planned::Pass(Pass { guesses: guesses.collect(), ..self.read_pass(record, false)? }))
    }

    /// A preview withholds a secret even if it is unknown. Such a provider is known by being asked about none of its resources.
    fn mark_unconfigured_providers(&self, steps: &mut [Step], engine_run: &EngineRun) {
        let is_partial = self.engine.arguments.is_partial();
        let mut was_asked = HashMap::<String, bool>::default();
        for step in &*steps {
            let is_due =
                matches!(step.op.as_str(), "create" | "update" | "replace") || (step.op == "same" && !is_partial);
            let declared = step.new_state.as_ref().filter(|new| is_due && new.custom != Some(false));
            if let Some(provider) = declared.and_then(State::provider_urn) {
                *was_asked.entry(provider.to_owned()).or_default() |= engine_run.given(&step.urn).is_some();
            }
        }
        for step in steps.iter_mut().filter(|step| was_asked.get(&step.urn) == Some(&false)) {
            step.is_unconfigured = step.new_state.as_ref().is_some_and(|new| object(&new.inputs).holds_secret());
        }
    }

    fn read_pass(&self, record: Record, failed: bool) -> Result<Pass> {
        let mut plan = preview::plan(record.judged_steps(), true, false)?;
        record.engine_run.notes.add_to_plan(&mut plan);
        let engine_run = record.engine_run.clone();
        plan.learn_configurations(move |change| Some(object(&engine_run.given(&change.address)?)));
        plan.metadata.variables = preview::variables(&self.config, &plan);
        plan.metadata.is_destroy |= self.engine.arguments.subcommand == Subcommand::Destroy;
        plan.metadata.providers = Some(self.engine.proxy.providers.for_steps(&record.steps));
        // A project can ask for a refresh too, which shows in the providers' calls.
        let is_refreshed = |urn: &String| record.engine_run.with(urn, |resource| resource.is_refreshed);
        let is_fresh = |Change { address, metadata, .. }: &Change| {
            metadata.role != Role::Managed
                || metadata.id.is_none()
                || metadata.moved_from.iter().chain([address]).any(is_refreshed)
        };
        plan.metadata.refreshed |= self.engine.arguments.is_on("refresh") || plan.own_changes().iter().all(is_fresh);
        Ok(Pass::new(plan, failed, record))
    }

    /// A provider that is declared in Pulumi.yaml, attached for debugging or run from source has no shim.
    fn verify_providers(&self, Record { steps, engine_run, .. }: &Record) -> Result<()> {
        // The engine starts no provider for the resources that it leaves alone.
        let is_partial = self.engine.arguments.is_partial();
        let changing = steps.iter().filter(|step| match step.op.as_str() {
            "read" | "refresh" | "discard" | "discard-replaced" | "remove-pending-replace" => false,
            "same" => !is_partial,
            _ => true,
        });
        let is_built_in =
            |urn: &str| type_and_name(urn).is_some_and(|(type_name, _)| type_name == "pulumi:providers:pulumi");
        let mut providers = changing.filter_map(|step| step.state()?.provider_urn());
        let Some(bypassing) =
            providers.find(|urn| !is_built_in(urn) && !engine_run.with(urn, |resource| resource.has_shim))
        else {
            return Ok(());
        };
        let remedy = "Nothing was changed. Install it as a binary plugin with `pulumi plugin install`, and take it out of `plugins:` and PULUMI_DEBUG_PROVIDERS.";
        Err(Failure::new("this provider would get around diffwarden's proxy", remedy).at(bypassing))
    }

    /// Returns why the preview does not carry a decision out.
    fn verify_decision(
        decision: &Decision,
        all: &[Decision],
        step: Option<&Step>,
        has_delete_hook: bool,
        plan: &Plan,
        id: ChangeId,
    ) -> Result<Option<Refusal>> {
        let change = &plan[id];
        let refuse = |why| Ok(Some(Refusal::new(ObjectKey::of(change), decision, why)));
        let input = || lookup(&object(&step?.new_state.as_ref()?.inputs), decision.path.as_ref()?).cloned();
        // Under `ignoreChanges` the preview still shows the new input. The proxy has checked that the provider obeys it.
        let is_still_named =
            |path| step.iter().flat_map(|step| step.named_paths()).any(|named| property_path(named).starts_with(path));
        if change.type_name.as_str().starts_with("pulumi:") {
            return refuse("its provider is built into the engine");
        }
        stranding::check(decision, step, plan, id)?;
        let is_followed = match decision.kind {
            Kind::Retain if has_delete_hook => return refuse("it has a delete hook, which the engine would run"),
            Kind::Set if decision.value.iter().any(Value::holds_secret) => {
                return check_secret(decision, plan, id).map(|()| None);
            }
            Kind::Set => input()
                .zip(decision.value.as_ref())
                .is_some_and(|(input, value)| is_alike(&input, value) || input.holds_secret()),
            Kind::Ignore | Kind::RideAlong => {
                decision.path.as_ref().is_some_and(|path| is_plain(path) && !is_still_named(path))
            }
            Kind::Replace | Kind::Retain | Kind::Veto | Kind::Warn | Kind::Move => false,
        };
        // The engine calls no provider that is not configured yet; the real run will.
        if is_followed || change.metadata.uncertain.is_some() || is_shown(decision, all, plan, id) {
            return Ok(None);
        }
        refuse("the provider plans something else there")
    }
}

impl Planner for PulumiPlanner<'_> {
    type Record = Record;

    fn plan(&mut self, steering: Steering<'_>) -> Result<Planned> {
        if let Steering::Decisions(decisions, passes) = steering
            && let Record { with_guesses: Some(steps), engine_run, json, .. } = &passes.last.record
            && engine_run.decisions().signature() == decisions.signature()
        {
            let (engine_run, json, steps) = (engine_run.clone(), json.clone(), steps.clone());
            return self.read_pass(Record { engine_run, json, steps, with_guesses: None }, false).map(Planned::Pass);
        }
        self.run(&steering, |engine| engine.preview(&NOT_FOR_PASSES))
    }

    fn move_objects(&mut self, _: &Round, _: &Moves) -> Result<(), Unmovable> {
        Err(moves::NEEDS_AN_ALIAS.into())
    }

    fn inputs(Pass { plan, record, .. }: &Pass, id: ChangeId) -> Option<Value> {
        // Nothing but the program itself can alter the inputs of a resource that depends on no other.
        let is_dependent = plan.dependencies(id).into_iter().any(|other| plan[other].metadata.role != Role::Provider);
        record.engine_run.given(&plan[id].address).filter(|_| is_dependent && plan[id].metadata.deposed.is_none())
    }

    fn verify(&mut self, run_decisions: &RunDecisions, passes: &steering::Passes<Record>) -> Result<Verified> {
        let Pass { plan, record, .. } = &*passes.last;
        self.verify_providers(record)?;
        let hooked = record.steps.iter().filter(|step| step.old_state.as_ref().is_some_and(State::has_delete_hooks));
        let hooked: HashSet<&str> = hooked.map(|step| step.urn.as_str()).collect();
        let judged_steps = record.judged_steps();
        let declaring = judged_steps.iter().filter(|step| step.new_state.is_some());
        let steps: HashMap<&str, &Step> = declaring.map(|step| (step.urn.as_str(), step)).collect();
        let mut refusals = Vec::new();
        for (id, decided) in run_decisions.in_plan(plan) {
            let (step, is_hooked) = (steps.get(&*plan[id].address).copied(), hooked.contains(&*plan[id].address));
            for decision in &decided.decisions {
                refusals.extend(Self::verify_decision(decision, &decided.decisions, step, is_hooked, plan, id)?);
            }
        }
        if refusals.is_empty() {
            stranding::check_caused_replacements(&judged_steps, &passes.first.record.judged_steps())?;
        }
        Ok(Verified::Except(refusals))
    }

    fn failed_addresses(&self) -> Vec<String> {
        diagnostics::failed(&self.diagnostics)
    }
}
