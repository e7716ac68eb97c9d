//! Stops a call that would give its object a name which steering keeps for another, and which the plan did not show.

use std::sync::{Arc, Mutex};

use diffwarden_core::path::{Path, lookup};
use diffwarden_core::plan::{Answer, ChangeId, Plan};
use diffwarden_core::value::Value;
pub use diffwarden_formats::saved_plan::KeptName;
use diffwarden_formats::saved_plan::NameHolder;
use diffwarden_judge::deferred::{awaited_by, created_after_a_delete, stranded_on_pulumi};
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

use super::names::{is_in_its_place, kind_of, name_at};

/// The types whose objects can take one another's names, and the path of the name.
type Namespace = (String, Path);

pub struct LateNames {
    plan: Arc<Plan>,
    /// The changes whose names are unknown in the plan.
    unnamed: HashMap<ChangeId, Vec<Namespace>>,
    /// The changes that keep each name.
    holders: HashMap<(Namespace, Value), Vec<(ChangeId, NameHolder)>>,
    /// The changes at whose call a stop would leave an object deleted and not created again.
    too_late: HashSet<ChangeId>,
    deleted_first: Vec<ChangeId>,
    /// How many calls have come with a kept name, by the change that keeps it.
    calls: Mutex<HashMap<ChangeId, usize>>,
}

fn object(plan: &Plan, id: ChangeId, holder: NameHolder) -> &Value {
    if holder == NameHolder::New { &plan[id].body().after } else { &plan[id].body().before }
}

impl LateNames {
    pub fn new(kept: &[KeptName], plan: &Arc<Plan>) -> Self {
        let (mut holders, mut namespaces) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for KeptName { address, path, holder } in kept {
            let Some((id, path)) = plan.at(address).zip(path.parse::<Path>().ok()) else { continue };
            let name = name_at(object(plan, id, *holder), &path);
            let namespace = (kind_of(plan, id, &path).to_owned(), path);
            namespaces.insert(namespace.clone());
            holders.entry((namespace, name)).or_default().push((id, *holder));
        }
        let mut unnamed = HashMap::<_, Vec<_>>::default();
        for namespace @ (kind, path) in &namespaces {
            for &id in plan.of_type(kind).iter() {
                let is_unknown = lookup(&plan[id].body().after, path) == Some(&Value::Unknown);
                if is_unknown && plan.configured(id, path) != Answer::No {
                    unnamed.entry(id).or_default().push(namespace.clone());
                }
            }
        }
        let retained = kept.iter().filter(|name| name.holder == NameHolder::Retained);
        let retained: HashSet<ChangeId> = retained.filter_map(|name| plan.at(&name.address)).collect();
        let mut recreated = if unnamed.is_empty() { Vec::new() } else { created_after_a_delete(plan) };
        recreated.retain(|id| !retained.contains(id));
        let too_late = awaited_by(plan, &recreated).into_keys().chain(recreated.iter().copied()).collect();
        let deleted_first = recreated.into_iter().filter(|&id| plan[id].deletes_first()).collect();
        Self { plan: plan.clone(), unnamed, holders, too_late, deleted_first, calls: Mutex::default() }
    }

    pub fn changes(&self) -> impl Iterator<Item = ChangeId> {
        self.unnamed.keys().copied()
    }

    /// The error says why the call must not be made. Which attributes name an object is a guess, so no call is stopped
    /// where a mistake would cost an object.
    pub fn admit(&self, fits: &[ChangeId], after: &Value) -> Result<(), String> {
        let collisions: Vec<_> = fits.iter().filter_map(|&id| self.collision(id, after)).collect();
        let is_too_late = |&id: &ChangeId| {
            self.too_late.contains(&id) || stranded_on_pulumi(&self.plan, &self.deleted_first, id).is_some()
        };
        let Some(&(id, holder)) = collisions.first().filter(|_| !fits.iter().any(is_too_late)) else { return Ok(()) };
        // The call may be for a change that has the name by right, but only once for each.
        let calls = *lock(&self.calls).entry(id).and_modify(|count| *count += 1).or_insert(1);
        let address = &self.plan[id].address;
        match holder {
            _ if calls <= fits.len() - collisions.len() => Ok(()),
            NameHolder::New => {
                Err(format!("it would take the name that a policy keeps for {address}. Give it another name"))
            }
            NameHolder::DeletedLast => Err(format!(
                "it would take the name of the old object of {address}, and be deleted with that. Plan again to see why"
            )),
            NameHolder::Retained => Err(format!(
                "it would take the name of the retained object of {address}. That object may have left the state \
                 already, and then the next run will not stop. Give the new object another name, or import the old one"
            )),
        }
    }

    fn collision(&self, id: ChangeId, after: &Value) -> Option<(ChangeId, NameHolder)> {
        let plan = &self.plan;
        self.unnamed.get(&id)?.iter().find_map(|namespace @ (_, path)| {
            let name = Some(name_at(after, path)).filter(|name| name.as_str().is_some_and(|name| !name.is_empty()))?;
            // What two objects share already is no name.
            let had_it = name_at(&plan[id].body().before, path) == name;
            self.holders.get(&(namespace.clone(), name))?.iter().copied().find(|&(other, holder)| {
                (if other == id { holder != NameHolder::New } else { !had_it })
                    && is_in_its_place(plan, path, (other, object(plan, other, holder)), (id, after))
            })
        })
    }
}
