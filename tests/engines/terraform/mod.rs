//! Real Terraform and OpenTofu runs.

/// Makes a test on each engine of each function that takes the engine's name.
macro_rules! on_both_engines {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn terraform() {
                super::$scenario("terraform");
            }

            #[test]
            fn tofu() {
                super::$scenario("tofu");
            }
        }
    )+};
}

/// The same on one engine, for a scenario on a real cloud provider, or about what policies decide and not about how the
/// engine is driven. The model test draws the second kind on both engines.
macro_rules! on_one_engine {
    ($engine:ident: $($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn $engine() {
                super::$scenario(stringify!($engine));
            }
        }
    )+};
}

mod as_the_engine;
mod command_line;
mod compute;
mod data_sources;
mod drift;
mod encryption;
mod environment;
mod faults;
mod floor;
mod fresh_facts;
mod guards;
mod guesses;
mod interrupts;
mod kept_secrets;
mod kubernetes;
mod late_guards;
mod moves;
mod node_groups;
mod noise;
mod notes;
mod old_plans;
mod output;
mod passes;
mod provider_actions;
mod records;
mod retained;
mod retries;
mod rollout;
mod rules;
mod secrets;
mod set_ups;
mod shortcuts;
mod stranding;
mod subcommands;
mod tidying;
mod tutorial;
mod versions;

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value as Json;

use crate::cloud::{self, Cloud};
use crate::rig;
use crate::support::{BINARY, Run, Scratch, tool};

const PLAN: &str = "plan";
const APPLY: &str = "apply -auto-approve";
pub const AWS: &str = r#"
provider "aws" {
  skip_metadata_api_check     = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  s3_use_path_style           = true
}
"#;

pub const TEST_PROVIDERS: &str = r#"
terraform {
  required_providers {
    five = { source = "example.com/test/five" }
    six  = { source = "example.com/test/six" }
  }
}
"#;

/// A resource of the test provider, named like its block. `;` in its lines starts a new one.
pub fn block(type_name: &str, name: &str, lines: &str) -> String {
    format!("resource \"{type_name}\" \"{name}\" {{\nname = \"{name}\"\n{}\n}}\n", lines.replace(';', "\n"))
}

pub fn kubernetes_provider(host: &str) -> String {
    format!("provider \"kubernetes\" {{\n  host = {host}\n  token = \"test-token\"\n  insecure = true\n}}\n")
}

pub struct Project {
    pub engine: &'static str,
    pub scratch: Scratch,
    /// The command with which the engine alone has to be able to plan at the end.
    pub last_plan: Cell<&'static str>,
}

/// A team can leave on any day, whatever a test has done to the state.
impl Drop for Project {
    fn drop(&mut self) {
        let has_state = self.scratch.path("terraform.tfstate").exists() || self.last_plan.get() != PLAN;
        if has_state && !std::thread::panicking() {
            self.plain(&format!("{} -input=false -lock=false", self.last_plan.get())).exits(0);
        }
    }
}

impl Project {
    /// An initialised folder. `NAME` in the code becomes the engine's name, to keep the two runs apart.
    pub fn new(engine: &'static str, code: &str) -> Self {
        let project = Self::empty(engine);
        project.edit(code);
        project.run("init").exits(0);
        project
    }

    /// An initialised folder whose providers `five` and `six` are the test provider.
    pub fn on_test_provider(engine: &'static str, code: &str) -> Self {
        let mut scratch = Scratch::new();
        cloud::attach(&mut scratch);
        let mirror = tool("test-provider/plugins");
        scratch.write(
            ".terraformrc",
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
        );
        scratch.write("versions.tf", TEST_PROVIDERS);
        scratch.set("CHECKPOINT_DISABLE", 1).set("TF_DISABLE_PLUGIN_TLS", 1).set("TF_CLI_ARGS", "-no-color");
        scratch.set("PATH", format!("{}:{}", tool("engines/bin").display(), std::env::var("PATH").unwrap()));
        let project = Self { engine, scratch, last_plan: Cell::new(PLAN) };
        project.edit(code);
        project.plain("init").exits(0);
        project
    }

