//! Follows a change that was steered away to the changes that it had caused.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::View;
use crate::path::Path;
use crate::plan::{Action, ChangeId, Group, Plan, Slots, Sources};
use crate::value::{Text, Value};

/// The changes of a plan that steering has altered so far.
#[derive(Default)]
pub struct Steered {
    views: HashMap<ChangeId, Arc<View>>,
    /// By the address of a shared group, and the attribute that is read.
    readings: Slots<(usize, Option<Text>), Remembered>,
}

/// The group is kept, so that no other gets its address.
type Remembered = OnceLock<(Group, Reading)>;

impl Steered {
    pub fn get(&self, id: ChangeId) -> Option<&Arc<View>> {
        self.views.get(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    pub fn insert(&mut self, id: ChangeId, view: Arc<View>) {
        self.views.insert(id, view);
        self.readings = Slots::default();
    }
}

impl Clone for Steered {
    fn clone(&self) -> Self {
        Self { views: self.views.clone(), readings: Slots::default() }
    }
}

/// The unknowns of a change that will keep their old values after all, and the changes that had caused them.
#[derive(Debug, Default)]
pub struct SparedUnknowns {
    pub settled: Vec<Path>,
    pub causes: Vec<ChangeId>,
    /// The changes whose steering could alter this answer.
    pub watched: Vec<Group>,
}

pub fn spared_unknowns(plan: &Plan, id: ChangeId, steered: &Steered) -> SparedUnknowns {
    let mut spared = SparedUnknowns::default();
    if let Some(resource) = plan.triggering(id) {
        // An action is not invoked if steering takes away the create or the update that triggers it.
        spared.watched.push(Group::One(resource));
        if steered.get(resource).is_some_and(|view| is_spared(plan[resource].action, view.action)) {
            (spared.settled, spared.causes) = (vec![Path::default()], vec![resource]);
        }
        return spared;
    }
    if !matches!(plan[id].action, Action::Update | Action::Replace) {
        return spared;
    }
    for delta in plan.view(id).deltas() {
        let (Some(old), Some(Value::Unknown)) = (&delta.old, &delta.new) else { continue };
        let sources = Some(plan.feeds(id, &delta.path)).filter(|sources| sources.complete).unwrap_or_default();
        match causes(plan, &sources, old, steered) {
            // Nothing can change the answer until this one source is steered.
            Err(unspared) => spared.watched.push(Group::One(unspared)),
            Ok(causes) => {
                spared.watched.extend(sources.feeds.into_iter().map(|(group, _)| group));
                spared.settled.extend((!causes.is_empty()).then(|| delta.path.clone()));
                spared.causes.extend(causes);
            }
        }
    }
    spared.causes.sort_unstable();
    spared.causes.dedup();
    spared
}

/// The user may have edited the expression too, so the old value must show which sources it came from.
fn causes(plan: &Plan, sources: &Sources, old: &Value, steered: &Steered) -> Result<Vec<ChangeId>, ChangeId> {
    let mut causes = Vec::new();
    for (group, attribute) in &sources.feeds {
        let read = || read(plan, group, attribute.as_deref(), steered);
        let mut add =
            |reading: &Reading| reading.as_ref().map(|texts| add_origins(old, texts, &mut causes)).map_err(|id| *id);
        match group {
            Group::One(_) => add(&read())?,
            Group::Many(ids) => {
                let slot = steered.readings.of((ids.as_ptr().addr(), attribute.clone()));
                add(&slot.get_or_init(|| (group.clone(), read())).1)?;
            }
        }
    }
    Ok(causes)
}

/// The texts that a reference reads from the changes of a group, or else one of those that does not hold still.
type Reading = Result<Texts, ChangeId>;
type Texts = HashMap<Text, Vec<ChangeId>>;

fn read(plan: &Plan, group: &Group, attribute: Option<&str>, steered: &Steered) -> Reading {
    let mut texts = Texts::default();
    for &source in group.members().iter().filter(|&&source| plan[source].action != Action::NoOp) {
        let view = steered.get(source).filter(|view| is_spared(plan[source].action, view.action)).ok_or(source)?;
        let steady = |attribute| view.before.get(attribute).filter(|old| view.after.get(attribute) == Some(old));
        let mut add = |text: &str| texts.entry(text.into()).or_default().push(source);
        each_text(attribute.map_or(Some(&view.before), steady).ok_or(source)?, &mut add);
        plan[source].metadata.id.iter().for_each(|id| add(id));
    }
    Ok(texts)
}

/// Whether steering spared an object, so that what was computed from it may hold still.
fn is_spared(planned: Action, steered: Action) -> bool {
    matches!((planned, steered), (Action::Replace, Action::Update | Action::NoOp) | (Action::Update, Action::NoOp))
}

fn add_origins(value: &Value, texts: &Texts, origins: &mut Vec<ChangeId>) {
    /// Shorter texts turn up inside others by chance.
    const SHORTEST_TELLING: usize = 8;
    each_text(value, &mut |text| match texts.get(text) {
        Some(sources) => origins.extend(sources),
        None => {
            let parts = texts.iter().filter(|(part, _)| part.len() >= SHORTEST_TELLING && text.contains(part.as_str()));
            origins.extend(parts.flat_map(|(_, sources)| sources));
        }
    });
}

fn each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    value.visit(|part| part.as_str().into_iter().filter(|text| !text.is_empty()).for_each(&mut *visit));
}
