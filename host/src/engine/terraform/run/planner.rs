//! The passes of one plan.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::Step;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::value::Value;

use super::driver::{Driver, Version, cannot_show};
use super::events::Event;
use crate::cli::output;
use crate::engine::terraform::proxy::script::{LOOK_ALIKE, Object, Script};
use crate::engine::terraform::proxy::{Phase, Planning, Survey, TOKEN};
use crate::failure::{Failure, Result};
use crate::input;
use crate::process::exit_code;
use crate::steering::{Key, Ledger, Planned, Planner, is_shown, sides, unenforceable};

/// The flags that we act on ourselves, and those that only an apply takes.
const NOT_FOR_PLAN: [&str; 8] =
    ["auto-approve", "backup", "detailed-exitcode", "generate-config-out", "input", "json", "out", "state-out"];

pub struct Passes<'a, 'b> {
    driver: &'b mut Driver<'a>,
    survey: Survey,
    sets_at_apply: BTreeSet<Key>,
    excuses_reads: bool,
    /// The JSON of the first plan, and of the last.
    pub as_written: Option<Vec<u8>>,
    last_json: Vec<u8>,
    /// The result and the diagnostics of the last pass.
    pub events: Vec<Event>,
    pub has_changes: bool,
    /// What an apply is to do. It is complete once the last plan is verified.
    pub script: Script,
    /// The changes of the first plan whose refresh failed.
    pub unreadable: Vec<ChangeId>,
}

impl<'a, 'b> Passes<'a, 'b> {
    pub fn new(driver: &'b mut Driver<'a>) -> Self {
        let (survey, sets_at_apply, last_json, events, script, unreadable) = Default::default();
        Self {
            driver,
            survey,
            sets_at_apply,
            excuses_reads: true,
            as_written: None,
            last_json,
            events,
            has_changes: false,
            script,
            unreadable,
        }
    }

    /// Returns the engine's exit code: 0 for no changes, 2 for changes.
    fn run_engine(&mut self, script: Script, ledger: &Ledger, shows_progress: bool) -> Result<u8> {
        let planning = Arc::new(Planning { script, excuses_reads: self.excuses_reads, ..Planning::default() });
        self.driver.proxy.enter(Phase::Planning(planning.clone()));
        (self.survey, self.events) = (Survey { planning, ..Survey::default() }, Vec::new());
        let (plan_file, arguments, display) = (self.driver.plan_file(), self.driver.arguments, self.driver.display);
        std::fs::remove_file(&plan_file).ok();
        let mut command = self.driver.command("plan");
        command
            .args(["-json", "-input=false", "-detailed-exitcode", "-out"])
            .arg(&plan_file)
            .args(arguments.except(&NOT_FOR_PLAN));
        command.args(ledger.keys_with(Kind::Replace).map(|key| format!("-replace={}", key.address)));
        // Once it is written, the generated file is a part of the configuration.
        if self.as_written.is_none() {
            command.args(arguments.only(&["generate-config-out"]));
        }
        let status = self.driver.supervisor.run_reading(&mut command, |line| {
            let event = Event::parse(line);
            if let Some(number) =
                event.text("/diagnostic/summary").strip_prefix(TOKEN).and_then(|number| number.parse().ok())
            {
                self.survey.calls.entry(event.text("/diagnostic/address").to_owned()).or_default().push(number);
            } else if event.is_result() {
                self.events.push(event);
            } else if shows_progress {
                self.driver.version = self.driver.version.or_else(|| Version::of(&event));
                display.show(&event);
            }
        })?;
        Ok(exit_code(status))
    }

    /// With `-json` the engine asks for no variables, so we do. Returns whether any was given.
    fn ask_for_variables(&mut self) -> Result<bool> {
        let unset =
            self.events.iter().filter(|event| event.text("/diagnostic/summary") == "No value for required variable");
        let names: BTreeSet<&str> =
            unset.filter_map(|event| event.text("/diagnostic/detail").split('"').nth(1)).collect();
        let asked_before = self.driver.answers.len();
        for name in names.into_iter().filter(|_| self.driver.arguments.may_ask() && asked_before == 0) {
            output::plain(|out| write!(out, "var.{name}\n  Enter a value: "))?;
            let Some(answer) = self.driver.supervisor.read_line() else { return Ok(false) };
            self.driver.answers.push((name.to_owned(), answer));
        }
        Ok(self.driver.answers.len() > asked_before)
    }

    fn read_plan_file(&self) -> Result<Vec<u8>> {
        let (driver, plan_file) = (&self.driver, self.driver.plan_file());
        if std::fs::metadata(&plan_file).is_ok_and(|file| file.len() < 4096)
            && std::fs::read_to_string(&plan_file).is_ok_and(|text| text.contains("remote_plan_format"))
        {
            let remedy =
                "Set the workspace's execution mode to local, or judge the plan's JSON with `diffwarden check`.";
            return Err(Failure::new("the plan ran remotely, where no decision can be enforced", remedy));
        }
        // The state may hold a type that no call has named, and then only the whole schema will do.
        driver.proxy.trim_schemas(true);
        if let Some(json) = driver.show_json(&plan_file, true)? {
            return Ok(json);
        }
        driver.proxy.trim_schemas(false);
        driver.show_json(&plan_file, false)?.ok_or_else(|| cannot_show(driver.program))
    }

