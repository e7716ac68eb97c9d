//! Packs of policies. `docs/reference/packs.md` is their manual.

mod archive;
mod build;
mod builtin;
mod cache;
pub mod commands;
mod git;
mod lock;
pub mod new;
mod oci;
mod outline;
mod process;
mod signature;
mod source;
mod store;
mod trust;
pub mod update;

pub use archive::MANIFEST;
pub(crate) use archive::{Pack, component_entry};
pub use build::name_at;
pub use lock::Pin;
pub use store::Pinning;
pub(crate) use store::{Obtained, Store};
