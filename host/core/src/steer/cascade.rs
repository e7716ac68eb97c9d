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
        relief.watched.extend(sources.feeds.iter().map(|(source, _)| *source));
        if let Some(causes) = spared_causes(plan, &sources, delta, steered) {
            relief.settled.push(delta.path.clone());
            relief.causes.extend(causes);
        }
    }
    relief.causes.sort_unstable();
    relief.causes.dedup();
    relief
}

fn spared_causes(plan: &Plan, sources: &Sources, delta: &Delta, steered: &Steered) -> Option<Vec<ChangeId>> {
    let old = delta.old.as_ref().filter(|_| sources.complete)?;
    let (mut causes, mut explained) = (Vec::new(), false);
    for (source, attribute) in sources.feeds.iter().filter(|(source, _)| plan[*source].action != Action::NoOp) {
        let view = steered.get(*source).filter(|view| is_spared(plan[*source].action, view.action))?;
        let read = match attribute {
            Some(attribute) => view.before.get(attribute).filter(|old| view.after.get(attribute) == Some(old))?,
            None => &view.before,
        };
        // The user may have edited the expression too, so the old value must show that it came from there.
        let id_of_source = plan[*source].marks.id.as_deref().map(Value::from);
        explained |= [Some(read), id_of_source.as_ref()].into_iter().flatten().any(|read| is_made_from(old, read));
        causes.push(*source);
    }
    explained.then_some(causes)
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
