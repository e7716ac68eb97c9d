//! Runs the `test_` rules of Rego files with `opa test`, confined like any other Rego.

use base64::prelude::{BASE64_STANDARD, Engine};
use diffwarden_support::failure::{Failure, Result};
use serde_json::Value as Json;

use crate::bundle::{Bundle, CONFINED, Sources};
use crate::diagnostic::{Diagnostic, first_failure};
use crate::opa::LONGEST_RUN;

pub struct TestResult {
    /// The position of its file among the modules, and its line.
    pub file: usize,
    pub line: usize,
    /// Such as `main.test_open_ports`.
    pub name: String,
    pub outcome: TestOutcome,
}

pub enum TestOutcome {
    Passed,
    /// With what it printed.
    Failed(Vec<String>),
    Broken(Failure),
}

/// A `todo_test_` rule is left out.
pub fn run_tests(sources: &Sources) -> Result<Vec<TestResult>> {
    let (bundle, _) = Bundle::new(sources)?;
    let timeout = format!("--timeout={}s", LONGEST_RUN.as_secs());
    let output = bundle.lay_out()?.run(&[&["test", "--format=json", &timeout], &CONFINED[..]].concat(), &[])?;
    // The exit code is not 0 when a test fails, so only a missing list means that OPA itself did.
    let tests = match serde_json::from_slice(&output.stdout) {
        Ok(Json::Array(tests)) => tests,
        Ok(Json::Null) if output.status.success() => Vec::new(),
        _ => return Err(first_failure(&output, &bundle.modules)),
    };
    let result = |test: &Json| {
        let (file, line) = Diagnostic::of_json(test).place.unwrap_or_default();
        let [package, name] = ["package", "name"].map(|key| test[key].as_str().unwrap_or_default());
        let outcome = match &test["error"] {
            Json::Null if test["fail"] == true => TestOutcome::Failed(printed(test)),
            Json::Null => TestOutcome::Passed,
            error => TestOutcome::Broken(Diagnostic::of_json(error).failure(&bundle.modules)),
        };
        TestResult { file, line, name: format!("{}.{name}", package.strip_prefix("data.").unwrap_or(package)), outcome }
    };
    let mut results: Vec<TestResult> = tests.iter().filter(|test| test["skip"] != true).map(result).collect();
    results.sort_by_key(|result| (result.file, result.line));
    Ok(results)
}

fn printed(test: &Json) -> Vec<String> {
    let bytes = BASE64_STANDARD.decode(test["output"].as_str().unwrap_or_default()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
}
