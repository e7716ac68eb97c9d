//! diffwarden judges infrastructure changes with sandboxed policies. `docs/architecture.md` is the map.

mod authoring;
mod cli;
mod config;
mod engine;
mod facts;
mod failure;
mod files;
mod input;
mod judge;
mod pack;
mod process;
mod proxy;
mod report;
mod sandbox;
mod steering;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
