//! `diffwarden terraform` and `diffwarden tofu`

mod apply;
mod arguments;
mod code_files;
mod constraints;
mod decision_checks;
mod display;
mod encryption;
mod engine;
mod events;
mod exposure;
mod flags;
mod fresh_facts;
mod key_module;
mod moved_state;
mod observing;
mod plan;
mod plan_file;
mod planner;
mod prompt;
mod provisioners;
mod retained;
mod saved_report;
mod shown;
mod state_file;
mod stored_state;
mod stranding;
mod subcommands;
mod terragrunt;
mod version;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diffwarden_judge::Judge;
use diffwarden_judge::options::RunOptions;
use diffwarden_run::process::{Program, Supervisor, exit_code};
use diffwarden_run::steering::carried::Records;
use diffwarden_run::steering::{account, presentation, unjudged};
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;
use diffwarden_support::output;
use diffwarden_support::printable::printable;

use self::apply::Apply;
use self::arguments::{Arguments, Subcommand};
use self::display::Display;
use self::engine::EngineCommands;
use self::retained::Retained;
use self::subcommands::Route;
use super::proxy::Phase;
use super::saved_plan::{self, SavedFile, SavedPlan};

/// Returns the engine's exit code, or 1 for a veto or an error of ours: 2 means "changes" to the engine.
pub fn run(name: &'static str, options: &RunOptions, words: &[OsString]) -> u8 {
    let mut display = Display::default();
    attempt(name, options, words, &mut display).unwrap_or_else(|failure| {
        account::report_failure(options, &failure);
        display.fail(&[failure]);
        1
    })
}

fn attempt(name: &'static str, options: &RunOptions, words: &[OsString], display: &mut Display) -> Result<u8> {
    let program = Program::find(name)?;
    let (mut arguments, subcommand) = read_command_line(&program, options, words)?;
    let written = arguments.out_file();
    // It comes first, since reporting any failure would do the harm.
    if let Err(failure) = options.check_no_overwrite(arguments.named_files().iter().chain(&written)) {
        display.fail(&[failure]);
        return Ok(1);
    }
    if !arguments.only_reads() && options.observes()? {
        if !arguments.plan_file.as_deref().is_some_and(saved_plan::is_ours) {
            observe(&program, &arguments, options)?;
            return Err(program.pass_through(words));
        }
        output::note("This plan was saved with its decisions, so they are in force although the run is observed.");
    }
    // Our `destroy` is a `plan` and an `apply`, so the script would take it for the wrong command.
    if subcommand == "destroy" && ["apply", "destroy"].iter().any(|word| program.is_a_script_that_names(word)) {
        let cause = "this wrapper may treat `destroy` in a way of its own";
        let remedy = "Nothing was changed. Have the wrapper call diffwarden, and not the other way round.";
        return Err(Failure::new(cause, remedy).at(program.path.display()));
    }
    let shown = if arguments.only_reads() { read_saved(&arguments)? } else { None };
    if arguments.only_reads() && shown.is_none() {
        return Err(program.pass_through(words));
    }
    display.is_plain = arguments.is_on("no-color");
    if display.is_plain {
        anstream::ColorChoice::Never.write_global();
    }
    display.is_json = arguments.is_on("json") && !arguments.only_reads();
    display.is_concise = arguments.is_on("concise");
    display.compacts_warnings = arguments.is_on("compact-warnings");
    display.json_file = open_json_file(&arguments)?;
    let supervisor = Supervisor::new(&program, format!("{name} force-unlock ID"))?;
    let ended = arguments.copy_pipes(&supervisor).and_then(|()| {
        let saved = if shown.is_some() { shown } else { read_saved(&arguments)? };
        dispatch(&program, &arguments, &supervisor, display, options, saved)
    });
    // The next job of a pipeline must not find an earlier plan in the place of the one that was refused.
    if let Some(file) = written.filter(|_| arguments.subcommand == Subcommand::Plan && !matches!(ended, Ok(0 | 2))) {
        saved_plan::remove_earlier(&file).unwrap_or_else(|failure| display.fail(&[failure]));
    }
    ended
}

