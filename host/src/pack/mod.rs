//! Packs of policies, and the commands that set a repository up.

use crate::cli::options::Options;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _: &Options) -> u8 {
        match self {}
    }
}
