//! Terraform's JSON with the steering in it, and with each secret marked wherever the plan repeats it.

use std::sync::OnceLock;

use diffwarden_core::plan::{Action, Change, ChangeId, Plan, Role};
use diffwarden_core::value::{Text, Value, with_secrecy_of};
use foldhash::{HashMap, HashSet};

use super::masks::{marks_any, with_secret_attributes};
use super::origin::TerraformOrigin;
use super::providers::PUBLIC_SETTINGS;
use super::unseen_texts::{remove_shown, unseen_credentials};
use crate::json::Json;
use crate::{SteeredJson, read_each};

/// Policies often read these settings of a provider too.
const PUBLIC_BLOCKS: [&str; 4] = ["allowed_account_ids", "default_tags", "forbidden_account_ids", "ignore_tags"];

struct Writer<'a> {
    json: SteeredJson<'a>,
    root: Json<'a>,
    secret_texts: OnceLock<Result<HashSet<Text>, String>>,
    /// By address and deposed key.
    ids: HashMap<(&'a str, Option<&'a str>), ChangeId>,
}

/// None for a plan of another engine.
pub fn document(json: SteeredJson<'_>) -> Result<Option<Value>, String> {
    let Some(origin) = json.plan.origin::<TerraformOrigin>() else { return Ok(None) };
    let key = |id: ChangeId| ((json.plan[id].address.as_str(), json.plan[id].metadata.deposed.as_deref()), id);
    let (ids, root) = (json.plan.ids().map(key).collect(), origin.source.root());
    let writer = Writer { json, root, ids, secret_texts: OnceLock::new() };
    let mut sections = Vec::new();
    for entry in root.entries()? {
        let (key, section) = entry?;
        if json.keys.is_empty() || json.keys.iter().any(|wanted| *wanted == key) {
            let value = match &*key {
                _ if section.is_null() => Value::Null,
                "resource_changes" | "resource_drift" => {
                    let listed = |entry: Json<'_>| Ok(writer.listed_change(&entry.value()?, key == "resource_changes"));
                    read_each(section.items()?.collect(), listed)?.into_iter().collect()
                }
                _ => writer.section(&key, section)?,
            };
            sections.push((Text::from(key), value));
        }
    }
    Ok(Some(sections.into_iter().collect()))
}

/// An object with new values under some of its keys.
fn edited(object: &Value, edit: impl Fn(&str, &Value) -> Option<Value>) -> Value {
    match object {
        Value::Map(_) => object.map_entries(|key, value| edit(key, value).unwrap_or_else(|| value.clone())),
        _ => object.clone(),
    }
}

/// The keys inside a secret are secret too.
fn up_to_a_secret(path: &Value, mut objects: [&Value; 2]) -> Value {
    let steps = path.items().iter().take_while(|step| {
        let is_inside = objects.iter().any(|object| matches!(object, Value::Secret(_)));
        objects = objects.map(|object| match step.as_str() {
            Some(key) => object.field(key),
            None => {
                step.to_string().parse().ok().and_then(|index: usize| object.items().get(index)).unwrap_or(&Value::Null)
            }
        });
        !is_inside
    });
    steps.cloned().collect()
}

/// A mask that says of each secret only whether anything in it is marked.
fn outside_secrets(mask: &Value, object: &Value) -> Value {
    match (mask, object) {
        (_, Value::Secret(_)) => marks_any(mask).into(),
        (Value::List(marks), Value::List(items)) if marks.len() == items.len() => {
            marks.iter().zip(items.iter()).map(|(mark, item)| outside_secrets(mark, item)).collect()
        }
        _ => edited(mask, |key, mark| Some(outside_secrets(mark, object.field(key)))),
    }
}

/// The code and its variables hold secrets in the clear, with no mark.
fn with_copies_marked(value: &Value, texts: &HashSet<Text>) -> Value {
    match value {
        Value::Text(text) if texts.contains(text) => value.clone().into_secret(),
        _ => value.map_children(|child| with_copies_marked(child, texts)),
    }
}

