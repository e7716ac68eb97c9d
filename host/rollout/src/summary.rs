//! `check -o summary`: what each rule finds over many plans and records.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use diffwarden_config::{ConfigFile, FailOn};
use diffwarden_core::decision::{Kind, Status};
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::{Judged, Report, RunSetup, Verdict, WaiverStatus};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;
use diffwarden_support::printable::printable;
use time::{Duration, OffsetDateTime};

use crate::replay::{Replay, Subject, map_plans};

const SOON: Duration = Duration::days(30);
const COLUMNS: [&str; 7] = ["PLANS", "VETOES", "STEERED", "WARNINGS", "ADVISORY", "WAIVED", "OVERRIDES"];

#[derive(Default)]
struct Summary {
    verdicts: BTreeMap<Verdict, usize>,
    /// For each rule that was on, a count for each of the columns.
    rules: BTreeMap<String, [usize; 7]>,
    /// By its description: its last day, and whether it set anything aside.
    waivers: BTreeMap<String, (String, bool)>,
    exit_codes: BTreeSet<u8>,
    /// The records that were judged without some of their repository's policies.
    partly_judged: usize,
}

/// Returns the exit code.
pub fn run(options: &RunOptions, files: &[PathBuf], fail_on: Option<FailOn>, mut errors: Vec<Failure>) -> Result<u8> {
    let configure = |recorded: Option<ConfigFile>| match recorded.filter(|_| options.config.file.is_none()) {
        Some(recorded) => options.config.under_the_org(recorded),
        None => options.config.config_file(Path::new(".")),
    };
    let fail_on = configure(None)?.fail_on(fail_on);
    let mut total = Summary::default();
    let work = |replay: &mut Replay<'_>, subject: &Subject| {
        let lacks_policies =
            options.config.file.is_none() && subject.run.as_ref().is_some_and(|run| run.lacks_policies);
        Ok(Summary { partly_judged: lacks_policies.into(), ..Summary::of(replay, subject, fail_on)? })
    };
    for summary in map_plans(files, || Replay::new(options, &configure), work) {
        match summary {
            Ok(summary) => total.add(summary),
            Err(failure) => errors.push(failure),
        }
    }
    output::plain(|out| total.write(errors.len(), out))?;
    output::print_errors(&errors);
    total.exit_codes.extend((!errors.is_empty()).then_some(2));
    Ok([2, 1, 3].into_iter().find(|code| total.exit_codes.contains(code)).unwrap_or(0))
}

impl Summary {
    fn of(replay: &mut Replay<'_>, subject: &Subject, fail_on: FailOn) -> Result<Self> {
        let (judge, judgement) = replay.judge(subject)?;
        let report = Report { inputs: vec![Judged::new(subject.name.clone(), judgement)], ..Report::default() };
        let mut rules: BTreeMap<String, [usize; 7]> =
            judge.policy_set.policies.iter().map(|policy| (policy.name().to_owned(), [0; 7])).collect();
        for row in report.rows() {
            let in_force = row.decisions().iter().map(|one| match one.kind {
                Kind::Veto => (one, 1),
                Kind::Warn => (one, 3),
                _ => (one, 2),
            });
            let set_aside = row.inactive().iter().filter_map(|one| match one.status {
                Status::Advisory => Some((&one.decision, 4)),
                Status::Waived | Status::Skipped => Some((&one.decision, 5)),
                Status::Overruled | Status::Moot => None,
            });
            // Each message is a finding, and all the steering of one resource is one.
            let findings = in_force
                .chain(set_aside)
                .map(|(one, column)| (&one.policy, column, (!one.kind.steers()).then_some(&one.reason)));
            for (policy, column, _) in findings.collect::<BTreeSet<_>>() {
                let counts = rules.entry(policy.to_string()).or_default();
                (counts[0], counts[column]) = (1, counts[column] + 1);
            }
        }
        let setup = RunSetup::new(&judge.policy_set, &report);
        let skipped =
            subject.run.iter().flat_map(|run| &run.overrides).chain(setup.skips.iter().map(|skip| &skip.policy));
        for policy in skipped.chain(setup.changed_settings.iter().map(|changed| &changed.policy)) {
            rules.entry(policy.clone()).or_default()[6] += 1;
        }
        let waivers = setup.waivers.iter().map(|used| {
            let waiver = &used.waiver;
            let is_the_records = subject.run.is_some() && waiver.place.starts_with("its configuration");
            let place = if is_the_records { subject.repository() } else { &waiver.place };
            let description =
                format!("{} at {} until {} ({place})", waiver.policy, waiver.addresses.join(", "), waiver.expires);
            (description, (waiver.expires.clone(), used.status == WaiverStatus::Used))
        });
        let (verdicts, exit_codes) =
            (BTreeMap::from([(report.verdict(), 1)]), BTreeSet::from([report.exit_code(fail_on)]));
        Ok(Self { verdicts, rules, waivers: waivers.collect(), exit_codes, partly_judged: 0 })
    }

