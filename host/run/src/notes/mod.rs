//! The note that an apply leaves with an object, in the engine's own state. `docs/notes.md` is the manual.
//!
//! `Note` and the types in it are a stored format.

mod configuration;
mod digest;
#[cfg(test)]
mod secrecy_tests;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use diffwarden_core::diff::{Alignments, Delta, diff};
use diffwarden_core::path::{Path, PathSet, Site, Step};
use diffwarden_core::plan::{Action, Answer, Change, ChangeId, NotTaken, Noted, Plan};
use diffwarden_core::value::Value;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use self::configuration::{Configuration, place_of_key};
use self::digest::{Digest, Salt};
pub use self::secrets::{PlannedSecrecy, Screened};
use crate::steering::fingerprint;

const VERSION: u32 = 1;
/// In each part of a note. A part that would have more is left out.
const MOST_DIGESTS: usize = 2000;
/// The engine gets its reply only after the read, and a job that is killed meanwhile leaves the object out of the state.
pub const READ_BACK_TIMEOUT: Duration = Duration::from_secs(2);
/// A service may show an update late. One that is missing from a read is looked for again after each of these.
const PAUSES: [Duration; 3] = [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_secs(3)];

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
    /// Those that its last update sent and still read back, by attribute.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    after_update: BTreeMap<String, Unchanged>,
    /// The places of the object's secrets. `states` leaves them out, and their attributes' differences have a keyed salt.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    secrets: BTreeSet<Digest>,
    /// This version of a Terraform provider has been seen to tolerate the note in the object's private data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tolerated: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Unchanged {
    /// The attribute as it was read back.
    value: Digest,
    differences: Vec<Digest>,
}

/// One look at an object after its create or update.
pub struct ReadBack {
    /// As the engine would store it.
    pub state: Value,
    /// What exists, and what was sent.
    pub found: Value,
    pub wanted: Value,
    /// The old and the new object of an update. None for a create.
    pub update: Option<[Value; 2]>,
}

/// An unknown was never sent.
fn differences(old: &Value, new: &Value) -> Vec<Delta> {
    let mut deltas = diff(&old.revealed(), &new.revealed(), &Alignments::default());
    deltas.retain(|delta| delta.new != Some(Value::Unknown));
    deltas
}

fn attribute<'a>(object: &'a Value, name: &str) -> &'a Value {
    object.get(name).unwrap_or(&Value::Null)
}

