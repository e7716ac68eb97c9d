//! The differences that were sent, and were still there right afterwards.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use diffwarden_core::diff::{Alignments, Delta, diff};
use diffwarden_core::path::{Path, PathSet, Site, Step};
use diffwarden_core::plan::{Action, Answer, ChangeId, Drift, NotTaken, Plan};
use diffwarden_core::value::Value;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Salt};
use super::{MOST_DIGESTS, Note, attribute};
use crate::steering::{fingerprint, only_attributes};

/// The engine gets its reply only after the read, and a job that is killed meanwhile leaves the object out of the state.
pub const READ_BACK_TIMEOUT: Duration = Duration::from_secs(2);
/// A service may show an update late. One that is missing from a read is looked for again after each of these.
const PAUSES: [Duration; 3] = [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_secs(3)];
/// A difference in place is sent again after this many seconds, in case its service has come to take it.
pub(super) const LONGEST_HOLD: u64 = 7 * 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Unchanged {
    /// The attribute as it was read back.
    value: Digest,
    pub differences: Vec<Digest>,
    /// Those that the create or the update before had sent too. One update that is lost proves nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    repeated: Vec<Digest>,
    /// In seconds since 1970.
    #[serde(default)]
    pub sent_at: u64,
}

/// A part of a difference, and how many of it the object had. Once it has another number, the difference is gone.
pub(super) type Witness = ([Digest; 2], i32);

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
pub(super) fn differences(old: &Value, new: &Value) -> Vec<Delta> {
    let mut deltas = diff(&old.revealed(), &new.revealed(), &Alignments::default());
    deltas.retain(|delta| delta.new != Some(Value::Unknown));
    deltas
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Note {
    fn of_attribute(&self, name: &str, state: &Value) -> Option<Digest> {
        Some(self.salt_for(name, &[state])?.of_state(attribute(state, name)))
    }

    /// Makes the digest of each difference between two objects.
    pub(super) fn of_differences<'a>(&'a self, objects: [&'a Value; 2]) -> impl FnMut(&Delta) -> Option<Digest> + 'a {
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
            let first = read().await?;
            let screened = self.without_unshown_texts_that_are_not_in(&first.state);
            let mut note = screened.after(&first);
            for (round, pause) in PAUSES.into_iter().enumerate() {
                // A create is confirmed only once, since its object is not in the state yet.
                if !note.after_update.is_empty() || (round == 0 && note.witnesses.len() > self.witnesses.len()) {
                    tokio::time::sleep(pause).await;
                    note = screened.after(&read().await?);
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
        note.end_holds(&read_back.state);
        let left = differences(&read_back.found, &read_back.wanted);
        if left.len() > MOST_DIGESTS {
            return note;
        }
        let Some([old, new]) = &read_back.update else {
            let counted = if left.is_empty() { HashMap::default() } else { self.counted(&read_back.state) };
            for (delta, digest) in left.iter().filter_map(|delta| Some((delta, of_left(delta)?))) {
                note.witnesses.extend(self.witness(delta, read_back, &counted).map(|one| (digest.clone(), one)));
                note.after_create.push(digest);
            }
            return note;
        };
        // The update did not touch these, so someone has changed them since the plan's refresh.
        let overtaken: BTreeSet<&str> = left.iter().filter_map(|delta| delta.path.attribute()).collect();
        let was_overtaken = |name: &str, value: &Value| {
            let is_as_planned = [new, &read_back.wanted].iter().all(|side| attribute(side, name) == value);
            overtaken.contains(name) && value.is_scalar() && !value.is_empty() && is_as_planned
        };
        let [planned, found] = [old, &read_back.state]
            .map(|side| only_attributes(side, |name, _| was_overtaken(name, attribute(old, name))));
        note.add_drift(&planned, &found);
        let deltas = differences(old, new);
        let sent: HashSet<Digest> = deltas.iter().filter_map(self.of_differences([old, new])).collect();
        // Such an attribute may have gone from null to empty, which gives its differences other paths.
        let mut untouched: HashSet<&str> = deltas.iter().filter_map(|delta| delta.path.attribute()).collect();
        untouched.retain(|name| fingerprint(attribute(old, name)) == fingerprint(attribute(&read_back.found, name)));
        let left = left.iter().filter_map(|delta| Some((delta.path.attribute()?, of_left(delta)?)));
        for (name, digest) in left.filter(|(name, digest)| sent.contains(digest) || untouched.contains(name)) {
            let unchanged = match note.after_update.entry(name.to_owned()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let Some(value) = self.of_attribute(name, &read_back.state) else { continue };
                    new.insert(Unchanged { value, differences: Vec::new(), repeated: Vec::new(), sent_at: now() })
                }
            };
            unchanged.repeated.extend(self.sent_before.contains(&digest).then(|| digest.clone()));
            unchanged.differences.push(digest);
        }
        note
    }

    /// How many of each part a state has.
    fn counted(&self, state: &Value) -> HashMap<[Digest; 2], i32> {
        self.parts([&Value::Null, state], &[state]).into_iter().map(|(_, digests, count)| (digests, count)).collect()
    }

    /// None for a difference between blanks.
    fn witness(&self, delta: &Delta, read_back: &ReadBack, counted: &HashMap<[Digest; 2], i32>) -> Option<Witness> {
        let salt = self.salt_for(delta.path.attribute()?, &[&read_back.state])?;
        // The value that was found is the surer one, since it is spelt as the state spells it.
        let digests = salt.of_part(&Drift::of_difference(delta).0.into_iter().min_by_key(|(_, count)| *count)?.0);
        let count = counted.get(&digests).copied().unwrap_or(0);
        Some((digests, count))
    }

    /// Ends the holds of which a read shows that their values may have been taken after all.
    pub(super) fn end_holds(&mut self, state: &Value) {
        let mut after_update = std::mem::take(&mut self.after_update);
        after_update.retain(|name, unchanged| self.of_attribute(name, state).as_ref() == Some(&unchanged.value));
        self.after_update = after_update;
        let counted = if self.witnesses.is_empty() { HashMap::default() } else { self.counted(state) };
        let is_gone = |_: &Digest, (part, count): &mut Witness| counted.get(part).unwrap_or(&0) != count;
        let ended: BTreeMap<Digest, Witness> = self.witnesses.extract_if(.., is_gone).collect();
        self.after_create.retain(|difference| !ended.contains_key(difference));
    }

    pub(super) fn not_taken(&self, plan: &Plan, id: ChangeId) -> Vec<NotTaken> {
        let recent = self.after_update.values().filter(|one| now().abs_diff(one.sent_at) < LONGEST_HOLD);
        let after_update: Vec<Digest> = recent.flat_map(|one| one.repeated.clone()).collect();
        let of = |(action, digests): (Action, &Vec<Digest>)| {
            self.recurring(digests, plan, id).into_iter().map(move |path| NotTaken { path, action })
        };
        [(Action::Create, &self.after_create), (Action::Update, &after_update)].into_iter().flat_map(of).collect()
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
