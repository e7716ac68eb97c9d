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
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::sync::lock;
use foldhash::HashSet;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::diagnostics::{self, Diagnostic};
use super::engine::{EngineCommands, set_for_the_engine};
use super::stranding;
use crate::proxy::edits::{check_secret, is_plain};
use crate::proxy::{EngineRun, GuessedSteps, Guesses};
use diffwarden_run::process::exit_code;
use diffwarden_run::steering::{ObjectKey, Planned, Planner, Refusal, RunDecisions, Verified, is_alike, is_shown};

/// The flags that are about the result of a preview, which only the last one has.
const NOT_FOR_PASSES: [&str; 12] = [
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
pub struct Preview {
    pub steps: Vec<Step>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct PulumiPlanner<'a> {
    engine: &'a EngineCommands<'a>,
    /// Given until a preview has been steered on guesses.
    judge: Option<Arc<Judge>>,
    /// The steps of that preview as steered, while it may turn out to be the last.
    guessed: Option<Vec<Step>>,
    pub engine_run: Arc<EngineRun>,
    /// The URNs whose old object has a hook on its delete.
    delete_hooked: HashSet<String>,
    /// A policy may see secrets, so the plans get those that the engine withholds.
    restores_secrets: bool,
    steps_as_written: Vec<Step>,
    /// The JSON of the first pass.
    pub as_written: Option<Slice>,
    /// Of the last pass.
    pub preview: Preview,
    pub exit_code: u8,
}

impl<'a> PulumiPlanner<'a> {
    pub fn new(engine: &'a EngineCommands<'a>, judge: Option<Arc<Judge>>) -> Self {
        Self {
            engine,
            restores_secrets: judge.as_ref().is_some_and(|judge| judge.policy_set.sees_secrets()),
            judge,
            guessed: None,
            engine_run: Arc::default(),
            delete_hooked: HashSet::default(),
            steps_as_written: Vec::new(),
            as_written: None,
            preview: Preview::default(),
            exit_code: 0,
        }
    }

    /// A provider that is declared in Pulumi.yaml, attached for debugging or run from source has no shim.
    fn verify_providers(&self) -> Result<()> {
        let seen = lock(&self.engine_run.providers);
        // The engine starts no provider for the resources that it leaves alone.
        let is_partial = self.engine.arguments.is_partial();
        let changing = self.preview.steps.iter().filter(|step| match step.op.as_str() {
            "read" | "refresh" | "discard" | "discard-replaced" | "remove-pending-replace" => false,
            "same" => !is_partial,
            _ => true,
        });
        let states = changing
            .flat_map(|step| step.new_state.iter().chain(step.old_state.iter().filter(|_| step.new_state.is_none())));
        let is_built_in =
            |urn: &str| type_and_name(urn).is_some_and(|(type_name, _)| type_name == "pulumi:providers:pulumi");
        let Some(bypassing) =
            states.filter_map(|state| state.provider_urn()).find(|urn| !is_built_in(urn) && !seen.contains(*urn))
        else {
            return Ok(());
        };
        let remedy = "Nothing was changed. Install it as a binary plugin with `pulumi plugin install`, and take it out of `plugins:` and PULUMI_DEBUG_PROVIDERS.";
        Err(Failure::new("this provider would get around diffwarden's proxy", remedy).at(bypassing))
    }

    /// Returns why the preview does not carry a decision out.
    fn verify_decision(
        &self,
        decision: &Decision,
        all: &[Decision],
        step: Option<&Step>,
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
            Kind::Retain if self.delete_hooked.contains(&change.address) => {
                return refuse("it has a delete hook, which the engine would run");
            }
            Kind::Set if decision.value.iter().any(Value::holds_secret) => {
                return check_secret(decision, plan, id).map(|()| None);
            }
            Kind::Set => input()
                .zip(decision.value.as_ref())
                .is_some_and(|(input, value)| is_alike(&input, value) || input.holds_secret()),
            Kind::Ignore | Kind::RideAlong => {
                decision.path.as_ref().is_some_and(|path| is_plain(path) && !is_still_named(path))
            }
            Kind::Replace | Kind::Retain | Kind::Veto | Kind::Warn => false,
        };
        // The engine calls no provider that is not configured yet; the real run will.
        if is_followed || change.metadata.uncertain.is_some() || is_shown(decision, all, plan, id) {
            return Ok(None);
        }
        refuse("the provider plans something else there")
    }
}

