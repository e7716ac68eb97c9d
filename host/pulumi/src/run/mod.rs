//! `diffwarden pulumi`

mod arguments;
mod command;
mod diagnostics;
mod engine;
mod observing;
mod passphrase;
mod planner;
mod refresh;
mod ride_along;
mod state_changes;
mod stranding;
mod terminal;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use diffwarden_formats::pulumi as preview;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Report, text};
use diffwarden_judge::{CarriedValue, Judge, lacks_old_object};
use diffwarden_run::observing::observe;
use diffwarden_run::process::{Program, Supervisor, exit_code};
use diffwarden_run::steering::admission::Admission;
use diffwarden_run::steering::carried::Records;
use diffwarden_run::steering::{
    Converged, RunDecisions, account, converge, freshness, names_to_keep, presentation, real_plan, unjudged,
};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use diffwarden_support::output;
use diffwarden_support::printable::printable;
use diffwarden_support::sync::lock;
use serde::de::IgnoredAny;

use self::arguments::{Arguments, is_set};
use self::command::{Command as EngineCommand, Subcommand};
use self::engine::EngineCommands;
use self::passphrase::Passphrase;
use self::planner::{Pass, PulumiPlanner};
use super::proxy::{ApprovedPreview, Mode, Progress, Proxy};

/// The flags that are about the real run's output and result.
const NOT_BEFORE_A_REAL_RUN: [&str; 4] = ["event-log", "expect-no-changes", "json", "output"];

/// Returns the engine's exit code, or 1 for a veto or an error of ours.
pub fn run(options: &RunOptions, words: &[OsString]) -> u8 {
    attempt(options, words).unwrap_or_else(|failure| {
        account::report_failure(options, &failure);
        output::print_errors(&[failure]);
        1
    })
}

fn attempt(options: &RunOptions, words: &[OsString]) -> Result<u8> {
    let program = Program::find("pulumi")?;
    let Some(mut arguments) = read_command_line(options, words)? else { return Err(program.pass_through(words)) };
    // It comes first, since reporting any failure would do the harm.
    if let Err(failure) = options.check_no_overwrite(arguments.named_files().iter()) {
        output::print_errors(&[failure]);
        return Ok(1);
    }
    let folder = arguments.folder();
    if options.observes()? {
        if arguments.subcommand != Subcommand::Refresh {
            observe(&program, options, [&folder; 2], |supervisor| {
                observing::preview(&program, &arguments, supervisor)
            })?;
        }
        return Err(program.pass_through(words));
    }
    arguments.check()?;
    match arguments.value("color") {
        Some("never") => anstream::ColorChoice::Never.write_global(),
        Some("always") => anstream::ColorChoice::Always.write_global(),
        _ => {}
    }
    let supervisor = Supervisor::new(&program, "pulumi cancel".to_owned())?;
    arguments.copy_pipes(&supervisor)?;
    terminal::choose_stack(&program, &mut arguments, &supervisor)?;
    let ended = dispatch(&program, &arguments, &supervisor, options);
    // The next job of a pipeline must not find a plan in the place of the one that was refused.
    let saved = arguments.value("save-plan").map(|file| folder.join(file));
    if let Some(file) = saved.filter(|file| !matches!(ended, Ok(0)) && is_saved_plan(file))
        && let Err(error) = std::fs::remove_file(&file)
    {
        output::print_errors(&[files::unwritable(error).at(file.display())]);
    }
    ended
}

fn dispatch(program: &Program, arguments: &Arguments, supervisor: &Supervisor, options: &RunOptions) -> Result<u8> {
    let judge = options.judge(&options.config.config_file(&arguments.folder())?)?;
    let proxy = Proxy::start(supervisor, &program.path, &judge)?;
    let engine = EngineCommands { program, arguments, supervisor, proxy, passphrase: Passphrase::new(supervisor)? };
    match arguments.subcommand {
        Subcommand::Refresh => refresh::run(&engine, &Arc::new(judge)),
        Subcommand::Preview | Subcommand::Up | Subcommand::Destroy => steer(&engine, judge, options),
    }
}

/// None for a command that passes through.
fn read_command_line(options: &RunOptions, words: &[OsString]) -> Result<Option<Arguments>> {
    let mut words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    match EngineCommand::of(&words) {
        EngineCommand::Harmless => Ok(None),
        EngineCommand::Unjudged(_) if options.observes()? => Ok(None),
        EngineCommand::Unjudged(name) => {
            let folder = Arguments::parse(Subcommand::Up, words).folder();
            unjudged::allow(options, &folder, &format!("pulumi {name}")).map(|()| None)
        }
        EngineCommand::Proxied(subcommand, at) => {
            words.remove(at);
            let arguments = Arguments::parse(subcommand, words);
            // A refresh changes no real object, so one that cannot run behind the proxy runs without it.
            if arguments.asks_for_help() || (subcommand == Subcommand::Refresh && arguments.check().is_err()) {
                return Ok(None);
            }
            Ok(Some(arguments))
        }
    }
}

