//! `diffwarden policy cut`

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path as FilePath;

use diffwarden_core::decision::Decision;
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Answer, ChangeId, Plan, ReplaceOrder, Role};
use diffwarden_core::policy_call::{Trace, UsedFact};
use diffwarden_core::steer::Subject;
use diffwarden_core::value::{Text, Value};
use diffwarden_judge::Judgement;
use diffwarden_judge::options::RunOptions;
use diffwarden_judge::report::Row;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output::{self, note};
use toml::{Table, Value as Toml};

use super::file::CaseFile;
use super::redaction::Redactor;
use super::runner::Runner;
use crate::joined;
use crate::traced_run::{self, TracedRun};

pub fn run(options: &RunOptions, address: &str, file: Option<&std::path::Path>) -> Result<()> {
    let traced_run = TracedRun::hold(options, address, file, "*")?;
    if let Some(error) = traced_run.report.all_errors().into_iter().next() {
        return Err(error);
    }
    let mut rows: Vec<Row<'_>> = traced_run.rows().collect();
    let is_named = |row: &Row<'_>| {
        let change = row.change();
        change.metadata.deposed.is_none()
            && [&*change.address, traced_run::name(&row.judgement.plan, row.id)].contains(&address)
    };
    if rows.iter().any(is_named) {
        rows.retain(is_named);
    }
    let [row] = rows[..] else {
        let some = joined(rows.iter().take(3).map(|row| &row.change().address));
        return Err(Failure::new(format!("it covers {} resources", rows.len()), format!("Name one, such as {some}."))
            .at(address));
    };
    let text = Cutter::new(row).case_file();
    output::plain(|out| out.write_all(text.as_bytes()))?;
    let replayed = CaseFile::parse(&text, FilePath::new("the case"))
        .and_then(|file| Runner::new(options).run(&file, &file.cases[0]));
    let differences = replayed.unwrap_or_else(|failure| vec![failure.to_string()]);
    if !differences.is_empty() {
        note("Warning: the case does not pass as it is. The outcome rests on a secret, or on more than a case holds:");
        differences.iter().for_each(|line| note(line));
    }
    note("What the plan marks as secret is removed. Read the case for other private data before you share it.");
    Ok(())
}

struct Cutter<'a> {
    row: Row<'a>,
    plan: &'a Plan,
    /// The subject, and every entry that bears on its outcome.
    kept: BTreeSet<ChangeId>,
    redactor: Redactor,
    text: String,
}

impl<'a> Cutter<'a> {
    fn new(row: Row<'a>) -> Self {
        let (judgement, plan) = (row.judgement, &*row.judgement.plan);
        let (mut kept, mut queue) = (BTreeSet::from([row.id]), vec![row.id]);
        while let Some(id) = queue.pop() {
            let causes = judgement.changes.get(&id).into_iter().flat_map(|judged| &judged.follows);
            for &other in traces(judgement, id).flat_map(|trace| &trace.entries).chain(causes) {
                // A deposed object shares its address, which a case cannot express.
                if plan.at(&plan[other].address) == Some(other)
                    && plan[other].address != row.change().address
                    && kept.insert(other)
                {
                    queue.push(other);
                }
            }
        }
        // A secret of any resource may have been copied into this one.
        let applied: Vec<Value> = kept.iter().filter_map(|&id| plan.last_applied(id).cloned()).collect();
        let objects = plan.ids().flat_map(|id| [&plan[id].body().before, &plan[id].body().after]);
        Self { row, plan, kept, redactor: Redactor::new(objects.chain(&applied)), text: String::new() }
    }

    fn case_file(mut self) -> String {
        let (row, metadata) = (self.row, &self.plan.metadata);
        self.text += "format = 1\n\n[[case]]\n";
        self.key("name", format!("{}: {}", traced_run::name(self.plan, row.id), row.change().action));
        if ["terraform", "pulumi"].contains(&metadata.engine.as_str()) {
            self.key("engine", metadata.engine.as_str());
        }
        if !metadata.refreshed {
            self.key("refreshed", false);
        }
        self.entry(row.id);
        self.text += "\n[case.expect]\n";
        self.key("action", row.action().name());
        self.text += "decisions = [\n";
        for decision in row.decisions() {
            let decision = self.expected(decision);
            let line = self.redacted(decision.into());
            _ = writeln!(self.text, "  {line},");
        }
        self.text += "]\n";
        for id in self.kept.clone().into_iter().filter(|&id| id != row.id) {
            self.text += "\n[[case.others]]\n";
            self.entry(id);
        }
        self.facts();
        self.text
    }

