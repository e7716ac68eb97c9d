#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod configuration;
mod plans;
mod pulumi_input;
mod real_plans;
mod reports;
mod sandbox;
mod terraform_input;
