//! `diffwarden pulumi`

mod arguments;
mod driver;
mod planner;

use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;

use diffwarden_core::plan::Action;

use self::arguments::{Arguments, Subcommand};
use self::driver::Driver;
use self::planner::{Diagnostic, Passes};
use super::proxy::{Gate, Proxy, Session};
use super::read;
use crate::cli::options::Options;
use crate::cli::output;
use crate::failure::{Failure, Result};
use crate::process::{Program, Supervisor, exit_code};
use crate::report::printable::printable;
use crate::report::{Judged, Report};
use crate::steering::{Converged, Ledger, account, converge, freshness, presentation};
use crate::sync::lock;

/// Returns the engine's exit code, or 1 for a veto or an error of ours.
pub fn run(options: &Options, words: &[OsString]) -> u8 {
    let attempt = || {
        let program = Program::find("pulumi")?;
        let Some(arguments) = Arguments::parse(words)? else { return Err(program.pass_through(words)) };
        match arguments.value("color") {
            Some("never") => anstream::ColorChoice::Never.write_global(),
            Some("always") => anstream::ColorChoice::Always.write_global(),
            _ => {}
        }
        let supervisor = Supervisor::new()?;
        let proxy = Proxy::start(&supervisor, &program.path)?;
        steer(&Driver { program: &program, arguments: &arguments, supervisor: &supervisor, proxy }, options)
    };
    attempt().unwrap_or_else(|failure| {
        account::report_failure(options, &failure);
        output::complain(&[failure]);
        1
    })
}

fn steer(driver: &Driver<'_>, options: &Options) -> Result<u8> {
    let arguments = driver.arguments;
    let judge = Arc::new(options.judge(&options.config_file(&arguments.folder())?)?);
    let will_apply = arguments.subcommand != Subcommand::Preview && !arguments.is_on("preview-only");
    let is_confirmed =
        std::env::var("PULUMI_SKIP_CONFIRMATIONS").is_ok_and(|value| matches!(value.as_str(), "1" | "true"));
    let asks = will_apply && !is_confirmed && !arguments.is_on("yes") && !arguments.is_on("skip-preview");
    if asks && (arguments.is_on("non-interactive") || arguments.is_on("json")) {
        return Err(Failure::new("the run needs approval, and is not interactive", "Pass --yes or --skip-preview."));
    }
    let state = asks.then(|| driver.state_digest()).transpose()?;

    writeln!(anstream::stderr(), "Previewing with diffwarden's policies...").ok();
    let mut passes = Passes::new(driver, will_apply);
    let Some(Converged { ledger, steered, judgement }) = converge(&judge, &mut passes)? else {
        show_diagnostics(&passes.preview.diagnostics);
        account::report_failure(options, &account::engine_failure());
        return Ok(passes.exit_code.max(1));
    };
    let judged = Judged::new("the preview".to_owned(), judgement);
    let judged = Judged { text: passes.as_written.clone(), folder: Some(arguments.folder()), ..judged };
    let report = account::report(options, &judge, judged);
    let shown =
        if report.all_errors().is_empty() { show_preview(driver, &report, &ledger, &passes, will_apply)? } else { 0 };
    let objections = account::objections(&report);
    output::complain(&objections);
    if !objections.is_empty() || !will_apply || shown != 0 {
        return Ok(if objections.is_empty() { shown } else { 1 });
    }

    if arguments.is_on("expect-no-changes")
        && steered.ids().any(|id| !matches!(steered[id].action, Action::NoOp | Action::Read))
    {
        return Err(Failure::new("no changes were expected but changes were proposed", "Nothing was changed."));
    }
    if let Some(state) = state {
        let noun = if arguments.subcommand == Subcommand::Destroy { "destroy" } else { "update" };
        if !presentation::is_approved(driver.supervisor, &format!("Do you want to perform this {noun}?"))? {
            return Err(Failure::new(
                format!("confirmation declined, not proceeding with the {noun}"),
                "Nothing was changed.",
            ));
        }
        if driver.state_digest()? != state {
            return Err(Failure::new(
                "the stack's state has changed since the preview",
                "Nothing was changed. Run the command again.",
            ));
        }
        if let Some(warning) = freshness::recheck(&judge, &freshness::facts_behind(&judge, &steered), &steered)? {
            say(arguments, &format!("{warning}\n"))?;
        }
    }
    apply(driver, ledger, Gate { judge, steps: passes.preview.steps, plan: steered })
}

/// The engine's own display takes a run of its own, so before a real run it is shown only for `--diff`.
fn show_preview(
    driver: &Driver<'_>,
    report: &Report,
    ledger: &Ledger,
    passes: &Passes<'_>,
    will_apply: bool,
) -> Result<u8> {
    let arguments = driver.arguments;
    let is_brief = will_apply && arguments.is_on("skip-preview");
    let mut code = 0;
    let text = if !will_apply || (arguments.is_on("diff") && !is_brief) {
        driver.proxy.enter(Session::new(ledger.clone(), None));
        code = exit_code(driver.supervisor.run(&mut driver.preview(if will_apply {
            &["event-log", "json"]
        } else {
            &[]
        }))?);
        driver.tidy_home()?;
        presentation::decisions(report)
    } else if is_brief {
        presentation::decisions(report)
    } else {
        show_diagnostics(&passes.preview.diagnostics);
        presentation::whole_plan(report)
    };
    say(arguments, &text)?;
    Ok(code)
}

fn apply(driver: &Driver<'_>, ledger: Ledger, gate: Gate) -> Result<u8> {
    let (judge, steps) = (gate.judge.clone(), gate.steps.clone());
    let session = driver.proxy.enter(Session::new(ledger, Some(gate)));
    let status = driver.supervisor.run(&mut driver.real_run())?;
    driver.tidy_home().map_err(|failure| output::complain(&[failure])).ok();

    let mut retained = lock(&session.retained).clone();
    retained.sort();
    let lines: String = retained.iter().map(|urn| format!("    {}\n", printable(urn))).collect();
    if !retained.is_empty() {
        say(
            driver.arguments,
            &format!(
                "\nOf what the engine counts as deleted, {} retained: dropped from the state, not deleted.\n{lines}",
                are(retained.len())
            ),
        )
        .ok();
    }
    let failed = lock(&session.failed_deletes).clone();
    if !failed.is_empty() {
        let plan = read::plan(steps, true, false)?;
        let ids: Vec<_> = failed.iter().filter_map(|urn| plan.at(urn)).collect();
        output::complain(&account::advice(&judge, plan, &ids));
    }
    Ok(exit_code(status))
}

fn are(count: usize) -> String {
    format!("{count} {}", if count == 1 { "is" } else { "are" })
}

/// Standard output belongs to the engine's JSON, where the user asked for that.
fn say(arguments: &Arguments, text: &str) -> Result<()> {
    if arguments.is_on("json") || arguments.value("output") == Some("json") {
        write!(anstream::stderr(), "{text}").ok();
        return Ok(());
    }
    output::styled(|out| out.write_all(text.as_bytes()))
}

fn show_diagnostics(diagnostics: &[Diagnostic]) {
    for Diagnostic { urn, message, severity } in diagnostics.iter().filter(|diagnostic| diagnostic.severity != "debug")
    {
        let place = if urn.is_empty() { String::new() } else { format!("{urn}:\n  ") };
        let label = if message.contains(severity.as_str()) || severity.starts_with("info") {
            String::new()
        } else {
            format!("{severity}: ")
        };
        writeln!(anstream::stderr(), "{place}{label}{}", message.trim_end()).ok();
    }
}
