//! What a case expects, and how a run differs from it.

use std::collections::BTreeMap;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_judge::Judgement;
use diffwarden_judge::report::{Row, Verdict};
use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;

use super::file::read_json;
use crate::explain::spell;
use crate::traced_run::{name, no_such_resource};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    verdict: Option<Verdict>,
    /// A part of the message.
    pub error: Option<String>,
    action: Option<Action>,
    decisions: Option<Vec<ExpectedDecision>>,
    #[serde(default)]
    resources: BTreeMap<String, ExpectedResource>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedResource {
    action: Option<Action>,
    /// All that are in force, in any order.
    decisions: Option<Vec<ExpectedDecision>>,
}

/// What is left out is not compared.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedDecision {
    kind: Kind,
    policy: Option<String>,
    path: Option<Path>,
    value: Option<Value>,
    /// The value, for one that TOML cannot spell.
    value_json: Option<String>,
    /// A part of the reason.
    reason: Option<String>,
}

impl Expectation {
    /// Files `action` and `decisions` under the case's own change, and refuses what could never fail.
    pub fn complete(&mut self, subject: Option<&str>) -> Result<()> {
        let own = ExpectedResource { action: self.action.take(), decisions: self.decisions.take() };
        match subject {
            _ if own.is_empty() => {}
            Some(address) if !self.resources.contains_key(address) => {
                drop(self.resources.insert(address.to_owned(), own))
            }
            _ => {
                let remedy = r#"Move `action` and `decisions` under `expect.resources."ADDRESS"`."#;
                return Err(Failure::new("the case does not say which resource it expects this of", remedy));
            }
        }
        let expects_outcome = self.verdict.is_some() || !self.resources.is_empty();
        let is_vacuous = self.resources.values().any(ExpectedResource::is_empty) || self.error.as_deref() == Some("");
        if is_vacuous || expects_outcome == self.error.is_some() {
            let remedy = "Expect either an `error`, or some of `verdict`, `action`, `decisions` and `resources`.";
            return Err(Failure::new("the case's `expect` is empty or contradicts itself", remedy));
        }
        for decision in self.resources.values_mut().flat_map(|resource| resource.decisions.iter_mut().flatten()) {
            if let Some(json) = &decision.value_json {
                read_json(decision.value.insert(json.as_str().into()))?;
            }
        }
        Ok(())
    }

    /// Lines for a reader: `-` is expected and missing, `+` is there and not expected. None if the case passes.
    pub fn differences(&self, judgement: &Judgement) -> Result<Vec<String>> {
        if self.error.is_some() || !judgement.errors.is_empty() {
            return Ok(self.differences_in_errors(&judgement.errors));
        }
        let mut lines = Vec::new();
        let actual = Verdict::of(judgement);
        if let Some(expected) = self.verdict.filter(|expected| *expected != actual) {
            lines.extend([format!("- verdict {expected}"), format!("+ verdict {actual}")]);
        }
        for (address, resource) in &self.resources {
            let found = resource.differences(&Row::new(judgement, find(&judgement.plan, address)?));
            if found.iter().any(|line| !line.starts_with(' ')) {
                lines.extend(std::iter::once(format!("  {address}")).chain(found));
            }
        }
        Ok(lines)
    }

    pub fn differences_in_errors(&self, errors: &[Failure]) -> Vec<String> {
        let is_expected = |error: &&Failure| self.error.as_ref().is_some_and(|part| error.cause.contains(part));
        let missing = self.error.iter().filter(|_| !errors.iter().any(|error| is_expected(&error)));
        let unexpected = errors.iter().filter(|error| !is_expected(error)).map(|error| format!("+ error: {error}"));
        missing.map(|part| format!("- error: …{part}…")).chain(unexpected).collect()
    }
}

/// By its address, or by its short name.
fn find(plan: &Plan, address: &str) -> Result<ChangeId> {
    plan.at(address).or_else(|| plan.ids().find(|&id| name(plan, id) == address)).ok_or_else(|| {
        let known: Vec<String> = plan.ids().map(|id| name(plan, id).to_owned()).collect();
        no_such_resource(address, &known).at("the plan")
    })
}

