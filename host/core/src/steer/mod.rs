//! Turns decisions into an outcome.

pub mod cascade;
mod edit;
mod precedence;
mod predict;
mod resolve;
#[cfg(test)]
mod tests;
mod view;

pub use cascade::Steered;
pub use edit::{Edit, Editor, with_old_secrets};
pub use precedence::settle;
pub use predict::Subject;
pub use resolve::{MOST_ROUNDS, Outcome, ResolveError, resolve};
pub use view::View;
