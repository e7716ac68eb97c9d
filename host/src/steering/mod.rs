//! What every engine shares when decisions take effect: the passes, the ledger, the edits and the approval.

mod conclusion;
mod ledger;
mod passes;
pub mod presentation;
mod rewrite;

pub use ledger::{Key, Ledger, Orders};
pub use passes::{
    Converged, Planned, Planner, converge, is_alike, is_provisional, is_shown, needs_lookup, unenforceable,
};
pub use rewrite::{Rewrite, marked, rewrite};
