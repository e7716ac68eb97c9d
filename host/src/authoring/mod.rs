//! The commands for those who write policies.

mod cases;
mod explain;
mod hearing;
mod inspect;
mod list;
mod project;
mod reference;

use crate::cli::options::Options;
use crate::cli::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write, build, test and look into policies
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Show how one resource was judged, round by round
    Explain(hearing::Arguments),
}

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Start a project with a policy and its tests
    New(project::new::Arguments),
    /// Make a project's component
    Build(project::build::Arguments),
    /// Run case files in the sandbox
    #[command(after_help = cases::EXIT_CODES)]
    Test(cases::Arguments),
    /// Print a case file for one resource of a real plan, without its secrets
    Cut(hearing::Arguments),
    /// Show a component's policies, grants, settings and digest
    Inspect(inspect::Arguments),
    /// Show the policies that are active here, and where they come from
    List(list::Arguments),
}

impl Command {
    pub fn run(self, options: &Options) -> u8 {
        let code = match self {
            Self::Explain(arguments) => explain::run(options, &arguments).map(|()| 0),
            Self::Policy(PolicyCommand::New(arguments)) => project::new::run(&arguments).map(|()| 0),
            Self::Policy(PolicyCommand::Build(arguments)) => project::build::run(&arguments).map(|()| 0),
            Self::Policy(PolicyCommand::Test(arguments)) => cases::run(options, &arguments),
            Self::Policy(PolicyCommand::Cut(arguments)) => cases::cut::run(options, &arguments).map(|()| 0),
            Self::Policy(PolicyCommand::Inspect(arguments)) => inspect::run(&arguments).map(|()| 0),
            Self::Policy(PolicyCommand::List(arguments)) => list::run(options, &arguments).map(|()| 0),
        };
        code.unwrap_or_else(|failure| {
            output::complain(&[failure]);
            2
        })
    }
}

/// A line on standard error, which is no part of a command's result.
fn remark(line: &str) {
    use std::io::Write;
    writeln!(std::io::stderr(), "{}", crate::report::printable::printable(line)).ok();
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

fn print_json(document: &serde_json::Value) -> crate::failure::Result<()> {
    use std::io::Write;
    output::plain(|out| writeln!(out, "{document:#}"))
}

const BOLD: anstyle::Style = anstyle::Style::new().bold();
const DIM: anstyle::Style = anstyle::Style::new().dimmed();
