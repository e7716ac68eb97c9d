//! Runs the real binary in a scratch folder, cut off from the machine's own credentials and configuration.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod mock;
pub mod secrets;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value as Json;

pub const BINARY: &str = env!("CARGO_BIN_EXE_diffwarden");

/// A path from the root of the checkout.
pub fn repository(path: &str) -> String {
    format!("{}/../{path}", std::env::var("CARGO_MANIFEST_DIR").unwrap())
}

/// The plan or preview in a folder of `tests/plans`. One of them is the README's example.
pub fn real_plan(name: &str) -> String {
    if name == "nodegroup-replace" {
        return repository("examples/node-group/plan.json");
    }
    repository(&format!("tests/plans/{name}/{}.json", if name.starts_with("pulumi") { "preview" } else { "plan" }))
}

/// A file of a tool that `scripts/test` installs. A missing tool fails the test.
pub fn tool(path: &str) -> PathBuf {
    let tools =
        std::env::var_os("DIFFWARDEN_TOOLS").expect("run this test through scripts/test, which installs its tools");
    let path = Path::new(&tools).join(path);
    assert!(path.exists(), "{} is missing; scripts/test installs it", path.display());
    path
}

pub struct Scratch {
    folder: tempfile::TempDir,
    pub variables: Vec<(String, String)>,
}

impl Scratch {
    pub fn new() -> Self {
        // The other suites have to pass without OPA.
        let has_opa = matches!(env!("CARGO_CRATE_NAME"), "engines" | "rego");
        let opa = has_opa.then(|| ("DIFFWARDEN_OPA".to_owned(), tool("engines/bin/opa").display().to_string()));
        Self { folder: tempfile::tempdir().unwrap(), variables: opa.into_iter().collect() }
    }

    pub fn with_config(config: &str) -> Self {
        let scratch = Self::new();
        scratch.write("diffwarden.toml", config);
        scratch
    }

    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Of a saved plan, only the first line is text.
    pub fn first_line(&self, name: &str) -> String {
        let file = std::io::BufReader::new(std::fs::File::open(self.path(name)).unwrap());
        std::io::BufRead::lines(file).next().unwrap().unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in this folder and with this environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).env("AWS_EC2_METADATA_DISABLED", "true").envs(self.variables.clone());
        // The engines and providers are short-lived Go programs, which otherwise spend a third of their time collecting.
        // The tests run side by side, so more threads would only spin.
        command.env("GOGC", "400").env("GOMAXPROCS", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs under the limits that a line of shell sets.
    pub fn limited(&self, limits: &str, arguments: &[&str]) -> Run {
        Run::of(self.command("bash").args(["-ec", &format!("{limits}; exec \"$@\""), "-", BINARY]).args(arguments), b"")
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        Run::of(self.command(BINARY).args(arguments), input.as_ref())
    }

    /// `check --offline -o json`, with more arguments.
    pub fn check(&self, arguments: &[&str]) -> Run {
        self.run(&[&["check", "--offline", "-o", "json"], arguments].concat())
    }

    /// Checks a plan that is given as JSON.
    pub fn check_plan(&self, plan: &Json, arguments: &[&str]) -> Run {
        self.write("plan.json", plan.to_string());
        self.check(&[&["plan.json"], arguments].concat())
    }
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.spawn().unwrap();
        // A program that exits before it reads is judged by its output.
        child.stdin.take().unwrap().write_all(input).ok();
        child.wait_with_output().unwrap().into()
    }

    pub fn all_output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.all_output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all_output().contains(text), "expected {text:?} in:\n{}", self.all_output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all_output().contains(text), "did not expect {text:?} in:\n{}", self.all_output());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.all_output()))
    }

    /// The JSON report's resource whose address ends like this.
    #[track_caller]
    pub fn resource(&self, suffix: &str) -> Json {
        let report = self.json();
        let found = report["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(|resource| resource["address"].as_str().unwrap().ends_with(suffix));
        found.unwrap_or_else(|| panic!("no {suffix} in:\n{}", self.all_output())).clone()
    }

    #[track_caller]
    pub fn action(&self, suffix: &str) -> String {
        self.resource(suffix)["action"].as_str().unwrap().to_owned()
    }
}
