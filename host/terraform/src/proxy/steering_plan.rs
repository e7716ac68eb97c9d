//! The decisions in the form that the proxy acts on and a saved plan stores, and how it tells which object a call is for.
//!
//! Calls carry no address. An existing object is known by its state, and a new one only by its configuration.

use diffwarden_core::path::Naming;
use diffwarden_core::plan::{Body, Plan};
use diffwarden_core::value::{Value, with_secrecy_of};
use diffwarden_formats::saved_plan::with_markers;
use diffwarden_run::steering::{ObjectKey, ValueEdit, fingerprint, rewrite};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::of_type::{OfType, could_be_equal};

/// Every object of each type that has any steering, since the unsteered ones must be told from the steered.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct SteeringPlan {
    pub objects: Vec<Object>,
    #[serde(skip)]
    types: HashMap<String, OfType>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Object {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub type_name: String,
    /// Of its old state, if it has one.
    pub fingerprint: Option<String>,
    /// The configuration that it is planned with as an existing object, and as a new one. Null if it is not.
    #[serde(with = "with_markers")]
    pub configuration: Value,
    #[serde(with = "with_markers")]
    pub new_configuration: Value,
    pub is_destroyed: bool,
    #[serde(rename = "treatment")]
    pub edits: ObjectEdits,
    /// The values that the apply will send and the engine's plan does not show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub amendments: Vec<ValueEdit>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct ObjectEdits {
    pub existing: Vec<ValueEdit>,
    pub new: Vec<ValueEdit>,
    pub is_replaced: bool,
    pub is_retained: bool,
    /// The user's `ignore_changes` undoes a `set` in the plan, so it is made again in the apply call.
    pub sets_at_apply: bool,
    /// Its new object cannot be told from a twin's by its configuration. Its values are planned as unknown, and
    /// bound when the engine says which twin it is applying.
    pub binds_late: bool,
}

impl ObjectEdits {
    pub fn needs_proxy(&self) -> bool {
        self.is_retained || self.binds_late || !self.existing.is_empty() || !self.new.is_empty()
    }

    pub fn plans_new_object_like(&self, other: &Self) -> bool {
        self.binds_late == other.binds_late && (self.binds_late || self.new == other.new)
    }
}

/// Makes a plan show what an apply will send, so that the guards judge that.
pub fn amend<'a>(plan: &mut Plan, amendments: impl Iterator<Item = (&'a ObjectKey, &'a Vec<ValueEdit>)>) {
    let index = ObjectKey::index(plan);
    for (key, edits) in amendments.filter(|(_, edits)| !edits.is_empty()) {
        if let Some(&id) = index.get(key) {
            let Body { before, after, .. } = plan[id].body();
            let amended = with_secrecy_of(&rewrite(before, &after.revealed(), edits, Naming::Snake), after);
            plan.amend(id, with_secrecy_of(&amended, before));
        }
    }
}

pub const LOOK_ALIKE: &str = "another object looks exactly like it to the provider, and is to be treated differently";

/// The position of an object, if any fits. The error says why several cannot be told apart.
pub type Found = Result<Option<usize>, &'static str>;

impl SteeringPlan {
    pub fn new(objects: Vec<Object>) -> Self {
        let mut by_type = HashMap::<&str, Vec<usize>>::default();
        objects.iter().enumerate().for_each(|(at, object)| by_type.entry(&object.type_name).or_default().push(at));
        let types = by_type.into_iter().map(|(name, all)| (name.to_owned(), OfType::new(&objects, all))).collect();
        Self { objects, types }
    }

    /// Marks the new objects that could be mistaken for one that is treated differently.
    pub fn with_twins_marked(mut self) -> Self {
        let twins: Vec<usize> = self.types.values().flat_map(|of_type| of_type.twins(&self.objects)).collect();
        twins.iter().for_each(|&at| self.objects[at].edits.binds_late = true);
        if twins.is_empty() { self } else { Self::new(self.objects) }
    }

    /// A new object that could be mistaken for one that is treated differently, and was not planned as a twin.
    pub fn doubtful_object(&self) -> Option<&Object> {
        let twins = self.types.values().flat_map(|of_type| of_type.twins(&self.objects));
        twins.filter(|&at| !self.objects[at].edits.binds_late).min().map(|at| &self.objects[at])
    }

    /// None if no object of the type is steered.
    pub fn of_type(&self, type_name: &str) -> Option<&OfType> {
        self.types.get(type_name)
    }

