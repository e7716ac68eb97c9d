//! Whether an engine's plan carries a decision out for certain.

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::diff::Delta;
use diffwarden_core::path::{Site, Step, lookup};
use diffwarden_core::plan::{Action, ChangeId, Plan};
use diffwarden_core::steer::Subject;
use diffwarden_core::value::{Secret, Value};
use diffwarden_judge::report::skip_flag;
use diffwarden_support::failure::Failure;

use super::{ObjectKey, ValueEdit, rewrite};

/// A decision that the engine's plan does not carry out for certain.
pub struct Refusal {
    pub key: ObjectKey,
    pub decision: Decision,
    pub why: String,
}

impl Refusal {
    pub fn new(key: ObjectKey, decision: &Decision, why: impl ToString) -> Self {
        Self { key, decision: decision.clone(), why: why.to_string() }
    }
}

/// Whether a plan that was made under an object's decisions shows one of them.
pub fn is_shown(decision: &Decision, all: &[Decision], plan: &Plan, id: ChangeId) -> bool {
    let view = plan.view(id);
    let Some(path) = decision.path.as_ref().filter(|_| decision.kind.edits()) else {
        return decision.kind != Kind::Replace || view.action == Action::Replace;
    };
    // A stronger decision inside this one holds there.
    let is_inside = |other: &&Decision| {
        other.kind.edits() && other.path.as_ref().is_some_and(|inner| inner != path && inner.starts_with(path))
    };
    let inner: Vec<ValueEdit> = all.iter().filter(is_inside).filter_map(ValueEdit::of).collect();
    if let Some(value) = &decision.value {
        let edits: Vec<ValueEdit> = ValueEdit::of(decision).into_iter().chain(inner.iter().cloned()).collect();
        let whole = (!inner.is_empty()).then(|| rewrite(&view.before, &view.after, &edits, plan.metadata.naming));
        let wanted = whole.as_ref().and_then(|whole| lookup(whole, path)).unwrap_or(value);
        return sides(decision, plan, id)[1].map_or(wanted.is_empty(), |new| is_alike(new, wanted));
    }
    let (subject, mut sites) = (Subject { plan, id, settled: &[] }, view.locator().find(path));
    // Once an added element is taken out, one of the old ones may have its position.
    sites.retain(|site| site.old.is_none() || !matches!(path.0.last(), Some(Step::Added(_))));
    let undoes_it = |delta: &&Delta| {
        // What holds the place may have gone as a whole.
        let is_here = |site: &Site<'_>| {
            delta.path.starts_with(&site.path)
                || (site.path.starts_with(&delta.path) && !site.concealed && site.old != site.new)
        };
        sites.iter().any(is_here) && !inner.iter().any(|inner| delta.path.starts_with(inner.path()))
    };
    // The engine plans an update when only the mark of a secret comes or goes.
    let is_only_marked = |delta: &Delta| {
        let [old, new] = [&delta.old, &delta.new].map(|side| side.as_ref().map(Value::revealed));
        old == new && old.is_some_and(|value| !value.holds_secret() && !value.holds_unknown())
    };
    let is_harmless = |delta: &Delta| subject.is_providers_own(delta) || is_only_marked(delta);
    view.action == Action::NoOp || view.deltas().iter().filter(undoes_it).all(is_harmless)
}

/// The provider may spell a number as a text, lay out JSON, fill in the rest of an object, and sort a set.
pub fn is_alike(planned: &Value, wanted: &Value) -> bool {
    match (planned, wanted) {
        (Value::Secret(Secret::Known(planned)), _) => is_alike(planned, wanted),
        (_, Value::Secret(Secret::Known(wanted))) => is_alike(planned, wanted),
        (Value::Map(_), Value::Map(fields)) => {
            fields.iter().all(|(key, field)| is_alike(planned.get(key).unwrap_or(&Value::Null), field))
        }
        (Value::List(items), Value::List(all)) => {
            let exact: foldhash::HashSet<&Value> = items.iter().collect();
            let is_there = |one| exact.contains(one) || items.iter().any(|item| is_alike(item, one));
            items.len() == all.len() && all.iter().all(is_there)
        }
        (Value::Text(text), Value::Number(_) | Value::Bool(_)) => *text == wanted.to_string(),
        (Value::Text(_), Value::Text(_)) if planned != wanted && !planned.is_empty() => {
            planned.embedded_json().is_some_and(|document| Some(document) == wanted.embedded_json())
        }
        _ => planned == wanted || (planned.is_empty() && wanted.is_empty()),
    }
}

/// The old and the new value at a decision's path.
pub fn sides<'a>(decision: &Decision, plan: &'a Plan, id: ChangeId) -> [Option<&'a Value>; 2] {
    let site = decision.path.as_ref().and_then(|path| plan.view(id).locator().first(path));
    site.map_or([None; 2], |site| [site.old, site.new])
}

/// The refusal of a decision that cannot be carried out for certain.
pub fn unenforceable(address: &str, decision: &Decision, why: &str) -> Failure {
    let Decision { kind, policy, path, skip_rule, .. } = decision;
    let path = path.as_ref().filter(|path| !path.0.is_empty()).map(|path| format!(" {path}")).unwrap_or_default();
    let other = skip_flag(policy, Some(address), *skip_rule)
        .map_or(".".to_owned(), |flag| format!(", or go without it: {flag}"));
    let cause = format!("`{kind}{path}` (policy {policy}) cannot be enforced: {why}");
    let remedy = match kind {
        Kind::Retain if address.starts_with("urn:") => {
            "If it was only renamed, add an alias. Otherwise change the code"
        }
        Kind::Retain => "If it was only renamed, add a `moved` block. Otherwise change the code",
        _ => "Make that change in the code",
    };
    Failure::new(cause, format!("{remedy}{other}")).at(address)
}

/// A value that was set without the lookup that it asked for, from a state that may be stale.
pub fn is_provisional(decision: &Decision, plan: &Plan) -> bool {
    decision.kind == Kind::Set && decision.provisional && !plan.metadata.refreshed
}

pub fn needs_lookup(address: &str, decision: &Decision) -> Failure {
    let cause = format!("{} needs a live lookup, because the state may be stale", decision.policy);
    Failure::new(cause, "Nothing was changed. Give it credentials and drop --offline, or have the engine refresh.")
        .at(address)
}
