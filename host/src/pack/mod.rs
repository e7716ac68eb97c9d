//! Packs of policies, and the commands that set a repository up. `docs/packs.md` is their manual.

mod archive;
mod build;
mod cache;
mod commands;
mod git;
mod init;
mod lock;
mod oci;
mod process;
mod signature;
mod source;
mod store;
mod trust;
mod update;

use clap::CommandFactory;

pub use archive::Pack;
pub use lock::Pin;
pub use store::{Pinning, Store};

use crate::cli::options::Options;
use crate::cli::{Cli, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build, sign, publish and pin packs of policies
    #[command(subcommand)]
    Pack(commands::Command),
    /// Write a starter diffwarden.toml, and a JSON Schema for editors
    Init(init::Arguments),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self, options: &Options) -> u8 {
        let said = match self {
            Self::Pack(command) => command.run(options),
            Self::Init(arguments) => init::run(&arguments),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "diffwarden", &mut script);
                Ok(String::from_utf8_lossy(&script).into_owned())
            }
        };
        let written = said.and_then(|text| output::plain(|out| std::io::Write::write_all(out, text.as_bytes())));
        written.map_err(|failure| output::complain(&[failure])).map_or(2, |()| 0)
    }
}