fn is_saved_plan(file: &Path) -> bool {
    let read = || serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(&std::fs::read(file).ok()?).ok();
    file.is_file() && read().is_some_and(|keys| keys.contains_key("manifest"))
}

fn steer(engine: &EngineCommands<'_>, mut judge: Judge, options: &RunOptions) -> Result<u8> {
    let arguments = engine.arguments;
    output::note(&judge.policy_set.name_files());
    judge.asks_again = true;
    let project = arguments.folder().canonicalize().unwrap_or_default();
    let name = format!("diffwarden/carried-{}", &files::sha256(project.as_os_str().as_encoded_bytes())[..16]);
    let records = Records::open(engine.proxy.home.real.join(name), &mut judge, || engine.lineage())?;
    let judge = Arc::new(judge);
    let will_apply = arguments.subcommand != Subcommand::Preview && !arguments.is_on("preview-only");
    let is_confirmed = is_set("PULUMI_SKIP_CONFIRMATIONS");
    let asks = will_apply && !is_confirmed && !arguments.is_on("yes") && !arguments.is_on("skip-preview");
    if asks && (arguments.is_on("non-interactive") || arguments.is_on("json")) {
        return Err(Failure::new("the run needs approval, and is not interactive", "Pass --yes or --skip-preview."));
    }
    if arguments.is_on("strict") && arguments.is_on("skip-preview") {
        return Err(Failure::new("--strict needs a preview", "Remove --skip-preview."));
    }
    let state_digest = || engine.export().map(|state| files::sha256(&state));
    let state = asks.then(state_digest).transpose()?;

    writeln!(anstream::stderr(), "Previewing with diffwarden's policies...").ok();
    let is_destroy = arguments.subcommand == Subcommand::Destroy;
    ride_along::prepare(engine, &judge)?;
    let mut planner = PulumiPlanner::new(engine, &judge);
    let Some(Converged { run_decisions, passes, mut judgement, carried }) = converge(&judge, &mut planner)? else {
        planner.show_diagnostics();
        account::report_failure(options, &account::engine_failure());
        return Ok(planner.exit_code.max(1));
    };
    let Pass { plan: steered, record: last, .. } = &*passes.last;
    let judged_steps = last.judged_steps();
    if will_apply && judgement.errors.is_empty() {
        real_plan::check_lookups(&run_decisions, steered)?;
    }
    stranding::veto_undeclared_replacements(&judge, &mut judgement, &judged_steps, steered)?;
    stranding::veto_what_would_come_too_late(&mut judgement, steered);
    let guards = diffwarden_judge::deferred::guards(&judge, &judgement);
    engine.proxy.ride_along_values.learn_paths(&judgement);
    ride_along::explain_stale_values(engine, &mut judgement);
    let judged = Judged::new("the preview".to_owned(), judgement);
    let judged = Judged { text: Some(passes.first.record.json.clone()), folder: Some(arguments.folder()), ..judged };
    let report = account::report(options, &judge, judged);
    let shown = if report.all_errors().is_empty() {
        show_preview(engine, &report, &run_decisions, &planner, &last.steps, will_apply)?
    } else {
        0
    };
    let mut reasons_to_stop = account::reasons_to_stop(&report);
    reasons_to_stop.extend((options.fails_on_held && !will_apply && report.held() > 0).then(account::held_failure));
    output::print_errors(&reasons_to_stop);
    let code = if reasons_to_stop.is_empty() { shown } else { 1 };
    if code != 0 || !will_apply {
        return Ok(code);
    }

    if let Some(state) = state {
        ask_for_approval(engine, &run_decisions, if is_destroy { "destroy" } else { "update" })?;
        if state_digest()? != state {
            let cause = "the stack's state has changed since the preview";
            return Err(Failure::new(cause, "Nothing was changed. Run the command again."));
        }
        if let Some(warning) = freshness::recheck(&judge, &freshness::facts_behind(&judge, steered), steered)? {
            say(arguments, &format!("{warning}\n"))?;
        }
    }
    if !is_destroy {
        refresh::mend_notes(engine, &judge, &run_decisions, &passes)?;
    }
    let (steps, notes) = ((last.steps.clone(), judged_steps), last.engine_run.notes.clone());
    let admission =
        Admission::new(guards, &names_to_keep(&run_decisions, &passes.first.plan, steered), steered, &judge);
    let approved =
        ApprovedPreview::new(judge.clone(), steps, steered.clone(), admission, notes, engine.proxy.secrecy());
    let code = apply(engine, &run_decisions, &records, &carried, Arc::new(approved), &last.steps)?;
    if let Some(held) = text::held(report.held()).filter(|_| code == 0) {
        say(arguments, &format!("{held}\n")).ok();
    }
    Ok(code)
}

