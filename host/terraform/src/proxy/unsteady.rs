//! Values that the code gives an object anew in every pass, as `plantimestamp()` does. A call is not recognised by them.

use std::collections::BTreeMap;

use diffwarden_core::value::Value;
use diffwarden_run::steering::ObjectKey;

use super::PlanCalls;
use super::of_type::could_be_equal;

/// For each object, as an existing and as a new one: a configuration with unknowns in the place of those values.
#[derive(Default)]
pub struct UnsteadyValues(BTreeMap<(ObjectKey, bool), Value>);

impl UnsteadyValues {
    /// Compares the calls of a pass with what it expected of them. Returns whether any differed.
    pub fn learn(&mut self, plan_calls: &PlanCalls) -> bool {
        let mut has_learnt = false;
        for object in &plan_calls.planning.steering_plan.objects {
            for (is_new, expected) in [(false, &object.configuration), (true, &object.new_configuration)] {
                let seen = plan_calls.configuration(&object.key, is_new).filter(|_| *expected != Value::Null);
                if let Some(seen) = seen.filter(|seen| !could_be_equal(expected, seen)) {
                    let blurred = blur(expected, &seen, &|expected, seen| !could_be_equal(expected, seen));
                    self.0.insert((object.key.clone(), is_new), self.blurred(&object.key, is_new, blurred));
                    has_learnt = true;
                }
            }
        }
        has_learnt
    }

    /// A configuration with unknowns in the place of the object's unsteady values.
    pub fn blurred(&self, key: &ObjectKey, is_new: bool, configuration: Value) -> Value {
        match self.0.get(&(key.clone(), is_new)) {
            Some(known) => blur(known, &configuration, &|known, _| known.holds_unknown()),
            None => configuration,
        }
    }
}

/// `value` with an unknown at each of the smallest places that `is_unsteady` picks.
fn blur(other: &Value, value: &Value, is_unsteady: &impl Fn(&Value, &Value) -> bool) -> Value {
    match (other, value) {
        _ if !is_unsteady(other, value) => value.clone(),
        (Value::Map(others), Value::Map(fields)) if others.keys() == fields.keys() => {
            let field = |key, field| blur(others.get(key).unwrap_or(&Value::Null), field, is_unsteady);
            fields.iter().map(|(key, value)| (key.clone(), field(key, value))).collect()
        }
        (Value::List(others), Value::List(items)) if others.len() == 1 && items.len() == 1 => {
            Value::from_iter([blur(&others[0], &items[0], is_unsteady)])
        }
        _ => Value::Unknown,
    }
}
