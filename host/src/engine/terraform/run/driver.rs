//! Starts the engine's steps behind the proxy.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::arguments::Arguments;
use super::events::{Display, Event};
use super::retained::Retained;
use crate::cli::output;
use crate::engine::terraform::proxy::Proxy;
use crate::failure::{Failure, Result};
use crate::input::Slice;
use crate::judge::Judgement;
use crate::process::{Program, Supervisor};
use crate::report::Judged;

pub struct Driver<'a> {
    pub program: &'a Program,
    pub arguments: &'a Arguments,
    pub supervisor: &'a Supervisor,
    pub proxy: Proxy<'a>,
    pub display: Display,
    /// The variables that the user was asked for.
    pub answers: Vec<(String, String)>,
    /// What the engine's first event said of it.
    pub version: Option<Version>,
}

#[derive(Clone, Copy)]
pub struct Version {
    is_tofu: bool,
    number: (u32, u32),
}

impl Version {
    pub fn of(event: &Event) -> Option<Self> {
        let is_tofu = !event.text("/tofu").is_empty();
        let mut parts = event.text(if is_tofu { "/tofu" } else { "/terraform" }).split('.').map(str::parse);
        Some(Self { is_tofu, number: (parts.next()?.ok()?, parts.next()?.ok()?) })
    }
}

impl<'a> Driver<'a> {
    pub fn new(
        program: &'a Program,
        arguments: &'a Arguments,
        supervisor: &'a Supervisor,
        display: Display,
    ) -> Result<Self> {
        let proxy = Proxy::start(supervisor, &arguments.folder)?;
        Ok(Self { program, arguments, supervisor, proxy, display, answers: Vec::new(), version: None })
    }

    /// The engine's own plan file. It never leaves our private folder in this form.
    pub fn plan_file(&self) -> PathBuf {
        self.supervisor.path("plan")
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = self.program.command();
        command.args(&self.arguments.global).arg(subcommand).env("TF_REATTACH_PROVIDERS", &self.proxy.reattachment);
        // We have read these already, and each step takes only some of their flags.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TF_CLI_ARGS")) {
            command.env_remove(name);
        }
        command.envs(self.answers.iter().map(|(name, value)| (format!("TF_VAR_{name}"), value)));
        command
    }

    /// The user's variables, for a step that reads a plan file. Ephemeral ones and encryption keys are not in the file.
    pub fn variables_for(&self, subcommand: &str) -> Vec<String> {
        let takes_them = self.version.is_none_or(|version| match (version.is_tofu, subcommand) {
            (true, "apply") => version.number >= (1, 11),
            (true, _) => version.number >= (1, 8),
            (false, "apply") => version.number >= (1, 10),
            (false, _) => false,
        });
        let is_unknown_terraform = self.version.is_none() && self.program.name == "terraform" && subcommand != "apply";
        if takes_them && !is_unknown_terraform { self.arguments.only(&["var", "var-file"]) } else { Vec::new() }
    }

    /// The JSON of a plan file. None if the engine cannot show it.
    pub fn show_json(&self, plan_file: &Path, is_quiet: bool) -> Result<Option<Vec<u8>>> {
        let mut show = self.command("show");
        show.arg("-json").args(self.variables_for("show")).arg(plan_file);
        if is_quiet {
            show.stderr(Stdio::null());
        }
        let (status, json) = self.supervisor.capture(&mut show)?;
        Ok(status.success().then_some(json))
    }

    /// A judgement as an input of the report, which records the plan's digest and points into the code.
    pub fn judged(&self, name: String, json: &[u8], judgement: Judgement) -> Judged {
        let text = Some(Slice::whole(String::from_utf8_lossy(json).trim().to_owned()));
        Judged { text, folder: Some(self.arguments.folder.clone()), ..Judged::new(name, judgement) }
    }

    /// Prints the engine's own rendering of our plan file.
    pub fn print_plan(&self, flags: &[String], retained: &Retained) -> Result<()> {
        let (status, shown) = self.supervisor.capture(self.command("show").args(flags).arg(self.plan_file()))?;
        if !status.success() {
            return Err(cannot_show(self.program));
        }
        let is_json = flags.iter().any(|flag| flag == "-json" || flag == "-json=true");
        let shown = if is_json {
            retained.in_json(shown)
        } else {
            retained.in_text(&String::from_utf8_lossy(&shown)).into_bytes()
        };
        output::plain(|out| std::io::Write::write_all(out, &shown))
    }
}

pub fn cannot_show(program: &Program) -> Failure {
    Failure::new(format!("{} cannot show the plan", program.name), "See its message above.")
}
