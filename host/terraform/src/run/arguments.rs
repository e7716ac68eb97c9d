//! The engine's command line: which flags are ours to act on, and which go to which of the engine's steps.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use diffwarden_run::process::Supervisor;
use diffwarden_support::failure::{Failure, Result};

use super::flags::{Usage, usage};
use super::subcommands::working_folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Plan,
    /// `destroy` too.
    Apply,
    Refresh,
    Show,
    Graph,
}

const NAME_AN_INPUT: [&str; 3] = ["exclude-file", "target-file", "var-file"];

#[derive(Debug)]
struct Flag {
    name: String,
    value: Option<String>,
    usage: Usage,
}

impl Flag {
    fn switch(name: &str, help: &impl Fn(&str) -> String) -> Self {
        Self { name: name.to_owned(), value: None, usage: usage(name, help) }
    }

    fn spelt(&self) -> String {
        self.value.as_ref().map_or_else(|| format!("-{}", self.name), |value| format!("-{}={value}", self.name))
    }
}

#[derive(Debug)]
pub struct Arguments {
    pub subcommand: Subcommand,
    /// From `-chdir`. Every relative path of the command line starts there.
    pub folder: PathBuf,
    /// What came before the subcommand.
    pub global: Vec<String>,
    flags: Vec<Flag>,
    pub plan_file: Option<PathBuf>,
}

impl Arguments {
    /// The subcommand is the word `at`. None for a `graph` that reads no plan, which passes through.
    ///
    /// `help` gives the engine's help for a subcommand, and is asked only about a flag that we do not know.
    pub fn parse(arguments: &[OsString], at: usize, help: impl Fn(&str) -> String) -> Result<Option<Self>> {
        let name = arguments[at].to_string_lossy();
        let subcommand = match &*name {
            "plan" => Subcommand::Plan,
            "apply" | "destroy" => Subcommand::Apply,
            "refresh" => Subcommand::Refresh,
            "show" => Subcommand::Show,
            _ => Subcommand::Graph,
        };
        let not_text = |_| Failure::new("an argument is not UTF-8", "Rename the file.");
        let text = |argument: &OsString| argument.clone().into_string().map_err(not_text);
        let global: Vec<String> = arguments[..at].iter().map(text).collect::<Result<_>>()?;
        let mut words = [from_variable(&format!("TF_CLI_ARGS_{name}"))?, from_variable("TF_CLI_ARGS")?].concat();
        words.extend(arguments[at + 1..].iter().map(text).collect::<Result<Vec<_>>>()?);
        let (mut flags, positional) = split(words, &help);
        if name == "destroy" {
            flags.push(Flag::switch("destroy", &help));
        }
        // Without a plan, the engine has its own words for any mistake.
        if subcommand == Subcommand::Graph && flags.iter().all(|flag| flag.name != "plan") {
            return Ok(None);
        }
        if positional.len() > usize::from(name == "apply" || name == "show") {
            return Err(Failure::new(
                // They are not repeated, since a `-var` that came too late may hold a secret.
                format!("`{name}` was given too many arguments"),
                "Put flags first; name a folder with -chdir.",
            ));
        }
        let folder = working_folder(arguments);
        // That is how `graph` takes it, and OpenTofu's `show` too.
        let named = flags.iter().position(|flag| flag.name == "plan").and_then(|at| flags.remove(at).value);
        let plan_file = positional.into_iter().next().or(named).map(|file| folder.join(file));
        Ok(Some(Self { subcommand, folder, global, flags, plan_file }))
    }

    /// Puts a copy in the place of each file that the engine could read only once, since it runs several times.
    pub fn copy_pipes(&mut self, supervisor: &Supervisor) -> Result<()> {
        let files = self.flags.iter_mut().filter(|flag| NAME_AN_INPUT.contains(&flag.name.as_str()));
        supervisor.copy_pipes(&self.folder, files.filter_map(|flag| flag.value.as_mut()))?;
        if let Some(file) = &mut self.plan_file
            && let Some(copy) = supervisor.copy_if_read_once(file)?
        {
            *file = copy;
        }
        Ok(())
    }

