//! Finds the steering that leaves an object with a name which the code has passed on to another.

use std::collections::BTreeSet;
use std::path::{Component, PathBuf};

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::diff::Delta;
use diffwarden_core::path::{Path, Step, lookup};
use diffwarden_core::plan::{Action, ChangeId, Plan, ReplaceOrder, reachable};
use diffwarden_core::value::{Secret, Text, Value};
use diffwarden_formats::saved_plan::{KeptName, NameHolder};
use diffwarden_support::failure::Failure;
use foldhash::{HashMap, HashSet};

use super::{ObjectKey, Refusal, RunDecisions};

/// It retains only the objects of a cluster that goes, so their namesakes are made in another.
pub const TEARDOWN: &str = "cluster-teardown";

/// No provider says which attributes name an object or its place, so this goes by what they are usually called.
pub fn is_name(key: &str) -> bool {
    let key = key.to_lowercase();
    ["name", "identifier"].iter().any(|end| key.ends_with(end)) || ["bucket", "key", "path"].contains(&&*key)
}

pub fn ends_in_a_name(path: &Path) -> bool {
    matches!(path.0.last(), Some(Step::Key(key) | Step::Name(key)) if is_name(key))
}

/// One spelling for the names of one file, such as `f.txt` and `${path.module}/f.txt`.
pub fn as_a_file(name: Value) -> Value {
    let Some(absolute) = name.as_str().and_then(|name| std::path::absolute(name).ok()) else { return name };
    let mut parts = PathBuf::new();
    absolute
        .components()
        .for_each(|part| if part == Component::ParentDir { _ = parts.pop() } else { parts.push(part) });
    // A folder on the way may be a link.
    let real = |folder: &std::path::Path| Some(folder.canonicalize().ok()?.join(parts.strip_prefix(folder).ok()?));
    Value::from(&*parts.ancestors().skip(1).find_map(real).unwrap_or_else(|| parts.clone()).to_string_lossy())
}

/// Unlike `key_name`, these name the object itself and nothing that it uses. Beside a `name`, a `path` is only a folder.
fn own_names(object: &Value) -> impl Iterator<Item = Path> {
    let name = if object.get("name").is_some() { "name" } else { "path" };
    [name, "bucket", "filename", "identifier", "metadata.name"].into_iter().filter_map(|path| path.parse().ok())
}

fn is_place(key: &str) -> bool {
    is_name(key) || ["location", "namespace", "project", "region"].contains(&key)
}

fn own_decisions<'a>(decisions: &'a RunDecisions, plan: &Plan, id: ChangeId) -> &'a [Decision] {
    decisions.get(&plan[id]).map_or(&[], |decided| &decided.decisions)
}

fn is_retained(own: &[Decision]) -> bool {
    own.iter().any(|one| one.kind == Kind::Retain && &*one.policy != TEARDOWN)
}

/// The changes that are steered, or that depend on one which is.
fn affected(decisions: &RunDecisions, plan: &Plan) -> impl Iterator<Item = ChangeId> {
    let steered = plan.ids().filter(|&id| !own_decisions(decisions, plan, id).is_empty());
    BTreeSet::from_iter(reachable(steered, |id| plan.dependents(id))).into_iter()
}

/// The names that an object has only because of steering, each as its path and the object.
fn kept_names<'a>(own: &[Decision], as_written: &Plan, plan: &'a Plan, id: ChangeId) -> Vec<(Path, &'a Value)> {
    let body = plan[id].body();
    let of_retained = own_names(&body.before).filter(|_| is_retained(own)).map(|path| (path, &body.before));
    of_retained.chain(steered_names(own, as_written, plan, id).into_iter().map(|path| (path, &body.after))).collect()
}

/// Finds a decision that leaves a name with an object, while the plan gives that name to another. The other one's create
/// or update would fail, or overwrite this one. The decision may be about a dependency.
pub fn taken_twice(decisions: &RunDecisions, as_written: &Plan, plan: &Plan) -> Option<Refusal> {
    let steering_at = |id: ChangeId| Some((id, own_decisions(decisions, plan, id).first()?));
    let mut holders = Holders::default();
    affected(decisions, plan).find_map(|id| {
        let own = own_decisions(decisions, plan, id);
        let mut kept = kept_names(own, as_written, plan, id).into_iter();
        let other = kept.find_map(|(path, kept)| namesake(plan, id, kept, &path, &mut holders));
        let other = other.or_else(|| (is_retained(own) && moves_with_a_dependency(plan, id)).then_some(id))?;
        let upstream =
            || reachable([id], |id| plan.dependencies(id)).into_iter().filter_map(steering_at).min_by_key(|one| one.0);
        let (at, decision) = steering_at(id).or_else(upstream)?;
        let other = if other == id { "its replacement" } else { &plan[other].address };
        let why = format!("{} would keep or get the name of {other}", plan[id].address);
        Some(Refusal::new(ObjectKey::of(&plan[at]), decision, why))
    })
}

