//! Pulumi's flags: which are ours to act on, and which go to which run of the engine.

use std::path::PathBuf;
use std::process::Command;

use diffwarden_run::process::Supervisor;
use diffwarden_support::failure::{Failure, Result};

use super::command::Subcommand;

/// Of the flags that we act on. The variable of a flag that a command lacks means nothing to it.
fn lacks(subcommand: Subcommand, flag: &str) -> bool {
    match flag {
        "save-plan" | "import-file" => subcommand != Subcommand::Preview,
        "plan" | "strict" => subcommand != Subcommand::Up,
        "preview-only" => matches!(subcommand, Subcommand::Preview | Subcommand::Up),
        _ => false,
    }
}

const NAME_AN_INPUT: [&str; 3] = ["config-file", "plan", "policy-pack-config"];

const SHORT_NAMES: [(char, &str); 16] = [
    ('c', "config"),
    ('C', "cwd"),
    ('d', "debug"),
    ('e', "emoji"),
    ('f', "skip-preview"),
    ('h', "help"),
    ('j', "json"),
    ('m', "message"),
    ('p', "parallel"),
    ('Q', "fully-qualify-stack-names"),
    ('r', "refresh"),
    ('s', "stack"),
    ('t', "target"),
    ('v', "verbose"),
    ('x', "exclude"),
    ('y', "yes"),
];

/// The flags whose value may be the next argument.
const TAKE_A_VALUE: [&str; 31] = [
    "client",
    "coherence-window",
    "color",
    "config",
    "config-file",
    "cwd",
    "event-log",
    "exclude",
    "exec-agent",
    "exec-kind",
    "import-file",
    "import-pending-creates",
    "memprofilerate",
    "message",
    "otel-traces",
    "output",
    "override-env",
    "parallel",
    "plan",
    "policy-pack",
    "policy-pack-config",
    "profiling",
    "replace",
    "save-plan",
    "secrets-provider",
    "stack",
    "target",
    "target-replace",
    "tracing",
    "tracing-header",
    "verbose",
];

#[derive(Debug)]
pub struct Arguments {
    pub subcommand: Subcommand,
    /// Each under its long name, with its value if it has one.
    flags: Vec<(String, Option<String>)>,
    /// The `PULUMI_OPTION_*` variables, each under its flag's name. The command line beats them.
    variables: Vec<(String, String)>,
    /// A template or a URL, or the value of a flag that we do not know.
    has_operand: bool,
}

const VARIABLE_PREFIX: &str = "PULUMI_OPTION_";

pub const RUN_PROGRAM: &str = "PULUMI_RUN_PROGRAM";

fn is_true(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true")
}

/// Whether one of the engine's switches in the environment is on.
pub fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| is_true(&value))
}

fn variable_of(flag: &str) -> String {
    format!("{VARIABLE_PREFIX}{}", flag.to_uppercase().replace('-', "_"))
}

