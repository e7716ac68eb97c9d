//! What every engine shares when decisions take effect: the passes, the run's decisions, the edits and the approval.

pub mod account;
pub mod admission;
pub mod carried;
mod conclusion;
mod fingerprint;
pub mod freshness;
pub mod late_names;
mod names;
mod passes;
pub mod presentation;
pub mod real_plan;
mod retraction;
mod rewrite;
mod run_decisions;
#[cfg(test)]
mod tests;
pub mod unjudged;
mod verify;

pub use fingerprint::fingerprint;
pub use names::{TEARDOWN, as_a_file, ends_in_a_name, is_name, name_collision, names_to_keep};
pub use passes::{Converged, Pass, Passes, Planned, Planner, Steering, Verified, converge};
pub use rewrite::{ValueEdit, exact_path, only_attributes, rewrite};
pub use run_decisions::{ObjectDecisions, ObjectKey, RunDecisions, ride_along_paths};
pub use verify::{Refusal, is_alike, is_provisional, is_shown, needs_lookup, sides, unenforceable};
