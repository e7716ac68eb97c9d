//! The options that every judging command takes, and the judge that they make.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diffwarden_config::{ConfigFile, ConfigOptions, Lock, Overrides, PolicySet, Skip};
use diffwarden_core::fact_source::FactSource;
use diffwarden_support::failure::{Failure, Result};

use crate::facts::{FactCache, Mode};
use crate::report::{Destination, Report, RunSetup};
use crate::{CarriedValue, Judge};

pub type FactSources = fn(&ConfigFile) -> Vec<Box<dyn FactSource>>;

#[derive(Default)]
pub struct RunOptions {
    pub config: ConfigOptions,
    pub variables: BTreeMap<String, String>,
    pub skips: Vec<Skip>,
    /// Each name that the job's environment gives the repository.
    pub repository_names: Vec<String>,
    pub reports: Vec<Destination>,
    /// A recording to replay.
    pub facts: Option<PathBuf>,
    pub record_facts: Option<PathBuf>,
    /// The folder that gets a record of each plan.
    pub record: Option<PathBuf>,
    /// `--observe`. The org can have a run observed without it.
    pub is_asked_to_observe: bool,
    /// Reports fold nothing.
    pub is_expanded: bool,
    /// Every `enforce_from` counts as reached.
    pub looks_ahead: bool,
    pub carried: Vec<CarriedValue>,
    /// A value that is held back counts as a change, for a job that looks for drift.
    pub fails_on_held: bool,
    /// None leaves it to the configuration.
    pub offline: Option<bool>,
    pub fact_sources: Option<FactSources>,
}

impl RunOptions {
    pub fn judge(&self, file: &ConfigFile) -> Result<Judge> {
        let of_org = file.org.as_ref().map(|org| &org.contents);
        let is_offline = self.offline.unwrap_or(file.contents.offline || of_org.is_some_and(|org| org.offline));
        file.permit(Lock::Facts, self.facts.is_some(), "--facts")?;
        file.permit(Lock::Offline, is_offline, "--offline and `offline`")?;
        let mode = match &self.facts {
            Some(recording) => Mode::replaying(recording)?,
            None if is_offline => Mode::Offline,
            None => Mode::Live,
        };
        self.judge_with(file, &self.overrides(), mode)
    }

    /// For a recorded run. `day` is as `2031-01-31`.
    pub fn judge_of_the_past(
        &self,
        file: &ConfigFile,
        repository_names: &[String],
        variables: &BTreeMap<String, String>,
        day: &str,
    ) -> Result<Judge> {
        let day = diffwarden_config::date(&day.into())
            .ok_or_else(|| Failure::new("the record is damaged: its time is none", "Leave it out."))?;
        let variables = variables.clone().into_iter().chain(self.variables.clone()).collect();
        let overrides =
            Overrides { repository_names: repository_names.to_vec(), variables, day: Some(day), ..self.overrides() };
        self.judge_with(file, &overrides, Mode::Offline)
    }

    fn overrides(&self) -> Overrides {
        Overrides {
            loose: self.config.loose.clone(),
            variables: self.variables.clone(),
            skips: self.skips.clone(),
            pinning: self.config.pinning(),
            repository_names: self.repository_names.clone(),
            day: None,
            looks_ahead: self.looks_ahead,
        }
    }

    fn judge_with(&self, file: &ConfigFile, overrides: &Overrides, mode: Mode) -> Result<Judge> {
        let facts = Arc::new(FactCache::new(self.fact_sources.map(|make| make(file)).unwrap_or_default(), mode));
        Ok(Judge {
            carried: self.carried.iter().cloned().collect(),
            ..Judge::new(PolicySet::new(file, overrides)?, facts)
        })
    }

    /// Whether the run is only observed. That turns on the org's file alone, so no file of a repository has a say.
    pub fn observes(&self) -> Result<bool> {
        let of_org = self.config.under_the_org(ConfigFile::default())?;
        let is_chosen = of_org.is_observed(&self.repository_names);
        if self.is_asked_to_observe && !is_chosen && of_org.org.is_some() {
            of_org.permit(Lock::Skip, true, "--skip, and so --observe")?;
            let overrides = Overrides { loose: Default::default(), skips: Vec::new(), ..self.overrides() };
            if PolicySet::new(&of_org, &overrides)?.floor().is_some() {
                let remedy = "Go without it, or ask the org's owners to list this repository under `observe`.";
                return Err(Failure::new("the org has a mandatory policy, which it would get this run past", remedy)
                    .at("--observe"));
            }
        }
        Ok(self.is_asked_to_observe || is_chosen)
    }

    /// Fails if a file that these options write is one of the plans.
    pub fn check_no_overwrite<'a>(&self, plans: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let plans: BTreeSet<PathBuf> = plans.filter_map(|plan| identity(plan)).collect();
        let reports = self.reports.iter().map(|to| ("--report", &to.path)).filter(|(_, path)| *path != Path::new("-"));
        let mut written = reports.chain(self.record_facts.iter().map(|path| ("--record-facts", path)));
        let mut outputs = BTreeSet::new();
        // Several outputs may go to one device, such as `/dev/stdout`.
        let clash = written.find(|(_, path)| {
            identity(path)
                .is_some_and(|real| plans.contains(&real) || (!path.starts_with("/dev") && !outputs.insert(real)))
        });
        clash.map_or(Ok(()), |(flag, path)| {
            Err(Failure::new(format!("{flag} would overwrite this input, or another output"), "Name another file.")
                .at(path.display()))
        })
    }

    /// Adds what the judge has to say about the whole run, and writes the facts and reports that were asked for.
    pub fn conclude(&self, judge: &Judge, report: &mut Report) {
        report.is_expanded = self.is_expanded;
        report.setup = RunSetup::new(&judge.policy_set, report);
        report.warnings.extend(judge.policy_set.warnings.iter().cloned().chain(judge.facts.warnings()));
        report.warnings.extend(report.setup.warnings());
        // A failed run must not put a partial recording in the place of a whole one.
        if let Some(path) = self.record_facts.as_ref().filter(|_| report.all_errors().is_empty()) {
            report.errors.extend(judge.facts.record(path).err());
        }
        // A run goes on without its record, but says so.
        for input in report.inputs.iter().filter(|input| input.judgement.errors.is_empty()) {
            let failure =
                self.record.as_ref().and_then(|folder| crate::recording::write(folder, self, judge, input).err());
            report.warnings.extend(failure.map(|failure| format!("no record was kept: {failure}")));
        }
        report.deliver(&self.reports);
    }
}
