//! Checks the locked providers against the code's version constraints. The engine skips that for those that we run.
//!
//! We only look for a reason to doubt them. If there is one, the engine decides, in a plan of nothing without the proxy.

use std::path::Path;

use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use semver::Version;

use super::code_files::{installed_modules, labelled, named, read_module};
use super::engine::EngineCommands;
use super::events::Event;

pub fn check(engine: &EngineCommands<'_>) -> Result<()> {
    let is_met = |(name, constraints): &(String, String)| {
        let mut locked = engine.proxy.versions().filter(|(source, _)| type_in(source) == *name);
        locked.all(|(_, version)| surely_allows(constraints, version))
    };
    if engine.proxy.versions().next().is_none()
        || in_code(&engine.arguments.folder).is_some_and(|all| all.iter().all(is_met))
    {
        return Ok(());
    }
    let mut plan = engine.unproxied(&engine.arguments.global, "plan");
    plan.args(["-json", "-input=false", "-lock=false", "-refresh=false", "-target=terraform_data.diffwarden_nothing"]);
    let (_, printed, _) = engine.supervisor.capture_with_errors(plan.args(engine.variables()))?;
    let mut events = printed.split(|&byte| byte == b'\n').map(Event::parse);
    let is_refusal = |event: &Event| event.text("/diagnostic/summary") == "Inconsistent dependency lock file";
    let Some(refusal) = events.find(is_refusal) else { return Ok(()) };
    let selections = refusal.text("/diagnostic/detail").lines().filter_map(|line| line.strip_prefix("  - "));
    let cause = format!("Inconsistent dependency lock file: {}", selections.collect::<Vec<_>>().join("; "));
    Err(Failure::new(cause, format!("Nothing was changed. Run `{}`.", engine.advised(&["init", "-upgrade"]))))
}

fn type_in(source: &str) -> String {
    source.rsplit('/').next().unwrap_or_default().to_lowercase()
}

/// Each provider's type with a constraint on it, overridden ones too. None if a file cannot be read.
fn in_code(working_folder: &Path) -> Option<Vec<(String, String)>> {
    let may_matter = |text: &str| {
        let has_provider_block =
            || text.contains("\"provider\"") || text.lines().any(|line| line.trim_start().starts_with("provider "));
        text.contains("required_providers") || (text.contains("version") && has_provider_block())
    };
    let mut found = Vec::new();
    for module in installed_modules(working_folder) {
        let files = read_module(&module.dir, may_matter).into_iter().map(|(_, code)| code);
        found.extend(in_module(&files.collect::<Option<Vec<_>>>()?));
    }
    Some(found)
}

fn in_module(files: &[Value]) -> Vec<(String, String)> {
    let settings = files.iter().flat_map(|file| named(file, "terraform"));
    let required: Vec<_> = settings.flat_map(|block| named(block, "required_providers")).flat_map(labelled).collect();
    let configured = files.iter().flat_map(|file| named(file, "provider")).flat_map(labelled);
    let mut found = Vec::new();
    for (local_name, entry) in required.iter().copied().chain(configured) {
        let own = required.iter().filter(|(name, _)| *name == local_name);
        let sources = own.flat_map(|(_, entry)| named(entry, "source")).filter_map(Value::as_str);
        for name in sources.chain([local_name]).map(type_in) {
            let constraints = named(entry, "version").chain([entry]).filter_map(Value::as_str);
            found.extend(constraints.map(|constraints| (name.clone(), constraints.to_owned())));
        }
    }
    found
}

fn surely_allows(constraints: &str, version: &str) -> bool {
    let Some(version) = Version::parse(version).ok().filter(|version| version.pre.is_empty()) else { return false };
    let locked = [version.major, version.minor, version.patch];
    let holds = |constraint: &str| {
        let (operator, bound) = constraint.split_at(constraint.find(|letter: char| letter.is_ascii_digit())?);
        let mut parts: Vec<u64> = bound.trim().split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let fixed = (parts.len() - 1).clamp(1, 2);
        parts.resize(parts.len().max(3), 0);
        let order = locked[..].cmp(&parts);
        Some(match operator.trim() {
            "" | "=" => order.is_eq(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            "~>" => order.is_ge() && locked[..fixed] == parts[..fixed],
            _ => return None,
        })
    };
    constraints.split(',').all(|constraint| holds(constraint) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constraints_that_certainly_hold_are_taken_as_met() {
        let allowed = ["3.9.1", ">= 3.0, <4", "~> 3.1", "~>3.9.0", "!= 3.9.0", "~> 3", "<= 3.10.0"];
        let in_doubt =
            ["3.9", "< 1.0.0", "~> 2.1", "~> 3.8.0", "~> 3.10", ">= 3.0.0, != 3.9.1", "> 3.9.1-rc1", "var.v"];
        assert_eq!(allowed.map(|constraints| surely_allows(constraints, "3.9.1")), [true; 7]);
        assert_eq!(in_doubt.map(|constraints| surely_allows(constraints, "3.9.1")), [false; 8]);
    }

    #[test]
    fn every_way_to_write_a_constraint_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let native = "\u{feff}terraform {\r\n required_providers {\r\n old = \"1\"\r\n cloud = { source = \"a/AWS\", version = \"2\" }\r\n }\r\n}\r\n";
        std::fs::write(folder.path().join("a.tf"), native).unwrap();
        std::fs::write(folder.path().join("b.tf.json"), r#"{"provider": {"cloud": [{"version": "3"}]}}"#).unwrap();
        let found = in_code(folder.path()).unwrap();
        for (name, constraints) in [("old", "1"), ("aws", "2"), ("aws", "3")] {
            assert!(found.contains(&(name.to_owned(), constraints.to_owned())), "{found:?}");
        }
        std::fs::write(folder.path().join("c.tf"), "required_providers {").unwrap();
        assert_eq!(in_code(folder.path()), None);
    }
}