    fn with_state(&self, type_name: &str, fingerprint: &str) -> Vec<usize> {
        self.of_type(type_name).and_then(|of_type| of_type.by_fingerprint.get(fingerprint)).cloned().unwrap_or_default()
    }

    /// The existing object that a plan call is for.
    pub fn existing(&self, type_name: &str, prior: &Value, configuration: &Value) -> Found {
        let mut found = self.with_state(type_name, &fingerprint(prior));
        found.retain(|&at| self.objects[at].configuration != Value::Null);
        if found.len() > 1 {
            found.retain(|&at| could_be_equal(&self.objects[at].configuration, configuration));
        }
        self.only_one(&found, |a, b| a == b)
    }

    /// The new object that a plan call is for. For twins that bind late, it is any of them.
    pub fn new_object(&self, type_name: &str, configuration: &Value) -> Found {
        let found = self.of_type(type_name).map(|of_type| of_type.new_objects_like(configuration));
        self.only_one(&found.unwrap_or_default(), ObjectEdits::plans_new_object_like)
    }

    /// The object that a delete is for.
    pub fn destroyed(&self, type_name: &str, fingerprint: &str) -> Found {
        let mut found = self.with_state(type_name, fingerprint);
        found.retain(|&at| self.objects[at].is_destroyed);
        self.only_one(&found, |a, b| a.is_retained == b.is_retained)
    }

    /// What the provider is to plan an object with, as a new or as an existing one.
    pub fn edits_to_plan(&self, object: usize, is_new: bool) -> &[ValueEdit] {
        let Object { type_name, edits, .. } = &self.objects[object];
        match is_new {
            true if edits.binds_late => self.late_unknowns(type_name),
            true => &edits.new,
            false => &edits.existing,
        }
    }

    pub fn retained(&self) -> impl Iterator<Item = &ObjectKey> {
        self.objects.iter().filter(|object| object.edits.is_retained).map(|object| &object.key)
    }

    pub fn late_unknowns(&self, type_name: &str) -> &[ValueEdit] {
        self.of_type(type_name).map_or(&[], |of_type| &of_type.late_unknowns)
    }

    fn only_one(&self, found: &[usize], agree: impl Fn(&ObjectEdits, &ObjectEdits) -> bool) -> Found {
        let Some(&first) = found.first() else { return Ok(None) };
        let agrees = |&other: &usize| agree(&self.objects[first].edits, &self.objects[other].edits);
        if found.iter().all(agrees) { Ok(Some(first)) } else { Err(LOOK_ALIKE) }
    }
}

#[cfg(test)]
mod tests {
    use diffwarden_core::path::Path;
    use serde_json::json;

    use super::*;
    use crate::testing::value;

    /// New objects, each with its configured name and the size that it is to get.
    fn steering_plan(objects: &[(serde_json::Value, Option<i64>)]) -> SteeringPlan {
        let object = |(name, size): &(serde_json::Value, Option<i64>)| Object {
            key: ObjectKey::at(""),
            type_name: "t".to_owned(),
            fingerprint: None,
            configuration: Value::Null,
            new_configuration: value(&json!({"name": name})),
            is_destroyed: false,
            edits: ObjectEdits {
                new: size.iter().map(|&size| ValueEdit::Set(Path::key("size"), size.into())).collect(),
                ..ObjectEdits::default()
            },
            amendments: Vec::new(),
        };
        SteeringPlan::new(objects.iter().map(object).collect()).with_twins_marked()
    }

    fn twins(steering_plan: &SteeringPlan) -> Vec<bool> {
        steering_plan.objects.iter().map(|object| object.edits.binds_late).collect()
    }

    #[test]
    fn only_look_alikes_that_are_treated_differently_bind_late() {
        let steering_plan =
            steering_plan(&[(json!("a"), Some(9)), (json!("a"), None), (json!("b"), Some(4)), (json!("b"), Some(4))]);
        assert_eq!(twins(&steering_plan), [true, true, false, false]);
        assert_eq!(steering_plan.late_unknowns("t"), [ValueEdit::Set(Path::key("size"), Value::Unknown)]);
        let found = ["b", "c"].map(|name| steering_plan.new_object("t", &value(&json!({"name": name}))));
        assert_eq!(found, [Ok(Some(2)), Ok(None)]);
    }

    #[test]
    fn an_unknown_may_turn_out_to_be_any_of_the_others() {
        let steering_plan =
            steering_plan(&[(json!("a"), Some(9)), (json!({"$unknown": true}), None), (json!("b"), None)]);
        assert_eq!(twins(&steering_plan), [true; 3]);
    }
}
