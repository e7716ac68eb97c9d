//! `diffwarden policy test`

mod coverage;
pub mod cut;
mod expectation;
mod file;
mod redaction;
mod rego;
mod runner;
mod summary;

use std::path::{Path, PathBuf};

use diffwarden_config::is_rego_test;
use diffwarden_judge::options::RunOptions;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output::{self, note};

use self::file::{CaseFile, SUFFIX};
use self::runner::Runner;
use self::summary::{Outcome, Tested};
use super::{name_of, project};

pub fn run(options: &RunOptions, paths: &[PathBuf], filter: Option<&str>, junit: Option<&Path>) -> Result<u8> {
    if let Some(source) = project::newer_source(Path::new(".")) {
        let component = project::COMPONENT;
        note(&format!("Warning: {} is newer than {component}. Run `diffwarden policy build`.", source.display()));
    }
    let (mut runner, mut results) = (Runner::new(options), Vec::new());
    let is_wanted = |name: &str| name.contains(filter.unwrap_or(""));
    let found = paths.iter().map(|path| test_files(path)).collect::<Result<Vec<_>>>()?;
    let mut report = |tested: Tested| output::styled(|out| tested.write(out)).map(|()| results.push(tested));
    for path in found.iter().flatten().filter(|path| !is_rego_test(path)) {
        match CaseFile::read(path) {
            Err(failure) => report(Tested::broken_file(path, failure))?,
            Ok(file) => {
                for case in file.cases.iter().filter(|case| is_wanted(&case.name)) {
                    let outcome = match runner.run(&file, case) {
                        Ok(differences) if differences.is_empty() => Outcome::Passed,
                        Ok(differences) => Outcome::Failed(differences),
                        Err(failure) => Outcome::Broken(failure),
                    };
                    report(Tested { file: name_of(path), line: case.line, name: case.name.clone(), outcome })?;
                }
            }
        }
    }
    for (path, files) in paths.iter().zip(&found) {
        let tests: Vec<&Path> = files.iter().map(PathBuf::as_path).filter(|file| is_rego_test(file)).collect();
        rego::run(options, path, &tests, is_wanted).into_iter().try_for_each(&mut report)?;
    }
    if results.is_empty() {
        return Err(Failure::new("no case has such a name", "Change the text, or leave it out.").at("--filter"));
    }
    if let Some(path) = junit {
        output::beside_the_inputs(path, summary::junit(&results).as_bytes())?;
    }
    // A filter leaves out the cases that would make them fire.
    let coverage = if filter.is_none() { runner.coverage } else { Default::default() };
    coverage.warn_of_misspellings();
    output::styled(|out| summary::write_totals(&results, &coverage.unfired(), out))?;
    Ok(results.iter().map(Tested::exit_code).max().unwrap_or(0))
}

/// For `pack build`, which goes on whatever becomes of the cases.
pub fn warn_of_misspellings(options: &RunOptions, folder: &Path) {
    let mut runner = Runner::new(options);
    let files = test_files(folder).into_iter().flatten().filter(|path| !is_rego_test(path));
    for file in files.filter_map(|path| CaseFile::read(&path).ok()) {
        file.cases.iter().for_each(|case| _ = runner.run(&file, case));
    }
    runner.coverage.warn_of_misspellings();
}

fn test_files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut found = if path.is_dir() { project::files_under(path)? } else { vec![path.to_owned()] };
    found.retain(|file| file == path || file.to_string_lossy().ends_with(SUFFIX) || is_rego_test(file));
    if found.is_empty() {
        let remedy = "Write one as docs/authoring.md shows, or make one with `diffwarden policy cut`.";
        return Err(Failure::new(format!("it holds no file named *{SUFFIX} or *_test.rego"), remedy).at(path.display()));
    }
    Ok(found)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
