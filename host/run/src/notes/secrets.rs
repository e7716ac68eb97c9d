//! Keeps secrets out of a note that is stored in the clear, where anyone could test guesses against its digests.
//!
//! Terraform's calls mark no secret, and its plan does not show what the code says under `ignore_changes`. So a value
//! is noted only if a plan showed it in the clear, or the state has it at a place that no plan marks.

use diffwarden_core::plan::{Action, ChangeId, Plan, Role};
use diffwarden_core::value::Value;
use foldhash::{HashMap, HashSet};

use super::configuration::{place_of_key, text};

/// The place of every element of a list. Unlike the places of a noted configuration, it holds no element's name.
fn place_of_items(place: &str) -> String {
    format!("{place}[]")
}

/// Visits a value and, where `visit` returns true, what is in it.
fn walk(place: &str, value: &Value, visit: &mut impl FnMut(&str, &Value) -> bool) {
    if visit(place, value) {
        value.entries().iter().for_each(|(key, child)| walk(&place_of_key(place, key), child, visit));
        value.items().iter().for_each(|item| walk(&place_of_items(place), item, visit));
    }
}

/// A copy with what `edit` gives in the place of a part, from the outside in.
pub(super) fn edited(place: &str, value: &Value, edit: &impl Fn(&str, &Value) -> Option<Value>) -> Value {
    edit(place, value).unwrap_or_else(|| match value {
        Value::Map(map) => {
            map.iter().map(|(key, child)| (key.clone(), edited(&place_of_key(place, key), child, edit))).collect()
        }
        _ => value.map_children(|item| edited(&place_of_items(place), item, edit)),
    })
}

/// The place and the text of each scalar that is in the clear.
fn scalars(place: &str, value: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    walk(place, value, &mut |place, part| {
        found.extend(text(part).map(|text| (place.to_owned(), text)));
        true
    });
    found
}

/// The places at which an object has a text.
pub(super) fn places_of_texts(object: &Value) -> HashSet<String> {
    let mut places = HashSet::default();
    walk("", object, &mut |place, part| {
        places.extend(part.as_str().filter(|text| !text.is_empty()).map(|_| place.to_owned()));
        true
    });
    places
}

/// What the plans of a run show of each resource type. A call has no address, so the objects of a type count as one.
#[derive(Default)]
pub struct PlannedSecrecy(HashMap<String, OfType>);

#[derive(Default)]
struct OfType {
    secret_places: HashSet<String>,
    /// Each scalar that is shown in the clear, with its place.
    public: HashSet<(String, String)>,
}

/// What a note may say of one object.
pub struct Screened {
    /// A value that may be a secret is marked as one, and one that is known to be is left out.
    /// Null if the code's own values were not seen.
    pub configuration: Value,
    /// The same with its secrets. Only digests under the user's key are made of those.
    pub code: Value,
    pub secret_places: Vec<String>,
    /// The places of the code's texts that the state has, and no plan showed. They may turn out to be sensitive.
    pub unshown_places: Vec<String>,
}

impl Screened {
    /// For a note that is encrypted, or whose object has no secret.
    pub fn whole(configuration: &Value) -> Self {
        Self {
            configuration: configuration.revealed(),
            code: configuration.revealed(),
            secret_places: Vec::new(),
            unshown_places: Vec::new(),
        }
    }
}

impl PlannedSecrecy {
    /// From the changes that send something.
    pub fn learn(&mut self, plan: &Plan) {
        let sends = |&id: &ChangeId| matches!(plan[id].action, Action::Create | Action::Update | Action::Replace);
        self.learn_from(plan, plan.ids().filter(sends));
    }

    pub fn learn_from(&mut self, plan: &Plan, ids: impl Iterator<Item = ChangeId>) {
        for change in ids.map(|id| &plan[id]).filter(|change| change.metadata.role == Role::Managed) {
            let (of_type, body) = (self.0.entry(change.type_name.as_str().to_owned()).or_default(), change.body());
            for object in [&body.before, &body.after, &body.later_secrets] {
                walk("", object, &mut |place, part| {
                    of_type.secret_places.extend(matches!(part, Value::Secret(_)).then(|| place.to_owned()));
                    part.holds_secret()
                });
            }
            of_type.public.extend(scalars("", &body.after));
        }
    }

    /// None for a type that no plan changes.
    pub fn screen(&self, type_name: &str, state: &Value, configuration: &Value) -> Option<Screened> {
        let of_type = self.0.get(type_name)?;
        let mut secret_places = HashSet::default();
        for object in [state, configuration] {
            walk("", object, &mut |place, part| {
                let is_secret = of_type.secret_places.contains(place) && !of_type.shows(place, part);
                secret_places.extend(is_secret.then(|| place.to_owned()));
                !is_secret
            });
        }
        let mut stored = HashMap::<String, HashSet<String>>::default();
        scalars("", state).into_iter().for_each(|(place, text)| _ = stored.entry(place).or_default().insert(text));
        let screen = |place: &str, part: &Value| {
            if secret_places.contains(place) {
                return Some(Value::Null);
            }
            let text = text(part)?;
            Some(match stored.get(place) {
                _ if of_type.shows(place, part) => part.clone(),
                Some(texts) if texts.contains(&text) => part.clone(),
                Some(_) => part.clone().into_secret(),
                // Its key may be a secret too.
                None => Value::Null,
            })
        };
        let (code, configuration) = (configuration.clone(), edited("", configuration, &screen));
        let mut unshown_places = Vec::new();
        walk("", &configuration, &mut |place, part| {
            unshown_places.extend(
                (part.as_str().is_some_and(|text| !text.is_empty()) && !of_type.shows(place, part))
                    .then(|| place.to_owned()),
            );
            true
        });
        Some(Screened { configuration, code, secret_places: secret_places.into_iter().collect(), unshown_places })
    }
}

impl OfType {
    /// Whether a part has scalars, and a plan shows them all. Another object of the type may have a secret there.
    fn shows(&self, place: &str, part: &Value) -> bool {
        let scalars = scalars(place, part);
        !scalars.is_empty() && scalars.iter().all(|scalar| self.public.contains(scalar))
    }
}
