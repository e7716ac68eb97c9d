#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod aliases;
mod authority;
mod fixtures;
mod floor;
mod init;
mod levels;
mod local_packs;
mod many_plans;
mod outputs;
#[path = "../support/mod.rs"]
mod support;
mod waivers;
