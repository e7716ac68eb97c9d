//! Judges each record as its own run would have been: at its time, with its facts and its repository's configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diffwarden_config::ConfigFile;
use diffwarden_core::plan::Plan;
use diffwarden_formats as formats;
use diffwarden_formats::record::{self, RecordedRun};
use diffwarden_judge::facts::Mode;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::{Judge, Judgement, moves};
use diffwarden_support::failure::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;

/// The results of so many files are held for each thread, however many there are.
const FILES_AT_ONCE: usize = 32;

/// A plan or a record.
pub struct Subject {
    pub name: String,
    pub plan: Arc<Plan>,
    pub run: Option<RecordedRun>,
}

impl Subject {
    pub fn new(input: formats::Input) -> Result<Self> {
        let run = input.text.and_then(|text| record::run_in(text.as_str()));
        let name = match run.as_ref().filter(|run| !run.place.is_empty()) {
            Some(run) => format!("{} ({})", input.name, run.place),
            None => input.name,
        };
        Ok(Self { name, plan: Arc::new(input.plan?), run })
    }

    pub fn repository(&self) -> &str {
        self.run.as_ref().and_then(|run| run.repository.first()).map_or("", String::as_str)
    }

    /// Gives a judge the time and the facts of the recorded run. A fact that it did not look up is not there.
    pub fn set_scene(&self, judge: &mut Judge) {
        judge.asks_again = self.run.as_ref().is_some_and(|run| run.asks_again);
        if let Some(run) = &self.run {
            judge.facts = Arc::new(judge.facts.emptied(Mode::Recorded(run.facts().collect())).at_time(Some(&run.time)));
        }
    }
}

/// All that a judge is made of, apart from what is the same for every subject.
type Context = Option<(String, Vec<String>, BTreeMap<String, String>, String)>;

/// Makes the configuration, given that of a record's repository.
type Configure<'a> = &'a (dyn Fn(Option<ConfigFile>) -> Result<ConfigFile> + Sync);

pub struct Replay<'a> {
    options: &'a RunOptions,
    configure: Configure<'a>,
    /// Records of one repository mostly lie side by side.
    latest: Option<(Context, Result<Judge>)>,
}

impl<'a> Replay<'a> {
    pub fn new(options: &'a RunOptions, configure: Configure<'a>) -> Self {
        Self { options, configure, latest: None }
    }

    pub fn judge(&mut self, subject: &Subject) -> Result<(&Judge, Judgement)> {
        let day = |run: &RecordedRun| run.time.chars().take_while(|letter| *letter != 'T').collect();
        let run = subject.run.as_ref();
        let context =
            run.map(|run| (run.configuration.clone(), run.repository.clone(), run.variables.clone(), day(run)));
        self.latest.take_if(|(latest, _)| *latest != context);
        let (options, configure) = (self.options, self.configure);
        let make = || match &context {
            None => options.judge(&configure(None)?),
            Some((text, repository, variables, day)) => {
                let file = configure(Some(ConfigFile::recorded(text.clone(), Path::new("its configuration"))?))?;
                options.judge_of_the_past(&file, repository, variables, day)
            }
        };
        let (_, judge) = self.latest.get_or_insert_with(|| (context.clone(), make()));
        let judge = judge.as_mut().map_err(|failure| failure.clone().at(&subject.name))?;
        subject.set_scene(judge);
        let judgement = moves::predict(judge, subject.plan.clone());
        match judgement.errors.first() {
            Some(failure) => Err(failure.clone().at(&subject.name)),
            None => Ok((judge, judgement)),
        }
    }
}

/// What `work` makes of each plan, in the order of the files. Each thread has a state of its own.
pub fn map_plans<S, T: Send>(
    files: &[PathBuf],
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &Subject) -> Result<T> + Sync,
) -> impl Iterator<Item = Result<T>> {
    let style =
        ProgressStyle::with_template("Judging {wide_bar} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(files.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let threads = rayon::current_num_threads();
    files.chunks(FILES_AT_ONCE * threads).flat_map(move |some| {
        let of_files = |files: &[PathBuf]| {
            let mut state = state();
            let inputs = files.iter().flat_map(|file| formats::load(file)).inspect(|_| bar.inc(1));
            inputs.map(|input| work(&mut state, &Subject::new(input)?)).collect::<Vec<_>>()
        };
        let results: Vec<Vec<Result<T>>> = some.par_chunks(some.len().div_ceil(threads)).map(of_files).collect();
        results.into_iter().flatten()
    })
}
