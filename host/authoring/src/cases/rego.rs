//! Runs `*_test.rego` files, each with the Rego that it is about.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use diffwarden_config::{ConfigFile, LoosePolicies, RegoFiles, Role, identity, is_rego_test};
use diffwarden_judge::options::RunOptions;
use diffwarden_rego::{Source, Sources, TestResult, run_tests};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;

use super::folder_of;
use super::runner::pack_around;
use super::summary::Tested;
use crate::{name_of, project};

/// `tests` are those that the argument `path` leads to.
pub fn run(options: &RunOptions, path: &Path, tests: &[&Path], is_wanted: impl Fn(&str) -> bool) -> Vec<Tested> {
    let Some(first) = tests.first() else { return Vec::new() };
    let folder = if path.is_dir() { path } else { folder_of(path) };
    let tables = match tables(options, folder) {
        Ok(tables) => tables,
        Err(failure) => return vec![Tested::broken_file(first, failure)],
    };
    // Two tables may each have a package `main`, so their tests run apart.
    let mut groups: BTreeMap<Option<usize>, Vec<&Path>> = BTreeMap::new();
    for test in tests {
        groups.entry(tables.iter().position(|table| holds(table, test))).or_default().push(test);
    }
    let of_group = |(table, tests): (Option<usize>, Vec<&Path>)| {
        let under_test = table.map_or_else(|| all_around(folder, &tables), |table| Ok(tables[table].sources.clone()));
        match under_test.and_then(|under_test| run_with(under_test, &tests)) {
            Ok(all) => all.into_iter().filter(|one| is_wanted(&one.name)).collect(),
            Err(failure) => vec![Tested::broken_file(tests[0], failure)],
        }
    };
    groups.into_iter().flat_map(of_group).collect()
}

/// Those of the configuration or the pack around a folder, and that of the command line.
fn tables(options: &RunOptions, folder: &Path) -> Result<Vec<RegoFiles>> {
    let file = match pack_around(options, folder) {
        Some(manifest) => ConfigFile::read(&manifest, Role::Pack)?,
        None => options.config.config_file(folder)?,
    };
    let loose = &options.config.loose;
    // Without `-p`, `--data` is for the Rego beside the tests.
    let paths =
        if loose.paths.is_empty() && !loose.data.is_empty() { vec![folder.to_owned()] } else { loose.paths.clone() };
    file.rego_tables(&LoosePolicies { paths, ..loose.clone() })
}

/// Whether a test lies in one of a table's folders, or is named after one of its files.
fn holds(table: &RegoFiles, test: &Path) -> bool {
    let test = identity(test);
    let subject = test.to_string_lossy().strip_suffix("_test.rego").map(|stem| PathBuf::from(format!("{stem}.rego")));
    table.paths.iter().map(|path| identity(path)).any(|path| test.starts_with(&path) || subject.as_ref() == Some(&path))
}

/// For tests that are kept apart from their policies: every table's files, and the Rego in the folder.
fn all_around(folder: &Path, tables: &[RegoFiles]) -> Result<Sources> {
    let mut all = Sources::default();
    for RegoFiles { sources, .. } in tables {
        all.modules.extend_from_slice(&sources.modules);
        all.documents.extend_from_slice(&sources.documents);
    }
    let is_module = |path: &&PathBuf| path.extension().is_some_and(|ending| ending == "rego") && !is_rego_test(path);
    for path in project::files_under(folder)?.iter().filter(is_module) {
        all.modules.push(read(path)?);
    }
    Ok(all)
}

fn run_with(Sources { modules, documents }: Sources, tests: &[&Path]) -> Result<Vec<Tested>> {
    let own = tests.iter().map(|test| read(test)).collect::<Result<Vec<_>>>()?;
    let sources = Sources { modules: each_once(own.into_iter().chain(modules)), documents: each_once(documents) };
    let tested = |TestResult { file, line, name, outcome }| {
        Some(Tested { file: sources.modules.get(file)?.name.clone(), line, name, outcome })
    };
    let results: Vec<Tested> = run_tests(&sources)?.into_iter().filter_map(tested).collect();
    if results.is_empty() {
        return Err(Failure::new("it has no rule whose name starts with `test_`", "Write one, or rename the file."));
    }
    Ok(results)
}

fn each_once(sources: impl IntoIterator<Item = Source>) -> Vec<Source> {
    let mut seen = BTreeSet::new();
    sources.into_iter().filter(|source| seen.insert(identity(Path::new(&source.name)))).collect()
}

fn read(path: &Path) -> Result<Source> {
    Ok(Source { name: name_of(path), text: files::read_text(path, 64 * files::MIB)?.replace("\r\n", "\n") })
}
