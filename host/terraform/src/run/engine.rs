//! Starts the engine's steps behind the proxy.

use std::cell::OnceCell;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use diffwarden_formats::{self as formats, Slice};
use diffwarden_judge::deferred::Guard;
use diffwarden_judge::facts::FactCache;
use diffwarden_judge::report::{Judged, text};
use diffwarden_judge::{Judge, Judgement};
use diffwarden_run::process::{Program, Supervisor};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use diffwarden_support::output;
use diffwarden_support::printable::shell_word;

use super::arguments::Arguments;
use super::decision_checks::NOT_PROXIED;
use super::display::Display;
use super::events::Event;
use super::retained::Retained;
use super::shown::ShownPlan;
use super::version::Version;
use super::{stored_state, stranding};
use crate::proxy::installed::data_folder;
use crate::proxy::overrides::{Overrides, named_cli_configuration};
use crate::proxy::{Phase, PlanCalls, PlanPhase, Proxy, Step};

pub struct EngineCommands<'a> {
    pub program: &'a Program,
    pub arguments: &'a Arguments,
    pub supervisor: &'a Supervisor,
    pub proxy: Proxy<'a>,
    pub display: &'a Display,
    /// The flags that give the variables that the user was asked for.
    pub typed_variables: Vec<String>,
    /// The flag that gives a saved plan's own variables.
    saved_variables: OnceCell<String>,
    /// From the engine's first event, or else from asking it.
    pub version: OnceCell<Option<Version>>,
    /// The plan is this run's, and not from a file.
    pub has_planned: bool,
    /// Whether an object's old address or type could change a verdict.
    minds_moves: bool,
    facts: Arc<FactCache>,
    /// A copy of the CLI configuration, if that can be read only once.
    cli_configuration: Option<PathBuf>,
}

/// The engine without the flags of its `TF_CLI_ARGS`. We have read those already, and each step takes only some.
pub fn plain_command(program: &Program, global: &[String], subcommand: &str) -> Command {
    let mut command = program.command();
    command.args(global).arg(subcommand).env_remove("TF_CLI_ARGS").env_remove(format!("TF_CLI_ARGS_{subcommand}"));
    command
}

impl<'a> EngineCommands<'a> {
    pub fn new(
        program: &'a Program,
        arguments: &'a Arguments,
        supervisor: &'a Supervisor,
        display: &'a Display,
        judge: &Judge,
    ) -> Result<Self> {
        let named = named_cli_configuration();
        let cli_configuration = named.as_ref().map(|file| supervisor.copy_if_read_once(file)).transpose()?.flatten();
        let overrides = Overrides::read(program.name == "tofu", cli_configuration.clone().or(named))?;
        let proxy = Proxy::start(supervisor, &arguments.folder, overrides)?;
        if !judge.policy_set.keeps_notes {
            proxy.drop_notes();
        }
        Ok(Self {
            program,
            arguments,
            supervisor,
            proxy,
            display,
            typed_variables: Vec::new(),
            saved_variables: OnceCell::new(),
            version: OnceCell::new(),
            has_planned: false,
            minds_moves: judge.policy_set.policies.iter().any(|policy| policy.minds_moves()),
            facts: judge.facts.clone(),
            cli_configuration,
        })
    }

    /// The engine's own plan file. It never leaves our private folder in this form.
    pub fn plan_file(&self) -> PathBuf {
        self.supervisor.path("plan")
    }

    pub fn command(&self, subcommand: &str) -> Command {
        self.command_with(subcommand, Step::Run)
    }

    /// The engine with these words, as the user would type it here.
    pub fn advised(&self, words: &[&str]) -> String {
        let words = self.arguments.global.iter().map(String::as_str).chain(words.iter().copied());
        words.fold(self.program.name.to_owned(), |line, word| format!("{line} {}", shell_word(word)))
    }

    fn command_with(&self, subcommand: &str, step: Step) -> Command {
        let mut command = self.unproxied(&self.arguments.global, subcommand);
        self.proxy.attach(&mut command, step);
        command
    }

    pub fn unproxied(&self, global: &[String], subcommand: &str) -> Command {
        let mut command = plain_command(self.program, global, subcommand);
        command.envs(self.cli_configuration.iter().map(|copy| ("TF_CLI_CONFIG_FILE", copy)));
        command
    }

    /// The flags that give the user's variables.
    pub fn variables(&self) -> Vec<String> {
        [self.arguments.only(&["var", "var-file"]), self.typed_variables.clone()].concat()
    }

