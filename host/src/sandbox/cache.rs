//! Keeps compiled components, so that each is compiled once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::mpsc;

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::limits::LONGEST_COMPILE;
use crate::failure::{Failure, Result};
use crate::files;

const CHECKSUM_LENGTH: usize = 32;

pub fn compile(engine: &Engine, wasm: &[u8], digest: &str) -> Result<Component> {
    let entry = entry(engine, digest);
    if let Some(component) = entry.as_ref().and_then(|entry| load(engine, &std::fs::read(entry).ok()?)) {
        return Ok(component);
    }
    let component = compile_in_time(engine, wasm)?;
    // A cache that cannot be written only costs time.
    if let (Some(entry), Ok(mut native)) = (entry, component.serialize()) {
        native.extend(Sha256::digest(&native));
        files::write(&entry, &native).ok();
    }
    Ok(component)
}

fn entry(engine: &Engine, digest: &str) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    Some(files::private_cache("compiled")?.join(format!("{digest}-{:016x}", hasher.finish())))
}

#[allow(unsafe_code)]
fn load(engine: &Engine, entry: &[u8]) -> Option<Component> {
    let (native, checksum) = entry.split_last_chunk::<CHECKSUM_LENGTH>()?;
    if Sha256::digest(native)[..] != checksum[..] {
        return None;
    }
    // SAFETY: only this user can write to the folder, and the checksum shows that the entry is as we wrote it.
    unsafe { Component::deserialize(engine, native) }.ok()
}

/// Wasmtime bounds a guest's running, but not its compiling.
fn compile_in_time(engine: &Engine, wasm: &[u8]) -> Result<Component> {
    let (sender, receiver) = mpsc::channel();
    let (engine, wasm) = (engine.clone(), wasm.to_vec());
    std::thread::spawn(move || sender.send(Component::from_binary(&engine, &wasm)));
    match receiver.recv_timeout(LONGEST_COMPILE) {
        Ok(compiled) => compiled.map_err(|error| {
            Failure::new(format!("it does not compile: {}", error.root_cause()), "Build or fetch it again.")
        }),
        Err(_) => {
            Err(Failure::new("compiling it did not finish within ten minutes", "Ask its author for a smaller build."))
        }
    }
}
