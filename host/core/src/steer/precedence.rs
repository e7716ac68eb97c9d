//! Which of several decisions on one path wins. The order of the policies plays no part.

use foldhash::HashMap;

use super::ResolveError;
use crate::decision::{Decision, Inactive, Kind, Status};
use crate::path::{Path, Step, lookup};

/// A mandatory policy beats the others; then `set` beats `ignore`, which beats `ride-along`; then a live `set`
/// beats a carried one.
fn strength(decision: &Decision) -> (bool, std::cmp::Reverse<Kind>, bool) {
    (decision.mandatory, std::cmp::Reverse(decision.kind), !decision.is_carried)
}

/// Splits sorted decisions into the winners and the overruled.
///
/// A decision loses to a stronger one at its own path or around it. A stronger one inside it wins only there.
pub fn settle(decisions: &[Decision]) -> Result<(Vec<Decision>, Vec<Inactive>), ResolveError> {
    let mut by_path: HashMap<&[Step], Vec<&Decision>> = HashMap::default();
    for decision in decisions {
        if let Some(steps) = edited_steps(decision) {
            by_path.entry(steps).or_default().push(decision);
        }
    }
    let (mut winners, mut overruled) = (Vec::new(), Vec::new());
    for decision in decisions {
        let Some(steps) = edited_steps(decision) else {
            winners.push(decision.clone());
            continue;
        };
        let around = || (0..=steps.len()).filter_map(|length| by_path.get(&steps[..length])).flatten();
        if let Some(stronger) = around().find(|other| strength(other) > strength(decision)) {
            let why = format!("the policy {} holds this path with `{}`", stronger.policy, stronger.kind);
            overruled.push(Inactive { decision: decision.clone(), status: Status::Overruled, why });
        } else if let Some(rival) =
            around().find(|other| strength(other) == strength(decision) && contradicts(other, decision))
        {
            return Err(ResolveError::Conflict(Box::new([decision.clone(), (*rival).clone()])));
        } else {
            winners.push(decision.clone());
        }
    }
    Ok((winners, overruled))
}

fn edited_steps(decision: &Decision) -> Option<&[Step]> {
    decision.path.as_ref().filter(|_| decision.kind.edits()).map(|path| path.0.as_slice())
}

fn contradicts(outer: &Decision, inner: &Decision) -> bool {
    let (Some(whole), Some(outer_path), Some(inner_path)) = (&outer.value, &outer.path, &inner.path) else {
        return false;
    };
    match &inner_path.0[outer_path.0.len()..] {
        [] => outer.value != inner.value,
        rest => lookup(whole, &Path(rest.to_vec())) != inner.value.as_ref(),
    }
}
