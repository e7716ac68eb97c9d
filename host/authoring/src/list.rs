//! `diffwarden policy list`

use std::io::Write;
use std::path::Path;

use diffwarden_config::{Evaluator, Level, Policy};
use diffwarden_core::grant::{Grant, Permission};
use diffwarden_judge::options::RunOptions;
use diffwarden_support::failure::Result;
use diffwarden_support::output::{self, note};
use diffwarden_support::printable::printable;
use serde::Serialize;
use serde_json::json;

use super::{BOLD, joined, print_json};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    /// The name in the component, which several rules can share.
    policy: &'a str,
    source: String,
    /// The component, or the file and line of a rule.
    origin: &'a str,
    level: Level,
    grants: Vec<String>,
    /// What the policy asks for and does not hold. It fails if it uses one of these.
    missing_grants: Vec<String>,
}

impl<'a> Listed<'a> {
    fn of(policy: &'a Policy) -> Self {
        let held = &policy.config.grants;
        let is_missing = |wanted: &&Permission| !held.iter().any(|grant| grant.permission.includes(wanted));
        let spell =
            |grant: &Grant| format!("{}{}", grant.permission, if grant.types.is_some() { " (some types)" } else { "" });
        Self {
            name: policy.name(),
            policy: &policy.declaration.name,
            source: match &policy.evaluator {
                Evaluator::Component(component) => component.source.clone(),
                Evaluator::Rego(rule) => format!("OPA {}", rule.table.program.opa_version()),
            },
            origin: &policy.origin,
            level: policy.level,
            grants: held.iter().map(spell).collect(),
            missing_grants: policy.declaration.grants.iter().filter(is_missing).map(ToString::to_string).collect(),
        }
    }

    fn cells(&self) -> [String; 4] {
        let mut grants = joined(&self.grants);
        if !self.missing_grants.is_empty() {
            grants += &format!("; lacks {}", joined(&self.missing_grants));
        }
        let from = if self.source.starts_with("OPA ") {
            format!("{}, on {}", self.origin, self.source)
        } else {
            self.origin.to_owned()
        };
        [self.name, &self.level.to_string(), &from, &grants].map(|cell| printable(cell).into_owned())
    }
}

pub fn run(options: &RunOptions, format: Format) -> Result<()> {
    let file = options.config.config_file(Path::new("."))?;
    let policy_set = options.judge(&file)?.policy_set;
    policy_set.warnings.iter().for_each(|warning| note(&format!("Warning: {warning}")));
    let listed: Vec<Listed<'_>> = policy_set.policies.iter().map(Listed::of).collect();
    let configuration = file.path.as_ref().map(|path| path.display().to_string());
    if format == Format::Json {
        return print_json(
            &json!({"format": 1, "configuration": configuration, "org": policy_set.org, "policies": listed}),
        );
    }
    let heading = ["POLICY", "LEVEL", "FROM", "GRANTS"].map(str::to_owned);
    let rows: Vec<[String; 4]> = std::iter::once(heading).chain(listed.iter().map(Listed::cells)).collect();
    let [first, second, third] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    output::styled(|out| {
        writeln!(out, "Configuration: {}", printable(configuration.as_deref().unwrap_or("none, so the defaults")))?;
        policy_set.org.iter().try_for_each(|org| writeln!(out, "The org's: {}", printable(org)))?;
        writeln!(out)?;
        rows.iter().try_for_each(|[name, level, source, grants]| {
            writeln!(out, "{BOLD}{name:first$}{BOLD:#}  {level:second$}  {source:third$}  {grants}")
        })
    })
}
