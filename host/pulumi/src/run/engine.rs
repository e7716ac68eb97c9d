//! Starts the engine behind the proxy.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, ExitStatus};

use diffwarden_formats::pulumi::step::{State, Step};
use diffwarden_run::process::{Program, Supervisor, cannot};
use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;

use super::arguments::{Arguments, RUN_PROGRAM};
use super::command::Subcommand;
use super::passphrase::{self, Passphrase};
use super::state_changes::is_stack;
use super::terminal;
use crate::proxy::{Proxy, shim};

/// The flags that a preview does not take.
const ONLY_FOR_REAL_RUNS: [&str; 8] =
    ["continue-on-error", "plan", "preview-only", "remove", "secrets-provider", "skip-preview", "strict", "yes"];

/// The flags that say which program runs, and with what.
const FOR_THE_PROGRAM: [&str; 9] =
    ["client", "config", "config-file", "config-path", "cwd", "exec-agent", "exec-kind", "override-env", "stack"];

pub struct EngineCommands<'a> {
    pub program: &'a Program,
    pub arguments: &'a Arguments,
    pub supervisor: &'a Supervisor,
    pub proxy: Proxy,
    pub passphrase: Passphrase,
}

/// Sets a variable that is meant for the engine alone, and tells the shims to keep it from the providers.
pub fn set_for_the_engine(command: &mut Command, name: &str, value: impl AsRef<OsStr>) {
    command.env(name, value);
    if std::env::var_os(name).is_none() {
        command.env(format!("{}{name}", shim::ADDED_PREFIX), "");
    }
}

/// Makes the bare engine preview the user's command, with the user's flags except these.
pub fn as_preview(mut engine: Command, arguments: &Arguments, left_out: &[&str]) -> Command {
    let is_destroy = arguments.subcommand == Subcommand::Destroy;
    engine.args(if is_destroy { &["destroy", "--preview-only"][..] } else { &["preview"] });
    arguments.give_except(&mut engine, &[&ONLY_FOR_REAL_RUNS, left_out].concat());
    engine
}

/// Has a preview print all its steps as one JSON document.
pub fn as_json(preview: &mut Command) -> &mut Command {
    preview.args(["--json", "--show-sames", "--show-replacement-steps"]);
    preview.env_remove("PULUMI_ENABLE_STREAMING_JSON_PREVIEW")
}

impl EngineCommands<'_> {
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.program.command();
        command.args(words);
        for (name, value) in self.proxy.home.variables().into_iter().chain(self.passphrase.variable()) {
            set_for_the_engine(&mut command, name, value);
        }
        command
    }

    /// A refresh that runs no program and asks nothing. It takes the URNs as `--target`.
    pub fn refresh_of_notes(&self) -> Command {
        let mut command = self.command(&["refresh", "--yes", "--skip-preview", "--skip-pending-creates"]);
        command.arg("--message=diffwarden: rewrite notes").env_remove(RUN_PROGRAM);
        let flags = ["client", "config-file", "cwd", "exec-agent", "exec-kind", "override-env", "stack"];
        self.arguments.give_only(&mut command, &flags);
        command
    }

    /// A preview with the user's flags, except these.
    pub fn preview(&self, left_out: &[&str]) -> Command {
        as_preview(self.command(&[]), self.arguments, left_out)
    }

    /// A preview that only runs the program, whatever the user's command is.
    pub fn program_run(&self) -> Command {
        let mut command = self.command(&["preview", "--refresh=false"]);
        self.arguments.give_only(&mut command, &FOR_THE_PROGRAM);
        command
    }

    pub fn real_run(&self) -> Command {
        let arguments = self.arguments;
        let mut command =
            self.command(&[if arguments.subcommand == Subcommand::Destroy { "destroy" } else { "up" }, "--yes"]);
        // Only the update's own preview makes an update plan, or finds a breach of one before anything has changed.
        let needs_preview = arguments.is_on("strict") || arguments.value("plan").is_some();
        command.args((!needs_preview || arguments.is_on("skip-preview")).then_some("--skip-preview"));
        arguments.give_except(&mut command, &["yes", "skip-preview"]);
        // A plugin that was downloaded now would have no shim.
        set_for_the_engine(&mut command, "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true");
        command
    }

    /// Runs the engine for its output. It then has no terminal, so we ask for a passphrase in its place.
    pub fn capture(&self, command: impl Fn() -> Command) -> Result<(ExitStatus, Vec<u8>)> {
        if passphrase::is_given() || !terminal::is_interactive(self.arguments) {
            return self.supervisor.capture(&mut command());
        }
        loop {
            let (status, output, errors) = self.supervisor.capture_with_errors(&mut command())?;
            let is_wrong = errors.contains("incorrect passphrase");
            if status.success() || !(is_wrong || errors.contains("passphrase must be set")) {
                write!(std::io::stderr(), "{errors}").ok();
                return Ok((status, output));
            }
            self.passphrase.remember(terminal::ask_for_passphrase(self.supervisor, is_wrong)?);
        }
    }

    /// Returns whether the engine has installed a plugin.
    pub fn move_new_files_home(&self) -> Result<bool> {
        self.proxy.home.move_new_files().map_err(|error| cannot("move the engine's new files into PULUMI_HOME", error))
    }

    /// The stack's state, with its secrets encrypted.
    pub fn export(&self) -> Result<Vec<u8>> {
        let mut export = self.command(&["stack", "export"]);
        self.arguments.give_only(&mut export, &["cwd", "stack"]);
        let (status, state, errors) = self.supervisor.capture_with_errors(&mut export)?;
        // Two failed exports would look like a state that has not changed.
        let unreadable =
            || Failure::new(errors.trim().trim_start_matches("error: "), "Nothing was changed.").at("pulumi");
        status.success().then_some(state).ok_or_else(unreadable)
    }

    /// The resources of the stack's state, each as a step that deletes it. None if they cannot be read.
    pub fn stored_resources(&self) -> Option<Vec<Step>> {
        resources_of(&self.export().ok()?)
    }

    /// Tells this stack from an earlier one of its name, by when its root resource was created. Empty if it has none.
    pub fn lineage(&self) -> Option<String> {
        let resources = resources_of(&self.export().ok()?).unwrap_or_default();
        let lineage =
            |root: &Step| Some(format!("{} {}", root.urn, root.state()?.created.as_str().unwrap_or_default()));
        Some(resources.iter().find(|step| is_stack(step)).and_then(lineage).unwrap_or_default())
    }
}

fn resources_of(export: &[u8]) -> Option<Vec<Step>> {
    #[derive(Deserialize)]
    struct Export {
        deployment: Deployment,
    }
    #[derive(Deserialize)]
    struct Deployment {
        resources: Vec<State>,
    }
    let step = |state: State| {
        Some(Step { op: "delete".to_owned(), urn: state.urn.clone()?, old_state: Some(state), ..Step::default() })
    };
    serde_json::from_slice::<Export>(export).ok()?.deployment.resources.into_iter().map(step).collect()
}
