//! A plan as steered, in its engine's own JSON, for policies that were written against that.

use std::collections::BTreeSet;

use diffwarden_core::plan::{Action, ChangeId, Plan, ReplaceOrder, Role};
use diffwarden_core::steer::{Steered, View};
use diffwarden_core::value::{Secret, Value};

use crate::{pulumi, renaming, terraform};

const MASK: &str = "(sensitive value)";

#[derive(Clone, Copy)]
pub struct SteeredJson<'a> {
    pub plan: &'a Plan,
    pub steered: &'a Steered,
    /// The top-level keys to write. Empty for all.
    pub keys: &'a [String],
    pub reveals: bool,
}

impl<'a> SteeredJson<'a> {
    /// The text, and a list of the secrets that it shows.
    pub fn write(self) -> Result<(String, Value), String> {
        self.write_renaming(&BTreeSet::new())
    }

    /// The same, with other names for these resources.
    pub fn write_renaming(self, ids: &BTreeSet<ChangeId>) -> Result<(String, Value), String> {
        let document = match terraform::steered::document(self)? {
            Some(document) => document,
            None if self.plan.metadata.engine == "pulumi" => pulumi::steered::document(self),
            None => {
                let changes = self.plan.ids().map(|id| self.resource_change(id));
                Value::from_iter([("resource_changes", changes.collect::<Value>())])
            }
        };
        let document = if ids.is_empty() { document } else { renaming::renamed(&document, self.plan, ids) };
        let mut secrets = Vec::new();
        if self.reveals {
            document.visit(|part| secrets.extend(matches!(part, Value::Secret(_)).then(|| part.clone())));
        }
        Ok((shown(&document, self.reveals).to_string(), secrets.into_iter().collect()))
    }

    pub(crate) fn view(self, id: ChangeId) -> &'a View {
        self.steered.get(id).unwrap_or_else(|| self.plan.view(id))
    }

    /// The keys of Terraform's `change` that steering can alter.
    pub(crate) fn change(self, id: ChangeId) -> [(&'static str, Value); 4] {
        let (view, order) = (self.view(id), self.plan[id].metadata.replace_order);
        let removal = if view.retained { "forget" } else { "delete" };
        let actions = match view.action {
            Action::Replace if order == Some(ReplaceOrder::CreateFirst) => vec!["create", removal],
            Action::Replace => vec![removal, "create"],
            action => vec![action.name()],
        };
        let after = if self.reveals { view.after.revealed() } else { view.after.clone() };
        [
            ("actions", actions.into_iter().map(Value::from).collect()),
            ("after", view.after.clone()),
            ("after_sensitive", mask(&view.after, |value| matches!(value, Value::Secret(_)))),
            ("after_unknown", mask(&after, |value| *value == Value::Unknown)),
        ]
    }

    /// An entry of the changes format, as Terraform would list it.
    fn resource_change(self, id: ChangeId) -> Value {
        let (change, before) = (&self.plan[id], &self.view(id).before);
        let old =
            [("before", before.clone()), ("before_sensitive", mask(before, |value| matches!(value, Value::Secret(_))))];
        Value::from_iter([
            ("address", change.address.as_str().into()),
            ("mode", if change.metadata.role == Role::Managed { "managed" } else { "data" }.into()),
            ("type", change.type_name.as_str().into()),
            ("name", change.address.rsplit('.').next().unwrap_or_default().into()),
            ("change", self.change(id).into_iter().chain(old).collect()),
        ])
    }
}

/// As Terraform does, it leaves an unknown out of a map, and puts a null for one in a list.
pub(crate) fn shown(value: &Value, reveals: bool) -> Value {
    match value {
        Value::Secret(Secret::Known(inner)) if reveals => shown(inner, reveals),
        Value::Secret(_) => MASK.into(),
        Value::Unknown => Value::Null,
        _ if !value.holds_hidden() => value.clone(),
        Value::Map(map) => {
            let known = map.iter().filter(|(_, value)| **value != Value::Unknown);
            known.map(|(key, value)| (key.clone(), shown(value, reveals))).collect()
        }
        _ => value.map_children(|item| shown(item, reveals)),
    }
}

/// Terraform's mask of the places that pass a test.
pub(crate) fn mask(value: &Value, is_marked: fn(&Value) -> bool) -> Value {
    match value {
        _ if is_marked(value) => true.into(),
        Value::Map(map) => {
            let masks = map.iter().map(|(key, value)| (key.clone(), mask(value, is_marked)));
            masks.filter(|(_, mask)| *mask != Value::Bool(false)).collect()
        }
        Value::List(_) => value.map_children(|item| mask(item, is_marked)),
        _ => false.into(),
    }
}
