//! Runs policies: WebAssembly components with no files, network, environment, clock or entropy.

mod cache;
mod component;
mod engine_settings;
mod imports;
mod instance;
mod limits;
mod manifest;
mod wasi;

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit", world: "policy", imports: { default: trappable } });
}

mod cel_bindings {
    wasmtime::component::bindgen!({
        path: ["../../wit", "../../policies/languages/cel/condition.wit"],
        world: "diffwarden:cel/cel",
        imports: { default: trappable },
        with: { "diffwarden:policy/host": super::bindings::diffwarden::policy::host },
    });
}

use std::sync::OnceLock;

use diffwarden_support::failure::{Failure, Result};

pub use cel_bindings::exports::diffwarden::cel::condition::{Answer, Doubt};
pub use component::Component;
pub use instance::{CallError, Instance};
pub use limits::THREAD_STACK;
pub use manifest::{Declaration, Scope};

/// The one engine of this process.
fn engine() -> Result<&'static wasmtime::Engine> {
    static ENGINE: OnceLock<Result<wasmtime::Engine>> = OnceLock::new();
    ENGINE.get_or_init(start_engine).as_ref().map_err(Failure::clone)
}

fn start_engine() -> Result<wasmtime::Engine> {
    let unavailable = |error: String| {
        Failure::new(format!("the sandbox cannot start: {error}"), "Check this machine's limits on memory and threads.")
    };
    let engine =
        wasmtime::Engine::new(&engine_settings::engine_settings()).map_err(|error| unavailable(error.to_string()))?;
    let ticking = engine.clone();
    let tick = move || {
        loop {
            std::thread::sleep(limits::TICK);
            ticking.increment_epoch();
        }
    };
    std::thread::Builder::new().spawn(tick).map_err(|error| unavailable(error.to_string()))?;
    Ok(engine)
}
