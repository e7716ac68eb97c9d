//! A plan's JSON with a stand-in for each secret. Equal secrets get equal stand-ins, so a change still shows.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::plan::{Change, Drift, Part, Plan, Role};
use diffwarden_core::policy_call::{Scrubber, forms};
use diffwarden_core::steer::Steered;
use diffwarden_core::value::{Secret, Text, Value};
use foldhash::{HashMap, HashSet};

use crate::pulumi::properties::{SECRET_SIGNATURE, SIGNATURE_KEY};
use crate::saved_plan::Note;
use crate::terraform::unseen_texts::with_unseen_texts_marked;
use crate::{SteeredJson, pulumi, terraform};

/// A shorter secret is replaced where it is marked, but not looked for elsewhere: `1` and `gp3` are everywhere.
pub(crate) const SHORTEST_SOUGHT: usize = 4;
/// A shorter one is looked for only as a whole value.
const SHORTEST_SOUGHT_WITHIN: usize = 6;
/// Below these keys, a document has the user's values and not its own structure.
const HOLD_VALUES: [&str; 16] = [
    "constant_value",
    "default",
    "after",
    "after_identity",
    "before",
    "before_identity",
    "config_values",
    "generated_config",
    "id",
    "identity",
    "importing",
    "inputs",
    "last_applied",
    "last_configured",
    "outputs",
    "value",
];

/// The keys of the objects that policies read, each with that of Terraform's mask.
const OBJECTS: [(&str, &str); 5] = [
    ("before", "before_sensitive"),
    ("after", "after_sensitive"),
    ("values", "sensitive_values"),
    ("inputs", ""),
    ("outputs", ""),
];

#[derive(Default)]
pub struct Redactor {
    /// By the secret's essence.
    stand_ins: HashMap<String, Text>,
    /// Finds the copies that no engine marks, as in a connection string.
    copies: Scrubber,
    /// The secrets that are sought only as a whole value: numbers, maps, lists and plain words.
    wholes: HashSet<Value>,
    /// How the plan's format writes a secret.
    spell: Option<fn(Value) -> Value>,
}

impl Redactor {
    /// `text` is the plan as it was read.
    pub fn plan(&mut self, plan: &Plan, text: &str) -> Result<Value, String> {
        let json = SteeredJson { plan, steered: &Steered::default(), keys: &[], reveals: false };
        let document = match terraform::steered::document(json)? {
            Some(document) => with_unseen_texts_marked(plan, &document),
            None if plan.metadata.engine == "pulumi" => {
                self.spell =
                    Some(|value| Value::from_iter([(SIGNATURE_KEY, SECRET_SIGNATURE.into()), ("value", value)]));
                pulumi::steered::every_step(json)
            }
            None => {
                self.spell = Some(|value| Value::from_iter([("$secret", value)]));
                Value::from_strict_json(text).map_err(|error| error.to_string())?.with_markers_read()
            }
        };
        // A provider's settings and the code's constants are only presumed to be secrets.
        let bodies = plan.changes().filter(|change| change.metadata.role != Role::Provider).map(Change::body);
        let outputs = document.get("output_changes").into_iter().chain(document.get("variables"));
        bodies.flat_map(|body| [&body.before, &body.after]).chain(outputs).for_each(|object| self.learn(object));
        Ok(self.walk(&self.with_copies_marked(&document), false, plan.metadata.engine == "changes"))
    }

    /// Takes in the secrets that a value holds.
    pub fn learn(&mut self, value: &Value) {
        let Value::Secret(_) = value else {
            return value.children().for_each(|part| self.learn(part));
        };
        let whole = value.revealed();
        whole.visit(|part| match part.as_str() {
            // A user called `postgres` must not take the engine and every name with it.
            Some(word)
                if word.len() >= SHORTEST_SOUGHT_WITHIN && word.bytes().all(|letter| letter.is_ascii_lowercase()) =>
            {
                [format!(":{word}@"), format!("={word}")].into_iter().for_each(|form| self.copies.add(form));
                self.wholes.insert(part.clone());
            }
            Some(text) if text.len() >= SHORTEST_SOUGHT_WITHIN => {
                forms(text).into_iter().for_each(|form| self.copies.add(form))
            }
            _ if part.is_empty() || matches!(part, Value::Bool(_)) => {}
            text if text.map_or_else(|| part.to_string().len(), str::len) >= SHORTEST_SOUGHT => {
                _ = self.wholes.insert(part.clone())
            }
            _ => {}
        });
    }

    fn is_a_copy(&self, value: &Value) -> bool {
        self.wholes.contains(value) || value.as_str().is_some_and(|text| !self.copies.find(text).is_empty())
    }

    /// Makes a secret of each copy in an object, so that no policy takes its stand-in for the value.
    fn with_copies_marked(&self, node: &Value) -> Value {
        let Value::Map(map) = node else { return node.map_children(|item| self.with_copies_marked(item)) };
        let mut edits = BTreeMap::new();
        for (key, part) in map.iter() {
            let found = OBJECTS.iter().find(|(name, _)| key == name).filter(|_| part.get("root_module").is_none());
            let found = found.filter(|(_, mask)| !mask.is_empty() || self.spell.is_some());
            let Some((_, mask)) = found.filter(|_| matches!(part, Value::Map(_))) else {
                edits.entry(key.clone()).or_insert_with(|| Some(self.with_copies_marked(part)));
                continue;
            };
            let also_secret = node.field("additionalSecretOutputs").items();
            let object = part.map_entries(|name, value| match also_secret.contains(&name.as_str().into()) {
                true => value.clone().into_secret(),
                false => self.marked(value),
            });
            if object != *part && self.spell.is_none() {
                edits.insert((*mask).into(), Some(with_marks(node.field(mask), &object)));
            }
            edits.insert(key.clone(), Some(object));
        }
        Value::Map(map.updated(edits.into_iter()))
    }