impl Arguments {
    /// `words` are those before and after the subcommand.
    pub fn parse(subcommand: Subcommand, words: impl IntoIterator<Item = String>) -> Self {
        let (mut rest, mut flags, mut has_operand) = (words.into_iter(), Vec::new(), false);
        while let Some(word) = rest.next() {
            match (word.strip_prefix("--"), word.strip_prefix('-').filter(|cluster| !cluster.is_empty())) {
                (Some(""), _) => has_operand |= rest.by_ref().count() > 0,
                (Some(long), _) => flags.push(match long.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                    None => (long.to_owned(), TAKE_A_VALUE.contains(&long).then(|| rest.next()).flatten()),
                }),
                (_, Some(cluster)) => read_cluster(cluster, &mut rest, &mut flags),
                _ => has_operand = true,
            }
        }
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let flag = name.to_str()?.strip_prefix(VARIABLE_PREFIX)?.to_lowercase().replace('_', "-");
            Some((flag, value.into_string().ok()?))
        });
        Self { subcommand, flags, variables: variables.collect(), has_operand }
    }

    /// The engine adds `--help` after it has read its variables, so only the flag counts.
    pub fn asks_for_help(&self) -> bool {
        self.flag("help").is_some() && self.is_on("help")
    }

    /// Refuses a command line that cannot be given to the engine's runs behind the proxy.
    pub fn check(&self) -> Result<()> {
        if self.has_operand || self.is_on("remote") {
            return Err(Failure::new(
                "decisions cannot be enforced on a template, a URL or a remote run",
                "Run it from a checkout of the project, with no empty argument, and pass each flag's value as --flag=value.",
            ));
        }
        match self.flags.last().filter(|(name, value)| value.is_none() && TAKE_A_VALUE.contains(&name.as_str())) {
            Some((name, _)) => Err(Failure::new(format!("--{name} needs a value"), "Give it one, or leave it out.")),
            None => Ok(()),
        }
    }

    /// Puts a copy in the place of each file that the engine could read only once, since it runs several times.
    pub fn copy_pipes(&mut self, supervisor: &Supervisor) -> Result<()> {
        let folder = self.folder();
        let files = self.flags.iter_mut().filter(|(name, _)| NAME_AN_INPUT.contains(&name.as_str()));
        supervisor.copy_pipes(&folder, files.filter_map(|(_, value)| value.as_mut()))
    }

    pub fn input_files(&self) -> impl Iterator<Item = PathBuf> {
        let flags = self.flags.iter().filter(|(name, _)| NAME_AN_INPUT.contains(&name.as_str()));
        let variables = NAME_AN_INPUT.into_iter().filter(|name| self.flag(name).is_none());
        let files =
            flags.filter_map(|(_, file)| file.as_deref()).chain(variables.filter_map(|name| self.variable(name)));
        files.map(|file| self.folder().join(file))
    }

    /// The files that the command line gives the engine to read or to write.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let written = ["save-plan", "import-file", "event-log"].into_iter().filter_map(|name| self.value(name));
        self.input_files().chain(written.map(|file| self.folder().join(file))).collect()
    }

    fn flag(&self, name: &str) -> Option<&Option<String>> {
        self.flags.iter().rev().find(|(flag, _)| flag == name).map(|(_, value)| value)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|(flag, _)| flag == name)?;
        (!lacks(self.subcommand, name) && !value.is_empty()).then_some(value)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.flag(name).map_or_else(|| self.variable(name), Option::as_deref)
    }

    pub fn is_on(&self, name: &str) -> bool {
        match self.flag(name) {
            Some(value) => !matches!(value.as_deref(), Some("0" | "f" | "F" | "false" | "FALSE" | "False")),
            None => self.variable(name).is_some_and(is_true),
        }
    }

    /// Whether the user has set a flag either way.
    pub fn has(&self, name: &str) -> bool {
        self.flag(name).is_some() || self.variable(name).is_some()
    }

    /// A destroy and a refresh go by the state alone, unless they are told otherwise.
    pub fn runs_the_program(&self) -> bool {
        let is_told = if self.has("run-program") { self.is_on("run-program") } else { is_set(RUN_PROGRAM) };
        is_told || matches!(self.subcommand, Subcommand::Preview | Subcommand::Up)
    }

    /// Whether the engine leaves some resources alone.
    pub fn is_partial(&self) -> bool {
        ["exclude", "exclude-protected", "target", "target-replace"].iter().any(|name| self.has(name))
    }

    pub fn add(&mut self, name: &str, value: String) {
        self.flags.push((name.to_owned(), Some(value)));
    }

    pub fn folder(&self) -> PathBuf {
        self.value("cwd").unwrap_or(".").into()
    }

    /// Gives a command only these of the user's flags and their variables.
    pub fn give_only(&self, command: &mut Command, names: &[&str]) {
        self.give(command, |name| names.contains(&name));
    }

    pub fn give_except(&self, command: &mut Command, names: &[&str]) {
        self.give(command, |name| !names.contains(&name));
    }

    fn give(&self, command: &mut Command, wanted: impl Fn(&str) -> bool) {
        for (name, value) in self.flags.iter().filter(|(name, _)| wanted(name)) {
            command.arg(value.as_ref().map_or_else(|| format!("--{name}"), |value| format!("--{name}={value}")));
        }
        for (name, _) in self.variables.iter().filter(|(name, _)| !wanted(name) || lacks(self.subcommand, name)) {
            command.env_remove(variable_of(name));
        }
    }
}

/// `-yf`, `-sdev`, `-s=dev` or `-s dev`.
fn read_cluster(cluster: &str, rest: &mut impl Iterator<Item = String>, flags: &mut Vec<(String, Option<String>)>) {
    for (at, letter) in cluster.char_indices() {
        let known = SHORT_NAMES.iter().find(|(short, _)| *short == letter);
        let name = known.map_or_else(|| letter.to_string(), |(_, long)| (*long).to_owned());
        let after = &cluster[at + letter.len_utf8()..];
        let value = match after.strip_prefix('=') {
            Some(value) => Some(value.to_owned()),
            None if !TAKE_A_VALUE.contains(&name.as_str()) => None,
            None if after.is_empty() => rest.next(),
            None => Some(after.to_owned()),
        };
        let is_last = value.is_some();
        flags.push((name, value));
        if is_last {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        Arguments::parse(Subcommand::Up, line.split(' ').map(str::to_owned))
    }

    #[test]
    fn flags_are_read_as_the_engine_reads_them() {
        let arguments = parse("-C up -yfsdev --target a -r=false --config=a=b");
        let mut command = Command::new("pulumi");
        arguments.give_except(&mut command, &["yes"]);
        assert_eq!(
            command.get_args().collect::<Vec<_>>(),
            ["--cwd=up", "--skip-preview", "--stack=dev", "--target=a", "--refresh=false", "--config=a=b"]
        );
        assert!(!arguments.is_on("refresh") && arguments.check().is_ok());
    }

    #[test]
    fn the_last_help_flag_counts_unless_it_is_a_value() {
        let lines = ["--help", "--help=false", "-h --help=0", "-m --help", "-- --help"];
        assert_eq!(lines.map(|line| parse(line).asks_for_help()), [true, false, false, false, false]);
    }

    #[test]
    fn an_operand_and_a_missing_value_are_refused() {
        for (line, cause) in [("--new-flag value", "a template"), ("-y ", "a template"), ("-ym", "needs a value")] {
            assert!(parse(line).check().unwrap_err().cause.contains(cause), "{line}");
        }
    }
}
