//! `diffwarden policy build`

use std::io::Write;
use std::path::PathBuf;

use super::{COMPONENT, Language, sdk, toolchain};
use crate::authoring::joined;
use crate::cli::output;
use crate::failure::{Failure, Result};
use crate::report::printable::printable;
use crate::sandbox::Component;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The component to write [default: policy.wasm in the project]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(Arguments { folder, output }: &Arguments) -> Result<()> {
    let Some((language, project)) = Language::of(folder).zip(folder.canonicalize().ok()) else {
        let cause = "it has no Cargo.toml, src/policy.ts or policy.py";
        return Err(Failure::new(cause, "Name a policy's folder, or start one with `diffwarden policy new`.")
            .at(folder.display()));
    };
    let path = output.clone().unwrap_or_else(|| folder.join(COMPONENT));
    let name = path.strip_prefix(".").unwrap_or(&path).display().to_string();
    toolchain::check(language, &project)?;
    sdk::write(&project, language)?;
    let wasm = toolchain::build(language, &project).map_err(|failure| failure.at(project.display()))?;
    // Listing the policies compiles the component, so the first test finds it in the cache.
    let component = Component::new(name.clone(), wasm.into())?;
    let wasm = component.with_manifest()?;
    output::file(&path, &wasm)?;
    let policies = joined(component.declarations.iter().map(|policy| &policy.name));
    output::plain(|out| writeln!(out, "Built {} ({} KiB): {policies}", printable(&name), wasm.len() / 1024))
}
