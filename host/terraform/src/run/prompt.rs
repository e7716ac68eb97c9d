//! Asks for the variables that have no value. The engine asks for none under `-json`, and would ask in every pass.
//!
//! The answers go into private files. In the environment they would reach every provisioner, and in a flag `ps`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anstyle::Style;
use diffwarden_core::value::Value;
use diffwarden_support::failure::Result;
use diffwarden_support::printable::printable;
use diffwarden_support::{files, output};

use super::code_files::{named, read_module};
use super::engine::EngineCommands;
use super::events::Event;

/// The start of those files' names.
pub const FILE_PREFIX: &str = "typed-variable-";

#[derive(Debug, Default, PartialEq)]
struct Declaration {
    description: String,
    is_sensitive: bool,
    /// What is typed for a list or a map is an expression, and for any other variable a text.
    takes_an_expression: bool,
}

/// Asks for each variable that a failed pass has missed. Returns whether any was given.
pub fn ask_for_variables(engine: &mut EngineCommands<'_>, events: &[Event]) -> Result<bool> {
    fn unset(event: &Event) -> Option<&str> {
        match event.text("/diagnostic/summary") {
            "No value for required variable" => event.text("/diagnostic/detail").split('"').nth(1),
            // OpenTofu needs some before it plans, such as a passphrase.
            summary => summary.strip_prefix("Failed to request input from user for variable var."),
        }
    }
    let names: BTreeSet<&str> = events.iter().filter_map(unset).collect();
    let was_typed =
        |name: &&str| engine.typed_variables.iter().any(|flag| flag.contains(&format!("{FILE_PREFIX}{name}.")));
    if names.is_empty() || names.iter().any(was_typed) || !engine.arguments.may_ask() {
        return Ok(false);
    }
    for name in names {
        let Declaration { description, is_sensitive, takes_an_expression } =
            declaration(&engine.arguments.folder, name);
        let description: String = description.lines().map(|line| format!("  {}\n", printable(line))).collect();
        let (bold, gap) = (Style::new().bold(), if description.is_empty() { "" } else { "\n" });
        let question = format!("{bold}var.{name}{bold:#}\n{description}{gap}  {bold}Enter a value:{bold:#} ");
        let prompt = || _ = output::styled(|out| out.write_all(question.as_bytes()));
        let typed = if is_sensitive {
            engine.supervisor.read_secret(prompt)?
        } else {
            prompt();
            engine.supervisor.read_line()
        };
        output::plain(|out| writeln!(out))?;
        let Some(typed) = typed else { return Ok(false) };
        let (ending, text) = match takes_an_expression {
            true => ("tfvars", format!("{name} = {typed}\n")),
            false => ("tfvars.json", serde_json::json!({name: typed.trim_end()}).to_string()),
        };
        let file = engine.supervisor.path(format!("{FILE_PREFIX}{name}.{ending}"));
        files::write(&file, text.as_bytes())?;
        engine.typed_variables.push(format!("-var-file={}", file.display()));
    }
    Ok(true)
}

fn declaration(working_folder: &Path, name: &str) -> Declaration {
    let mut found = Declaration::default();
    for (_, code) in read_module(working_folder, |text| text.contains(name)) {
        found.is_sensitive |= code.is_none();
        for block in code.iter().flat_map(|code| named(code, "variable")).flat_map(|all| named(all, name)) {
            found.is_sensitive |= named(block, "sensitive").any(|flag| *flag != Value::Bool(false));
            for text in named(block, "description").filter_map(Value::as_str) {
                found.description = text.to_owned();
            }
            for of in named(block, "type").filter_map(Value::as_str) {
                found.takes_an_expression = !["string", "number", "bool"].contains(&of);
            }
        }
    }
    found
}

#[test]
fn a_declaration_is_read_from_both_syntaxes_and_from_overrides() {
    let folder = tempfile::tempdir().unwrap();
    let native = "variable \"a\" {\n type = string # plain\n description = <<-T\n  Two\n  lines\n  T\n}\nvariable b { type = list(string) }";
    std::fs::write(folder.path().join("z.tf"), native).unwrap();
    std::fs::write(folder.path().join("override.tf.json"), r#"{"variable": {"b": {"sensitive": true}}}"#).unwrap();
    let [a, b] = ["a", "b"].map(|name| declaration(folder.path(), name));
    assert_eq!(a, Declaration { description: "Two\nlines\n".to_owned(), ..Declaration::default() });
    assert_eq!(b, Declaration { description: String::new(), is_sensitive: true, takes_an_expression: true });
}