    fn marked(&self, value: &Value) -> Value {
        match value {
            Value::Secret(_) => value.clone(),
            _ if self.is_a_copy(value) => value.clone().into_secret(),
            _ => value.map_children(|part| self.marked(part)),
        }
    }

    fn stand_in(&mut self, secret: &Value) -> Text {
        let next = self.stand_ins.len() + 1;
        self.stand_ins.entry(secret.essence()).or_insert_with(|| format!("redacted-{next}").as_str().into()).clone()
    }

    /// The text, or a stand-in if it holds a secret of the plan.
    pub fn text(&mut self, text: &str) -> String {
        if self.is_a_copy(&text.into()) { self.stand_in(&text.into()).to_string() } else { text.to_owned() }
    }

    /// A key that is a plain word stays, since a password may well be `password`.
    fn key(&mut self, key: &str) -> String {
        if self.copies.find(key).is_empty() { key.to_owned() } else { self.text(key) }
    }

    pub fn scrub(&self, text: &str) -> String {
        self.copies.scrub(text)
    }

    /// For a value beside the plan, which is written with no secret's own value.
    pub fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::Secret(_) => Value::Secret(Secret::Hidden),
            _ if self.is_a_copy(value) => Value::Secret(Secret::Hidden),
            Value::Map(map) => map.iter().map(|(key, part)| (self.key(key), self.value(part))).collect(),
            _ => value.map_children(|item| self.value(item)),
        }
    }

    fn walk(&mut self, node: &Value, is_value: bool, has_markers: bool) -> Value {
        match node {
            Value::Secret(Secret::Known(inner)) => {
                let inner = inner.revealed();
                let stand_in = if inner.is_empty() { inner } else { Value::Text(self.stand_in(&inner)) };
                self.spell.map_or(stand_in.clone(), |spell| spell(stand_in))
            }
            Value::Secret(Secret::Hidden) | Value::Unknown if has_markers => node.with_markers_written(),
            Value::Secret(Secret::Hidden) | Value::Unknown => Value::Null,
            _ if is_value && self.is_a_copy(node) => Value::Text(self.stand_in(node)),
            Value::Map(map) => {
                let entry = |(key, part): (&Text, &Value)| {
                    let holds_values =
                        HOLD_VALUES.contains(&key.as_str()) || (key == "values" && part.get("root_module").is_none());
                    let is_mask = key.ends_with("_sensitive") || key.ends_with("_unknown") || key == "sensitive_values";
                    let key = if is_value { self.key(key) } else { key.to_string() };
                    (key, self.walk(part, is_value || holds_values || is_mask, has_markers))
                };
                // Terraform leaves an unknown out of a map.
                map.iter().filter(|(_, part)| has_markers || **part != Value::Unknown).map(entry).collect()
            }
            _ => node.map_children(|item| self.walk(item, is_value, has_markers)),
        }
    }

    /// What the notes say, and on Pulumi what the refresh found. `redacted` is the plan as it will be read again.
    pub fn notes(&mut self, plan: &Plan, redacted: &Plan) -> Vec<Note> {
        let mut notes = Note::all_of(plan);
        let refreshed = plan.ids().filter(|&id| plan.metadata.engine == "pulumi" && plan[id].metadata.noted.is_none());
        notes.extend(refreshed.filter_map(|id| {
            let drift = Some(plan.drift(id).filter(|drift| !drift.0.is_empty())?.0.clone().into_iter().collect());
            Some(Note { address: plan[id].address.clone(), last_configured: None, not_taken: Vec::new(), drift })
        }));
        for note in &mut notes {
            let body = redacted.at(&note.address).map(|id| redacted[id].body());
            let sides = body.into_iter().flat_map(|body| [&body.before, &body.after]);
            let shown: BTreeSet<Part> =
                sides.flat_map(|side| Drift::between(&Value::Null, side).0.into_keys()).collect();
            let places: HashSet<&str> = shown.iter().map(|(place, _)| place.as_str()).collect();
            // A part is kept only as far as the record shows it anyway.
            let part = |((place, value), count): (Part, i32)| {
                let stand_in = self.stand_ins.get(&value).map(|text| Value::Text(text.clone()).essence());
                let mut spellings = stand_in.into_iter().chain([value]).map(|value| (place.clone(), value));
                let only_its_loss =
                    || (count < 0 && places.contains(place.as_str())).then(|| (place.clone(), "?".to_owned()));
                Some((spellings.find(|part| shown.contains(part)).or_else(only_its_loss)?, count))
            };
            note.drift = note.drift.take().map(|parts| parts.into_iter().filter_map(part).collect());
            note.last_configured = note.last_configured.as_ref().map(|code| self.value(code));
            note.not_taken.retain(|(path, _)| self.copies.find(path).is_empty());
        }
        notes
    }
}

/// Terraform's mask, with a mark for each secret of the object.
fn with_marks(mask: &Value, object: &Value) -> Value {
    match object {
        _ if *mask == Value::Bool(true) || !object.holds_secret() => mask.clone(),
        Value::Map(map) => {
            let secret = map.iter().filter(|(_, part)| part.holds_secret());
            let marks = secret.map(|(key, part)| (key.clone(), Some(with_marks(mask.field(key), part))));
            Value::Map(mask.entries().updated(marks))
        }
        Value::List(items) => {
            let mark = |(at, item)| with_marks(mask.items().get(at).unwrap_or(&Value::Bool(false)), item);
            items.iter().enumerate().map(mark).collect()
        }
        _ => true.into(),
    }
}