impl ExpectedResource {
    fn is_empty(&self) -> bool {
        self.action.is_none() && self.decisions.is_none()
    }

    fn differences(&self, row: &Row<'_>) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(expected) = self.action.filter(|expected| *expected != row.action()) {
            lines.extend([format!("-   action {expected}"), format!("+   action {}", row.action())]);
        }
        let (expected, actual) = (self.decisions.as_deref().unwrap_or_default(), row.decisions());
        let partners = pair(expected.len(), actual.len(), &|wanted, found| expected[wanted].fits(&actual[found], row));
        let missing = (0..expected.len()).filter(|wanted| !partners.contains(&Some(*wanted)));
        lines.extend(missing.map(|wanted| format!("-   {}", expected[wanted].spell())));
        for (decision, partner) in actual.iter().zip(&partners) {
            let sign = if partner.is_none() && self.decisions.is_some() { '+' } else { ' ' };
            lines.push(format!("{sign}   {} [{}]", spell(decision), decision.policy));
        }
        let inactive = row.inactive().iter();
        lines.extend(
            inactive.map(|inactive| format!("    not in force, as {}: {}", inactive.why, spell(&inactive.decision))),
        );
        lines
    }
}

impl ExpectedDecision {
    fn fits(&self, decision: &Decision, row: &Row<'_>) -> bool {
        // A path may be spelt in any way that leads to the same place.
        let is_same_place = |expected: &Path| {
            let (view, actual) = (row.as_written(), decision.path.as_ref().map(Path::to_string));
            let sites = view.locator().find(expected).into_iter().map(|site| site.path);
            sites.chain([expected.clone()]).any(|path| Some(path.to_string()) == actual)
        };
        // Spelling hides secrets, on both sides.
        let is_same_value = |expected: &Value| {
            decision.value.as_ref().is_some_and(|value| value.to_string() == expected.with_markers_read().to_string())
        };
        self.kind == decision.kind
            && self.policy.as_ref().is_none_or(|policy| decision.is_from(policy))
            && self.path.as_ref().is_none_or(is_same_place)
            && self.value.as_ref().is_none_or(is_same_value)
            && self.reason.as_ref().is_none_or(|part| decision.reason.contains(part))
    }

    fn spell(&self) -> String {
        let parts = [
            self.path.as_ref().map(|path| format!(" {path}")),
            self.value.as_ref().map(|value| format!(" = {}", value.with_markers_read())),
            self.reason.as_ref().map(|part| format!(": …{part}…")),
            self.policy.as_ref().map(|policy| format!(" [{policy}]")),
        ];
        parts.into_iter().flatten().fold(self.kind.to_string(), |text, part| text + &part)
    }
}

/// For each actual decision, the expected one that it satisfies. A vague one gives way to a precise one.
fn pair(expected: usize, actual: usize, fits: &dyn Fn(usize, usize) -> bool) -> Vec<Option<usize>> {
    fn place(
        wanted: usize,
        partners: &mut [Option<usize>],
        tried: &mut [bool],
        fits: &dyn Fn(usize, usize) -> bool,
    ) -> bool {
        for found in 0..partners.len() {
            if !tried[found] && fits(wanted, found) {
                tried[found] = true;
                if partners[found].is_none_or(|other| place(other, partners, tried, fits)) {
                    partners[found] = Some(wanted);
                    return true;
                }
            }
        }
        false
    }
    let mut partners = vec![None; actual];
    for wanted in 0..expected {
        place(wanted, &mut partners, &mut vec![false; actual], fits);
    }
    partners
}

#[test]
fn a_vague_expectation_gives_way() {
    assert_eq!(pair(2, 2, &|wanted, found| wanted == 0 || found == 0), [Some(1), Some(0)]);
    assert_eq!(pair(2, 1, &|_, _| true), [Some(0)]);
}
