//! Applies a plan with its decisions in force.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::plan::Plan;

use super::driver::{Driver, cannot_show};
use super::events::Event;
use super::retained::Retained;
use crate::cli::options::Options;
use crate::cli::output;
use crate::engine::terraform::proxy::script::Script;
use crate::engine::terraform::proxy::{Applying, Phase};
use crate::engine::terraform::saved_plan::SavedPlan;
use crate::failure::{Failure, Result};
use crate::judge::Judge;
use crate::process::exit_code;
use crate::report::Verdict;
use crate::steering::{Key, account, freshness, presentation};
use crate::{files, input};

/// The flags of planning mode are in the plan file; these say how to carry it out.
pub const FOR_APPLY: [&str; 7] = ["backup", "deprecation", "lock", "lock-timeout", "parallelism", "state", "state-out"];

/// Applies one of our plans, whose engine file is in place. `recheck` is false only right after planning.
pub fn saved(driver: &Driver<'_>, judge: &Judge, saved: &SavedPlan, flags: &[String], recheck: bool) -> Result<u8> {
    let as_written = saved.as_written()?;
    if recheck && let Some(warning) = freshness::recheck(judge, &saved.facts, &as_written)? {
        driver.display.show(&Event::ours("warn", "log", warning));
    }
    run(driver, judge, saved.script.clone(), as_written, flags)
}

/// A saved plan is not judged again, except by mandatory policies: it may have been made without them.
pub fn check_mandatory(driver: &Driver<'_>, judge: &Judge, script: &Script) -> Result<()> {
    if !judge.roster.policies.iter().any(|policy| policy.mandate.mandatory) {
        return Ok(());
    }
    let json = driver.show_json(&driver.plan_file(), false)?.ok_or_else(|| cannot_show(driver.program))?;
    let judgement = judge.judge(Arc::new(input::one_plan(&json)?));
    judgement.errors.first().cloned().map_or(Ok(()), Err)?;
    let treatments: foldhash::HashMap<_, _> =
        script.objects.iter().map(|object| (&object.key, &object.treatment)).collect();
    for (&id, ruling) in &judgement.rulings {
        let (change, outcome) = (&judgement.plan[id], &ruling.outcome);
        let treatment = treatments.get(&Key::of(change));
        let is_frozen = |decision: &Decision| match (decision.kind, treatment) {
            (Kind::Warn, _) => true,
            (Kind::Retain, Some(treatment)) => treatment.is_retained,
            (Kind::Set, Some(treatment)) => treatment.new.iter().any(|set| Some(set.path()) == decision.path.as_ref()),
            _ => false,
        };
        let binds = |decision: &&Decision| decision.mandatory && !is_frozen(decision);
        if let Some(decision) = outcome.decisions.iter().find(binds) {
            let cause = format!(
                "the saved plan was made without the {} of the mandatory {}: {}",
                decision.kind, decision.policy, decision.reason
            );
            return Err(Failure::new(cause, "Nothing was changed. Plan again.").at(&change.address));
        }
    }
    Ok(())
}

/// Judges a plan that the engine made alone, and applies it only if it is fine as written.
pub fn foreign(driver: &Driver<'_>, options: &Options, judge: &Judge, path: &Path, flags: &[String]) -> Result<u8> {
    // A copy, so that what is applied is what was judged.
    files::write(&driver.plan_file(), &files::read(path, input::LARGEST_INPUT)?)?;
    let json =
        driver.show_json(&driver.plan_file(), false)?.ok_or_else(|| cannot_show(driver.program).at(path.display()))?;
    let judgement = judge.judge(Arc::new(input::one_plan(&json)?));
    let report = account::report(options, judge, driver.judged(path.display().to_string(), &json, judgement));
    if !driver.display.is_json {
        output::styled(|out| out.write_all(presentation::decisions(&report).as_bytes()))?;
    }
    match report.verdict() {
        Verdict::Pass => run(driver, judge, Script::default(), input::one_plan(&json)?, flags),
        Verdict::Steer => {
            let remedy =
                format!("Nothing was changed. Plan again with `diffwarden {} plan -out=FILE`.", driver.program.name);
            Err(Failure::new("it needs steering, and a plan that the engine made alone cannot be steered", remedy)
                .at(path.display()))
        }
        Verdict::Veto | Verdict::Error => {
            driver.display.fail(&account::objections(&report));
            Ok(1)
        }
    }
}

fn run(driver: &Driver<'_>, judge: &Judge, script: Script, as_written: Plan, flags: &[String]) -> Result<u8> {
    let retained = Retained::of(&script);
    let applying = Arc::new(Applying::new(script));
    driver.proxy.enter(Phase::Applying(applying.clone()));
    let (mut failed, mut summary, mut has_outputs) = (Vec::new(), None, false);
    let mut command = driver.command("apply");
    command.args(["-json", "-input=false"]).args(flags).arg(driver.plan_file());
    let status = driver.supervisor.run_reading(&mut command, |line| {
        let event = Event::parse(line);
        let address = event.text("/hook/resource/addr");
        match event.kind() {
            "apply_start" if event.text("/hook/action") == "create" => applying.announce_create(address),
            "apply_errored" => failed.extend(as_written.at(address)),
            "outputs" => has_outputs = event.0["outputs"].as_object().is_some_and(|outputs| !outputs.is_empty()),
            // After our own passes, the user has seen these.
            "version" | "planned_change" if driver.version.is_some() => return,
            _ => {}
        }
        let event = retained.in_event(event).less_retained(applying.retained_so_far());
        if event.kind() == "change_summary" && event.text("/changes/operation") != "plan" {
            summary = Some(event.text("/@message").to_owned());
        }
        driver.display.show(&event);
    })?;
    if !failed.is_empty() {
        driver.display.fail(&account::advice(judge, as_written, &failed));
    }
    if let Some(summary) = summary.filter(|_| !driver.display.is_json) {
        print_ending(driver, &summary, has_outputs).ok();
    }
    Ok(exit_code(status))
}

fn print_ending(driver: &Driver<'_>, summary: &str, has_outputs: bool) -> Result<()> {
    // The engine words the end of a saved plan as an apply, whatever its mode.
    let summary = match summary.split_once("0 added, 0 changed, ").filter(|_| driver.arguments.is_on("destroy")) {
        Some((_, destroyed)) => format!("Destroy complete! Resources: {destroyed}"),
        None => summary.to_owned(),
    };
    let style = anstyle::AnsiColor::Green.on_default().bold();
    output::styled(|out| writeln!(out, "\n{style}{summary}{style:#}"))?;
    if has_outputs {
        let flags = [driver.arguments.only(&["no-color", "state"]), driver.variables_for("output")].concat();
        let (_, outputs) = driver.supervisor.capture(driver.command("output").args(flags))?;
        output::styled(|out| write!(out, "\n{style}Outputs:{style:#}\n\n{}", String::from_utf8_lossy(&outputs)))?;
    }
    Ok(())
}
