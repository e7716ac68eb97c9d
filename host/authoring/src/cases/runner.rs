//! Runs a case as `check` would, but never with a live lookup.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use diffwarden_config::pack::MANIFEST;
use diffwarden_config::{Addresses, ConfigFile, FILE_NAME, Role};
use diffwarden_judge::facts::Mode;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::{Judge, Judgement};
use diffwarden_support::failure::{Failure, Result};
use serde_json::json;
use toml::Table;

use super::coverage::Coverage;
use super::file::{Case, CaseFile};
use crate::project::COMPONENT;

const MOST_LOG_LINES: usize = 50;

pub struct Runner<'a> {
    options: &'a RunOptions,
    /// The last judge, with the folder and the overlay that it was made for. Most cases share their neighbour's.
    latest: Option<((PathBuf, Table), Result<Judge>)>,
    pub coverage: Coverage,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a RunOptions) -> Self {
        Self { options, latest: None, coverage: Coverage::default() }
    }

    /// The lines that show how the outcome differs from the expected one. There are none if the case passes.
    pub fn run(&mut self, file: &CaseFile, case: &Case) -> Result<Vec<String>> {
        let mut plan = case.plan(&file.folder)?;
        plan.metadata.workspace = case.workspace.clone().or(plan.metadata.workspace.take());
        let key = (file.folder.clone(), merged(file.config.clone(), &case.config));
        let options = self.options;
        self.latest.take_if(|(latest, _)| *latest != key);
        let ((_, overlay), judge) = self.latest.get_or_insert_with(|| {
            let judge = judge(options, &key.0, &key.1);
            (key, judge)
        });
        let judge = match judge {
            Ok(judge) => judge,
            Err(failure) if case.expect.error.is_some() => {
                return Ok(case.expect.differences_in_errors(std::slice::from_ref(failure)));
            }
            Err(failure) => return Err(failure.clone()),
        };
        judge.facts = Arc::new(judge.facts.emptied(facts(case)?).at_time(case.now().as_deref()));
        judge.traced = Addresses::new(&["*".to_owned()]);
        let judgement = diffwarden_judge::moves::predict(judge, Arc::new(plan));
        self.coverage.add(&judge.policy_set, &judgement, overlay, pack_around(options, &file.folder).is_some());
        let mut lines = case.expect.differences(&judgement)?;
        if !lines.is_empty() {
            lines.extend(
                judgement.warnings.iter().chain(&judge.policy_set.warnings).map(|text| format!("  warning: {text}")),
            );
            lines.extend(logs(&judgement).take(MOST_LOG_LINES));
        }
        Ok(lines)
    }
}

fn logs(judgement: &Judgement) -> impl Iterator<Item = String> {
    let calls = judgement.transcripts.values().flatten().flat_map(|round| &round.calls);
    calls.flat_map(|call| call.call_result.logs.iter().map(|line| format!("  log of {}: {line}", call.policy)))
}

fn judge(options: &RunOptions, folder: &Path, overlay: &Table) -> Result<Judge> {
    let base = match pack_around(options, folder) {
        Some(pack) => user_of(&pack, options)?,
        None => options.config.config_file(folder)?,
    };
    let judge = if overlay.is_empty() { options.judge(&base) } else { overlaid(options, base, folder, overlay) };
    judge.map_err(|failure| {
        let is_unbuilt = failure.headline().contains(&format!("{COMPONENT}: cannot read it"));
        if is_unbuilt { Failure { remedy: "Run `diffwarden policy build`.".to_owned(), ..failure } } else { failure }
    })
}

/// The manifest that `-c` names, or that is nearer to the cases than any configuration.
pub(super) fn pack_around(options: &RunOptions, folder: &Path) -> Option<PathBuf> {
    let nearest = || {
        let absolute = folder.canonicalize().ok()?;
        absolute
            .ancestors()
            .flat_map(|folder| [FILE_NAME, MANIFEST].map(|name| folder.join(name)))
            .find(|file| file.exists())
    };
    options.config.file.clone().or_else(nearest).filter(|file| file.ends_with(MANIFEST))
}

/// A configuration that uses a pack, and lets it have any grant.
fn user_of(manifest: &Path, options: &RunOptions) -> Result<ConfigFile> {
    let name = ConfigFile::read(manifest, Role::Pack)?.contents.name.unwrap_or_default();
    let text = format!("[packs.{}]\nsource = '.'\n", toml::Value::from(name));
    let mut file = ConfigFile::parse(text, &manifest.with_file_name(FILE_NAME), Role::Repository)?;
    file.org = options.config.org_file()?;
    file.contents.packs.values_mut().for_each(|pack| pack.has_every_grant = true);
    Ok(file)
}

fn overlaid(options: &RunOptions, base: ConfigFile, folder: &Path, overlay: &Table) -> Result<Judge> {
    let text = merged(base.text().parse().unwrap_or_default(), overlay).to_string();
    let home = base.path.unwrap_or(folder.join(FILE_NAME));
    // Lines of the merged text mean nothing to the author.
    let without_line = |failure: Failure| {
        let prefix = format!("{}:", home.display());
        let Some(place) = failure.place.as_deref().filter(|place| place.starts_with(&prefix)) else { return failure };
        Failure { place: place.split_once(": ").map(|(_, rest)| rest.to_owned()), ..failure }.at("its `config`")
    };
    let mut file = ConfigFile::parse(text, &home, Role::Repository).map_err(without_line)?;
    for (name, pack) in &mut file.contents.packs {
        pack.has_every_grant = base.contents.packs.get(name).is_some_and(|pack| pack.has_every_grant);
    }
    file.org = base.org;
    options.judge(&file).map_err(without_line)
}

/// Tables merge key by key; any other value replaces the one below it.
fn merged(mut base: Table, overlay: &Table) -> Table {
    for (key, value) in overlay {
        let value = match (base.remove(key), value) {
            (Some(toml::Value::Table(below)), toml::Value::Table(above)) => merged(below, above).into(),
            _ => value.clone(),
        };
        base.insert(key.clone(), value);
    }
    base
}

fn facts(case: &Case) -> Result<Mode> {
    if case.facts.is_empty() {
        return Ok(Mode::Offline);
    }
    Mode::of_a_case(&json!({"diffwarden_facts": 2, "facts": case.facts}).to_string())
        .map_err(|failure| Failure::new(failure.cause, "Keep one of them.").at("its `facts`"))
}