/// Returns only for a command that runs behind the proxy. For any other, this process becomes the engine.
fn read_command_line<'a>(
    program: &Program,
    options: &RunOptions,
    words: &'a [OsString],
) -> Result<(Arguments, &'a OsString)> {
    let help = |subcommand: &str| match program.command().args([subcommand, "-help"]).output() {
        Ok(printed) => String::from_utf8_lossy(&[printed.stdout, printed.stderr].concat()).into_owned(),
        Err(_) => String::new(),
    };
    let from_variables =
        || ["TF_CLI_ARGS_", "TF_CLI_ARGS"].map(|name| std::env::var(name).unwrap_or_default()).join(" ");
    let at = match subcommands::route(words, from_variables)? {
        Route::Proxied(at) => at,
        Route::PassesThrough(words) => return Err(program.pass_through(&words)),
        Route::Unjudged(_) if options.observes()? => return Err(program.pass_through(words)),
        Route::Unjudged(subcommand) => {
            let home = home(options, &subcommands::working_folder(words))?;
            unjudged::allow(options, &home, &format!("{} {subcommand}", program.name))?;
            return Err(program.pass_through(words));
        }
    };
    let arguments = Arguments::parse(words, at, help)?.ok_or_else(|| program.pass_through(words))?;
    Ok((arguments, &words[at]))
}

fn read_saved(arguments: &Arguments) -> Result<Option<SavedFile>> {
    // `show` also takes a state, and the engine has better words for a missing file.
    arguments.plan_file.as_deref().filter(|file| file.is_file()).map_or(Ok(None), SavedFile::read)
}

/// Fails only where the engine must not be run at all.
fn observe(program: &Program, arguments: &Arguments, options: &RunOptions) -> Result<()> {
    if arguments.subcommand == Subcommand::Refresh {
        return Ok(());
    }
    let home = home(options, &arguments.folder).unwrap_or_else(|_| arguments.folder.clone());
    let plan = |supervisor: &Supervisor| observing::plan(program, arguments, supervisor);
    diffwarden_run::observing::observe(program, options, [&home, &arguments.folder], plan)
}

fn open_json_file(arguments: &Arguments) -> Result<Option<File>> {
    let Some(path) = arguments.value("json-into").map(|file| arguments.folder.join(file)) else { return Ok(None) };
    if arguments.is_on("json") {
        return Err(Failure::new("-json and -json-into exclude each other", "Remove one."));
    }
    let opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
    opened.map(Some).map_err(|error| files::unwritable(error).at(path.display()))
}

/// The folder from which the configuration is searched.
fn home(options: &RunOptions, working_folder: &Path) -> Result<PathBuf> {
    if options.config.file.is_some() { Ok(working_folder.to_owned()) } else { terragrunt::unit_or(working_folder) }
}

fn dispatch(
    program: &Program,
    arguments: &Arguments,
    supervisor: &Supervisor,
    display: &Display,
    options: &RunOptions,
    saved: Option<SavedFile>,
) -> Result<u8> {
    let mut judge = options.judge(&options.config.config_file(&home(options, &arguments.folder)?)?)?;
    let mut engine = EngineCommands::new(program, arguments, supervisor, display, &judge)?;
    if arguments.subcommand == Subcommand::Refresh {
        return refresh(&engine);
    }
    let saved = match saved {
        Some(SavedFile::Encrypted(encrypted)) => {
            let file = arguments.plan_file.clone().unwrap_or_default();
            Some(encryption::open(&engine, &encrypted).at(file.display())?)
        }
        Some(SavedFile::Plain(saved)) => Some(*saved),
        None => None,
    };
    if let Some(saved) = &saved {
        files::write(&engine.plan_file(), &saved.engine_plan)?;
        engine.use_variables_of(saved.as_written.get())?;
        if arguments.only_reads() {
            return show(&engine, saved);
        }
    }
    output::note(&judge.policy_set.name_files());
    judge.asks_again = true;
    let records = Records::open(engine.record_stem(), &mut judge, || stored_state::lineage(&engine))?;
    let judge = Arc::new(judge);
    // The engine has its own words for a flag that does not go with a plan file.
    let flags = arguments.except(&["json", "json-into", "input"]);
    let apply = |engine| Apply { engine, judge: &judge, records: &records, flags };
    match (arguments.subcommand, &saved, &arguments.plan_file) {
        (Subcommand::Apply, Some(saved), _) => apply(&engine).saved(options, saved),
        (Subcommand::Apply, None, Some(path)) => apply(&engine).foreign(options, path),
        (Subcommand::Apply, None, None) => plan_and_apply(&mut engine, options, &judge, &records),
        _ => plan_only(&mut engine, options, &judge),
    }
}

