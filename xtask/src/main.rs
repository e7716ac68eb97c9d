//! Makes and checks the generated files that are committed.
//!
//! `scripts/build-policies` and `scripts/test policies` install the tools that this needs, and run it.

mod components;
mod foreign_imports;
mod rows;
mod schema_sets;
mod schemas;

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use schemas::Schemas;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    writeln!(std::io::stderr(), "error: {error}").ok();
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let folder = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    env::set_current_dir(Path::new(&folder).join(".."))?;
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["write-components"] => components::write(None),
        ["write-components", folder] => components::write(Some(folder)),
        ["check-components"] => components::check(),
        ["write-schema-sets"] => Ok(fs::write(schema_sets::FILE, schema_sets::table(&Schemas::load()?))?),
        ["check-tables"] => {
            let schemas = Schemas::load()?;
            rows::check_tables(&schemas).and_then(|()| schema_sets::check(&schemas))
        }
        _ => Err("give write-components [FOLDER], check-components, write-schema-sets or check-tables".into()),
    }
}

/// The path that `scripts/tools` has put in a variable.
fn tool(variable: &str) -> Result<PathBuf> {
    let unset = || format!("{variable} is not set. Run this through scripts/build-policies or scripts/test policies.");
    Ok(env::var_os(variable).ok_or_else(unset)?.into())
}

fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    Ok(fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.as_ref().display()))?)
}
