//! Follows a change that was steered away to the changes that it had caused.

use super::Steered;
use crate::diff::Delta;
use crate::path::Path;
use crate::plan::{Action, ChangeId, Plan, Sources};
use crate::value::Value;

/// The unknowns of a change that will keep their old values after all, and the changes that had caused them.
#[derive(Debug, Default, PartialEq)]
pub struct Relief {
    pub settled: Vec<Path>,
    pub causes: Vec<ChangeId>,
    /// The changes whose steering could settle more.
    pub watched: Vec<ChangeId>,
}

/// Whether steering spared an object, so that what was computed from it may hold still.
fn is_spared(planned: Action, steered: Action) -> bool {
    matches!((planned, steered), (Action::Replace, Action::Update | Action::NoOp) | (Action::Update, Action::NoOp))
}

pub fn relief(plan: &Plan, id: ChangeId, steered: &Steered) -> Relief {
    let mut relief = Relief::default();
    for delta in plan.view(id).deltas().iter().filter(|delta| delta.new == Some(Value::Unknown) && delta.old.is_some())
    {
        let sources = plan.sources(id, &delta.path);
        if let Some(causes) = spared_causes(plan, &sources, delta, steered, &mut relief.watched) {
            relief.settled.push(delta.path.clone());
            relief.causes.extend(causes);
        }
    }
    relief.causes.sort_unstable();
    relief.causes.dedup();
    relief
}

/// The sources that the old value came from, if all that could alter it hold still.
fn spared_causes(
    plan: &Plan,
    sources: &Sources,
    delta: &Delta,
    steered: &Steered,
    watched: &mut Vec<ChangeId>,
) -> Option<Vec<ChangeId>> {
    let old = delta.old.as_ref().filter(|_| sources.complete)?;
    let changing = || {
        let feeds =
            sources.feeds.iter().flat_map(|(group, read)| group.members().iter().map(move |&id| (id, read.as_deref())));
        feeds.filter(|&(source, _)| plan[source].action != Action::NoOp)
    };
    let steady_value = |(source, attribute): (ChangeId, Option<&str>)| {
        let view = steered.get(&source).filter(|view| is_spared(plan[source].action, view.action))?;
        let steady = |attribute| view.before.get(attribute).filter(|old| view.after.get(attribute) == Some(old));
        attribute.map_or(Some(&view.before), steady)
    };
    let mut causes = Vec::new();
    for feed @ (source, _) in changing() {
        // Nothing can change the answer until this one source is steered, so it alone is watched.
        let Some(read) = steady_value(feed) else {
            watched.push(source);
            return None;
        };
        // The user may have edited the expression too, so the old value must show that it came from there.
        let is_its_id = || plan[source].marks.id.as_deref().is_some_and(|id| is_made_from(old, &id.into()));
        causes.extend((is_made_from(old, read) || is_its_id()).then_some(source));
    }
    watched.extend(changing().map(|(source, _)| source));
    (!causes.is_empty()).then_some(causes)
}

fn is_made_from(value: &Value, source: &Value) -> bool {
    /// Shorter texts turn up inside others by chance.
    const SHORTEST_TELLING: usize = 8;
    source.any(&mut |part| {
        let Some(part) = part.as_str().filter(|part| !part.is_empty()) else { return false };
        value.any(&mut |text| {
            text.as_str().is_some_and(|text| text == part || (part.len() >= SHORTEST_TELLING && text.contains(part)))
        })
    })
}