impl Planner for PulumiPlanner<'_> {
    fn plan(&mut self, run_decisions: &RunDecisions) -> Result<Option<Planned>> {
        let mut planned = match self.guessed.take().filter(|_| self.engine_run.has_in_force(run_decisions)) {
            Some(steps) => {
                self.preview.steps = steps;
                Some(self.planned(false)?)
            }
            None => self.run(run_decisions, |engine| engine.preview(&NOT_FOR_PASSES))?,
        };
        // A project can ask for a refresh too, which shows in the providers' calls.
        let is_fresh = |change: &Change| {
            change.metadata.role != Role::Managed
                || change.metadata.id.is_none()
                || self.engine_run.has_read(change.metadata.moved_from.as_ref().unwrap_or(&change.address))
        };
        if let Some(Planned { plan, .. }) = &mut planned {
            plan.metadata.refreshed |=
                self.engine.arguments.is_on("refresh") || plan.own_changes().iter().all(is_fresh);
        }
        Ok(planned)
    }

    fn discards_guesses(&mut self, run_decisions: &RunDecisions) -> bool {
        let discards = !self.engine_run.is_borne_out_by(run_decisions);
        if discards {
            (self.guessed, self.as_written) = (None, None);
        }
        discards
    }

    fn inputs(&self, plan: &Plan, id: ChangeId) -> Option<Value> {
        // Nothing but the program itself can alter the inputs of a resource that depends on no other.
        let is_dependent = plan.dependencies(id).into_iter().any(|other| plan[other].metadata.role != Role::Provider);
        self.engine_run.given(&plan[id].address).filter(|_| is_dependent && plan[id].metadata.deposed.is_none())
    }

    fn verify(&mut self, run_decisions: &RunDecisions, plan: &Plan) -> Result<Verified> {
        if self.guessed.is_some() {
            return Ok(Verified::PlanAgain);
        }
        self.verify_providers()?;
        let hooked =
            self.preview.steps.iter().filter(|step| step.old_state.as_ref().is_some_and(State::has_delete_hooks));
        self.delete_hooked = hooked.map(|step| step.urn.clone()).collect();
        let declaring = self.preview.steps.iter().filter(|step| step.new_state.is_some());
        let steps: foldhash::HashMap<&str, &Step> = declaring.map(|step| (step.urn.as_str(), step)).collect();
        let mut refusals = Vec::new();
        for (id, decided) in plan.ids().filter_map(|id| Some((id, run_decisions.get(&plan[id])?))) {
            let step = steps.get(plan[id].address.as_str()).copied();
            for decision in &decided.decisions {
                refusals.extend(self.verify_decision(decision, &decided.decisions, step, plan, id)?);
            }
        }
        if refusals.is_empty() {
            stranding::check_caused_replacements(&self.preview.steps, &self.steps_as_written)?;
        }
        Ok(Verified::Except(refusals))
    }

    fn failed_addresses(&self) -> Vec<String> {
        diagnostics::failed(&self.preview.diagnostics)
    }
}

impl<'a> PulumiPlanner<'a> {
    /// A preview that only runs the program. None if that leaves nothing to read.
    pub fn plan_of_the_program(engine: &'a EngineCommands<'a>) -> Result<Option<Plan>> {
        let planned = Self::new(engine, None).run(&RunDecisions::default(), EngineCommands::program_run)?;
        Ok(planned.map(|planned| planned.plan))
    }

    pub fn show_diagnostics(&self) {
        diagnostics::show(&self.preview.diagnostics, &self.event_log());
    }

    pub fn event_log(&self) -> PathBuf {
        self.engine.supervisor.path("events")
    }

