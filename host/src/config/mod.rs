//! From `diffwarden.toml` and the command line to the policies of a run.

mod file;
mod policy;
mod roster;
mod selector;
mod settings;

pub use file::ConfigFile;
pub use policy::Policy;
pub use roster::{Overrides, Roster};
pub use selector::Addresses;
