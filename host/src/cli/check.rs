//! `diffwarden check`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Options, output};
use crate::failure::{Failure, Result};
use crate::input;
use crate::report::{FailOn, Format, Judged, Report};

pub const EXIT_CODES: &str = "Exit codes:
  0  pass   fine to apply as written
  1  veto   vetoed, even when steered
  2  error  could not judge
  3  steer  fine only when steered";

#[derive(clap::Args)]
pub struct Arguments {
    /// Plans, previews, event logs or changes files; `-` or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The report's format
    #[arg(short, long, env = "DIFFWARDEN_OUTPUT", value_enum, default_value_t)]
    output: Format,
    /// The mildest finding that fails the check [default: steer]
    #[arg(long, env = "DIFFWARDEN_FAIL_ON", value_enum)]
    fail_on: Option<FailOn>,
}

pub fn run(options: &Options, arguments: &Arguments) -> u8 {
    let mut report = Report::default();
    let fail_on = judge(options, arguments, &mut report).unwrap_or_else(|failure| {
        report.errors.push(failure);
        FailOn::default()
    });
    let written = match arguments.output {
        // With nothing judged there is no report to read, only errors.
        Format::Text if report.inputs.is_empty() => Ok(()),
        Format::Text => output::styled(|out| report.write(Format::Text, out)),
        format => output::plain(|out| report.write(format, out)),
    };
    output::complain(&report.all_errors());
    let code = written.map_err(|failure| output::complain(&[failure])).map_or(2, |()| report.exit_code(fail_on));
    // Freeing a large plan piece by piece takes as long as judging it.
    std::mem::forget(report);
    code
}

fn judge(options: &Options, arguments: &Arguments, report: &mut Report) -> Result<FailOn> {
    if arguments.files.is_empty() && std::io::stdin().is_terminal() {
        return Err(Failure::new(
            "no plan was given",
            "Name a file, or pipe one in: `terraform show -json tfplan | diffwarden check`.",
        ));
    }
    let file = options.config_file(Path::new("."))?;
    let judge = options.judge(&file)?;
    let standard_input = [PathBuf::from("-")];
    let paths = if arguments.files.is_empty() { &standard_input[..] } else { &arguments.files };
    for input in paths.iter().flat_map(|path| input::load(path)) {
        match input.plan {
            Ok(plan) => report.inputs.push(Judged::new(input.name, judge.judge(Arc::new(plan)))),
            Err(failure) => report.errors.push(failure),
        }
    }
    options.conclude(&judge, report);
    Ok(arguments.fail_on.or(file.contents.fail_on).unwrap_or_default())
}
