//! Rego files and their data, checked by OPA and laid out as its bundle, in which v0 and v1 files can mix.

use std::collections::BTreeMap;
use std::fs;

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use tempfile::TempDir;

use crate::diagnostic::{Diagnostic, FILE_PREFIX, first_failure, unreadable_answer};
use crate::opa::{Opa, Output};
use crate::outline::Outline;

const MANIFEST: &str = r#"{"rego_version": 1, "file_rego_versions": {"/v0/*": 0}}"#;
/// The arguments that load the bundle, and that hold its policies to the allowed functions.
pub const CONFINED: [&str; 4] = ["--capabilities", "capabilities.json", "--bundle", "bundle"];

#[derive(Clone)]
pub struct Source {
    /// For messages.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Sources {
    pub modules: Vec<Source>,
    /// JSON and YAML files.
    pub documents: Vec<Source>,
}

pub struct Bundle {
    pub opa: &'static Opa,
    pub modules: Vec<Source>,
    /// For each module.
    pub is_v0: Vec<bool>,
    /// The documents, merged into one JSON object.
    pub data: String,
}

/// A temporary folder that OPA runs in. It lasts for one question, so none is left when the process exits.
pub struct Folder {
    opa: &'static Opa,
    path: TempDir,
}

impl Folder {
    fn new(opa: &'static Opa) -> Result<Self> {
        let path = TempDir::with_prefix("diffwarden-rego-").map_err(|error| {
            Failure::new(format!("cannot make a temporary folder: {error}"), "Check TMPDIR and the free space.")
        })?;
        Ok(Self { opa, path })
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path.path().join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.map_err(|error| files::unwritable(error).at(path.display()))
    }

    pub fn run(&self, arguments: &[&str], input: &[&str]) -> Result<Output> {
        self.opa.run(self.path.path(), arguments, input)
    }
}

impl Bundle {
    /// Fails unless the files compile.
    pub fn new(sources: &Sources) -> Result<(Self, Outline)> {
        let opa = Opa::get()?;
        let (modules, data) = (sources.modules.clone(), merged(opa, &sources.documents)?);
        let mut bundle = Self { opa, is_v0: vec![false; modules.len()], modules, data };
        bundle.find_v0_syntax()?;
        let mut earlier: Option<Diagnostic> = None;
        loop {
            let errors = match bundle.compile()? {
                Ok(outline) => return Ok((bundle, outline)),
                Err(errors) => errors,
            };
            // A file whose syntax suits both versions may use what v1 has taken away.
            let is_old =
                |error: &&Diagnostic| error.is_about_v1() && error.place.is_some_and(|(file, _)| !bundle.is_v0[file]);
            let old: Vec<&Diagnostic> = errors.iter().filter(is_old).collect();
            if old.is_empty() {
                let error = earlier.as_ref().filter(|_| errors[0].is_about_syntax()).unwrap_or(&errors[0]);
                return Err(error.failure(&bundle.modules));
            }
            old.iter().filter_map(|error| error.place).for_each(|(file, _)| bundle.is_v0[file] = true);
            earlier = Some(old[0].clone());
        }
    }

    /// A file is v0 if it does not parse as v1.
    fn find_v0_syntax(&mut self) -> Result<()> {
        let as_v1 = self.syntax_errors(false)?;
        as_v1.keys().for_each(|&file| self.is_v0[file] = true);
        let as_v0 = if as_v1.is_empty() { BTreeMap::new() } else { self.syntax_errors(true)? };
        let Some((file, error)) = as_v0.first_key_value() else { return Ok(()) };
        // Of two syntax errors, the later is in the version that the file was written for.
        Err(as_v1.get(file).filter(|other| other.place >= error.place).unwrap_or(error).failure(&self.modules))
    }

    /// The first error in each file of one version.
    fn syntax_errors(&self, of_v0: bool) -> Result<BTreeMap<usize, Diagnostic>> {
        let folder = self.lay_out()?;
        // An empty file does not parse, which stops OPA before it compiles the others.
        folder.write("empty.rego", "")?;
        let files: &[&str] = if of_v0 { &["--v0-compatible", "bundle/v0"] } else { &["bundle/v1"] };
        let output = folder.run(&[&["check", "--max-errors=-1", "empty.rego"], files].concat(), &[])?;
        Ok(self.diagnostics(&output).into_iter().rev().filter_map(|error| Some((error.place?.0, error))).collect())
    }

    /// A place that is in none of the modules counts as no place.
    fn diagnostics(&self, output: &Output) -> Vec<Diagnostic> {
        let mut errors = Diagnostic::all(output);
        errors.iter_mut().for_each(|error| _ = error.place.take_if(|(file, _)| *file >= self.modules.len()));
        errors
    }

    fn compile(&self) -> Result<Result<Outline, Vec<Diagnostic>>> {
        let folder = self.lay_out()?;
        let errors = |output: &Output| Ok(Err(self.diagnostics(output)));
        let inspected = folder.run(&["inspect", "--annotations", "--format=json", "bundle"], &[])?;
        if !inspected.status.success() {
            return errors(&inspected);
        }
        // This comes first, since the type checker would follow a schema's references.
        let outline = Outline::read(&inspected.stdout, &self.modules)?;
        let checked = folder.run(&[&["eval"], &CONFINED[..], &["true"]].concat(), &[])?;
        if checked.status.success() { Ok(Ok(outline)) } else { errors(&checked) }
    }

    pub fn path_of(&self, file: usize) -> String {
        format!("bundle/v{}/{FILE_PREFIX}{file}.rego", u8::from(!self.is_v0[file]))
    }

    pub fn lay_out(&self) -> Result<Folder> {
        let folder = Folder::new(self.opa)?;
        folder.write("capabilities.json", &self.opa.capabilities)?;
        folder.write("bundle/.manifest", MANIFEST)?;
        folder.write("bundle/data.json", &self.data)?;
        for (file, module) in self.modules.iter().enumerate() {
            folder.write(&self.path_of(file), &module.text)?;
        }
        Ok(folder)
    }

    /// The output of a command that has to succeed.
    pub fn ask(&self, folder: &Folder, arguments: &[&str], input: &[&str]) -> Result<Output> {
        let output = folder.run(arguments, input)?;
        if output.status.success() { Ok(output) } else { Err(first_failure(&output, &self.modules)) }
    }
}

/// As under conftest, each file's keys go to the top of `data`, whatever its folder.
fn merged(opa: &'static Opa, documents: &[Source]) -> Result<String> {
    let says_something = |line: &str| !matches!(line.trim(), "" | "---") && !line.trim_start().starts_with('#');
    let mut filled = documents.iter().enumerate().filter(|(_, file)| file.text.lines().any(says_something)).peekable();
    if filled.peek().is_none() {
        return Ok("{}".to_owned());
    }
    let folder = Folder::new(opa)?;
    for (number, Source { name, text }) in filled {
        let ending = if name.to_ascii_lowercase().ends_with(".json") { "json" } else { "yaml" };
        folder.write(&format!("data/{FILE_PREFIX}{number}.{ending}"), text)?;
    }
    let output = folder.run(&["eval", "--format=json", "--data", "data", "data"], &[])?;
    if !output.status.success() {
        let remedy = "Each data file has to be a JSON or YAML object, and no two may set the same key.";
        return Err(Failure { remedy: remedy.to_owned(), ..first_failure(&output, documents) });
    }
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let data = Some(&answer["result"][0]["expressions"][0]["value"]).filter(|data| data.is_object());
    data.map(ToString::to_string).ok_or_else(|| unreadable_answer("eval"))
}
