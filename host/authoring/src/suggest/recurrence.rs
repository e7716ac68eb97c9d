//! Finds the differences of the last plan that the apply before it should have removed.

use std::collections::HashMap;

use diffwarden_core::diff::{Delta, DeltaKind};
use diffwarden_core::path::{Path, PathSet};
use diffwarden_core::plan::{Action, Role};
use diffwarden_core::steer::Subject;
use diffwarden_core::value::{Value, same};
use diffwarden_judge::Judgement;
use diffwarden_judge::report::Row;

use super::NamedPlan;

pub struct Finding<'a> {
    pub address: &'a str,
    pub type_name: &'a str,
    pub delta: &'a Delta,
    /// What the plans show, or why that is not enough for a rule.
    pub evidence: Result<String, &'static str>,
}

/// `judgement` is that of the later plan. What the policies clear already is left out.
pub fn find<'a>(earlier: &NamedPlan, later: &NamedPlan, judgement: &'a Judgement) -> Vec<Finding<'a>> {
    let (plan, mut findings) = (&*judgement.plan, Vec::new());
    for id in plan.ids().filter(|&id| plan[id].metadata.role == Role::Managed) {
        let row = Row::new(judgement, id);
        let (change, action) = (row.change(), row.action());
        let Some(earlier_id) = earlier.plan.at(&change.address) else { continue };
        if !matches!(action, Action::Update | Action::Replace) || change.metadata.replace_cause.is_some() {
            continue;
        }
        let steering = row.decisions().iter().filter(|decision| decision.kind.steers());
        let steered: PathSet = steering.filter_map(|decision| decision.path.clone()).collect();
        let (view, subject) = (plan.view(id), Subject { plan, id, settled: &[] });
        let earlier_view = earlier.plan.view(earlier_id);
        let sent: HashMap<&Path, &Delta> = earlier_view.deltas().iter().map(|delta| (&delta.path, delta)).collect();
        for delta in
            view.deltas().iter().filter(|delta| !subject.is_providers_own(delta) && !steered.covers(&delta.path))
        {
            let forces = action == Action::Replace && view.forces_replacement(&delta.path);
            // A replacement blurs the rest. Once it is held, the next plans show what is left.
            if action == Action::Replace && !forces {
                continue;
            }
            let [old, new] = sent.get(&delta.path).map_or_else(
                || [None, earlier_view.lookup_in(&earlier_view.after, &delta.path)],
                |sent| [sent.old.as_ref(), sent.new.as_ref()],
            );
            let evidence = match earlier.plan[earlier_id].action {
                Action::Update | Action::Create | Action::Replace if is_hidden(delta) => Err(HIDDEN),
                Action::Create | Action::Replace if forces && is_alike(new, delta.new.as_ref()) => Ok(format!(
                    "{} created it with that new value, and {} would replace it over this",
                    earlier.name, later.name
                )),
                Action::Update
                    if !forces
                        && sent.contains_key(&delta.path)
                        && [old, new] == [delta.old.as_ref(), delta.new.as_ref()] =>
                {
                    Ok(format!("{} sent that update, and {} has it again", earlier.name, later.name))
                }
                Action::Create | Action::Replace | Action::Update if is_alike(new, delta.new.as_ref()) => {
                    Err(NOT_SENT_YET)
                }
                _ => continue,
            };
            findings.push(Finding { address: &change.address, type_name: change.type_name.as_str(), delta, evidence });
        }
    }
    findings
}

const HIDDEN: &str = "the plan does not show its values, so any rule would hide other changes too";
const NOT_SENT_YET: &str = "an update with these very values has not been tried. Apply, plan again, and add that plan";

fn is_hidden(delta: &Delta) -> bool {
    delta.kind == DeltaKind::Opaque
        || delta.old.iter().chain(&delta.new).any(|value| value.holds_unknown() || value.holds_secret())
}

/// A create has null where an existing object has an empty value.
fn is_alike(sent: Option<&Value>, wanted: Option<&Value>) -> bool {
    same(sent, wanted) || [sent, wanted].iter().all(|side| side.is_none_or(Value::is_empty))
}
