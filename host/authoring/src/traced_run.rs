//! Judges a plan with a transcript, for the commands that look at one resource.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use diffwarden_config::Addresses;
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::suggest;
use diffwarden_formats as formats;
use diffwarden_judge::Judge;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Report, Row};
use diffwarden_support::failure::{Failure, Result};

pub struct TracedRun {
    pub judge: Judge,
    /// It has only the plans that hold the address.
    pub report: Report,
    wanted: Addresses,
}

impl TracedRun {
    /// `traced` is a glob of the changes to keep transcripts of.
    pub fn hold(options: &RunOptions, address: &str, file: Option<&Path>, traced: &str) -> Result<Self> {
        if file.is_none() && std::io::stdin().is_terminal() {
            return Err(Failure::new("no plan was given", "Name its file after the address, or pipe it in."));
        }
        let wanted = Addresses::new(&[address.to_owned()]);
        let mut judge = options.judge(&options.config.config_file(Path::new("."))?)?;
        judge.traced = Addresses::new(&[traced.to_owned()]);
        let (mut report, mut known) = (Report::default(), Vec::new());
        let path = file.unwrap_or(Path::new("-"));
        for input in formats::load(path) {
            let plan = input.plan?;
            if covered(&wanted, &plan).next().is_some() {
                report.inputs.push(Judged::new(input.name, judge.judge(Arc::new(plan))));
            } else {
                known.extend(plan.ids().map(|id| name(&plan, id).to_owned()));
            }
        }
        if report.inputs.is_empty() {
            return Err(no_such_resource(address, &known).at(path.display()));
        }
        options.conclude(&judge, &mut report);
        Ok(Self { judge, report, wanted })
    }

    /// The resources that the address covers, changing or not.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let judgements = self.report.inputs.iter().map(|input| &input.judgement);
        judgements.flat_map(|judgement| covered(&self.wanted, &judgement.plan).map(|id| Row::new(judgement, id)))
    }
}

/// The plan as a whole is meant only by an address that covers no resource.
pub fn covered(wanted: &Addresses, plan: &Plan) -> impl Iterator<Item = ChangeId> + use<> {
    let mut ids: Vec<ChangeId> = plan.ids_and_whole().filter(|&id| wanted.cover(plan, id)).collect();
    if ids.len() > 1 {
        ids.retain(|&id| id != plan.whole());
    }
    ids.into_iter()
}

/// The shortest way to name a resource.
pub fn name(plan: &Plan, id: ChangeId) -> &str {
    plan[id].metadata.name.as_deref().unwrap_or(&plan[id].address)
}

pub fn no_such_resource(address: &str, known: &[String]) -> Failure {
    let remedy = suggest::nearest(address, known)
        .map_or("`diffwarden check` lists the changes.".to_owned(), |near| format!("Did you mean `{near}`?"));
    Failure::new(format!("it has no resource `{address}`"), remedy)
}
