//! Compiles the built-in policies to native code, so that a run on a cold machine compiles nothing.

#[path = "src/engine_settings.rs"]
mod engine_settings;

use std::{env, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut settings = engine_settings::engine_settings();
    // Naming the target turns off the builder's own CPU features, which the user's machine may lack.
    settings.target(&env::var("TARGET")?)?;
    let engine = wasmtime::Engine::new(&settings)?;
    for name in ["builtin", "cel"] {
        let source = format!("../../policies/{name}.wasm");
        println!("cargo::rerun-if-changed={source}");
        let native = engine.precompile_component(&fs::read(source)?)?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join(name).with_extension("cwasm"), native)?;
    }
    Ok(())
}