fn marked_output(value: &Value, is_sensitive: bool, texts: &HashSet<Text>) -> Value {
    if is_sensitive { value.clone().into_secret() } else { with_copies_marked(value, texts) }
}

/// Each constant and default of the configuration, as `edit` makes it. Names and references stay.
fn with_constants(node: &Value, edit: &dyn Fn(&Value) -> Value) -> Value {
    let as_secret = |constant: &Value| constant.clone().into_secret();
    match node {
        Value::Map(_) => edited(node, |key, value| match key {
            "default" if is_declared_secret(node) => Some(value.clone().into_secret()),
            "constant_value" | "default" => Some(edit(value)),
            "expression" if is_declared_secret(node) => Some(with_constants(value, &as_secret)),
            "expressions" if node.get("module").is_some() => Some(edited(value, |name, argument| {
                let is_secret = is_declared_secret(node.field("module").field("variables").field(name));
                Some(with_constants(argument, if is_secret { &as_secret } else { edit }))
            })),
            _ => Some(with_constants(value, edit)),
        }),
        _ => node.map_children(|item| with_constants(item, edit)),
    }
}

fn provider_settings(node: &Value) -> Value {
    fn texts_marked(value: &Value) -> Value {
        if value.as_str().is_some() { value.clone().into_secret() } else { value.map_children(texts_marked) }
    }
    match node {
        Value::Map(_) => edited(node, |key, value| match key {
            "constant_value" => Some(texts_marked(value)),
            _ => (!PUBLIC_SETTINGS.contains(&key) && !PUBLIC_BLOCKS.contains(&key)).then(|| provider_settings(value)),
        }),
        _ => node.map_children(provider_settings),
    }
}

/// Parses only the value under these keys. It is null if one of them is missing.
fn value_at(node: Json<'_>, keys: &[&str]) -> Result<Value, String> {
    let [key, rest @ ..] = keys else { return node.value() };
    let [child] = node.fields([*key])?;
    child.map_or(Ok(Value::Null), |child| value_at(child, rest))
}

/// The root module's outputs that the plan does not show in full. Empty for a plan of another engine.
pub fn unknown_outputs(plan: &Plan) -> Result<Vec<String>, String> {
    let Some(origin) = plan.origin::<TerraformOrigin>() else { return Ok(Vec::new()) };
    let changes = value_at(origin.source.root(), &["output_changes"])?;
    let unknown = changes.entries().iter().filter(|(_, change)| marks_any(change.field("after_unknown")));
    Ok(unknown.map(|(name, _)| name.to_string()).collect())
}

fn is_declared_secret(variable: &Value) -> bool {
    ["sensitive", "ephemeral"].iter().any(|key| variable.field(key) == &Value::Bool(true))
}

/// The root module's variables that are declared sensitive or ephemeral.
fn sensitive_variables(root: Json<'_>) -> Result<Vec<Text>, String> {
    let variables = value_at(root, &["configuration", "root_module", "variables"])?;
    let sensitive = variables.entries().iter().filter(|(_, variable)| is_declared_secret(variable));
    Ok(sensitive.map(|(name, _)| name.clone()).collect())
}

/// The root module's variables by name, with each secret marked.
pub(super) fn variables(plan: &Plan, root: Json<'_>) -> Result<Value, String> {
    let marked = marked_variables(&value_at(root, &["variables"])?, root, &secret_texts(plan, root)?)?;
    Ok(marked.map_children(|variable| variable.field("value").clone()))
}

fn marked_variables(section: &Value, root: Json<'_>, texts: &HashSet<Text>) -> Result<Value, String> {
    let sensitive = sensitive_variables(root)?;
    Ok(edited(section, |name, variable| {
        Some(match sensitive.iter().any(|other| other == name) {
            true => variable.map_children(|value| value.clone().into_secret()),
            false => with_copies_marked(variable, texts),
        })
    }))
}

fn is_secret_output(change: &Value) -> bool {
    marks_any(change.field("before_sensitive")) || marks_any(change.field("after_sensitive"))
}

