//! Pulumi.

pub mod read;
