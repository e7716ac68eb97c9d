//! Stops a call that would give its object a name which steering keeps for another, and which the plan did not show.

use std::sync::Arc;

use diffwarden_core::path::{Path, lookup};
use diffwarden_core::plan::{Answer, ChangeId, Plan};
use diffwarden_core::value::Value;
pub use diffwarden_formats::saved_plan::KeptName;
use diffwarden_judge::deferred::{awaited_after_a_delete, created_after_a_delete};
use foldhash::{HashMap, HashSet};

use super::names::{is_in_its_place, kind_of, name_at};

/// The types whose objects can take one another's names, and the path of the name.
type Namespace = (String, Path);

pub struct LateNames {
    plan: Arc<Plan>,
    /// The changes whose names are unknown in the plan.
    unnamed: HashMap<ChangeId, Vec<Namespace>>,
    /// The changes that keep each name, and whether it stays with a retained object.
    holders: HashMap<(Namespace, Value), Vec<(ChangeId, bool)>>,
    /// The changes at whose call a stop would leave an object deleted and not created again.
    too_late: HashSet<ChangeId>,
}

fn holder(plan: &Plan, id: ChangeId, is_retained: bool) -> &Value {
    if is_retained { &plan[id].body().before } else { &plan[id].body().after }
}

impl LateNames {
    pub fn new(kept: &[KeptName], plan: &Arc<Plan>) -> Self {
        let (mut holders, mut namespaces) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for KeptName { address, path, is_retained } in kept {
            let Some((id, path)) = plan.at(address).zip(path.parse::<Path>().ok()) else { continue };
            let name = name_at(holder(plan, id, *is_retained), &path);
            let namespace = (kind_of(plan, id, &path).to_owned(), path);
            namespaces.insert(namespace.clone());
            holders.entry((namespace, name)).or_default().push((id, *is_retained));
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
        let mut too_late = HashSet::default();
        if !unnamed.is_empty() {
            too_late.extend(created_after_a_delete(plan));
            holders
                .values()
                .flatten()
                .filter(|(_, is_retained)| *is_retained)
                .for_each(|(id, _)| _ = too_late.remove(id));
            too_late.extend(awaited_after_a_delete(plan).into_keys());
        }
        Self { plan: plan.clone(), unnamed, holders, too_late }
    }

    pub fn changes(&self) -> impl Iterator<Item = ChangeId> {
        self.unnamed.keys().copied()
    }

    /// Which attributes name an object is a guess. So it stops a call only if it is wrong for every change that it fits,
    /// and if a mistake costs no object. The error says why the call must not be made.
    pub fn admit(&self, fits: &[ChangeId], after: &Value) -> Result<(), String> {
        let collisions: Option<Vec<_>> = fits.iter().map(|&id| self.collision(id, after)).collect();
        let Some(&(id, is_retained)) = collisions.as_ref().and_then(|all| all.first()) else { return Ok(()) };
        let address = &self.plan[id].address;
        Err(if is_retained {
            format!(
                "it would take the name of the retained object of {address}. That object may have left the state \
                 already, and then the next run will not stop. Give the new object another name, or import the old one"
            )
        } else {
            format!("it would take the name that a policy keeps for {address}. Give it another name")
        })
    }

    fn collision(&self, id: ChangeId, after: &Value) -> Option<(ChangeId, bool)> {
        let plan = &self.plan;
        self.unnamed.get(&id).filter(|_| !self.too_late.contains(&id))?.iter().find_map(|namespace @ (_, path)| {
            let name = Some(name_at(after, path)).filter(|name| name.as_str().is_some_and(|name| !name.is_empty()))?;
            // What two objects share already is no name.
            let had_it = name_at(&plan[id].body().before, path) == name;
            self.holders.get(&(namespace.clone(), name))?.iter().copied().find(|&(other, is_retained)| {
                (if other == id { is_retained } else { !had_it })
                    && is_in_its_place(plan, path, (other, holder(plan, other, is_retained)), (id, after))
            })
        })
    }
}