/// Fails unless the user says yes.
fn ask_for_approval(engine: &EngineCommands<'_>, run_decisions: &RunDecisions, noun: &str) -> Result<()> {
    let question = format!("Do you want to perform this {noun}?");
    let declined = format!("confirmation declined, not proceeding with the {noun}");
    loop {
        match &*presentation::ask(engine.supervisor, &question, " 'details' shows the engine's own diff.")? {
            "yes" => return Ok(()),
            "details" => {
                show_engines_preview(engine, run_decisions, engine.preview(&NOT_BEFORE_A_REAL_RUN).arg("--diff"))?
            }
            _ => return Err(Failure::new(declined, "Nothing was changed.")),
        };
    }
}

fn show_engines_preview(
    engine: &EngineCommands<'_>,
    run_decisions: &RunDecisions,
    preview: &mut Command,
) -> Result<u8> {
    engine.proxy.enter(Mode::Previewing, run_decisions);
    let code = exit_code(engine.supervisor.run(preview)?);
    engine.move_new_files_home().map(|_| code)
}

/// The engine's own display takes a run of its own, so before a real run it is shown only for `--diff`.
fn show_preview(
    engine: &EngineCommands<'_>,
    report: &Report,
    run_decisions: &RunDecisions,
    planner: &PulumiPlanner<'_>,
    steps: &[Step],
    will_apply: bool,
) -> Result<u8> {
    let arguments = engine.arguments;
    let is_brief = will_apply && arguments.is_on("skip-preview");
    let mut code = 0;
    let text = if !will_apply || (arguments.is_on("diff") && !is_brief) {
        let mut preview = engine.preview(if will_apply { &NOT_BEFORE_A_REAL_RUN } else { &[] });
        code = show_engines_preview(engine, run_decisions, &mut preview)?;
        presentation::decisions(report) + &text::held(report.held()).map(|held| held + "\n").unwrap_or_default()
    } else if is_brief {
        presentation::decisions(report)
    } else {
        planner.show_diagnostics();
        let of_outputs = state_changes::of_outputs(&planner.event_log(), arguments.is_on("suppress-outputs"));
        let of_state = [state_changes::of_options(steps), of_outputs];
        presentation::whole_plan(report, &of_state.concat())
    };
    say(arguments, &text)?;
    Ok(code)
}

fn apply(
    engine: &EngineCommands<'_>,
    run_decisions: &RunDecisions,
    records: &Records,
    carried: &[CarriedValue],
    approved: Arc<ApprovedPreview>,
    steps: &[Step],
) -> Result<u8> {
    let plan = &approved.plan;
    let carrying = records.begin(carried, plan, || engine.lineage())?;
    let engine_run = engine.proxy.enter(Mode::Applying(approved.clone()), run_decisions);
    let ended = engine.supervisor.run(&mut engine.real_run());
    let is_created = |urn: &str| engine_run.with(urn, |resource| resource.progress) == Progress::Created;
    let is_unfinished = |urn: &str| {
        let Some(change) = plan.at(urn).map(|id| &plan[id]) else { return false };
        match engine_run.with(urn, |resource| resource.progress) {
            Progress::Untouched => lacks_old_object(change),
            Progress::Deleting => lacks_old_object(change) || change.deletes_first(),
            Progress::Created => false,
        }
    };
    // A run that targets other resources shows an object that is gone as unchanged.
    let is_passed_over =
        |step: &&Step| step.op == "same" && step.old_state.as_ref().is_some_and(|old| old.pending_replacement);
    let passed_over: BTreeSet<&str> = steps.iter().filter(is_passed_over).map(|step| step.urn.as_str()).collect();
    let is_obsolete = |urn: &str| {
        is_created(urn) || (plan.at(urn).is_some_and(|id| !lacks_old_object(&plan[id])) && !passed_over.contains(urn))
    };
    output::print_errors(&carrying.end(is_unfinished, is_obsolete));
    engine.move_new_files_home().map_err(|failure| output::print_errors(&[failure])).ok();

    let mut retained = lock(&approved.admission.retained).clone();
    retained.sort();
    if let count @ 1.. = retained.len() {
        let lines: String = retained.iter().map(|urn| format!("    {}\n", printable(urn))).collect();
        let (are, fate) = (if count == 1 { "is" } else { "are" }, "dropped from the state, not deleted");
        let text = format!("\nOf what the engine counts as deleted, {count} {are} retained: {fate}.\n{lines}");
        say(engine.arguments, &text).ok();
    }
    let failed: Vec<&Step> =
        steps.iter().filter(|step| engine_run.with(&step.urn, |resource| resource.has_failed_delete)).collect();
    if !failed.is_empty() {
        let plan = preview::plan(steps.to_vec(), true, false)?;
        let ids: BTreeSet<_> = failed.iter().filter_map(|step| plan.at(&step.urn)).collect();
        output::print_errors(&account::advice(&approved.judge, plan, &Vec::from_iter(ids)));
    }
    ended.map(exit_code)
}

/// Standard output belongs to the engine's JSON, where the user asked for that.
fn say(arguments: &Arguments, text: &str) -> Result<()> {
    if arguments.is_on("json") || arguments.value("output") == Some("json") {
        write!(anstream::stderr(), "{text}").ok();
        return Ok(());
    }
    output::styled(|out| out.write_all(text.as_bytes()))
}
