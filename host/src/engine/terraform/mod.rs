//! Terraform and OpenTofu.

pub mod address;
mod proxy;
pub mod read;
mod run;
pub mod saved_plan;

pub use run::run;