    fn verify_decision(&mut self, decision: &Decision, object: &Object, plan: &Plan, id: ChangeId) -> Result<()> {
        let refuse = |why| Err(unenforceable(&object.key.address, decision, why));
        let treatment = &object.treatment;
        let is_positional = |step: &Step| matches!(step, Step::Key(_) | Step::Index(_));
        match decision.kind {
            Kind::Replace if is_shown(decision, plan, id) => Ok(()),
            Kind::Replace => refuse("the engine does not replace it in this kind of plan"),
            _ if !self.driver.proxy.serves(&object.type_name) => {
                refuse("its provider is built into the engine or overridden, so it cannot be proxied")
            }
            Kind::Set
                if decision.value.iter().any(Value::holds_secret)
                    && !sides(decision, plan, id).into_iter().flatten().any(Value::holds_secret) =>
            {
                refuse("it puts a secret where the engine would show it")
            }
            Kind::Retain => object
                .fingerprint
                .iter()
                .try_for_each(|state| self.script.destroyed_with(&object.type_name, state).map(drop))
                .or_else(refuse),
            Kind::Set if treatment.binds_late && !decision.path.iter().flat_map(|path| &path.0).all(is_positional) => {
                refuse("it has a twin with the same configuration, and the path is inside a set")
            }
            _ if treatment.binds_late || is_shown(decision, plan, id) => Ok(()),
            // The engine applies the user's `ignore_changes` to our reply, so the value has to go in later.
            Kind::Set if plan[id].action == Action::Update && self.survey.has_planned(object, decision) => {
                self.sets_at_apply.insert(object.key.clone());
                Ok(())
            }
            Kind::Set if plan[id].action == Action::NoOp => {
                refuse("the plan does not show it; `ignore_changes` may cover the path")
            }
            _ => refuse("the provider plans something else there"),
        }
    }
}

impl Planner for Passes<'_, '_> {
    fn plan(&mut self, ledger: &Ledger) -> Result<Option<Planned>> {
        let is_first = self.as_written.is_none();
        let script = if is_first {
            Script::default()
        } else {
            self.survey.script(&input::one_plan(&self.last_json)?, ledger, &self.sets_at_apply)
        };
        let mut code = self.run_engine(script, ledger, is_first)?;
        if is_first && code == 1 && self.ask_for_variables()? {
            code = self.run_engine(Script::default(), ledger, true)?;
        }
        self.driver.supervisor.check_interrupted()?;
        let failed = code != 0 && code != 2;
        if !self.driver.plan_file().exists() {
            return Ok(None);
        }
        self.has_changes = code == 2;
        self.last_json = match self.read_plan_file() {
            Err(_) if failed => return Ok(None),
            json => json?,
        };
        self.as_written.get_or_insert_with(|| self.last_json.clone());
        let mut plan = input::one_plan(&self.last_json)?;
        self.survey.teach(&mut plan);
        Ok(Some(Planned { plan, failed }))
    }

    fn verify(&mut self, ledger: &Ledger, plan: &Plan) -> Result<bool> {
        let wrongly_excused = self.survey.wrongly_excused(plan, ledger);
        if !wrongly_excused.is_empty() {
            // The next pass fails with the provider's own words.
            let first = input::one_plan(self.as_written.as_deref().unwrap_or_default())?;
            self.unreadable =
                wrongly_excused.into_iter().flatten().filter_map(|id| first.at(&plan[id].address)).collect();
            self.excuses_reads = false;
            return Ok(true);
        }
        if let Some(address) = self.survey.mistaken_address() {
            return Err(Failure::new(
                format!("its steering cannot be enforced: {LOOK_ALIKE}"),
                "Skip the policies that steer it, or give it a name of its own.",
            )
            .at(address));
        }
        self.script = self.survey.script(plan, ledger, &self.sets_at_apply);
        let twins = |script: &Script| {
            script
                .objects
                .iter()
                .filter(|object| object.treatment.binds_late)
                .map(|object| object.key.clone())
                .collect::<BTreeSet<_>>()
        };
        if twins(&self.script) != twins(&self.survey.planning.script) {
            return Ok(true);
        }
        let index = Key::index(plan);
        for object in self.script.objects.clone() {
            for decision in ledger.0.get(&object.key).iter().flat_map(|orders| &orders.decisions) {
                self.verify_decision(decision, &object, plan, index[&object.key])?;
            }
        }
        self.script
            .objects
            .iter_mut()
            .for_each(|object| object.treatment.sets_at_apply = self.sets_at_apply.contains(&object.key));
        Ok(false)
    }
}
