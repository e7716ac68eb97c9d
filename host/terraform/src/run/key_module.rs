//! A root module with no resource and no backend, which the engine encrypts plans of as it does the user's.
//!
//! It has the user's `encryption` blocks, variables and the locals that those blocks use, in files of the same names,
//! so that overrides apply. Links stand for all other files, in the folders above too, so that relative paths lead home.

use std::ops::Range;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use diffwarden_core::value::Value;
use diffwarden_run::process::cannot;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use hcl_edit::Span;
use hcl_edit::structure::Body;

use super::code_files::{LARGEST_FILE, Syntax, labelled, of_module, syntax};

pub const KEY_VARIABLE: &str = "diffwarden_saved_plan_key";

/// A top-level block, in its file's syntax.
struct Part {
    text: String,
    /// The name of the local that it defines, as long as no part that is kept uses that.
    unused_local: Option<String>,
}

/// Returns the module's folder, which lies below `private`.
pub fn write(working_folder: &Path, private: &Path) -> Result<PathBuf> {
    let unwritable = |error| cannot("prepare the encryption of the saved plan", error);
    let real = working_folder.canonicalize().map_err(unwritable)?;
    let folder = link_all_but_the_code(&real, private).map_err(unwritable)?;
    let mut code = Vec::new();
    for (file, syntax) in of_module(&real) {
        let parts = read(&files::read_text(&file, LARGEST_FILE)?, syntax).map_err(|cause| {
            let remedy = "Nothing was saved. Plan and apply in one command.";
            Failure::new(format!("cannot look for encryption settings in it: {cause}"), remedy).at(file.display())
        })?;
        code.push((folder.join(file.file_name().unwrap_or_default()), syntax, parts));
    }
    keep_used_locals(code.iter_mut().flat_map(|(.., parts)| parts).collect());
    for (file, syntax, parts) in code {
        let kept: Vec<String> =
            parts.into_iter().filter(|part| part.unused_local.is_none()).map(|part| part.text).collect();
        let text = if syntax == Syntax::Json { format!("[{}]", kept.join(",")) } else { kept.join("\n") };
        files::write(&file, text.as_bytes())?;
    }
    let variable = format!("variable \"{KEY_VARIABLE}\" {{\n  sensitive = true\n}}\n");
    files::write(&folder.join(format!("{KEY_VARIABLE}.tf")), variable.as_bytes()).map(|()| folder)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn link_all_but_the_code(real: &Path, private: &Path) -> io::Result<PathBuf> {
    let copy = |path: &Path| private.join(path.strip_prefix("/").unwrap_or(path));
    let is_the_engines = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        syntax(path).is_some() || name.starts_with(".terraform") || name.starts_with("terraform.tfstate")
    };
    fs::create_dir_all(copy(real))?;
    for path in real.ancestors().flat_map(entries).filter(|path| !real.starts_with(path)) {
        if !(path.starts_with(real) && is_the_engines(&path)) {
            symlink(&path, copy(&path))?;
        }
    }
    Ok(copy(real))
}

/// The others may refer to resources.
fn keep_used_locals(mut parts: Vec<&mut Part>) {
    let mut waiting: Vec<String> =
        parts.iter().filter(|part| part.unused_local.is_none()).map(|part| part.text.clone()).collect();
    while let Some(text) = waiting.pop() {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter));
        let names: Vec<&str> = words.filter_map(|word| word.strip_prefix("local.")?.split('.').next()).collect();
        for part in &mut parts {
            if part.unused_local.take_if(|name| names.contains(&name.as_str())).is_some() {
                waiting.push(part.text.clone());
            }
        }
    }
}

/// A variable goes without its validations, which may refer to resources.
fn read(text: &str, syntax: Syntax) -> std::result::Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    let mut add = |text: String, local: Option<&str>| parts.push(Part { text, unused_local: local.map(str::to_owned) });
    if syntax == Syntax::Json {
        let code: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        for (kind, (name, inner)) in
            labelled(&code).flat_map(|(kind, blocks)| labelled(blocks).map(move |one| (kind, one)))
        {
            let block = |inner: Value| Value::from_iter([(kind, Value::from_iter([(name, inner)]))]).to_string();
            match (kind, name) {
                (_, "//") => {}
                ("terraform", "encryption") => add(block(inner.clone()), None),
                ("locals", _) => add(block(inner.clone()), Some(name)),
                ("variable", _) => {
                    let settings = labelled(inner).filter(|(key, _)| *key != "validation");
                    add(block(settings.map(|(key, value)| (key, value.clone())).collect()), None);
                }
                _ => {}
            }
        }
        return Ok(parts);
    }
    let code: Body = text.parse().map_err(|error: hcl_edit::parser::Error| error.message().to_owned())?;
    let source = |span: Option<Range<usize>>| span.and_then(|span| text.get(span)).unwrap_or_default();
    for block in code.blocks() {
        let around = |inner: &str| {
            let label = block.labels.first().map(|label| source(label.span())).unwrap_or_default();
            format!("{} {label} {{\n{inner}\n}}\n", block.ident.as_str())
        };
        match block.ident.as_str() {
            "terraform" => {
                block.body.get_blocks("encryption").for_each(|inner| add(around(source(inner.span())), None))
            }
            "locals" => {
                block.body.attributes().for_each(|local| add(around(source(local.span())), Some(local.key.as_str())))
            }
            "variable" => {
                add(around(&block.body.attributes().map(|one| source(one.span())).collect::<Vec<_>>().join("\n")), None)
            }
            _ => {}
        }
    }
    Ok(parts)
}
