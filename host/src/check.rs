//! `diffwarden check`

pub mod plan_files;

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, TypedValueParser};
use diffwarden_config::{ConfigFile, FILE_NAME, FailOn};
use diffwarden_formats as formats;
use diffwarden_judge::moves;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Format, Judged, Report};
use diffwarden_rollout::{Subject, summary};
use diffwarden_sandbox::Component;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;

use crate::choices::one_of;

pub const EXIT_CODES: &str = "Exit codes:
  0  pass   fine to apply as written
  1  veto   vetoed, even when steered
  2  error  could not judge
  3  steer  fine only when steered";

#[derive(clap::Args)]
pub struct Arguments {
    /// Plans, previews, event logs or changes files, or folders or globs of them; `-` or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The report's format, or a summary by rule
    #[arg(short, long, env = "DIFFWARDEN_OUTPUT", default_value = "text", value_parser = outputs())]
    output: Output,
    /// The mildest finding that fails the check [default: steer]
    #[arg(long, env = "DIFFWARDEN_FAIL_ON", value_parser = failure_levels())]
    fail_on: Option<FailOn>,
}

#[derive(Clone, Copy)]
enum Output {
    Report(Format),
    Summary,
}

fn outputs() -> impl TypedValueParser<Value = Output> {
    let reports = Format::NAMES.map(|(name, format)| (name, Output::Report(format)));
    one_of(reports.into_iter().chain([("summary", Output::Summary)]))
}

fn failure_levels() -> impl TypedValueParser<Value = FailOn> {
    let unless = "A plan that needs steering exits 0, unless it is vetoed as written or the steering is mandatory";
    one_of([
        (PossibleValue::new("warn").help("A warning exits 1"), FailOn::Warn),
        (PossibleValue::new("steer").help("A plan that needs steering exits 3"), FailOn::Steer),
        (PossibleValue::new("veto").help(unless), FailOn::Veto),
    ])
}

pub fn run(options: &RunOptions, arguments: &Arguments) -> Result<u8> {
    let standard_input = [PathBuf::from("-")];
    let files = if arguments.files.is_empty() { &standard_input } else { &arguments.files[..] };
    let Output::Report(format) = arguments.output else { return summarise(options, files, arguments.fail_on) };
    let ((paths, errors), observes) = (plan_files::expand(files), options.observes());
    let mut report = Report { is_observed: matches!(observes, Ok(true)), ..Report::default() };
    if let Err(failure) = options.check_no_overwrite(paths.iter()) {
        report.errors.push(failure);
    } else if let Err(failure) = observes.and_then(|_| judge(options, arguments, &paths, errors, &mut report)) {
        report.errors.push(failure);
        report.deliver(&options.reports);
    }
    let (written, fail_on) = (report.print(format), report.fail_on.unwrap_or_default());
    output::print_errors(&report.all_errors());
    let code = written.map(|()| report.exit_code(fail_on));
    // Freeing a large plan piece by piece takes as long as judging it.
    std::mem::forget(report);
    code
}

fn summarise(options: &RunOptions, files: &[PathBuf], fail_on: Option<FailOn>) -> Result<u8> {
    if !options.reports.is_empty() || options.record.is_some() || options.record_facts.is_some() {
        return Err(Failure::new(
            "a summary writes no report, record or facts",
            "Ask for those in a run of their own.",
        ));
    }
    let ((files, errors), is_observed) = (plan_files::expand(files), options.observes()?);
    summary::run(options, &files, fail_on, errors).map(|code| if is_observed { 0 } else { code })
}

fn judge(
    options: &RunOptions,
    arguments: &Arguments,
    paths: &[PathBuf],
    errors: Vec<Failure>,
    report: &mut Report,
) -> Result<()> {
    if arguments.files.is_empty() && std::io::stdin().is_terminal() {
        return Err(Failure::new(
            "no plan was given",
            "Name a file, or pipe one in: `terraform show -json tfplan | diffwarden check`.",
        ));
    }
    let file = options.config.config_file(Path::new("."))?;
    let mut judge = options.judge(&file)?;
    output::note(&judge.policy_set.name_files());
    // Loading their code takes as long as reading a small plan. A failure is kept, for whoever needs them.
    rayon::spawn(|| _ = Component::builtin().and_then(|builtin| builtin.prepare()));
    report.fail_on = Some(file.fail_on(arguments.fail_on));
    if paths.len() + errors.len() > 1 {
        report.warnings.extend(passed_over(&file, paths));
    }
    report.errors.extend(errors);
    for path in paths {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        for input in formats::load(path) {
            let text = input.text.clone();
            match Subject::new(input) {
                Ok(subject) => {
                    let facts = judge.facts.clone();
                    subject.set_scene(&mut judge);
                    let judged = Judged::new(subject.name, moves::predict(&judge, subject.plan));
                    report.inputs.push(Judged { text, folder: folder.map(Path::to_owned), ..judged });
                    judge.facts = facts;
                }
                Err(failure) => report.errors.push(failure),
            }
        }
    }
    options.conclude(&judge, report);
    Ok(())
}

/// One run has one configuration, so the guards that a stack keeps beside its plan would be left out in silence.
fn passed_over(used: &ConfigFile, plans: &[PathBuf]) -> BTreeSet<String> {
    let used = used.path.as_ref().and_then(|path| path.canonicalize().ok());
    let folders = plans.iter().flat_map(|plan| plan.ancestors().skip(1));
    let folders = folders.filter(|folder| folder.is_relative() && folder.file_name().is_some());
    let files = folders.map(|folder| folder.join(FILE_NAME));
    let unused = files.filter(|path| path.canonicalize().is_ok_and(|real| Some(real) != used));
    unused
        .map(|path| format!("{} was not used. Check its plans in a run of their own, with -c.", path.display()))
        .collect()
}