    fn expected(&mut self, decision: &Decision) -> Table {
        let fields = [
            ("kind", Some(decision.kind.to_string())),
            ("policy", Some(decision.policy.to_string())),
            ("path", decision.path.as_ref().map(Path::to_string)),
            ("value_json", decision.value.as_ref().map(|value| self.redactor.value(value).to_string())),
        ];
        fields.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.into()))).collect()
    }

    fn entry(&mut self, id: ChangeId) {
        let (plan, change) = (self.plan, &self.plan[id]);
        let (body, metadata) = (change.body(), &change.metadata);
        self.key("address", change.address.as_str());
        self.key("type", change.type_name.as_str());
        self.key("action", change.action.name());
        if metadata.role != Role::Managed {
            self.key("role", format!("{:?}", metadata.role).to_lowercase());
        }
        let [parent, provider] = [plan.parent(id), plan.provider(id)].map(|other| self.addresses(other).pop());
        for (key, text) in [
            ("id", &metadata.id),
            ("replace_cause", &metadata.replace_cause),
            ("parent", &parent),
            ("provider", &provider),
        ] {
            text.iter().for_each(|text| self.key(key, text.as_str()));
        }
        if metadata.replace_order == Some(ReplaceOrder::CreateFirst) {
            self.key("create_first", true);
        }
        let spelt = |paths: &[Path]| paths.iter().map(Path::to_string).collect::<Vec<_>>();
        let lists = [
            ("replace_paths", spelt(plan.view(id).replace_paths().paths())),
            ("opaque", spelt(&body.opaque)),
            ("computed", spelt(&unconfigured(plan, id))),
            ("depends_on", self.addresses(plan.dependencies(id))),
        ];
        lists.into_iter().filter(|(_, list)| !list.is_empty()).for_each(|(key, list)| self.key(key, list));
        if let Some(reported) = &body.reported {
            self.key("reported", reported.iter().map(ToString::to_string).collect::<Vec<_>>());
        }
        let sources = self.sources(id);
        if !sources.is_empty() {
            self.key("sources", sources);
        }
        let applied = plan.last_applied(id).cloned().unwrap_or_default();
        for (key, object) in [("before", &body.before), ("after", &body.after), ("last_applied", &applied)] {
            if *object != Value::Null {
                self.json(key, object);
            }
        }
    }

    /// A case can only say that it knows all sources of an attribute, so the others are left out.
    fn sources(&self, id: ChangeId) -> Table {
        let body = self.plan[id].body();
        let known = |(attribute, _, _): (&Text, _, _)| {
            let sources = self.plan.sources(id, &Path::key(attribute));
            let feeds: BTreeSet<ChangeId> = sources.ids().into_iter().collect();
            let is_known = sources.complete && !feeds.is_empty() && feeds.is_subset(&self.kept);
            is_known.then(|| (attribute.to_string(), self.addresses(feeds).into()))
        };
        body.before.entries().zip(body.after.entries()).filter_map(known).collect()
    }

    fn addresses(&self, ids: impl IntoIterator<Item = ChangeId>) -> Vec<String> {
        ids.into_iter().filter(|id| self.kept.contains(id)).map(|id| self.plan[id].address.clone()).collect()
    }

    fn facts(&mut self) {
        let judgement = self.row.judgement;
        let mut written: Vec<&UsedFact> = Vec::new();
        for fact in self.kept.clone().into_iter().flat_map(|id| traces(judgement, id)).flat_map(|trace| &trace.facts) {
            if let Some(value) = fact.value.as_ref().filter(|_| !written.contains(&fact)) {
                self.text += "\n[[case.facts]]\n";
                self.key("name", fact.name.as_str());
                self.json("arguments", &fact.arguments);
                self.json("value", value);
                written.push(fact);
            }
        }
    }

    fn key(&mut self, key: &str, value: impl Into<Toml>) {
        let value = self.redacted(value.into());
        _ = writeln!(self.text, "{key} = {value}");
    }

    fn redacted(&mut self, value: Toml) -> Toml {
        match value {
            Toml::String(text) => self.redactor.text(&text).into(),
            Toml::Array(items) => Toml::Array(items.into_iter().map(|item| self.redacted(item)).collect()),
            Toml::Table(table) => Toml::Table(
                table.into_iter().map(|(key, item)| (self.redactor.text(&key), self.redacted(item))).collect(),
            ),
            other => other,
        }
    }

    /// One attribute to a line, so that the author can drop those that do not matter.
    fn json(&mut self, key: &str, value: &Value) {
        let value = self.redactor.value(value);
        let lines: Vec<String> =
            value.entries().iter().map(|(key, child)| format!("  {}: {child}", Value::from(key.as_str()))).collect();
        let json = if lines.is_empty() { value.to_string() } else { format!("{{\n{}\n}}", lines.join(",\n")) };
        // A literal text of TOML can hold neither of these, and JSON has other spellings for them.
        let json = json.replace("'''", r"''\u0027").replace('\u{7f}', r"\u007f");
        _ = writeln!(self.text, "{key} = '''{json}'''");
    }
}

fn traces(judgement: &Judgement, id: ChangeId) -> impl Iterator<Item = &Trace> {
    let calls = judgement.transcripts.get(&id).into_iter().flatten().flat_map(|round| &round.calls);
    calls.filter_map(|call| call.call_result.trace.as_deref())
}

/// The attributes and the differences whose new value the user's code does not give.
fn unconfigured(plan: &Plan, id: ChangeId) -> Vec<Path> {
    let (view, subject) = (plan.view(id), Subject { plan, id, settled: &[] });
    let attributes = view.after.entries().iter().filter(|(_, value)| **value != Value::Null);
    let is_unconfigured = |path: &Path| plan.configured(id, path) == Answer::No;
    let mut paths: Vec<Path> = attributes.map(|(key, _)| Path::key(key)).filter(is_unconfigured).collect();
    for delta in view.deltas().iter().filter(|delta| delta.new.as_ref().is_some_and(|new| *new != Value::Null)) {
        // A case has no "cannot tell", so doubt gets the answer that leads to the same prediction.
        let is_own = || plan.configured(id, &delta.path) != Answer::Yes && subject.is_providers_own(delta);
        if !paths.iter().any(|outer| delta.path.starts_with(outer)) && (is_unconfigured(&delta.path) || is_own()) {
            paths.push(delta.path.clone());
        }
    }
    paths
}
