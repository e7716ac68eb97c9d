//! Makes an old and a new object out of a step's old inputs, old outputs and new inputs.
//!
//! The old object is what exists: the outputs. The new one is the new inputs, completed with the outputs that
//! were never inputs, since those are not being removed.

use std::collections::BTreeSet;

use diffwarden_core::diff::{Alignment, Alignments};
use diffwarden_core::path::{Locator, Path, PathSet, Step as PathStep};
use diffwarden_core::plan::{Action, Body};
use diffwarden_core::value::{Secret, Text, Value, same, with_secrecy_of};

use super::properties::{existing, object};
use super::step::{Step, property_path};

pub fn body(step: &Step, action: Action) -> Body {
    let side = |properties: Option<&Value>| object(properties.unwrap_or(&Value::Null));
    let old_inputs = side(step.old_state.as_ref().map(|old| &old.inputs));
    let outputs = side(step.old_state.as_ref().map(|old| &old.outputs));
    let new_inputs = side(step.new_state.as_ref().map(|new| &new.inputs));
    let before = with_secrecy_of(&with_secrecy_of(&existing(&old_inputs, &outputs), &old_inputs), &new_inputs);
    match action {
        Action::Create | Action::Read => Body { after: new_inputs, ..Body::default() },
        Action::Delete | Action::Forget => Body { before, ..Body::default() },
        Action::NoOp => Body::unchanged(if step.old_state.is_some() { before } else { new_inputs }),
        Action::Update | Action::Replace => Comparison::new(step, action, before, old_inputs, new_inputs).body(),
    }
}

struct Comparison<'a> {
    step: &'a Step,
    replacing: bool,
    before: Value,
    old_inputs: Value,
    new_inputs: Value,
    /// The provider's own list of differing paths, if it gave one.
    details: Vec<(Path, &'a str)>,
    deleted: foldhash::HashSet<Vec<PathStep>>,
    /// The attributes that the engine names as different.
    reasons: BTreeSet<Text>,
}

impl<'a> Comparison<'a> {
    fn new(step: &'a Step, action: Action, before: Value, old_inputs: Value, new_inputs: Value) -> Self {
        let details: Vec<_> =
            step.detailed_diff.iter().flatten().map(|(path, diff)| (property_path(path), diff.kind.as_str())).collect();
        let named = step.diff_reasons.iter().chain(&step.replace_reasons).flatten();
        let named = named.map(|reason| attribute_of(reason, &new_inputs));
        let reasons = named.chain(details.iter().filter_map(|(path, _)| path.attribute().map(Text::from))).collect();
        let deleted =
            details.iter().filter(|(_, kind)| kind.starts_with("delete")).map(|(path, _)| path.0.clone()).collect();
        Self { step, replacing: action == Action::Replace, before, old_inputs, new_inputs, details, deleted, reasons }
    }

    fn body(self) -> Body {
        let edited = self.old_inputs.entries().zip(self.new_inputs.entries()).filter(|(_, old, new)| !same(*old, *new));
        let reported: BTreeSet<Text> =
            edited.map(|(key, ..)| key.clone()).chain(self.reasons.iter().cloned()).collect();
        let attributes = self.before.entries().zip(self.new_inputs.entries());
        let after: Value = attributes
            .filter_map(|(key, old, new)| Some((key.clone(), self.attribute(key, old, new, reported.contains(key))?)))
            .collect();
        let after = with_secrecy_of(&after, &self.before);
        let (replace_paths, reported) = (self.replace_paths(), Some(reported.into_iter().collect()));
        let opaque = self.opaque(&after, &replace_paths);
        Body { before: self.before, after, replace_paths, opaque, reported, ..Body::default() }
    }

    fn attribute(&self, key: &str, old: Option<&Value>, new: Option<&Value>, differs: bool) -> Option<Value> {
        let input = self.old_inputs.get(key);
        match (old, new) {
            (Some(old), _) if !differs && !self.replacing => Some(old.clone()),
            (Some(old), Some(new))
                if differs && self.details.is_empty() && is_data_map(old) && matches!(new, Value::Map(_)) =>
            {
                Some(new.clone())
            }
            (Some(old), Some(new)) => Some(self.completed(old, input, new, &mut vec![PathStep::Key(key.into())])),
            (Some(old), None) if !differs => Some(self.left_to_provider(old)),
            // An output such as `version` that the provider will work out anew.
            (Some(old), None) if input.is_none() && !is_data_map(old) && !self.deleted.contains(&Path::key(key).0) => {
                Some(Value::Unknown)
            }
            _ => new.cloned(),
        }
    }