/// The names that no other object may turn out to get during the apply.
pub fn names_to_keep(decisions: &RunDecisions, as_written: &Plan, plan: &Plan) -> Vec<KeptName> {
    let mut names = Vec::new();
    for id in affected(decisions, plan) {
        let (own, old) = (own_decisions(decisions, plan, id), &plan[id].body().before);
        let mut keep = |path: Path, holder| {
            names.push(KeptName { address: plan[id].address.clone(), path: path.to_string(), holder })
        };
        for (path, object) in kept_names(own, as_written, plan, id) {
            // The path of an edit may be spelt in another way, or may name something that the object only uses.
            let is_it = |own: &Path| {
                lookup(object, own).zip(lookup(object, &path)).is_some_and(|(one, other)| std::ptr::eq(one, other))
            };
            let holder = if std::ptr::eq(object, old) { NameHolder::Retained } else { NameHolder::New };
            own_names(object).find(is_it).into_iter().for_each(|path| keep(path, holder));
        }
        if plan[id].metadata.replace_order == Some(ReplaceOrder::CreateFirst) && !is_retained(own) {
            let is_its_id =
                |path: &Path| lookup(old, path).is_some_and(|name| is_file(path) || old.get("id") == Some(name));
            own_names(old).filter(is_its_id).for_each(|path| keep(path, NameHolder::DeletedLast));
        }
    }
    names
}

/// Whether a replacement's names differ from its old object's only as those of a dependency do, which is renamed in
/// place. The old object then moves with that, as a secret does with its mount.
fn moves_with_a_dependency(plan: &Plan, id: ChangeId) -> bool {
    let renames = |id: ChangeId| -> Vec<[String; 2]> {
        let rename = |delta: &Delta| {
            let [old, new] = [&delta.old, &delta.new].map(|name| Some(name.as_ref()?.revealed().as_str()?.to_owned()));
            Some([old.filter(|old| !old.is_empty() && ends_in_a_name(&delta.path))?, new?])
        };
        plan.view(id).deltas().iter().filter_map(rename).collect()
    };
    let updated = plan.dependencies(id).into_iter().filter(|&other| plan[other].action == Action::Update);
    let (inherited, own): (Vec<_>, _) = (updated.flat_map(renames).collect(), renames(id));
    let follows = |[old, new]: &[String; 2]| inherited.iter().any(|[from, to]| old.replacen(from, to, 1) == *new);
    // The attribute that names the dependency may be called anything, such as `mount` or `database`.
    let refers_to_it = |delta: &Delta| {
        let [old, new] = [&delta.old, &delta.new].map(|name| name.as_ref().and_then(Value::as_str).unwrap_or_default());
        old != new && follows(&[old.to_owned(), new.to_owned()])
    };
    plan[id].action == Action::Replace && plan.view(id).deltas().iter().any(refers_to_it) && own.iter().all(follows)
}

/// The paths at which an object may have its name only because of steering.
fn steered_names(own: &[Decision], as_written: &Plan, plan: &Plan, id: ChangeId) -> Vec<Path> {
    let (body, Some(written)) = (plan[id].body(), as_written.at(&plan[id].address)) else { return Vec::new() };
    let renamed = as_written.view(written).deltas().iter().map(|delta| &delta.path);
    let edited = own.iter().filter(|one| one.kind.edits()).filter_map(|one| one.path.as_ref());
    let is_kept = |path: &&Path| ends_in_a_name(path) && lookup(&body.before, path) == lookup(&body.after, path);
    let is_altered = |path: &Path| lookup(&as_written[written].body().after, path) != lookup(&body.after, path);
    renamed.chain(edited).filter(is_kept).cloned().chain(own_names(&body.after).filter(is_altered)).collect()
}

/// A guess hides what the code does to its object's dependents. That matters if a new object could take the name of one.
pub fn may_be_passed_on<'a>(guessed: impl Iterator<Item = &'a ChangeId>, plan: &Plan) -> bool {
    let dependents = reachable(guessed.flat_map(|&id| plan.dependents(id)), |id| plan.dependents(id));
    let types: HashSet<&str> = dependents.into_iter().map(|id| plan[id].type_name.as_str()).collect();
    let is_new = |&id: &ChangeId| matches!(plan[id].action, Action::Create | Action::Replace);
    plan.ids().filter(is_new).any(|id| types.contains(plan[id].type_name.as_str()))
}