    /// Like `on_test_provider`, and applied by the engine alone.
    pub fn deployed(engine: &'static str, code: &str) -> Self {
        let project = Self::on_test_provider(engine, code);
        project.plain("apply -auto-approve").exits(0);
        project.cloud().take_journal();
        project
    }

    /// From now on diffwarden runs this script, in which `$REAL` is the engine.
    pub fn wrap(&mut self, script: &str) {
        let real = tool("engines/bin").join(self.engine);
        self.scratch.write("wrapper", format!("#!/bin/sh\nREAL={real:?}\n{script}\n"));
        let wrapper = self.scratch.path("wrapper");
        std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
        self.scratch.set(&format!("DIFFWARDEN_{}", self.engine.to_uppercase()), wrapper.display());
    }

    pub fn cloud(&self) -> Cloud<'_> {
        Cloud(&self.scratch)
    }

    /// Makes this the org's configuration from now on.
    pub fn under_org(&mut self, config: &str) {
        self.scratch.write("org.toml", config);
        self.scratch.set("DIFFWARDEN_ORG", "org.toml");
    }

    /// A run that exits 1 for this cause, before any call has changed anything.
    #[track_caller]
    pub fn assert_refused(&self, line: &str, cause: &str) {
        self.run(line).exits(1).says(cause);
        assert_eq!(self.cloud().take_journal(), [""; 0]);
    }

    pub fn empty(engine: &'static str) -> Self {
        let mut scratch = rig::scratch();
        let (mirror, settings) = (tool("mirror/plugins"), scratch.path("engine.tfrc"));
        scratch.write(
            "engine.tfrc",
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
        );
        scratch.set("TF_CLI_CONFIG_FILE", settings.display()).set("CHECKPOINT_DISABLE", 1);
        scratch.set("PATH", format!("{}:{}", tool("engines/bin").display(), std::env::var("PATH").unwrap()));
        Self { engine, scratch, last_plan: Cell::new(PLAN) }
    }

    pub fn edit(&self, code: &str) {
        self.scratch.write("main.tf", self.named(code));
    }

    pub fn named(&self, text: &str) -> String {
        text.replace("NAME", self.engine)
    }

    pub fn configure(&self, config: &str) {
        self.scratch.write("diffwarden.toml", config);
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.scratch.command(BINARY);
        command.arg(self.engine).args(line.split(' '));
        command
    }

    /// `diffwarden ENGINE ...`, with the words split at spaces.
    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line), b"")
    }

    /// Runs a line of shell in which `diffwarden` is the binary under test.
    pub fn shell(&self, line: &str) -> Run {
        let script = format!("PATH=${{0%/*}}:$PATH; {line}");
        Run::of(self.scratch.command("bash").args(["-ec", &script, BINARY]), b"")
    }

    /// The engine alone.
    pub fn plain(&self, line: &str) -> Run {
        Run::of(self.scratch.command(tool("engines/bin").join(self.engine)).args(line.split(' ')), b"")
    }

    #[track_caller]
    pub fn apply(&self) -> Run {
        self.run("apply -auto-approve -no-color").exits(0)
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        self.run("plan -detailed-exitcode -no-color").exits(0).says("No changes.");
    }

    /// The attributes of each instance of a resource in the state.
    pub fn instances(&self, name: &str) -> Vec<Json> {
        let state: Json = serde_json::from_str(&self.scratch.read("terraform.tfstate")).unwrap();
        let resources = state["resources"].as_array().unwrap().iter().filter(|resource| resource["name"] == name);
        resources
            .flat_map(|resource| resource["instances"].as_array().unwrap())
            .map(|instance| instance["attributes"].clone())
            .collect()
    }
}
