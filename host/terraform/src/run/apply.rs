//! Applies a plan with its decisions in force.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_formats as formats;
use diffwarden_formats::saved_plan::Carried;
use diffwarden_formats::terraform::address::{segments, split};
use diffwarden_judge::deferred::{self, Guard};
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Verdict, text};
use diffwarden_judge::{Breach, CarriedValue, Judge, LateRego, lacks_old_object};
use diffwarden_run::process::exit_code;
use diffwarden_run::steering::admission::Admission;
use diffwarden_run::steering::carried::Records;
use diffwarden_run::steering::{ObjectKey, account, exact_path, freshness, presentation, real_plan};
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;
use diffwarden_support::output;

use super::decision_checks::{HAS_PROVISIONER, NOT_PROXIED};
use super::engine::EngineCommands;
use super::events::Event;
use super::retained::Retained;
use super::{fresh_facts, provisioners, saved_report, stored_state};
use crate::proxy::steering_plan::{LOOK_ALIKE, SteeringPlan, amend};
use crate::proxy::{ApplyPhase, Phase};
use crate::saved_plan::SavedPlan;

const NARROW_A_PLAN: [&str; 6] = ["exclude", "exclude-file", "invoke", "refresh-only", "target", "target-file"];

/// What every apply works with. The engine's plan file is in place.
pub struct Apply<'a> {
    pub engine: &'a EngineCommands<'a>,
    pub judge: &'a Judge,
    pub records: &'a Records,
    pub flags: Vec<String>,
}

/// What the engine's events said.
#[derive(Default)]
struct Progress {
    /// The addresses at which something was begun, and no create has ended well.
    unfinished: BTreeSet<String>,
    created: BTreeSet<String>,
    failed: Vec<String>,
    has_errors: bool,
    summary: Option<String>,
    has_outputs: bool,
}

