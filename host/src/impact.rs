//! `diffwarden impact`

use std::path::PathBuf;

use diffwarden_judge::options::RunOptions;
use diffwarden_rollout::impact::{self, Effect, Format, Request, Role};
use diffwarden_support::failure::Result;

use crate::check::plan_files;
use crate::choices::one_of;

pub const EXIT_CODES: &str = "Exit codes:
  0  nothing changes, as far as --fail-on goes
  1  something is or may be newly vetoed, or is newly an error
  2  an input could not be judged
  3  something else changes";

#[derive(clap::Args)]
pub struct Arguments {
    /// A configuration, an org's file or a pack, as it is now
    old: PathBuf,
    /// The same, as it would be
    new: PathBuf,
    /// Plans or records, or folders or globs of them
    #[arg(value_name = "PATH", required = true)]
    files: Vec<PathBuf>,
    /// What the two are [default: by their names and contents]
    #[arg(long = "as", value_parser = one_of([("config", Role::Configuration), ("org", Role::Org), ("pack", Role::Pack)]))]
    role: Option<Role>,
    /// The output's format
    #[arg(short, long, default_value = "text", value_parser = one_of([("text", Format::Text), ("json", Format::Json), ("markdown", Format::Markdown)]))]
    output: Format,
    /// The mildest effect that fails
    #[arg(long, default_value = "steer", value_parser = one_of([("veto", Effect::InDoubt), ("steer", Effect::Steered), ("any", Effect::Cleared)]))]
    fail_on: Effect,
}

pub fn run(options: RunOptions, arguments: &Arguments) -> Result<u8> {
    let options = RunOptions { offline: Some(true), looks_ahead: true, ..options };
    let (files, errors) = plan_files::expand(&arguments.files);
    let request = Request {
        sides: [&arguments.old, &arguments.new],
        role: arguments.role,
        format: arguments.output,
        fail_on: arguments.fail_on,
    };
    impact::run(&options, &request, &files, errors)
}