    fn left_to_provider(&self, output: &Value) -> Value {
        if self.replacing && !output.is_empty() { Value::Unknown } else { output.clone() }
    }

    fn completed(&self, old: &Value, old_input: Option<&Value>, new: &Value, trail: &mut Vec<PathStep>) -> Value {
        let old_input = old_input.unwrap_or(&Value::Null);
        match (old, new) {
            (Value::Map(outputs), Value::Map(inputs)) => {
                let field = |(key, old, new): (&Text, Option<&Value>, Option<&Value>)| {
                    trail.push(PathStep::Key(key.clone()));
                    let value = match (old, new) {
                        (Some(old), Some(new)) => Some(self.completed(old, old_input.get(key), new, trail)),
                        (Some(old), None) if old_input.get(key).is_none() && !self.deleted.contains(trail) => {
                            Some(self.left_to_provider(old))
                        }
                        _ => new.cloned(),
                    };
                    trail.pop();
                    Some((key.clone(), value?))
                };
                outputs.zip(inputs).filter_map(field).collect()
            }
            (Value::List(outputs), Value::List(inputs)) => {
                let (to_outputs, to_old_inputs) =
                    (Alignment::new(outputs, inputs), Alignment::new(old_input.items(), inputs));
                let element = |(at, new): (usize, &Value)| {
                    let Some(old) = to_outputs.new_to_old()[at] else { return new.clone() };
                    trail.push(PathStep::Index(old));
                    let old_input = to_old_inputs.new_to_old()[at].map(|at| &old_input.items()[at]);
                    let value = self.completed(&outputs[old], old_input, new, trail);
                    trail.pop();
                    value
                };
                inputs.iter().enumerate().map(element).collect()
            }
            _ => new.clone(),
        }
    }

    /// Only the reasons say that a withheld secret changed, or that something differs in the provider's eyes alone.
    fn opaque(&self, after: &Value, forcing: &[Path]) -> Vec<Path> {
        let alignments = Alignments::default();
        let locator = Locator::new(&self.before, after, &alignments);
        let hidden_under = |path: &Path| {
            let mut sites = locator.find(&path.join(PathStep::Deep));
            sites.retain(|site| site.old == site.new && site.new == Some(&Value::Secret(Secret::Hidden)));
            sites.into_iter().map(|site| site.path).collect::<Vec<_>>()
        };
        let secrets = || self.new_inputs.entries().iter().flat_map(|(key, _)| hidden_under(&Path::key(key)));
        if self.reasons.is_empty() {
            let secrets: Vec<Path> = secrets().collect();
            let is_unexplained = secrets.is_empty() && !self.replacing && self.before.same(after);
            return if is_unexplained { vec![Path::default()] } else { secrets };
        }
        let detailed: PathSet = self.details.iter().map(|(path, _)| path.clone()).collect();
        let mut opaque = Vec::new();
        for key in &self.reasons {
            let whole = Path::key(key);
            let mut hidden = hidden_under(&whole);
            hidden.retain(|secret| detailed.within(&whole).is_empty() || detailed.may_overlap(secret));
            if hidden.is_empty() && same(self.before.get(key), after.get(key)) {
                hidden.push(whole);
            }
            opaque.extend(hidden);
        }
        // A Diff without details may name only what forces a replacement. Under `--replace` or a taint there is none.
        if self.replacing && self.details.is_empty() && self.reasons.iter().all(|key| forcing.contains(&Path::key(key)))
        {
            opaque.extend(secrets());
        }
        opaque
    }

    fn replace_paths(&self) -> Vec<Path> {
        let mut paths: Vec<Path> =
            self.details.iter().filter(|(_, kind)| kind.ends_with("-replace")).map(|(path, _)| path.clone()).collect();
        for reason in self.step.replace_reasons.iter().flatten() {
            let whole = Path::key(&attribute_of(reason, &self.new_inputs));
            if !paths.iter().any(|path| path.starts_with(&whole)) {
                paths.push(whole);
            }
        }
        paths
    }
}

/// A map of texts, such as tags. Unlike a block's fields, its keys all belong to the user.
fn is_data_map(value: &Value) -> bool {
    matches!(value, Value::Map(map) if map.values().all(|value| value.as_str().is_some_and(|text| !text.is_empty())))
}

/// Most providers give top-level keys as reasons; some give paths.
fn attribute_of(reason: &str, inputs: &Value) -> Text {
    if inputs.get(reason).is_some() {
        reason.into()
    } else {
        property_path(reason).attribute().unwrap_or(reason).into()
    }
}
