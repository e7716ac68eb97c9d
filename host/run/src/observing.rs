//! `--observe`: a plan of our own is judged and reported, and then the engine runs exactly as it would alone.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diffwarden_core::plan::Plan;
use diffwarden_formats::Slice;
use diffwarden_judge::moves;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Report, text};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;

use crate::process::{Program, Supervisor};
use crate::steering::account;

/// Fails only if it was interrupted. Whatever else goes wrong is only told, since the engine's run does not depend on it.
///
/// `home` is where the configuration is searched from, and `folder` has the code. `plan` gives the plan and its JSON.
pub fn observe(
    program: &Program,
    options: &RunOptions,
    [home, folder]: [&Path; 2],
    plan: impl FnOnce(&Supervisor) -> Result<(Plan, String)>,
) -> Result<()> {
    let supervisor = Supervisor::new(program, String::new());
    let plan = supervisor.as_ref().map_err(Failure::clone).and_then(plan);
    let failures = report(options, home, folder, plan).unwrap_or_else(|failure| {
        account::report_failure(options, &failure);
        vec![failure]
    });
    for failure in failures {
        output::note(&format!("Warning: diffwarden could not observe this run: {failure}"));
    }
    supervisor.map_or(Ok(()), |supervisor| supervisor.check_interrupted())
}

/// Prints the report on standard error, and returns the errors in it.
fn report(options: &RunOptions, home: &Path, folder: &Path, plan: Result<(Plan, String)>) -> Result<Vec<Failure>> {
    let mut judge = options.judge(&options.config.config_file(home)?)?;
    let (plan, json) = plan?;
    judge.asks_again = true;
    output::note(&judge.policy_set.name_files());
    let judgement = moves::predict(&judge, Arc::new(plan));
    let (text, folder) = (Some(Slice::whole(json)), Some(folder.to_owned()));
    let inputs = vec![Judged { name: "the plan".to_owned(), judgement, text, folder }];
    let mut report = Report { inputs, is_observed: true, ..Report::default() };
    options.conclude(&judge, &mut report);
    let mut shown = Vec::new();
    text::write_observed(&report, &mut shown).ok();
    anstream::stderr().write_all(&shown).ok();
    Ok(report.all_errors())
}

/// Fails if our extra plan would use up one of the engine's inputs.
pub fn refuse_pipes(mut inputs: impl Iterator<Item = PathBuf>) -> Result<()> {
    let Some(pipe) = inputs.find(|file| file.exists() && !file.is_file()) else { return Ok(()) };
    Err(Failure::new("it can be read only once, and the engine needs it", "Pass a regular file.").at(pipe.display()))
}
