//! The note that an apply leaves with an object, in the engine's own state. `docs/reference/notes.md` is the manual.
//!
//! `Note` and the types in it are a stored format.

mod configuration;
mod digest;
mod drift;
mod read_back;
mod restating;
#[cfg(test)]
mod secrecy_tests;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_core::plan::{Action, Change, ChangeId, Noted, Plan};
use diffwarden_core::value::Value;
use serde::{Deserialize, Serialize};

use self::configuration::{Configuration, place_of_key};
use self::digest::{Digest, Salt};
use self::drift::NotedDrift;
pub use self::read_back::{READ_BACK_TIMEOUT, ReadBack};
use self::read_back::{Unchanged, Witness};
pub use self::restating::{Restatement, Unnoted};
pub use self::secrets::{PlannedSecrecy, Screened};

const VERSION: u32 = 1;
/// In each part of a note. A part that would have more is left out.
const MOST_DIGESTS: usize = 2000;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Note {
    diffwarden_note: u32,
    salt: Salt,
    provider_version: String,
    /// The states that it is true of. Some providers keep it through an update that was made without us.
    states: Vec<Digest>,
    configuration: Option<Configuration>,
    /// The differences between what the object's create sent and what it read back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after_create: Vec<Digest>,
    /// For those of them that are not between blanks.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    witnesses: BTreeMap<Digest, Witness>,
    /// Those that its last update sent and still read back, by attribute.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    after_update: BTreeMap<String, Unchanged>,
    /// During an update, the differences that the apply before it had sent in vain.
    #[serde(skip)]
    sent_before: BTreeSet<Digest>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    drift: NotedDrift,
    /// The places of the object's secrets. `states` leaves them out, and their attributes' differences have a keyed salt.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    secrets: BTreeSet<Digest>,
    /// During an apply, the state that it gave and the places of the texts in it that no plan showed.
    #[serde(skip)]
    unshown: Option<(Value, Vec<String>)>,
    /// This version of a Terraform provider has been seen to tolerate the note in the object's private data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tolerated: bool,
}

/// An object as an update found it.
pub struct Updated<'a> {
    pub note: Note,
    pub state: &'a Value,
    /// A decision may have held some of it back.
    pub is_steered: bool,
}

fn attribute<'a>(object: &'a Value, name: &str) -> &'a Value {
    object.get(name).unwrap_or(&Value::Null)
}

