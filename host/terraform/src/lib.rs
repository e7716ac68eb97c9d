//! Makes decisions take effect in Terraform and OpenTofu.

pub mod proxy;
mod run;
pub mod saved_plan;
#[cfg(test)]
#[expect(dead_code, reason = "each crate uses a part of it")]
#[path = "../../run/src/testing.rs"]
mod testing;

pub use run::run;
