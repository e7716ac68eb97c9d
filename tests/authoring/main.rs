#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cases;
mod components;
mod conformance;
mod cut;
mod explain;
mod isolation;
mod projects;
mod scaffold;
#[path = "../support/mod.rs"]
mod support;