    /// Those, after the ones that a plan file was made with.
    pub fn variables_of_the_plan(&self) -> Vec<String> {
        self.saved_variables.get().cloned().into_iter().chain(self.variables()).collect()
    }

    /// The user's, for a step that reads a plan file. It needs the ones that are ephemeral, keys, or in a module's source.
    pub fn variables_for(&self, subcommand: &str) -> Vec<String> {
        let flags = if subcommand == "show" { self.variables_of_the_plan() } else { self.variables() };
        let ask = || {
            let mut command = self.unproxied(&[], "version");
            let (_, printed, _) = self.supervisor.capture_with_errors(command.env("CHECKPOINT_DISABLE", "1")).ok()?;
            Version::printed(&String::from_utf8_lossy(&printed))
        };
        let takes_them = || self.version.get_or_init(ask).is_some_and(|version| version.takes_variables(subcommand));
        if !flags.is_empty() && takes_them() { flags } else { Vec::new() }
    }

    /// `apply` takes a saved plan's variables from the plan, and `show` does not.
    pub fn use_variables_of(&self, plan_json: &str) -> Result<()> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct Plan {
            variables: serde_json::Map<String, serde_json::Value>,
        }
        let Plan { mut variables } = serde_json::from_str(plan_json).unwrap_or_default();
        if !variables.is_empty() {
            variables.values_mut().for_each(|variable| *variable = variable.get("value").cloned().unwrap_or_default());
            let file = self.supervisor.path("saved.tfvars.json");
            files::write(&file, serde_json::Value::Object(variables).to_string().as_bytes())?;
            self.saved_variables.get_or_init(|| format!("-var-file={}", file.display()));
        }
        Ok(())
    }

    /// What `show` prints of our plan file.
    fn show(&self, flags: &[String]) -> Result<Vec<u8>> {
        let variables = self.variables_for("show");
        // The code or the state may hold a type that no call has named, and then only the whole schema will do.
        for step in [Step::ShowWithUsedTypes, Step::Show] {
            let mut show = self.command_with("show", step);
            // The wrapper of GitHub's setup action would copy the plan, secrets and all, into the step's outputs.
            show.args(flags).args(&variables).arg(self.plan_file()).env_remove("GITHUB_OUTPUT");
            let (status, shown, errors) = self.supervisor.capture_with_errors(&mut show)?;
            // A wrapper may have turned a failure into a success.
            if status.success() && (step == Step::Show || !errors.contains("Error: ")) {
                return Ok(shown);
            }
            if step == Step::Show {
                anstream::stderr().write_all(errors.as_bytes()).ok();
            }
        }
        Err(Failure::new(format!("{} cannot show the plan", self.program.name), "See its message above."))
    }

    /// Runs a `plan -json` behind the proxy, and adds its result and its diagnostics to `events`.
    pub fn plan(
        &self,
        command: &mut Command,
        phase: PlanPhase,
        shows_progress: bool,
        events: &mut Vec<Event>,
    ) -> Result<(PlanCalls, ExitStatus)> {
        let mut calls = PlanCalls { planning: Arc::new(phase), ..PlanCalls::default() };
        self.proxy.enter(Phase::Planning(calls.planning.clone()));
        self.proxy.note_arguments(command);
        let status = self.supervisor.run_reading(command, |line| {
            let event = Event::parse(line);
            if let Some((address, number)) = event.call_token() {
                calls.calls.entry(address).or_default().push(number);
            } else if event.is_result() {
                events.push(event);
            } else if shows_progress {
                Version::of(&event).inspect(|&version| _ = self.version.set(Some(version)));
                self.display.show(&event);
            }
        })?;
        self.supervisor.check_interrupted()?;
        calls.link_second_calls();
        Ok((calls, status))
    }

    /// The plan that a pass of this run has made.
    pub fn show_own_plan(&self) -> Result<ShownPlan> {
        if std::fs::metadata(self.plan_file()).is_ok_and(|file| file.len() < 4096)
            && std::fs::read_to_string(self.plan_file()).is_ok_and(|text| text.contains("remote_plan_format"))
        {
            let remedy =
                "Set the workspace's execution mode to local, or judge the plan's JSON with `diffwarden check`.";
            return Err(Failure::new("the plan ran remotely, where no decision can be enforced", remedy));
        }
        self.show_json()
    }

    /// Our plan file, as it is judged.
    pub fn show_json(&self) -> Result<ShownPlan> {
        let shown = self.show_engines_json()?;
        match shown.destroys().then(|| stored_state::with_moves_shown(self, &shown)) {
            Some(Ok(Some(with_moves))) => Ok(with_moves),
            Some(Err(failure)) if self.minds_moves => Err(failure),
            _ => Ok(shown),
        }
    }

    /// Has the engine read our plan file. This also shows which providers it reaches through the proxy, and their variables.
    pub fn show_engines_json(&self) -> Result<ShownPlan> {
        let shown = ShownPlan::new(self.show(&["-json".to_owned()])?, self.proxy.workspace())?;
        // OpenTofu 1.13 shows a plan without starting any provider.
        let sources = || self.proxy.versions().map(|(source, _)| source);
        if !self.has_planned && sources().next().is_some() && !sources().any(|source| self.proxy.serves(source)) {
            let variables = self.variables_for("show");
            let mut schemas = self.command_with("providers", Step::ShowWithUsedTypes);
            schemas.args(["schema", "-json"]).args(variables).env_remove("TF_CLI_ARGS_providers_schema");
            self.supervisor.capture(schemas.stderr(Stdio::null()))?;
        }
        self.proxy.providers_variables().into_iter().for_each(|variables| self.facts.use_environment(variables));
        Ok(shown)
    }

    /// Fails unless these guards can stop their calls, and in time.
    pub fn check_guards(&self, guards: &[Guard], shown: &ShownPlan) -> Result<()> {
        if let Some(guard) = guards.iter().find(|guard| !self.proxy.serves(shown.provider_of(&guard.address))) {
            let cause = format!("{} cannot tell yet, and cannot be asked again: {NOT_PROXIED}", guard.policy);
            let remedy = "Nothing was changed. Apply what the unknown value comes from first.";
            return Err(Failure::new(cause, remedy).at(&guard.address));
        }
        if guards.is_empty() { Ok(()) } else { stranding::check_late_guards(guards, &shown.plan()?) }
    }

    /// What the paths of this workspace's records of carried values start with.
    pub fn record_stem(&self) -> PathBuf {
        let (folder, workspace) = (data_folder(&self.arguments.folder), self.proxy.workspace());
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
        let settings: serde_json::Value = serde_json::from_str(&read("terraform.tfstate")).unwrap_or_default();
        // Credentials change between runs, and do not say which state it is.
        let place = [
            "bucket",
            "container_name",
            "storage_account_name",
            "key",
            "prefix",
            "path",
            "address",
            "workspaces",
            "schema_name",
            "secret_suffix",
        ]
        .map(|name| settings["backend"]["config"][name].to_string());
        let state = format!("{workspace} {place:?} {:?}", self.arguments.value("state"));
        folder.join(format!("diffwarden/carried-{}", &files::sha256(state.as_bytes())[..16]))
    }

    /// A judgement as an input of the report, which records the plan's digest and points into the code.
    pub fn judged(&self, name: String, json: &str, judgement: Judgement) -> Judged {
        let text = Some(Slice::whole(json.to_owned()));
        Judged { text, folder: Some(self.arguments.folder.clone()), ..Judged::new(name, judgement) }
    }

    /// Prints the engine's own rendering of our plan file. In text, the styled `decisions` go before its summary.
    pub fn print_plan(&self, flags: &[String], retained: &Retained, decisions: &str, held: usize) -> Result<()> {
        let shown = self.show(flags)?;
        if flags.iter().any(|flag| flag == "-json" || flag == "-json=true") {
            let json = retained.in_json(format!("{}\n", formats::one_document(shown)?).into_bytes());
            return output::plain(|out| out.write_all(&json));
        }
        let text = retained.in_text(&String::from_utf8_lossy(&shown));
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let is_summary = |line: &&str| {
            let plain = anstream::adapter::strip_str(line).to_string();
            ["Plan: ", "No changes. "].iter().any(|start| plain.starts_with(start))
        };
        let (before, summary) = lines.split_at(lines.iter().rposition(is_summary).unwrap_or(0));
        output::plain(|out| out.write_all(before.concat().as_bytes()))?;
        output::styled(|out| out.write_all(decisions.as_bytes()))?;
        let summary = match text::held(held) {
            None => summary.concat(),
            // The engine would go on to say that the infrastructure matches the configuration.
            Some(held) if summary.first().is_some_and(|line| line.contains("No changes.")) => {
                format!("No changes. {held}\n")
            }
            Some(held) => format!("{}\n{held}\n", summary.concat()),
        };
        output::plain(|out| out.write_all(summary.as_bytes()))
    }
}