impl Note {
    /// The note that a state holds. None if it is damaged, newer, or about another state.
    pub fn open(text: &str, state: &Value, provider_version: &str) -> Option<Self> {
        let mut note = serde_json::from_str(text).ok().filter(|note: &Self| note.diffwarden_note == VERSION)?;
        if note.provider_version != provider_version {
            (note.after_create, note.witnesses, note.after_update, note.is_tolerated) = Default::default();
            note.provider_version = provider_version.to_owned();
        }
        note.states.contains(&note.of_state(state)).then_some(note)
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The note of a create or an update that gave this state.
    pub fn new(
        updated: Option<Updated<'_>>,
        state: &Value,
        screened: &Screened,
        provider_version: &str,
    ) -> Option<Self> {
        let mut note = match &updated {
            Some(updated) => updated.note.clone(),
            None => Self {
                diffwarden_note: VERSION,
                salt: Salt::fresh()?,
                provider_version: provider_version.to_owned(),
                ..Self::default()
            },
        };
        note.states.clear();
        let by_update = std::mem::take(&mut note.after_update).into_values().flat_map(|one| one.differences);
        note.sent_before = by_update.chain(note.after_create.iter().cloned()).collect();
        note.unshown = (!screened.unshown_places.is_empty()).then(|| (state.clone(), screened.unshown_places.clone()));
        updated.iter().for_each(|updated| note.settle_drift(updated.state, state));
        Some(note.with_code(state, screened, updated.is_some_and(|updated| updated.is_steered)))
    }

    /// The note of an update that failed. Many providers then store what was planned, whether or not it was taken. That
    /// counts as drift, so that the next refresh only undoes it.
    pub fn after_a_failure(
        earlier: Option<Self>,
        [old, state]: [&Value; 2],
        screened: Screened,
        provider_version: &str,
    ) -> Option<Self> {
        let screened = Screened { configuration: Value::Null, ..screened };
        let note = earlier.or_else(|| Self::new(None, old, &screened, provider_version))?;
        let mut note = note.with_code(state, &screened, true);
        note.add_drift(old, state);
        Some(note)
    }

    /// With what the code says now. Unless the object is steered, only the drift that `ignore_changes` hides is left.
    fn with_code(mut self, state: &Value, screened: &Screened, is_steered: bool) -> Self {
        let secrets = screened.secret_places.iter().map(|place| self.salt.digest(&[place])).collect();
        let has_new_secrets = !self.secrets.is_superset(&secrets);
        // The other parts may be digests of what has become a secret.
        let ignored = self.places_left_drifted(state, &screened.code);
        let (mut known, others) = self.take_drift(&[state, &screened.code]);
        self.configuration = self.with_configuration(screened);
        self.secrets = secrets;
        if is_steered {
            self.drift = if has_new_secrets { NotedDrift::new() } else { others };
        } else {
            known.retain(|(_, (place, _)), _| ignored.contains_key(place));
        }
        self.put_drift(known, &[state, &screened.code]);
        let digest = self.of_state(state);
        if !self.states.contains(&digest) {
            self.states = vec![digest];
        }
        self
    }

    /// A text that no plan showed may be a secret, and the note must not outlast the state in knowing it.
    fn without_unshown_texts_that_are_not_in(&self, read_back: &Value) -> Self {
        let mut note = self.clone();
        let Some((applied, places)) = &self.unshown else { return note };
        let kept = secrets::places_of_texts(read_back);
        let dropped = places.iter().filter(|place| !kept.contains(*place));
        note.secrets.extend(dropped.map(|place| self.salt.digest(&[place])));
        if note.secrets != self.secrets {
            (note.configuration, note.states) = (None, vec![note.of_state(applied)]);
        }
        note
    }

    fn with_configuration(&self, screened: &Screened) -> Option<Configuration> {
        match &screened.configuration {
            Value::Null => self.configuration.clone(),
            code => Configuration::of(&self.salt, code, self.configuration.as_ref()),
        }
    }

    fn without_secrets(&self, place: &str, value: &Value) -> Value {
        let blank = |place: &str, _: &Value| self.secrets.contains(&self.salt.digest(&[place])).then_some(Value::Null);
        if self.secrets.is_empty() { value.clone() } else { secrets::edited(place, value, &blank) }
    }

    fn of_state(&self, state: &Value) -> Digest {
        self.salt.of_state(&self.without_secrets("", state))
    }

    /// The salt for an attribute of these objects. None if it holds a secret, and there is no key.
    fn salt_for(&self, name: &str, objects: &[&Value]) -> Option<Salt> {
        if self.has_secret_in(name, objects) { self.salt.keyed() } else { Some(self.salt.clone()) }
    }

    fn has_secret_in(&self, name: &str, objects: &[&Value]) -> bool {
        let is_public = |value: &Value| self.without_secrets(&place_of_key("", name), value) == *value;
        !self.secrets.is_empty() && !objects.iter().all(|object| is_public(attribute(object, name)))
    }

    /// The note for the state that a refresh made of `old`.
    pub fn refreshed(mut self, old: &Value, state: &Value) -> Self {
        self.end_holds(state);
        let digest = self.of_state(state);
        // The first refresh finds what the read-back did, which is the provider's doing.
        if digest == self.of_state(old) || !self.states.contains(&digest) {
            self.add_drift(old, state);
        }
        self.states = vec![digest];
        self
    }

    fn about(&self, plan: &Plan, id: ChangeId) -> Noted {
        let view = plan.view(id);
        let (old, new) = (view.before.revealed(), view.after.revealed());
        Noted {
            last_configured: self
                .configuration
                .as_ref()
                .and_then(|code| code.recover(&self.salt, &view.before, &view.after)),
            not_taken: self.not_taken(plan, id),
            drift: Some(self.drift_in([&old, &new])),
        }
    }
}

/// Offers the policies what the notes say about the objects that a plan updates or replaces.
pub fn add_to_plan(plan: &mut Plan, note_of: impl Fn(&Change) -> Option<Note>) {
    plan.ids().for_each(|id| add_to_change(plan, id, &note_of));
}

/// A later pass may find notes that were restated for the apply. Its differences still have the causes that they had.
pub fn keep_drift_of(first: &Plan, plan: &mut Plan) {
    for id in plan.ids() {
        let Some(noted) = plan[id].metadata.noted.as_deref().filter(|_| plan[id].metadata.deposed.is_none()) else {
            continue;
        };
        let drift = first.at(&plan[id].address).and_then(|id| first[id].metadata.noted.as_ref()?.drift.clone());
        let noted = Noted { drift: drift.or_else(|| noted.drift.clone()), ..noted.clone() };
        plan.add_note(id, noted);
    }
}

pub fn add_to_change(plan: &mut Plan, id: ChangeId, note_of: impl Fn(&Change) -> Option<Note>) {
    let is_changing = matches!(plan[id].action, Action::Update | Action::Replace);
    if let Some(note) = is_changing.then(|| note_of(&plan[id])).flatten() {
        plan.add_note(id, note.about(plan, id));
    }
}