    /// The files that the command line gives the engine to read or to write, but for `-out`.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let written = ["state", "state-out", "backup", "json-into", "generate-config-out"];
        let written = written.into_iter().filter_map(|name| Some(self.folder.join(self.value(name)?)));
        self.input_files().chain(written).collect()
    }

    pub fn input_files(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.flags.iter().filter(|flag| NAME_AN_INPUT.contains(&flag.name.as_str()));
        named.filter_map(|flag| Some(self.folder.join(flag.value.as_ref()?))).chain(self.plan_file.clone())
    }

    /// The file of `-out`. The engine writes through a link, and so the link is followed.
    pub fn out_file(&self) -> Option<PathBuf> {
        const MOST_LINKS: usize = 40;
        let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        std::iter::successors(Some(self.folder.join(self.value("out")?)), target).take(MOST_LINKS).last()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.flags.iter().rev().find(|flag| flag.name == name)?.value.as_deref()
    }

    /// A boolean flag, as its last mention sets it.
    pub fn switch(&self, name: &str) -> Option<bool> {
        let flag = self.flags.iter().rev().find(|flag| flag.name == name)?;
        Some(flag.value.as_deref().is_none_or(|value| matches!(value, "1" | "t" | "T" | "true" | "TRUE" | "True")))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }

    pub fn may_ask(&self) -> bool {
        let by_variable = !env::var("TF_INPUT").is_ok_and(|value| matches!(value.as_str(), "0" | "false"));
        self.switch("input").unwrap_or(by_variable) && !self.is_on("json")
    }

    pub fn only(&self, names: &[&str]) -> Vec<String> {
        self.flags.iter().filter(|flag| names.contains(&flag.name.as_str())).map(Flag::spelt).collect()
    }

    pub fn for_step(&self, is_for_it: impl Fn(Usage) -> bool) -> Vec<String> {
        self.flags.iter().filter(|flag| is_for_it(flag.usage)).map(Flag::spelt).collect()
    }

    /// Whether the command only shows a plan.
    pub fn only_reads(&self) -> bool {
        matches!(self.subcommand, Subcommand::Show | Subcommand::Graph)
    }

    /// Whether the command applies its plan, or saves it.
    pub fn may_be_applied(&self) -> bool {
        self.subcommand == Subcommand::Apply || self.value("out").is_some()
    }

    pub fn except(&self, names: &[&str]) -> Vec<String> {
        self.flags.iter().filter(|flag| !names.contains(&flag.name.as_str())).map(Flag::spelt).collect()
    }
}

fn from_variable(name: &str) -> Result<Vec<String>> {
    shlex::split(&env::var(name).unwrap_or_default())
        .ok_or_else(|| Failure::new("a quote is not closed", "Correct it.").at(name))
}

/// As in Go, the first argument that is no flag ends the flags.
fn split(words: Vec<String>, help: &impl Fn(&str) -> String) -> (Vec<Flag>, Vec<String>) {
    let (mut flags, mut words) = (Vec::new(), words.into_iter().peekable());
    while let Some(word) = words.next_if(|word| word.starts_with('-') && word != "-") {
        if word == "--" {
            break;
        }
        let word = word.trim_start_matches('-');
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value.to_owned())));
        let usage = usage(name, help);
        let value = value.or_else(|| usage.takes_a_value.then(|| words.next())?);
        flags.push(Flag { name: name.to_owned(), value, usage });
    }
    // The engine takes these from anywhere.
    let (late, positional): (Vec<String>, Vec<String>) =
        words.partition(|word| word == "-no-color" || word == "-compact-warnings");
    flags.extend(late.iter().map(|word| Flag::switch(&word[1..], help)));
    (flags, positional)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Option<Arguments> {
        let help =
            |subcommand: &str| format!("  -for-{subcommand}=x  Text.\n  -both=false  Text.\n  -both-too 'a=b'  Text.");
        let at = line.starts_with('-').into();
        Arguments::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>(), at, help).unwrap()
    }

    #[test]
    fn a_new_flag_goes_where_the_engines_help_lists_it() {
        let arguments = parse("apply -for-plan 1 -both -for-apply 2 -both-too 3 -unlisted").unwrap();
        assert_eq!(arguments.for_step(|usage| usage.is_for_plan), ["-for-plan=1", "-both", "-both-too=3", "-unlisted"]);
        assert_eq!(arguments.for_step(|usage| usage.is_for_apply), ["-both", "-for-apply=2", "-both-too=3"]);
    }

    #[test]
    fn flags_are_read_as_the_engine_reads_them() {
        let arguments = parse("-chdir=env apply -var a=b --target=x.y -auto-approve=false saved -no-color").unwrap();
        assert_eq!(arguments.except(&["auto-approve"]), ["-var=a=b", "-target=x.y", "-no-color"]);
        assert_eq!((arguments.switch("auto-approve"), arguments.plan_file), (Some(false), Some("env/saved".into())));
        assert!(parse("destroy").unwrap().is_on("destroy"));
    }
}