impl Apply<'_> {
    /// Applies a plan that another run saved, if this run can still carry it out, and may.
    pub fn saved(&self, options: &RunOptions, saved: &SavedPlan) -> Result<u8> {
        let engine = self.engine;
        if !options.reports.is_empty() {
            let judged = Judged {
                folder: Some(engine.arguments.folder.clone()),
                ..Judged::new("the plan".to_owned(), saved_report::judgement(saved)?)
            };
            account::report(options, self.judge, judged).errors.into_iter().next().map_or(Ok(()), Err)?;
        }
        if saved.drops_notes {
            engine.proxy.drop_notes();
        }
        engine.proxy.note_types(&saved.as_written()?);
        let shown = engine.show_json()?;
        let mut plan = shown.plan()?;
        amend(&mut plan, saved.steering_plan.objects.iter().map(|object| (&object.key, &object.amendments)));
        formats::saved_plan::add_notes(&mut plan, &saved.notes)?;
        formats::saved_plan::add_facts(&mut plan, &saved.facts);
        for (address, names) in &saved.unknown_inputs {
            plan.at(address).into_iter().for_each(|id| plan.add_unknown_inputs(id, names.clone()));
        }
        let is_connected = fresh_facts::connect(engine, self.judge, &mut plan, &saved.steering_plan)?;
        let plan = Arc::new(plan);
        let refuse = |address: &str, why: &str| {
            Err(Failure::new(format!("its steering cannot be enforced: {why}"), "Nothing was changed. Plan again.")
                .at(address))
        };
        let steered = saved.steering_plan.objects.iter().filter(|object| object.edits.needs_proxy());
        let mut steered = steered.map(|object| &object.key.address);
        if let Some(address) = steered.find(|address| !engine.proxy.serves(shown.provider_of(address))) {
            return refuse(address, NOT_PROXIED);
        }
        if let Some(object) = saved.steering_plan.doubtful_object() {
            return refuse(&object.key.address, LOOK_ALIKE);
        }
        let addresses: Vec<&str> = saved.steering_plan.retained().map(|key| key.address.as_str()).collect();
        if let Some(address) = provisioners::first_with_one(&engine.arguments.folder, &addresses)? {
            return refuse(address, HAS_PROVISIONER);
        }
        let in_force = LateRego::new(self.judge, &plan);
        if let Some(missing) = saved.late_rego.iter().find(|name| !in_force.has(name)) {
            let cause =
                format!("the saved plan needs the mandatory {missing} to be asked again, and it is not in force");
            let remedy = "Nothing was changed. Apply it with the configuration that it was planned with.";
            return Err(Failure::new(cause, remedy));
        }
        deferred::check_in_force(self.judge, &saved.guards)?;
        let index = ObjectKey::index(&plan);
        let retained: Vec<_> = saved.steering_plan.retained().filter_map(|key| index.get(key).copied()).collect();
        let guards = real_plan::check_mandatory(self.judge, &plan, &retained)?;
        real_plan::check_kept(self.judge, &plan, &saved.outcomes)?;
        // The file has only the moved plan, in which a guard may no longer find what it objects to.
        let is_new = |name: &&str| saved.moved_under.as_ref().is_some_and(|all| all.iter().all(|one| one != name));
        if let Some(name) = real_plan::mandatory_names(self.judge).find(is_new) {
            let cause = format!("the saved plan moves objects, and was made without the mandatory {name}");
            return Err(Failure::new(cause, "Nothing was changed. Plan again."));
        }
        engine.check_guards(&guards, &shown)?;
        engine.check_guards(&saved.guards, &shown)?;
        if is_connected {
            engine.proxy.restart_providers()?;
        }
        self.approved(saved, &plan, guards, true)
    }

    /// Applies one of our plans, under these guards and its own. `recheck` is false only right after planning.
    pub fn approved(&self, saved: &SavedPlan, plan: &Arc<Plan>, mut guards: Vec<Guard>, recheck: bool) -> Result<u8> {
        let as_written = saved.as_written()?;
        if recheck && let Some(warning) = freshness::recheck(self.judge, &saved.facts, &as_written)? {
            self.engine.display.log("warn", warning);
        }
        guards.extend(saved.guards.iter().cloned());
        let carried = |one: &Carried| {
            CarriedValue::new(one.address.clone(), one.policy.clone(), exact_path(one.path.clone()), one.value.clone())
        };
        let carried: Vec<CarriedValue> = saved.carried.iter().map(carried).collect();
        let code = self.run(
            &saved.steering_plan,
            plan,
            Admission::new(guards, &saved.kept_names, plan, self.judge),
            &carried,
            as_written,
        )?;
        if let Some(held) = saved.held.filter(|_| code == 0).and_then(|count| text::held(count.into())) {
            self.engine.display.log("info", &held);
        }
        Ok(code)
    }

    /// Judges a plan that the engine made alone, and applies it only if it is fine as written.
    pub fn foreign(&self, options: &RunOptions, path: &Path) -> Result<u8> {
        let (engine, judge) = (self.engine, self.judge);
        // A copy, so that what is applied is what was judged.
        files::write(&engine.plan_file(), &files::read(path, formats::LARGEST_INPUT)?)?;
        let shown = engine.show_json().at(path.display())?;
        engine.use_variables_of(&shown.json)?;
        let mut plan = shown.plan()?;
        let is_connected = fresh_facts::connect(engine, judge, &mut plan, &SteeringPlan::default())?;
        let plan = Arc::new(plan);
        let judgement = real_plan::judge_unsteered(judge, plan.clone())?;
        if is_connected {
            engine.proxy.restart_providers()?;
        }
        let guards = deferred::guards(judge, &judgement);
        engine.check_guards(&guards, &shown)?;
        let report = account::report(options, judge, engine.judged(path.display().to_string(), &shown.json, judgement));
        if !engine.display.is_json {
            output::styled(|out| out.write_all(presentation::decisions(&report).as_bytes()))?;
        }
        match report.verdict() {
            Verdict::Pass => {
                self.run(&SteeringPlan::default(), &plan, Admission::new(guards, &[], &plan, judge), &[], shown.plan()?)
            }
            Verdict::Steer => {
                let out = format!("-out={}", path.strip_prefix(&engine.arguments.folder).unwrap_or(path).display());
                let remedy =
                    format!("Nothing was changed. Plan again with `diffwarden {}`.", engine.advised(&["plan", &out]));
                Err(Failure::new("it needs steering, and a plan that the engine made alone cannot be steered", remedy)
                    .at(path.display()))
            }
            Verdict::Veto | Verdict::Error => {
                engine.display.fail(&account::reasons_to_stop(&report));
                Ok(1)
            }
        }
    }

    /// A plan does not show a `moved` block whose old object is gone, so a renamed resource would lose its carried values.
    /// A targeted plan does not show whether an address is still in the code.
    fn check_renames(&self, plan: &Plan) -> Result<()> {
        let successor = |value: &CarriedValue| {
            let type_name = segments(split(&value.address).1).next()?.name;
            let is_new = |id: &ChangeId| {
                plan[*id].action == Action::Create && self.judge.carried.resumed_by(&plan[*id]).is_empty()
            };
            plan.of_type(type_name).iter().copied().find(is_new)
        };
        let mut gone = self.judge.carried.all().filter(|value| plan.at(&value.address).is_none());
        let Some((value, id)) = gone.find_map(|value| Some((value, successor(value)?))) else { return Ok(()) };
        let CarriedValue { address, path, value, .. } = value;
        let cause =
            format!("it may be the former {address}, whose replacement stopped while carrying over {path} = {value}");
        let remedy = format!(
            "Nothing was changed. Finish that replacement first, under its old address. If you no longer want it, delete {}*.json, and pass no --carried.",
            self.engine.record_stem().display()
        );
        Err(Failure::new(cause, remedy).at(&plan[id].address))
    }

    fn run(
        &self,
        steering: &SteeringPlan,
        plan: &Arc<Plan>,
        admission: Admission,
        carried: &[CarriedValue],
        as_written: Plan,
    ) -> Result<u8> {
        let (engine, retained) = (self.engine, Retained::of(steering, plan));
        let applying = Arc::new(ApplyPhase::new(steering.clone(), plan, &as_written, admission, self.judge));
        // A plan of everything shows which addresses have left the code for good.
        let is_whole = engine.has_planned && engine.arguments.only(&NARROW_A_PLAN).is_empty();
        self.check_renames(plan)?;
        let carrying = self.records.begin(carried, &as_written, || stored_state::lineage(engine))?;

        engine.proxy.enter(Phase::Applying(applying.clone()));
        let mut command = engine.command("apply");
        engine.proxy.detach_nested_engines(&mut command);
        command.args(["-json", "-input=false"]).args(&self.flags).arg(engine.plan_file());
        engine.proxy.note_arguments(&command);
        let mut progress = Progress::default();
        let ended = engine.supervisor.run_reading(&mut command, |line| {
            progress.follow(Event::parse(line), engine, &applying, &retained);
        });

        // The engine refuses a stale plan, and what that plan says of an address is then no news.
        let was_accepted = progress.summary.is_some() || !progress.unfinished.is_empty();
        let is_resumed = |address: &str| as_written.at(address).map(|id| lacks_old_object(&as_written[id]));
        let is_unfinished = |address: &str| {
            let has_no_object = progress.unfinished.contains(address) || is_resumed(address) == Some(true);
            was_accepted && has_no_object && !progress.created.contains(address)
        };
        let is_obsolete = |address: &str| {
            let has_no_use = is_resumed(address).map_or(is_whole, |is_resumed| !is_resumed);
            progress.created.contains(address) || (was_accepted && has_no_use)
        };
        let mut failures = carrying.end(is_unfinished, is_obsolete);
        let failed: Vec<_> = progress.failed.iter().filter_map(|address| as_written.at(address)).collect();
        failures.extend(account::advice(self.judge, as_written, &failed));
        engine.display.fail(&failures);
        // A wrapper may have turned a failure into a success.
        let code = exit_code(ended?).max(progress.has_errors.into());
        if let Some(summary) = progress.summary.filter(|_| !engine.display.is_json) {
            print_ending(engine, &summary, progress.has_outputs).ok();
        }
        Ok(if code == 0 { self.report_breach(&applying) } else { code })
    }

    /// The exit code of an apply that the engine has finished.
    fn report_breach(&self, applying: &ApplyPhase) -> u8 {
        const COMPUTED: &str = "values that were computed during this apply";
        let display = &self.engine.display;
        let cause = match applying.admission.breach() {
            Ok(None) => return 0,
            Ok(Some(Breach { policy, fails: false })) => {
                let warning =
                    format!("warning: the mandatory {policy} would have vetoed a plan that showed the {COMPUTED}.");
                display.log("warn", &warning);
                return 0;
            }
            Ok(Some(Breach { policy, fails: true })) => format!("the mandatory {policy} vetoes {COMPUTED}"),
            Err(_) => format!("the mandatory Rego failed on {COMPUTED}"),
        };
        display.fail(&[Failure::new(cause, "Every change was made. Plan again to see the message.")]);
        1
    }
}