fn at(object: &Value, path: &Path) -> Value {
    lookup(object, path).map(Value::revealed).unwrap_or_default()
}

pub(super) fn name_at(object: &Value, path: &Path) -> Value {
    if is_file(path) { as_a_file(at(object, path)) } else { at(object, path) }
}

fn is_file(path: &Path) -> bool {
    matches!(&path.0[..], [Step::Key(key) | Step::Name(key)] if key == "filename")
}

/// The types whose objects could take this one's name. Several types of resource can write one file.
pub(super) fn kind_of<'a>(plan: &'a Plan, id: ChangeId, path: &Path) -> &'a str {
    if is_file(path) { "*" } else { plan[id].type_name.as_str() }
}

fn may_agree(one: &Value, other: &Value) -> bool {
    one == other || [one, other].contains(&&Value::Secret(Secret::Hidden))
}

/// Whether another change's object may have the provider, region, namespace and the like of the one that is kept.
pub(super) fn is_in_its_place(
    plan: &Plan,
    path: &Path,
    (id, kept): (ChangeId, &Value),
    (other, object): (ChangeId, &Value),
) -> bool {
    let around = Path(path.0[..path.0.len() - 1].to_vec());
    let [own, others] = [kept, object].map(|object| at(object, &around));
    let is_apart = |(key, own, others): (&Text, Option<&Value>, Option<&Value>)| {
        is_place(key)
            && !(is_file(path) && key == "filename")
            && own.zip(others).is_some_and(|(own, others)| !may_agree(own, others) && !others.holds_unknown())
    };
    plan.provider(id).zip(plan.provider(other)).is_none_or(|(own, others)| own == others)
        && !own.entries().zip(others.entries()).any(is_apart)
}

/// For a type and a path, the objects that have each name there during the apply, with their changes.
type Holders<'a> = HashMap<(&'a str, Path), HashMap<Value, Vec<(ChangeId, &'a Value)>>>;

/// The change that gives its object the name which this one keeps, in the same place.
fn namesake<'a>(
    plan: &'a Plan,
    id: ChangeId,
    kept: &Value,
    path: &Path,
    holders: &mut Holders<'a>,
) -> Option<ChangeId> {
    let (old, new) = (|id: ChangeId| &plan[id].body().before, |id: ChangeId| &plan[id].body().after);
    let withheld = Value::Secret(Secret::Hidden);
    let name_of = |object: &Value| name_at(object, path);
    let name = Some(name_of(kept)).filter(|name| !name.is_empty() && !name.holds_unknown())?;
    // Each engine's own check of a replacement that is created first cannot compare a name that is withheld.
    if name == withheld && plan[id].action == Action::Replace && !plan[id].deletes_first() {
        return Some(id);
    }
    let has_it = |object: &Value| may_agree(&name, &name_of(object)) && !at(object, path).is_empty();
    let kind = kind_of(plan, id, path);
    let by_name = holders.entry((kind, path.clone())).or_insert_with(|| {
        let mut by_name = HashMap::<Value, Vec<_>>::default();
        for &other in plan.of_type(kind).iter() {
            let metadata = &plan[other].metadata;
            // An old object that is deleted last would take a namesake with it.
            let lingering = (metadata.replace_order == Some(ReplaceOrder::CreateFirst)).then(|| old(other));
            for object in lingering.into_iter().chain([new(other)]) {
                if metadata.role.is_judged() && !metadata.imported && !at(object, path).is_empty() {
                    by_name.entry(name_of(object)).or_default().push((other, object));
                }
            }
        }
        by_name
    });
    let agreeing = if name == withheld { by_name.keys().collect() } else { vec![&name, &withheld] };
    let (old_ones, new_ones): (Vec<ChangeId>, Vec<ChangeId>) = (agreeing.into_iter())
        .flat_map(|name| by_name.get(name).into_iter().flatten().copied())
        .filter(|&other| other.0 != id && is_in_its_place(plan, path, (id, kept), other))
        .map(|(other, _)| other)
        .partition(|&other| has_it(old(id)) && has_it(old(other)));
    // What two objects share already is no name.
    new_ones.into_iter().min().filter(|_| old_ones.is_empty())
}

pub fn name_collision(address: &str) -> Failure {
    let cause = "as steered, its new object is created first and needs the name that the old one has";
    let remedy = "Nothing was changed. Give the new object another name, or skip the policy that causes this.";
    Failure::new(cause, remedy).at(address)
}
