//! Pulumi's command line: which flags are ours to act on, and which go to which run of the engine.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::failure::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Preview,
    Up,
    Destroy,
}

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
const TAKE_A_VALUE: [&str; 29] = [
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
    "verbose",
];

#[derive(Debug)]
pub struct Arguments {
    pub subcommand: Subcommand,
    /// Each under its long name, with its value if it has one.
    flags: Vec<(String, Option<String>)>,
}

impl Arguments {
    /// None for a command that passes through.
    pub fn parse(words: &[OsString]) -> Result<Option<Self>> {
        let mut rest = words.iter().map(|word| word.to_string_lossy().into_owned());
        let (mut flags, mut positional) = (Vec::new(), Vec::new());
        while let Some(word) = rest.next() {
            match (word.strip_prefix("--"), word.strip_prefix('-').filter(|cluster| !cluster.is_empty())) {
                (Some(""), _) => positional.extend(rest.by_ref()),
                (Some(long), _) => flags.push(match long.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                    None => (long.to_owned(), TAKE_A_VALUE.contains(&long).then(|| rest.next()).flatten()),
                }),
                (_, Some(cluster)) => read_cluster(cluster, &mut rest, &mut flags),
                _ => positional.push(word),
            }
        }
        let subcommand = match positional.first().map(String::as_str) {
            _ if flags.iter().any(|(name, _)| name == "help") => return Ok(None),
            Some("preview" | "pre") => Subcommand::Preview,
            Some("up" | "update") => Subcommand::Up,
            Some("destroy" | "down" | "dn") => Subcommand::Destroy,
            _ => return Ok(None),
        };
        let arguments = Self { subcommand, flags };
        if positional.len() > 1 || arguments.is_on("remote") {
            let cause = "decisions cannot be enforced on a template, a URL or a remote run";
            return Err(Failure::new(
                cause,
                "Run it from a checkout of the project, and pass each flag's value as --flag=value.",
            ));
        }
        Ok(Some(arguments))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.flags.iter().rev().find(|(flag, _)| flag == name)?.1.as_deref()
    }

    pub fn is_on(&self, name: &str) -> bool {
        let last = self.flags.iter().rev().find(|(flag, _)| flag == name);
        last.is_some_and(|(_, value)| !matches!(value.as_deref(), Some("0" | "f" | "F" | "false" | "FALSE" | "False")))
    }

    pub fn folder(&self) -> PathBuf {
        self.value("cwd").unwrap_or(".").into()
    }

    pub fn only(&self, names: &[&str]) -> Vec<String> {
        self.spelt(|name| names.contains(&name))
    }

    pub fn except(&self, names: &[&str]) -> Vec<String> {
        self.spelt(|name| !names.contains(&name))
    }

    fn spelt(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let spell = |(name, value): &(String, Option<String>)| {
            value.as_ref().map_or_else(|| format!("--{name}"), |value| format!("--{name}={value}"))
        };
        self.flags.iter().filter(|(name, _)| wanted(name)).map(spell).collect()
    }
}

/// `-yf`, `-sdev`, `-s=dev` or `-s dev`.
fn read_cluster(cluster: &str, rest: &mut impl Iterator<Item = String>, flags: &mut Vec<(String, Option<String>)>) {
    for (at, letter) in cluster.char_indices() {
        let name = SHORT_NAMES
            .iter()
            .find(|(short, _)| *short == letter)
            .map_or_else(|| letter.to_string(), |(_, long)| (*long).to_owned());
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

    fn parse(line: &str) -> Option<Arguments> {
        Arguments::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn flags_are_read_as_the_engine_reads_them() {
        let arguments = parse("-C up dn -yfsdev --target a -r=false --config=a=b").unwrap();
        assert_eq!(arguments.subcommand, Subcommand::Destroy);
        assert_eq!(
            arguments.except(&["yes"]),
            ["--cwd=up", "--skip-preview", "--stack=dev", "--target=a", "--refresh=false", "--config=a=b"]
        );
        assert!(!arguments.is_on("refresh"));
    }

    #[test]
    fn other_commands_and_help_pass_through() {
        for line in ["stack select up", "version", "up --help", "-s up config"] {
            assert!(parse(line).is_none(), "{line}");
        }
    }
}
