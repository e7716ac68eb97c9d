//! `diffwarden policy new`

use std::io::Write;
use std::path::Path;

use diffwarden_sandbox::Component;
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::output::{self, note};
use diffwarden_support::printable::printable;
use include_dir::{Dir, include_dir};

use super::{Language, embedded_files, put, sdk, toolchain};

/// A folder for each language, and `common`.
static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/templates");
const PLACEHOLDER: &str = "my-policy";

pub fn run(folder: &Path, language: Language) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    check_name(&name).at(folder.display())?;
    if folder.symlink_metadata().is_ok() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Failure::new("it exists already", "Choose another name, or an empty folder.").at(folder.display()));
    }
    // Half a project would stand in the way of the next try.
    write(folder, &name, language).inspect_err(|_| _ = std::fs::remove_dir_all(folder))?;
    let path = folder.to_string_lossy();
    let quoted = shlex::try_quote(&path).unwrap_or_default();
    output::plain(|out| {
        writeln!(out, "Wrote the policy {name}. Next:\n")?;
        writeln!(out, "  cd {}\n  diffwarden policy build\n  diffwarden policy test", printable(&quoted))
    })?;
    if let Err(missing) = toolchain::check(language, folder) {
        note(&format!("Before you build: {missing}"));
    }
    Ok(())
}

fn write(folder: &Path, name: &str, language: Language) -> Result<()> {
    let (template, ignored) = match language {
        Language::Rust => ("rust", "/target\n"),
        Language::Typescript => ("typescript", "/node_modules\n"),
        Language::Python => ("python", "/.venv\n__pycache__\n"),
        Language::Go => ("go", ""),
    };
    for file in embedded_files(&TEMPLATES) {
        if let Ok(path) = file.path().strip_prefix("common").or_else(|_| file.path().strip_prefix(template)) {
            put(&folder.join(path), file.contents_utf8().unwrap_or_default().replace(PLACEHOLDER, name).as_bytes())?;
        }
    }
    // The component is not among them, since a pack in git has to hold it.
    put(&folder.join(".gitignore"), format!("/{}\n{ignored}", sdk::FOLDER).as_bytes())?;
    sdk::write(folder, language)
}

/// The name must also suit Cargo, npm and Go.
fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte));
    if !is_plain || name.len() > 64 || !name.starts_with(|first: char| first.is_ascii_lowercase()) {
        let remedy = "Use up to 64 small letters, digits, `-` and `_`, and start with a letter.";
        return Err(Failure::new(format!("`{name}` is no name for a policy"), remedy));
    }
    if Component::builtin()?.declarations.iter().any(|builtin| builtin.name == name) {
        return Err(Failure::new(format!("a built-in policy is named `{name}`"), "Choose another name."));
    }
    Ok(())
}