impl Progress {
    fn follow(&mut self, event: Event, engine: &EngineCommands<'_>, applying: &ApplyPhase, retained: &Retained) {
        let (address, action) = (event.text("/hook/resource/addr").to_owned(), event.text("/hook/action"));
        let (is_create, sends_an_object) = (action == "create", matches!(action, "create" | "update" | "read"));
        self.has_errors |= event.is_error();
        if event.kind() != "log" {
            applying.twins.note_event();
        }
        match event.kind() {
            "apply_start" => {
                if sends_an_object {
                    applying.announce(&address, is_create);
                }
                self.unfinished.insert(address);
            }
            "apply_complete" if sends_an_object => {
                applying.complete(&address, (event.text("/hook/id_key"), event.text("/hook/id_value")));
                self.created.extend(is_create.then_some(address));
            }
            "apply_errored" => self.failed.push(address),
            "outputs" => self.has_outputs = event.0["outputs"].as_object().is_some_and(|outputs| !outputs.is_empty()),
            // After our own passes, the user has seen these.
            "version" | "planned_change" if engine.has_planned => return,
            _ => {}
        }
        let event = retained.in_event(event).less_retained(applying.retained_so_far());
        if event.kind() == "change_summary" && event.text("/changes/operation") != "plan" {
            self.summary = Some(event.text("/@message").to_owned());
        }
        engine.display.show(&event);
    }
}

fn print_ending(engine: &EngineCommands<'_>, summary: &str, has_outputs: bool) -> Result<()> {
    // The engine words the end of a saved plan as an apply, whatever its mode.
    let summary = match summary.split_once("0 added, 0 changed, ").filter(|_| engine.arguments.is_on("destroy")) {
        Some((_, destroyed)) => format!("Destroy complete! Resources: {destroyed}"),
        None => summary.to_owned(),
    };
    let style = anstyle::AnsiColor::Green.on_default().bold();
    output::styled(|out| writeln!(out, "\n{style}{summary}{style:#}"))?;
    if has_outputs && !engine.arguments.is_on("destroy") {
        let state = engine.arguments.value("state-out").or(engine.arguments.value("state"));
        let state = Vec::from_iter(state.map(|file| format!("-state={file}")));
        let flags = [engine.arguments.only(&["no-color"]), state, engine.variables_for("output")].concat();
        let (_, outputs) = engine.supervisor.capture(engine.command("output").args(flags))?;
        output::styled(|out| write!(out, "\n{style}Outputs:{style:#}\n\n{}", String::from_utf8_lossy(&outputs)))?;
    }
    Ok(())
}