    fn run(
        &mut self,
        run_decisions: &RunDecisions,
        command: impl Fn(&EngineCommands<'a>) -> Command,
    ) -> Result<Option<Planned>> {
        let (engine, judge) = (self.engine, self.judge.take());
        let (status, json) = loop {
            self.engine_run = engine.proxy.enter(run_decisions.clone(), None);
            judge.iter().for_each(|judge| _ = self.engine_run.guesses.set(Guesses::new(judge.clone())));
            let ended = engine.capture(|| {
                let mut preview = command(engine);
                preview
                    .args(["--json", "--show-sames", "--show-replacement-steps"])
                    .env_remove("PULUMI_ENABLE_STREAMING_JSON_PREVIEW");
                // Only the event log has the stack's outputs. The variable makes the engine accept the flag.
                std::fs::remove_file(self.event_log()).ok();
                set_for_the_engine(preview.arg("--event-log").arg(self.event_log()), "PULUMI_DEBUG_COMMANDS", "true");
                preview
            })?;
            if !engine.move_new_files_home()? {
                break ended;
            }
        };
        engine.supervisor.check_interrupted()?;
        self.exit_code = exit_code(status);
        let engine_run = self.engine_run.clone();
        let guesses = engine_run.guesses.get().filter(|guesses| !guesses.is_empty());
        // A guess may be what made the engine fail.
        if guesses.is_some() && !status.success() {
            return self.run(run_decisions, command);
        }
        // With every resource protected, the engine stops before it has a preview to print.
        let has_nothing_to_do = status.success() && json.is_empty() && engine.arguments.is_on("exclude-protected");
        let json = if has_nothing_to_do { br#"{"steps": []}"#.to_vec() } else { json };
        let start = if json.starts_with(b"{") { Some(0) } else { memchr::memmem::find(&json, b"\n{") };
        let first = |start| serde_json::Deserializer::from_slice(&json[start..]).into_iter::<&RawValue>().next()?.ok();
        let document = start.and_then(first).and_then(|text| Some((serde_json::from_str(text.get()).ok()?, text)));
        let text;
        (self.preview, text) = match document {
            Some(read) => read,
            None if status.success() => {
                return Err(Failure::new("cannot read the engine's preview", "Upgrade diffwarden."));
            }
            None => return Ok(None),
        };
        preview::step::mark_refreshes(&mut self.preview.steps);
        self.mark_unconfigured_providers();
        engine.proxy.learn_secrecy(&self.preview.steps);
        if let Some(guesses) = guesses {
            let Some(GuessedSteps { as_written, steered }) = guesses.in_preview(&self.preview.steps) else {
                return self.run(run_decisions, command);
            };
            // Pulumi's own policies have seen only the inputs as written.
            let events = std::fs::read(self.event_log()).unwrap_or_default();
            self.guessed = steered.filter(|_| memchr::memmem::find(&events, b"\"policyLoadEvent\"").is_none());
            self.preview.steps = as_written;
        }
        if self.as_written.is_none() {
            self.steps_as_written.clone_from(&self.preview.steps);
        }
        self.as_written.get_or_insert_with(|| Slice::whole(text.get().to_owned()));
        self.planned(!status.success()).map(Some)
    }

    /// A preview withholds a secret even if it is unknown. Such a provider is known by being asked about none of its resources.
    fn mark_unconfigured_providers(&mut self) {
        let is_partial = self.engine.arguments.is_partial();
        let mut was_asked = foldhash::HashMap::<String, bool>::default();
        for step in &self.preview.steps {
            let is_due =
                matches!(step.op.as_str(), "create" | "update" | "replace") || (step.op == "same" && !is_partial);
            let declared = step.new_state.as_ref().filter(|new| is_due && new.custom != Some(false));
            if let Some(provider) = declared.and_then(State::provider_urn) {
                *was_asked.entry(provider.to_owned()).or_default() |= self.engine_run.given(&step.urn).is_some();
            }
        }
        for step in self.preview.steps.iter_mut().filter(|step| was_asked.get(&step.urn) == Some(&false)) {
            step.is_unconfigured = step.new_state.as_ref().is_some_and(|new| object(&new.inputs).holds_secret());
        }
    }

    /// Those of the last pass, as the policies get them.
    pub fn judged_steps(&self) -> Vec<Step> {
        let step = |step: &Step| if self.restores_secrets { self.engine_run.with_secrets(step) } else { step.clone() };
        self.preview.steps.iter().map(step).collect()
    }

    fn planned(&self, failed: bool) -> Result<Planned> {
        let mut plan = preview::plan(self.judged_steps(), true, false)?;
        self.engine_run.notes.add_to_plan(&mut plan);
        plan.metadata.providers = Some(self.engine.proxy.providers.for_steps(&self.preview.steps));
        Ok(Planned { plan, failed })
    }
}