fn secret_texts(plan: &Plan, root: Json<'_>) -> Result<HashSet<Text>, String> {
    let bodies = || plan.changes().filter(|change| change.metadata.role != Role::Provider).map(Change::body);
    let (variables, sensitive) = (value_at(root, &["variables"])?, sensitive_variables(root)?);
    let mut texts = HashSet::default();
    for change in value_at(root, &["output_changes"])?.entries().values().filter(|change| is_secret_output(change)) {
        ["before", "after"].iter().for_each(|side| add_texts(change.field(side), &mut texts));
    }
    // An output is often sensitive for the sake of one of its parts, so what an object shows too is no secret.
    remove_shown(&mut texts, bodies().map(|body| &body.after));

    sensitive.iter().for_each(|name| add_texts(variables.field(name), &mut texts));
    for object in bodies().flat_map(|body| [&body.before, &body.after]).filter(|object| object.holds_secret()) {
        object.visit(|part| {
            if let Value::Secret(_) = part {
                add_texts(part, &mut texts)
            }
        });
    }
    Ok(texts)
}

fn add_texts(value: &Value, texts: &mut HashSet<Text>) {
    value.visit(|part| texts.extend(part.as_str().filter(|text| !text.is_empty()).map(Text::from)));
}

impl Writer<'_> {
    fn section(&self, key: &str, section: Json<'_>) -> Result<Value, String> {
        let texts = self.secret_texts.get_or_init(|| secret_texts(self.json.plan, self.root)).as_ref()?;
        let section = &section.value()?;
        Ok(match key {
            "planned_values" => self.values(section, true, texts),
            "prior_state" => {
                edited(section, |key, values| (key == "values").then(|| self.values(values, false, texts)))
            }
            "output_changes" => section.map_children(|change| {
                let is_sensitive = is_secret_output(change);
                edited(change, |key, value| {
                    matches!(key, "before" | "after").then(|| marked_output(value, is_sensitive, texts))
                })
            }),
            "variables" => marked_variables(section, self.root, texts)?,
            "configuration" => edited(section, |key, part| match key {
                "provider_config" => Some(part.map_children(provider_settings)),
                _ => {
                    let texts = texts.iter().cloned().chain(unseen_credentials(self.json.plan, part)).collect();
                    Some(with_constants(part, &|value| with_copies_marked(value, &texts)))
                }
            }),
            "deferred_changes" => section.map_children(|deferred| {
                edited(deferred, |key, listed| (key == "resource_change").then(|| self.listed_change(listed, false)))
            }),
            "action_invocations" => self.invocations(section),
            _ if section.is_scalar() => section.clone(),
            _ => with_copies_marked(section, texts),
        })
    }

    /// The plan has an entry for each, in the same order.
    fn invocations(&self, listed: &Value) -> Value {
        let ids = self.json.plan.ids().filter(|&id| self.json.plan[id].metadata.role == Role::Action);
        let invoked = listed.items().iter().zip(ids).filter(|&(_, id)| self.json.view(id).action != Action::NoOp);
        let invocation = |(listed, id): (&Value, ChangeId)| {
            let [_, (_, values), (_, sensitive), (_, unknown)] = self.json.change(id);
            edited(listed, |key, _| match key {
                "config_values" => Some(values.clone()),
                "config_sensitive" if self.is_steered(id) => Some(sensitive.clone()),
                "config_unknown" if self.is_steered(id) || !self.json.reveals => Some(unknown.clone()),
                _ => None,
            })
        };
        invoked.map(invocation).collect()
    }

    /// The entry of a listed change or resource, which has its deposed key under `deposed`.
    fn id(&self, listed: &Value, deposed: &str) -> Option<ChangeId> {
        let (address, deposed) = (listed.field("address").as_str()?, listed.field(deposed).as_str());
        self.ids.get(&(address, deposed)).or_else(|| self.ids.get(&(address, None))).copied()
    }

    fn is_steered(&self, id: ChangeId) -> bool {
        self.json.steered.get(id).is_some() || self.json.plan[id].body().is_amended
    }

    /// An object, secret by its own mask and wherever its resource's change is.
    fn marked(&self, object: &Value, mask: &Value, id: Option<ChangeId>) -> Value {
        let sides = id.map(|id| self.json.plan[id].body()).into_iter().flat_map(|body| [&body.before, &body.after]);
        sides.fold(with_secret_attributes(object.clone(), mask), |object, side| with_secrecy_of(&object, side))
    }

    fn listed_change(&self, listed: &Value, is_planned: bool) -> Value {
        let (change, deposed) = (listed.field("change"), listed.field("deposed"));
        let id = self.id(listed, "deposed");
        let old = self.marked(change.field("before"), change.field("before_sensitive"), id);
        let new = self.marked(change.field("after"), change.field("after_sensitive"), id);
        let mut change = edited(change, |key, value| match key {
            "before" => Some(with_secrecy_of(&old, &new)),
            "after" => Some(with_secrecy_of(&new, &old)),
            _ if !old.holds_secret() && !new.holds_secret() => None,
            // These repeat the object's values, or its keys, with no mark.
            "generated_config" => Some(value.clone().into_secret()),
            "importing" | "before_identity" | "after_identity" => {
                Some(value.map_children(|part| part.clone().into_secret()))
            }
            "replace_paths" | "after_unknown" if self.json.reveals => None,
            "replace_paths" => Some(value.map_children(|path| up_to_a_secret(path, [&old, &new]))),
            "after_unknown" => Some(outside_secrets(&outside_secrets(value, &old), &with_secrecy_of(&new, &old))),
            _ => None,
        });
        let mut listed = listed.clone();
        if let Some(id) = id.filter(|&id| is_planned && self.is_steered(id)) {
            let (view, steered) = (self.json.view(id), self.json.change(id));
            let steered: Vec<_> = match self.json.plan[id].metadata.replaces_deposed {
                None => steered.into(),
                // The engine lists the two halves of this replacement apart.
                Some(_) if deposed.as_str().is_none() => steered.into_iter().skip(1).collect(),
                Some(_) if view.retained => vec![("actions", Value::from_iter([Value::from("forget")]))],
                Some(_) => Vec::new(),
            };
            change =
                Value::Map(change.entries().updated(steered.into_iter().map(|(key, value)| (key.into(), Some(value)))));
            if view.action != self.json.plan[id].action {
                (change, listed) = (change.with([("replace_paths", None)]), listed.with([("action_reason", None)]));
            }
        }
        edited(&listed, |key, _| (key == "change").then(|| change.clone()))
    }

    /// The outputs and the modules of a state, or of what the plan will make of it.
    fn values(&self, values: &Value, is_planned: bool, texts: &HashSet<Text>) -> Value {
        let output = |output: &Value| {
            let is_sensitive = output.field("sensitive") == &Value::Bool(true);
            edited(output, |key, value| (key == "value").then(|| marked_output(value, is_sensitive, texts)))
        };
        edited(values, |key, part| match key {
            "outputs" => Some(part.map_children(output)),
            "root_module" => Some(self.module(part, is_planned)),
            _ => None,
        })
    }

    fn module(&self, module: &Value, is_planned: bool) -> Value {
        let resource = |resource: &Value| {
            let id = self.id(resource, "deposed_key");
            let steered = id.filter(|&id| is_planned && self.is_steered(id)).map(|id| self.json.view(id));
            let values = |object: &Value| match steered.filter(|view| view.action != Action::Forget) {
                Some(view) => view.after.clone(),
                None => self.marked(object, resource.field("sensitive_values"), id),
            };
            edited(resource, |key, object| (key == "values").then(|| values(object)))
        };
        edited(module, |key, part| match key {
            "resources" => Some(part.map_children(resource)),
            "child_modules" => Some(part.map_children(|child| self.module(child, is_planned))),
            _ => None,
        })
    }
}
