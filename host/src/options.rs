//! The options that every judging command takes. Flags beat variables, which beat the file.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use diffwarden_config::{AwsAccount, ConfigFile, ConfigOptions, LoosePolicies, Skip};
use diffwarden_core::fact_source::FactSource;
use diffwarden_facts_aws::{Aws, Identity};
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::Destination;
use diffwarden_run::steering::carried::PrintedValues;
use diffwarden_support::files;

const VARIABLE_PREFIX: &str = "DIFFWARDEN_VAR_";
const ORG_VARIABLE: &str = "DIFFWARDEN_ORG";

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
    /// The configuration [default: the nearest diffwarden.toml]
    #[arg(short, long, global = true, env = "DIFFWARDEN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The org's configuration: a floor that the repository's cannot lower
    #[arg(long, global = true, env = ORG_VARIABLE, value_name = "FILE")]
    org: Option<PathBuf>,
    /// Refuse a pack that the lock file does not pin
    #[arg(long, global = true, env = "DIFFWARDEN_LOCKED", value_parser = FalseyValueParser::new())]
    locked: bool,
    /// Also run the policies of this component, or this Rego file or folder
    #[arg(short, long = "policy", global = true, env = "DIFFWARDEN_POLICY", value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// For that Rego: take the rules of this package [default: main]
    #[arg(short, long = "namespace", global = true, value_name = "PACKAGE", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// For that Rego: take the rules of every package
    #[arg(long, global = true)]
    all_namespaces: bool,
    /// For that Rego: load this JSON or YAML file, or folder, as `data`
    #[arg(short, long, global = true, value_name = "PATH")]
    data: Vec<PathBuf>,
    /// For that Rego: put the plan under this key of `input`, such as tfplan
    #[arg(long, global = true, value_name = "KEY")]
    rego_input: Option<String>,
    /// Set a variable for selectors and policies [env: DIFFWARDEN_VAR_<NAME>]
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
    /// Go without a policy in this run, everywhere or for an address glob
    #[arg(long = "skip", global = true, env = "DIFFWARDEN_SKIP", value_name = "POLICY[=ADDRESS]")]
    skips: Vec<String>,
    /// Why this run skips policies; the report records it
    #[arg(long, global = true, env = "DIFFWARDEN_REASON", value_name = "TEXT")]
    reason: Option<String>,
    /// Also write the report to a file, as text, json, markdown, sarif, junit or github
    #[arg(
        long = "report",
        global = true,
        env = "DIFFWARDEN_REPORT",
        value_name = "FORMAT=FILE",
        value_delimiter = ','
    )]
    reports: Vec<Destination>,
    /// List every resource, where a report would fold those that are alike
    #[arg(long, global = true, env = "DIFFWARDEN_EXPAND", value_parser = FalseyValueParser::new())]
    expand: bool,
    /// Judge and report, but leave the run, its exit code and the state to the engine
    #[arg(long, global = true, env = "DIFFWARDEN_OBSERVE", value_parser = FalseyValueParser::new())]
    observe: bool,
    /// Keep a record of each plan in this folder, without its secrets, for `impact`
    #[arg(long, global = true, env = "DIFFWARDEN_RECORD", value_name = "FOLDER")]
    record: Option<PathBuf>,
    /// Replay recorded facts instead of looking them up
    #[arg(long, global = true, env = "DIFFWARDEN_FACTS", value_name = "FILE")]
    facts: Option<PathBuf>,
    /// Write the facts that were used to this file
    #[arg(long, global = true, env = "DIFFWARDEN_RECORD_FACTS", value_name = "FILE")]
    record_facts: Option<PathBuf>,
    /// Finish a replacement that stopped halfway elsewhere, with the values that its failure printed
    #[arg(long, global = true, env = "DIFFWARDEN_CARRIED", hide_env_values = true, value_name = "JSON")]
    carried: Option<PrintedValues>,
    /// Fail a plan or a preview that holds a value of the code back; exit 2 under -detailed-exitcode
    #[arg(long, global = true, env = "DIFFWARDEN_FAIL_ON_HELD", value_parser = FalseyValueParser::new())]
    fail_on_held: bool,
    /// Make no lookups: policies use the plan's own values, and say so
    #[arg(long, global = true, env = "DIFFWARDEN_OFFLINE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = FalseyValueParser::new(), value_name = "BOOL", hide_possible_values = true)]
    offline: Option<bool>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Ours, and those of GitHub Actions, GitLab and Atlantis. No flag gives one, since a repository may choose the flags.
fn repository_names() -> Vec<String> {
    let read = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let of_atlantis =
        read("BASE_REPO_OWNER").zip(read("BASE_REPO_NAME")).map(|(owner, name)| format!("{owner}/{name}"));
    let variables = ["DIFFWARDEN_REPOSITORY", "GITHUB_REPOSITORY", "CI_PROJECT_PATH"];
    variables.into_iter().filter_map(read).chain(of_atlantis).collect()
}

fn fact_sources(file: &ConfigFile) -> Vec<Box<dyn FactSource>> {
    let identity =
        |(id, AwsAccount { profile, role_arn, external_id })| (id, Identity { profile, role_arn, external_id });
    vec![Box::new(Aws::new(file.aws_accounts().into_iter().map(identity).collect()))]
}

impl From<GlobalOptions> for RunOptions {
    fn from(given: GlobalOptions) -> Self {
        let from_environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.to_str()?.strip_prefix(VARIABLE_PREFIX)?.to_owned(), value.into_string().ok()?))
        });
        let reason = given.reason.filter(|reason| !reason.trim().is_empty());
        let skip = |text: &String| {
            let (policy, address) = text.split_once('=').unwrap_or((text, "*"));
            Skip { policy: policy.to_owned(), address: address.to_owned(), reason: reason.clone() }
        };
        Self {
            config: ConfigOptions {
                file: given.config,
                org: given.org,
                org_of_environment: files::path_in(ORG_VARIABLE),
                is_locked: given.locked,
                loose: LoosePolicies {
                    paths: given.policies,
                    namespaces: given.namespaces,
                    all_namespaces: given.all_namespaces,
                    data: given.data,
                    input: given.rego_input,
                },
            },
            variables: from_environment.chain(given.variables).collect(),
            skips: given.skips.iter().filter(|text| !text.is_empty()).map(skip).collect(),
            repository_names: repository_names(),
            reports: given.reports,
            facts: given.facts,
            record_facts: given.record_facts,
            record: given.record,
            is_asked_to_observe: given.observe,
            is_expanded: given.expand,
            looks_ahead: false,
            carried: given.carried.map(|printed| printed.0).unwrap_or_default(),
            fails_on_held: given.fail_on_held,
            offline: given.offline,
            fact_sources: Some(fact_sources),
        }
    }
}
