//! Reads the files that a `[[rego]]` table names, from the disk or from its pack. OPA gets only copies of these.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use diffwarden_rego::{Source, Sources};
use diffwarden_support::failure::{At, Failure, Result};
use diffwarden_support::files;
use toml::Table;

use super::RegoCode;
use crate::file::{ConfigFile, LARGEST_FILE, shown};
use crate::options::LoosePolicies;
use crate::pack::component_entry;
use crate::setup::TableSource;

const LARGEST_TOTAL: u64 = 64 * files::MIB;

/// The settings that list paths, with the endings of their files.
const MODULES: (&str, &[&str]) = ("files", &["rego"]);
const DOCUMENTS: (&str, &[&str]) = ("data", &["json", "yaml", "yml"]);

/// What one table names on the disk.
pub struct RegoFiles {
    /// Its `files`, from the working folder.
    pub paths: Vec<PathBuf>,
    /// Each is named by its path.
    pub sources: Sources,
}

fn paths<'a>(settings: &'a Table, key: &str) -> impl Iterator<Item = &'a str> {
    settings.get(key).and_then(toml::Value::as_array).into_iter().flatten().filter_map(toml::Value::as_str)
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|wanted| ending.eq_ignore_ascii_case(wanted)))
}

pub fn is_rego_test(path: &Path) -> bool {
    path.to_string_lossy().ends_with("_test.rego")
}

/// Tests are for `policy test`, and their mock plans would only slow a run down.
fn is_taken_from_a_folder(path: &Path, endings: &[&str]) -> bool {
    has_ending(path, endings) && !is_rego_test(path)
}

impl LoosePolicies {
    /// The components, and the settings of the rule that the rest make.
    pub(crate) fn split(&self) -> Result<(Vec<PathBuf>, Option<Table>)> {
        let (rego, components): (Vec<PathBuf>, _) =
            self.paths.iter().cloned().partition(|path| path.is_dir() || has_ending(path, &["rego"]));
        let names = |paths: &[PathBuf]| {
            toml::Value::from(paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>())
        };
        let given = [
            (!self.data.is_empty()).then(|| ("data", names(&self.data))),
            (!self.namespaces.is_empty()).then(|| ("namespaces", self.namespaces.clone().into())),
            self.all_namespaces.then(|| ("all_namespaces", true.into())),
            self.input.clone().map(|keys| ("input", keys.into())),
        ];
        if rego.is_empty() && given.iter().any(Option::is_some) {
            let cause = "--namespace, --all-namespaces, --data and --rego-input are for the Rego that -p names";
            return Err(Failure::new(cause, "Name it with -p, or put the setting in its [[rego]] table."));
        }
        let settings =
            given.into_iter().flatten().chain([("files", names(&rego))]).map(|(key, value)| (key.to_owned(), value));
        Ok((components, (!rego.is_empty()).then(|| settings.collect())))
    }
}

impl RegoCode {
    /// Reads the files that a later table names, in the place of the earlier ones.
    pub(crate) fn read(&mut self, file: &ConfigFile, settings: &Table, author: &TableSource) -> Result<()> {
        if settings.contains_key(MODULES.0) {
            Arc::make_mut(&mut self.sources).modules = file.sources(settings, MODULES)?;
            self.author = author.clone();
        }
        if settings.contains_key(DOCUMENTS.0) {
            Arc::make_mut(&mut self.sources).documents = file.sources(settings, DOCUMENTS)?;
        }
        Ok(())
    }
}

impl ConfigFile {
    /// The files of its own tables, and those of the command line.
    pub fn rego_tables(&self, loose: &LoosePolicies) -> Result<Vec<RegoFiles>> {
        let tables = self.contents.rego.iter();
        let own = tables.map(|table| self.rego_table(table.get_ref()).at(self.place(table.span().start)));
        own.chain(loose.split()?.1.map(|settings| Self::default().rego_table(&settings))).collect()
    }

    fn rego_table(&self, settings: &Table) -> Result<RegoFiles> {
        let (modules, documents) = (self.sources(settings, MODULES)?, self.sources(settings, DOCUMENTS)?);
        let paths = paths(settings, MODULES.0).map(|path| self.resolve(Path::new(path))).collect();
        Ok(RegoFiles { paths, sources: Sources { modules, documents } })
    }

    fn sources(&self, settings: &Table, (key, endings): (&str, &[&str])) -> Result<Vec<Source>> {
        let source = |(path, text): (PathBuf, String)| Source {
            name: shown(&if self.packed.is_some() { path } else { self.resolve(&path) }),
            text,
        };
        Ok(self.texts(settings, key, endings)?.into_iter().map(source).collect())
    }

    /// Every file that its tables name, by the path from its folder.
    pub(crate) fn rego_files(&self) -> Result<BTreeMap<PathBuf, String>> {
        let tables = self.contents.rego.iter().map(toml::Spanned::get_ref);
        let lists = tables.flat_map(|table| [MODULES, DOCUMENTS].map(|(key, endings)| self.texts(table, key, endings)));
        Ok(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn texts(&self, settings: &Table, key: &str, endings: &[&str]) -> Result<BTreeMap<PathBuf, String>> {
        let (mut texts, mut total) = (BTreeMap::new(), 0);
        for given in paths(settings, key) {
            let found = self.files_at(Path::new(given), endings)?;
            if found.is_empty() {
                let cause = format!("it holds no .{} file", endings.join(" or ."));
                return Err(Failure::new(cause, "Check the path.").at(given));
            }
            for path in found {
                let text = match self.packed.as_ref().and_then(|packed| packed.get(path.to_str()?)) {
                    Some(bytes) => files::decode(bytes.clone()).at(path.display())?,
                    None => files::read_text(&self.resolve(&path), LARGEST_FILE)?,
                };
                total += text.len() as u64;
                if total > LARGEST_TOTAL {
                    return Err(files::too_large(LARGEST_TOTAL).at(given));
                }
                let path = path.components().filter(|part| *part != Component::CurDir).collect();
                texts.insert(path, text.replace("\r\n", "\n"));
            }
        }
        Ok(texts)
    }

    fn files_at(&self, given: &Path, endings: &[&str]) -> Result<Vec<PathBuf>> {
        if let Some(packed) = &self.packed {
            let given = PathBuf::from(component_entry(given)?);
            let is_named =
                |path: &PathBuf| *path == given || (path.starts_with(&given) && is_taken_from_a_folder(path, endings));
            return Ok(packed.keys().map(PathBuf::from).filter(is_named).collect());
        }
        if !self.resolve(given).is_dir() {
            return Ok(vec![given.to_owned()]);
        }
        let (mut found, mut folders) = (Vec::new(), vec![given.to_owned()]);
        while let Some(folder) = folders.pop() {
            let unreadable = |error| files::unreadable(error).at(self.resolve(&folder).display());
            for entry in std::fs::read_dir(self.resolve(&folder)).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let path = folder.join(entry.file_name());
                if !entry.file_type().map_err(unreadable)?.is_dir() {
                    found.extend(is_taken_from_a_folder(&path, endings).then_some(path));
                } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    folders.push(path);
                }
            }
        }
        Ok(found)
    }
}
