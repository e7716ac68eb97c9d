//! The options that every judging command takes. Flags beat variables, which beat the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::FalseyValueParser;

use crate::config::{Addresses, ConfigFile, Overrides, Roster};
use crate::facts::FactBroker;
use crate::failure::Result;
use crate::judge::Judge;
use crate::report::Report;

const VARIABLE_PREFIX: &str = "DIFFWARDEN_VAR_";

#[derive(clap::Args)]
pub struct Options {
    /// The configuration [default: the nearest diffwarden.toml]
    #[arg(short, long, global = true, env = "DIFFWARDEN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also run the policies of this component
    #[arg(short, long = "policy", global = true, env = "DIFFWARDEN_POLICY", value_name = "FILE.wasm")]
    policies: Vec<PathBuf>,
    /// Set a variable for selectors and policies [env: DIFFWARDEN_VAR_<NAME>]
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
    /// Go without a policy in this run, everywhere or for an address glob
    #[arg(long = "skip", global = true, env = "DIFFWARDEN_SKIP", value_name = "POLICY[=ADDRESS]")]
    skips: Vec<String>,
    /// Replay recorded facts instead of looking them up
    #[arg(long, global = true, env = "DIFFWARDEN_FACTS", value_name = "FILE")]
    facts: Option<PathBuf>,
    /// Write the facts that were used to this file
    #[arg(long, global = true, env = "DIFFWARDEN_RECORD_FACTS", value_name = "FILE")]
    record_facts: Option<PathBuf>,
    /// Make no lookups: policies use the plan's own values, and say so
    #[arg(long, global = true, env = "DIFFWARDEN_OFFLINE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = FalseyValueParser::new(), value_name = "BOOL", hide_possible_values = true)]
    offline: Option<bool>,
}

fn assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Options {
    /// The search for the nearest file starts in `folder`.
    pub fn config_file(&self, folder: &Path) -> Result<ConfigFile> {
        ConfigFile::find(self.config.as_deref(), folder)
    }

    pub fn judge(&self, file: &ConfigFile) -> Result<Judge> {
        let facts = match &self.facts {
            Some(recording) => FactBroker::replaying(recording)?,
            None if self.offline.unwrap_or(file.contents.offline) => FactBroker::offline(),
            None => FactBroker::live(file.contents.aws.clone()),
        };
        Ok(Judge {
            roster: Roster::new(file, &self.overrides())?,
            facts: Arc::new(facts),
            traced: Addresses::default(),
        })
    }

    fn overrides(&self) -> Overrides {
        let from_environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.to_str()?.strip_prefix(VARIABLE_PREFIX)?.to_owned(), value.into_string().ok()?))
        });
        let skip = |text: &String| {
            let (policy, address) = text.split_once('=').unwrap_or((text, "*"));
            (policy.to_owned(), address.to_owned())
        };
        Overrides {
            components: self.policies.clone(),
            variables: from_environment.chain(self.variables.iter().cloned()).collect(),
            skips: self.skips.iter().filter(|text| !text.is_empty()).map(skip).collect(),
        }
    }

    /// Adds what the judge has to say about the whole run, and records its facts if that was asked for.
    pub fn conclude(&self, judge: &Judge, report: &mut Report) {
        report.warnings.extend(judge.roster.warnings.iter().cloned().chain(judge.facts.warning()));
        // A failed run must not put a partial recording in the place of a whole one.
        if let Some(path) = self.record_facts.as_ref().filter(|_| report.all_errors().is_empty()) {
            report.errors.extend(judge.facts.record(path).err());
        }
    }
}