fn plan_only(engine: &mut EngineCommands<'_>, options: &RunOptions, judge: &Arc<Judge>) -> Result<u8> {
    let Some(made) = plan::make(engine, options, judge)? else { return Ok(1) };
    let arguments = engine.arguments;
    let is_held = options.fails_on_held && made.saved.held.is_some();
    if is_held && !arguments.is_on("detailed-exitcode") {
        engine.display.fail(&[account::held_failure()]);
        return Ok(1);
    }
    if let Some(file) = arguments.value("out").filter(|file| !file.is_empty()) {
        let is_encrypted = encryption::is_encrypted(&made.saved.engine_plan);
        let bytes = if is_encrypted {
            encryption::seal(engine, &made.saved)?
        } else {
            plan_file::with_signpost(made.saved.to_bytes()?, engine.program.name)
        };
        arguments.out_file().iter().try_for_each(|file| files::write(file, &bytes))?;
        if !engine.display.is_json {
            // The key may come from a variable. The value of a `-var` is not repeated, since it may be that key.
            let files = if is_encrypted { arguments.only(&["var-file"]) } else { Vec::new() };
            let words: Vec<&str> =
                ["apply"].into_iter().chain(files.iter().map(String::as_str)).chain([file]).collect();
            let with =
                if is_encrypted && arguments.value("var").is_some() { ", with any -var that decrypts it" } else { "" };
            let (rule, command) = ("─".repeat(77), engine.advised(&words));
            let advice = format!("To perform exactly these actions, run{with}:\n    diffwarden {command}");
            output::plain(|out| writeln!(out, "\n{rule}\n\nSaved the plan to: {file}\n\n{advice}"))?;
        }
    }
    Ok(if (made.has_changes || is_held) && arguments.is_on("detailed-exitcode") { 2 } else { 0 })
}

fn plan_and_apply(
    engine: &mut EngineCommands<'_>,
    options: &RunOptions,
    judge: &Arc<Judge>,
    records: &Records,
) -> Result<u8> {
    let arguments = engine.arguments;
    if let Some(flag) = arguments.only(&["out", "detailed-exitcode", "generate-config-out"]).first() {
        return Err(Failure::new(format!("{flag} is a flag of `plan` only"), "Remove it."));
    }
    let Some(made) = plan::make(engine, options, judge)? else { return Ok(1) };
    let asks = made.has_changes && !arguments.is_on("auto-approve");
    if asks {
        if !arguments.may_ask() {
            let cause = "the plan needs approval, and input is switched off";
            return Err(Failure::new(cause, "Pass -auto-approve, or apply a saved plan."));
        }
        let is_destroy = arguments.is_on("destroy");
        let deed = match arguments.is_on("refresh-only") {
            true => "want to update the state to reflect these detected changes",
            false if is_destroy => "really want to destroy all resources",
            false => "want to perform these actions",
        };
        let workspace = Some(engine.proxy.workspace()).filter(|name| name != "default");
        let place = workspace.map(|name| format!(" in workspace {name:?}")).unwrap_or_default();
        if presentation::ask(engine.supervisor, &format!("Do you {deed}{place}?"), "")? != "yes" {
            output::plain(|out| writeln!(out, "{} cancelled.", if is_destroy { "Destroy" } else { "Apply" }))?;
            return Ok(1);
        }
    }
    engine.proxy.restart_providers()?;
    let flags = [arguments.for_step(|usage| usage.is_for_apply), engine.variables_for("apply")].concat();
    Apply { engine, judge, records, flags }.approved(&made.saved, &made.steered, Vec::new(), asks)
}

/// It changes no real object, so nothing is judged. It goes through the proxy for the notes' sake.
fn refresh(engine: &EngineCommands<'_>) -> Result<u8> {
    constraints::check(engine)?;
    engine.proxy.enter(Phase::Refreshing);
    engine.supervisor.run(engine.command("refresh").args(engine.arguments.except(&["json-into"]))).map(exit_code)
}

fn show(engine: &EngineCommands<'_>, saved: &SavedPlan) -> Result<u8> {
    let arguments = engine.arguments;
    if arguments.subcommand == Subcommand::Graph {
        let mut graph = engine.command("graph");
        graph.args(arguments.except(&["json-into"])).arg("-plan").arg(engine.plan_file());
        return engine.supervisor.run(&mut graph).map(exit_code);
    }
    let as_written = saved.as_written()?;
    engine.proxy.note_types(&as_written);
    let retained = Retained::of(&saved.steering_plan, &as_written);
    if let Some(mut file) = engine.display.json_file.as_ref() {
        let json = retained.in_json(format!("{}\n", engine.show_engines_json()?.json).into_bytes());
        file.write_all(&json).map_err(|error| files::unwritable(error).at("-json-into"))?;
    }
    let decisions: String = saved.decisions.lines().map(|line| format!("{}\n", printable(line))).collect();
    let flags = arguments.except(&["json-into", "var", "var-file"]);
    engine.print_plan(&flags, &retained, &decisions, saved.held.map_or(0, usize::from))?;
    Ok(0)
}
