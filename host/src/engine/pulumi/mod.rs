//! Pulumi.

pub mod proxy;
pub mod read;
mod run;

pub use proxy::shim;
pub use run::run;
