//! The files of a module's code.

use std::path::{Path, PathBuf};

use diffwarden_core::value::Value;
use diffwarden_support::files::{self, MIB};
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Body, Structure};
use serde::Deserialize;

use crate::proxy::installed::data_folder;
use crate::proxy::overrides::literal_key;

pub const LARGEST_FILE: u64 = 64 * MIB;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Native,
    Json,
}

/// None for a file that the engines do not load.
pub fn syntax(file: &Path) -> Option<Syntax> {
    let name = file.file_name()?.to_string_lossy();
    let (native_name, syntax) =
        name.strip_suffix(".json").map_or((&*name, Syntax::Native), |name| (name, Syntax::Json));
    let is_code = native_name.ends_with(".tf") || native_name.ends_with(".tofu");
    (is_code && !name.starts_with('.') && file.is_file()).then_some(syntax)
}

/// The entries of a level of the JSON syntax, which is an object or a list of objects.
pub fn labelled(level: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let objects = level.items().iter().chain([level]);
    objects.flat_map(|object| object.entries().iter()).map(|(label, inner)| (label.as_str(), inner))
}

/// The files of the module in this folder, in the order in which they override one another.
pub fn of_module(folder: &Path) -> Vec<(PathBuf, Syntax)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries.filter_map(|file| syntax(&file).map(|syntax| (file, syntax))).collect();
    let is_override = |file: &Path| file.file_name().is_some_and(|name| name.to_string_lossy().contains("override.t"));
    files.sort_by_key(|(file, _)| (is_override(file), file.clone()));
    files
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Module {
    /// The names of the calls that lead to it, with dots between.
    pub key: String,
    pub dir: PathBuf,
}

/// The root module, and those that `init` has installed. Some of them may have left the code since.
pub fn installed_modules(working_folder: &Path) -> Vec<Module> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Manifest {
        modules: Vec<Module>,
    }
    let manifest = std::fs::read(data_folder(working_folder).join("modules/modules.json")).unwrap_or_default();
    let Manifest { modules } = serde_json::from_slice(&manifest).unwrap_or_default();
    let children = modules.into_iter().filter(|module| !module.key.is_empty());
    let children = children.map(|Module { key, dir }| Module { key, dir: working_folder.join(dir) });
    [Module { key: String::new(), dir: working_folder.to_owned() }].into_iter().chain(children).collect()
}

/// Each file of a module with its code, in the shape of the JSON syntax. An expression that is no literal is given as
/// its text. The code is None if the file cannot be read.
///
/// `may_matter` spares the parsing of most files.
pub fn read_module(folder: &Path, may_matter: impl Fn(&str) -> bool) -> Vec<(PathBuf, Option<Value>)> {
    let read = |file: &Path, syntax| match files::read_text(file, LARGEST_FILE).ok()? {
        text if !may_matter(&text) => Some(Value::Null),
        text if syntax == Syntax::Json => serde_json::from_str(&text).ok(),
        text => text.parse().ok().as_ref().map(of_body),
    };
    of_module(folder).into_iter().map(|(file, syntax)| (file.clone(), read(&file, syntax))).collect()
}

/// The blocks or attributes of this name.
pub fn named<'a>(level: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    labelled(level).filter(move |(label, _)| *label == name).map(|(_, inner)| inner)
}

pub fn of_body(body: &Body) -> Value {
    let entry = |name: &str, inner: Value| Value::from_iter([(name, inner)]);
    let of_structure = |structure: &Structure| match structure {
        Structure::Attribute(attribute) => entry(attribute.key.as_str(), of_expression(&attribute.value)),
        Structure::Block(block) => {
            let inner =
                block.labels.iter().rev().fold(of_body(&block.body), |inner, label| entry(label.as_str(), inner));
            entry(block.ident.as_str(), inner)
        }
    };
    body.iter().map(of_structure).collect()
}

fn of_expression(expression: &Expression) -> Value {
    match expression {
        Expression::Bool(flag) => Value::Bool(*flag.value()),
        Expression::String(text) => text.as_str().into(),
        Expression::Variable(name) => name.as_str().into(),
        Expression::HeredocTemplate(heredoc) => {
            let literals = heredoc.template.iter().filter_map(|element| Some(element.as_literal()?.as_str()));
            literals.collect::<String>().as_str().into()
        }
        Expression::Object(object) => {
            let entries = object.iter().filter_map(|(key, value)| Some((literal_key(key)?, value.expr())));
            entries.map(|(name, value)| Value::from_iter([(name, of_expression(value))])).collect()
        }
        other => other.to_string().trim().into(),
    }
}
