//! `diffwarden policy build`

use std::io::Write;
use std::path::{Path, PathBuf};

use diffwarden_sandbox::Component;
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::output;
use diffwarden_support::printable::printable;

use super::{COMPONENT, Language, sdk, toolchain};
use crate::{joined, name_of};

pub fn run(folder: &Path, output: Option<PathBuf>) -> Result<()> {
    let Some((language, project)) = Language::of(folder).zip(folder.canonicalize().ok()) else {
        let cause = "it has no Cargo.toml, go.mod, src/policy.ts or policy.py";
        return Err(Failure::new(cause, "Name a policy's folder, or start one with `diffwarden policy new`.")
            .at(folder.display()));
    };
    let path = output.unwrap_or_else(|| folder.join(COMPONENT));
    let name = name_of(&path);
    toolchain::check(language, &project)?;
    sdk::write(&project, language)?;
    let wasm = toolchain::build(language, &project).at(project.display())?;
    // Listing the policies compiles the component, so the first test finds it in the cache.
    let component = Component::new(name.clone(), wasm.into())?;
    let wasm = component.with_manifest()?;
    output::file(&path, &wasm)?;
    let policies = joined(component.declarations.iter().map(|policy| &policy.name));
    output::plain(|out| writeln!(out, "Built {} ({} KiB): {policies}", printable(&name), wasm.len() / 1024))
}