    fn add(&mut self, other: Self) {
        other.verdicts.into_iter().for_each(|(verdict, count)| *self.verdicts.entry(verdict).or_default() += count);
        for (rule, counts) in other.rules {
            self.rules.entry(rule).or_default().iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        for (description, (expires, is_used)) in other.waivers {
            self.waivers.entry(description).or_insert((expires, false)).1 |= is_used;
        }
        self.exit_codes.extend(other.exit_codes);
        self.partly_judged += other.partly_judged;
    }

    fn write(&self, errors: usize, out: &mut impl Write) -> io::Result<()> {
        let counts = self.verdicts.iter().rev().map(|(verdict, count)| format!("{count} {verdict}"));
        let counts: Vec<String> = counts.chain((errors > 0).then(|| format!("{errors} not judged"))).collect();
        writeln!(out, "Plans: {}.", counts.join(", "))?;
        if let count @ 1.. = self.partly_judged {
            let remedy = "To count those too, name the repository's configuration with --config.";
            writeln!(
                out,
                "For {count} of them, the repository's own Rego, components and packs are not in the record. {remedy}"
            )?;
        }
        let rules = self.rules.iter().map(|(rule, counts)| (printable(rule), counts));
        let (mut fired, silent): (Vec<_>, Vec<_>) = rules.partition(|(_, counts)| **counts != [0; 7]);
        fired.sort_by_key(|(_, counts)| std::cmp::Reverse((counts[1], counts[0])));
        if let Some(width) = fired.iter().map(|(rule, _)| rule.chars().count().max(4)).max() {
            writeln!(out, "\n{:width$}  {}", "RULE", COLUMNS.join("  "))?;
            for (rule, counts) in &fired {
                let cells: Vec<String> =
                    counts.iter().zip(COLUMNS).map(|(count, heading)| format!("{count:>0$}", heading.len())).collect();
                writeln!(out, "{rule:width$}  {}", cells.join("  "))?;
            }
        }
        if !silent.is_empty() {
            writeln!(out, "\nNever fired: {}.", silent.iter().map(|(rule, _)| &**rule).collect::<Vec<_>>().join(", "))?;
        }
        let today = OffsetDateTime::now_utc().date();
        let (soon, today) = ((today + SOON).to_string(), today.to_string());
        let mut listed = BTreeSet::new();
        for (text, (expires, is_used)) in &self.waivers {
            let label = match is_used {
                _ if *expires < today => "Expired waiver",
                false => "Unused waiver",
                true if *expires <= soon => "Waiver about to expire",
                true => continue,
            };
            listed.insert((label, printable(text)));
        }
        if !listed.is_empty() {
            writeln!(out)?;
        }
        listed.iter().try_for_each(|(label, text)| writeln!(out, "{label}: {text}"))
    }
}
