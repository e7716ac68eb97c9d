//! The command line. Each command has a file.

mod check;
pub mod options;
pub mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::options::Options;
use crate::sandbox::THREAD_STACK;
use crate::{authoring, pack};

/// Judges infrastructure changes with sandboxed WebAssembly policies.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Judge saved plans or previews; the format is detected
    #[command(after_help = check::EXIT_CODES)]
    Check(check::Arguments),
    #[command(flatten)]
    Authoring(authoring::Command),
    #[command(flatten)]
    Pack(pack::Command),
}

pub fn run() -> ExitCode {
    let Cli { options, command } = Cli::parse();
    // Without a pool of our own, rayon's default one does the work.
    rayon::ThreadPoolBuilder::new().stack_size(THREAD_STACK).build_global().ok();
    ExitCode::from(match command {
        Command::Check(arguments) => check::run(&options, &arguments),
        Command::Authoring(command) => command.run(&options),
        Command::Pack(command) => command.run(&options),
    })
}
