//! Makes decisions take effect in Pulumi.

pub mod proxy;
mod run;
#[cfg(test)]
#[expect(dead_code, reason = "each crate uses a part of it")]
#[path = "../../run/src/testing.rs"]
mod testing;

pub use proxy::shim;
pub use run::run;
