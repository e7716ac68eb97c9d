//! Terraform and OpenTofu.

pub mod address;
pub mod read;
