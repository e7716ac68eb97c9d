//! Terraform and OpenTofu.

pub mod address;
pub mod proxy;
pub mod read;
mod run;
pub mod saved_plan;

pub use run::run;
