//! Builds the WebAssembly that is committed, so that installing diffwarden needs no WebAssembly target.
//!
//! `scripts/build-policies` runs this with a compiler that has the target. An argument names one component's folder.

mod foreign_imports;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: &str = "wasm32-unknown-unknown";

struct Artifact {
    workspace: &'static str,
    package: &'static str,
    folder: &'static str,
    /// The files outside its `src` that it is made of, beside the contract and the SDK.
    other_sources: &'static [&'static str],
    output: &'static str,
    /// Without one, the host has to call `describe`.
    manifest: Option<fn() -> String>,
}

const ARTIFACTS: [Artifact; 3] = [
    Artifact {
        workspace: ".",
        package: "diffwarden-policies",
        folder: "policies",
        other_sources: &[],
        output: "policies/builtin.wasm",
        manifest: Some(diffwarden_sdk::__private::manifest::<diffwarden_policies::DiffwardenComponent>),
    },
    Artifact {
        workspace: "policies/languages",
        package: "diffwarden-cel",
        folder: "policies/languages/cel",
        other_sources: &["host/core/src/path/spelling.rs", "policies/languages/cel/condition.wit"],
        output: "policies/cel.wasm",
        manifest: None,
    },
    Artifact {
        workspace: ".",
        package: "diffwarden-test-guests",
        folder: "tests/guests",
        other_sources: &[],
        output: "tests/guests/guests.wasm",
        manifest: None,
    },
];

fn main() -> Result<()> {
    env::set_current_dir(root())?;
    for artifact in ARTIFACTS.iter().filter(|artifact| env::args().nth(1).is_none_or(|only| artifact.folder == only)) {
        let module = fs::read(artifact.compile()?)?;
        let mut encoder = wit_component::ComponentEncoder::default().module(&module)?.validate(true);
        for (name, traps) in foreign_imports::traps(&module)? {
            encoder = encoder.adapter(&name, &traps)?;
        }
        let mut component = encoder.encode()?;
        let manifest = artifact.manifest.map(|manifest| ("diffwarden-manifest", manifest()));
        for (name, text) in manifest.into_iter().chain([("source-digest", artifact.source_digest()?)]) {
            CustomSection { name: name.into(), data: text.as_bytes().into() }.append_to_component(&mut component);
        }
        fs::write(artifact.output, component)?;
    }
    Ok(())
}

fn root() -> PathBuf {
    let folder = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&folder).join("..")
}

impl Artifact {
    fn compile(&self) -> Result<PathBuf> {
        let target_folder = Path::new(&env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("guests");
        let cargo_home = env::var("CARGO_HOME").or_else(|_| env::var("HOME").map(|home| format!("{home}/.cargo")))?;
        // Panic messages name source files; the builder's own folders must not end up in them.
        let registries = fs::read_dir(format!("{cargo_home}/registry/src"))?.flatten();
        let mut remaps: Vec<String> =
            registries.map(|folder| format!("--remap-path-prefix={}=crates", folder.path().display())).collect();
        remaps.insert(0, format!("--remap-path-prefix={}=.", env::current_dir()?.display()));
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["build", "--locked", "--profile", "policy", "--target", TARGET, "--package", self.package]);
        cargo.arg("--manifest-path").arg(Path::new(self.workspace).join("Cargo.toml"));
        cargo.arg("--target-dir").arg(&target_folder).env("CARGO_ENCODED_RUSTFLAGS", remaps.join("\u{1f}"));
        cargo.envs(env::var_os("WASM_RUSTC").map(|rustc| ("RUSTC", rustc)));
        if !cargo.status()?.success() {
            return Err(format!("{} did not build", self.package).into());
        }
        Ok(target_folder.join(TARGET).join("policy").join(self.package.replace('-', "_")).with_extension("wasm"))
    }

    /// Covers every source file that goes into the component.
    fn source_digest(&self) -> Result<String> {
        let mut files: Vec<PathBuf> = self.other_sources.iter().map(|file| root().join(file)).collect();
        for folder in ["wit", "guest-sdk/rust/src", &format!("{}/src", self.folder)] {
            collect_sources(&root().join(folder), &mut files)?;
        }
        files.sort();
        let mut digest = Sha256::new();
        for file in files {
            digest.update(fs::read(file)?);
        }
        Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

fn collect_sources(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        match path.file_name().and_then(|name| name.to_str()) {
            Some("testing" | "tests.rs") => {}
            _ if path.is_dir() => collect_sources(&path, files)?,
            _ => files.push(path),
        }
    }
    Ok(())
}

#[test]
fn the_committed_components_match_their_source() {
    for artifact in &ARTIFACTS {
        let component = fs::read(root().join(artifact.output)).unwrap();
        let is_fresh = component.ends_with(artifact.source_digest().unwrap().as_bytes());
        assert!(is_fresh, "{} is older than its source: run scripts/build-policies", artifact.output);
    }
}
