//! From `diffwarden.toml`, the org's configuration, their packs and the command line to the policies of a run.

mod addresses;
mod condition;
mod file;
mod grants;
mod merged;
mod options;
mod org;
pub mod pack;
mod policy;
mod policy_set;
mod position;
mod recorded;
mod rego;
mod rule;
mod selector;
mod settings;
mod setup;
mod table;
mod waiver;

pub use addresses::{AddressIndex, Addresses, has_shifted};
pub use condition::Condition;
pub use file::{AwsAccount, ConfigFile, FILE_NAME, FailOn, PackEntry, Role, check_format, explain_toml, identity};
pub use merged::PackInUse;
pub use options::{ConfigOptions, LoosePolicies};
pub use org::Lock;
pub use policy::{Evaluator, Policy};
pub use policy_set::{ChangedSetting, Overrides, PolicySet, Skip};
pub use rego::{RegoFiles, RegoRule, RegoTable, is_rego_test};
pub use selector::Selector;
pub use table::Level;
pub use waiver::{Waiver, date};