impl Note {
    /// The note that a state holds. None if it is damaged, newer, or about another state.
    pub fn open(text: &str, state: &Value, provider_version: &str) -> Option<Self> {
        let mut note = serde_json::from_str(text).ok().filter(|note: &Self| note.diffwarden_note == VERSION)?;
        if note.provider_version != provider_version {
            (note.after_create, note.after_update, note.is_tolerated) = Default::default();
            note.provider_version = provider_version.to_owned();
        }
        note.states.contains(&note.of_state(state)).then_some(note)
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The note of a create or an update that gave this state. `earlier` is that of the object that was updated.
    pub fn new(earlier: Option<Self>, state: &Value, screened: &Screened, provider_version: &str) -> Option<Self> {
        let (salt, after_create, earlier) = match earlier {
            Some(earlier) => (earlier.salt, earlier.after_create, earlier.configuration),
            None => (Salt::fresh()?, Vec::new(), None),
        };
        let note = Self {
            diffwarden_note: VERSION,
            provider_version: provider_version.to_owned(),
            states: Vec::new(),
            configuration: Configuration::of(&salt, &screened.configuration, earlier.as_ref()),
            after_create,
            after_update: BTreeMap::new(),
            secrets: screened.secret_places.iter().map(|place| salt.digest(&[place])).collect(),
            is_tolerated: false,
            salt,
        };
        Some(note.refreshed(state))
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
        let is_public = |value: &Value| self.without_secrets(&place_of_key("", name), value) == *value;
        let holds_no_secret =
            self.secrets.is_empty() || objects.iter().all(|object| is_public(attribute(object, name)));
        if holds_no_secret { Some(self.salt.clone()) } else { self.salt.keyed() }
    }

    fn of_attribute(&self, name: &str, state: &Value) -> Option<Digest> {
        Some(self.salt_for(name, &[state])?.of_state(attribute(state, name)))
    }

    /// Makes the digest of each difference between two objects.
    fn of_differences<'a>(&'a self, objects: [&'a Value; 2]) -> impl FnMut(&Delta) -> Option<Digest> + 'a {
        let mut salts = HashMap::<String, Option<Salt>>::default();
        move |delta| {
            let name = delta.path.attribute().unwrap_or_default();
            let salt = salts.entry(name.to_owned()).or_insert_with(|| self.salt_for(name, &objects));
            Some(salt.as_ref()?.of_difference(delta))
        }
    }

    /// Adds what the provider did not take. Where a read fails or is slow, nothing is added.
    pub async fn with_read_back<F: Future<Output = Option<ReadBack>>>(self, read: impl Fn() -> F) -> Self {
        let settled = async {
            let read = async || tokio::time::timeout(READ_BACK_TIMEOUT, read()).await.ok()?;
            let mut note = self.after(&read().await?);
            for pause in PAUSES {
                if !note.after_update.is_empty() {
                    tokio::time::sleep(pause).await;
                    note = self.after(&read().await?);
                }
            }
            Some(note)
        };
        settled.await.unwrap_or(self)
    }

    fn after(&self, read_back: &ReadBack) -> Self {
        let (mut note, mut of_left) = (self.clone(), self.of_differences([&read_back.found, &read_back.wanted]));
        note.states.push(self.of_state(&read_back.state));
        note.states.dedup();
        let left = differences(&read_back.found, &read_back.wanted);
        if left.len() > MOST_DIGESTS {
            return note;
        }
        let Some([old, new]) = &read_back.update else {
            return Self { after_create: left.iter().filter_map(of_left).collect(), ..note };
        };
        let deltas = differences(old, new);
        let sent: HashSet<Digest> = deltas.iter().filter_map(self.of_differences([old, new])).collect();
        // Such an attribute may have gone from null to empty, which gives its differences other paths.
        let mut untouched: HashSet<&str> = deltas.iter().filter_map(|delta| delta.path.attribute()).collect();
        untouched.retain(|name| fingerprint(attribute(old, name)) == fingerprint(attribute(&read_back.found, name)));
        for (name, digest) in left.iter().filter_map(|delta| Some((delta.path.attribute()?, of_left(delta)?))) {
            if !sent.contains(&digest) && !untouched.contains(name) {
                continue;
            }
            if let Some(unchanged) = note.after_update.get_mut(name) {
                unchanged.differences.push(digest);
            } else if let Some(value) = self.of_attribute(name, &read_back.state) {
                note.after_update.insert(name.to_owned(), Unchanged { value, differences: vec![digest] });
            }
        }
        note
    }

    /// The note for the state that a refresh gave. An attribute that has moved since may have taken its value late.
    pub fn refreshed(mut self, state: &Value) -> Self {
        let mut after_update = std::mem::take(&mut self.after_update);
        after_update.retain(|name, unchanged| self.of_attribute(name, state).as_ref() == Some(&unchanged.value));
        self.after_update = after_update;
        let digest = self.of_state(state);
        if !self.states.contains(&digest) {
            self.states = vec![digest];
        }
        self
    }

    fn about(&self, plan: &Plan, id: ChangeId) -> Noted {
        let view = plan.view(id);
        let after_update: Vec<Digest> = self.after_update.values().flat_map(|one| one.differences.clone()).collect();
        let recurring = [(Action::Create, &self.after_create), (Action::Update, &after_update)].into_iter().flat_map(
            |(action, digests)| self.recurring(digests, plan, id).into_iter().map(move |path| (path, action)),
        );
        Noted {
            last_configured: self
                .configuration
                .as_ref()
                .and_then(|code| code.recover(&self.salt, &view.before, &view.after)),
            not_taken: recurring.map(|(path, action)| NotTaken { path, action }).collect(),
        }
    }

    /// The differences of a change that are among these. A secret is one difference, whatever differs inside it.
    fn recurring(&self, digests: &[Digest], plan: &Plan, id: ChangeId) -> Vec<Path> {
        if digests.is_empty() {
            return Vec::new();
        }
        let (view, mut left) = (plan.view(id), HashMap::<&Digest, usize>::default());
        digests.iter().for_each(|digest| *left.entry(digest).or_default() += 1);
        let (mut noted, mut others) = (Vec::new(), Vec::new());
        let (old, new) = (view.before.revealed(), view.after.revealed());
        let mut digest_of = self.of_differences([&old, &new]);
        for delta in diff(&old, &new, &Alignments::default()) {
            let count = digest_of(&delta).and_then(|digest| left.get_mut(&digest)).filter(|count| **count > 0);
            let is_noted = count.map(|count| *count -= 1).is_some() && !holds_users_unknown(&delta, plan, id);
            if is_noted { noted.push(delta.path) } else { others.push(delta.path) }
        }
        let [noted, others] = [noted, others].map(PathSet::from_iter);
        let recurs = |path: &Path| !noted.within(path).is_empty() && others.within(path).is_empty();
        view.deltas().iter().map(|delta| delta.path.clone()).filter(recurs).collect()
    }
}

/// Skips the unknowns that the provider computes. An unknown from the user's code could turn out to be a real change.
fn holds_users_unknown(delta: &Delta, plan: &Plan, id: ChangeId) -> bool {
    let inside = || Path(delta.path.0.iter().cloned().chain([Step::Deep]).collect());
    let is_users = |site: &Site<'_>| site.new == Some(&Value::Unknown) && plan.configured(id, &site.path) != Answer::No;
    delta.new.as_ref().is_some_and(Value::holds_unknown) && plan.view(id).locator().find(&inside()).iter().any(is_users)
}

/// Offers the policies what the notes say about the objects that a plan updates or replaces.
pub fn add_to_plan(plan: &mut Plan, note_of: impl Fn(&Change) -> Option<Note>) {
    plan.ids().for_each(|id| add_to_change(plan, id, &note_of));
}

pub fn add_to_change(plan: &mut Plan, id: ChangeId, note_of: impl Fn(&Change) -> Option<Note>) {
    let is_changing = matches!(plan[id].action, Action::Update | Action::Replace);
    if let Some(note) = is_changing.then(|| note_of(&plan[id])).flatten() {
        plan.add_note(id, note.about(plan, id));
    }
}
