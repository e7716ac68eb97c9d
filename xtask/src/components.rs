//! Builds the WebAssembly that is committed, so that installing diffwarden needs no WebAssembly target.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use wasm_encoder::{ComponentSection, CustomSection};

use crate::{Result, foreign_imports, read, tool};

const TARGET: &str = "wasm32-unknown-unknown";

struct Artifact {
    workspace: &'static str,
    package: &'static str,
    folder: &'static str,
    output: &'static str,
    /// Without one, the host has to call `describe`.
    manifest: Option<fn() -> String>,
}

const ARTIFACTS: [Artifact; 3] = [
    Artifact {
        workspace: ".",
        package: "diffwarden-policies",
        folder: "policies",
        output: "policies/builtin.wasm",
        manifest: Some(diffwarden_sdk::__private::manifest::<diffwarden_policies::DiffwardenComponent>),
    },
    Artifact {
        workspace: "policies/languages",
        package: "diffwarden-cel",
        folder: "policies/languages/cel",
        output: "policies/cel.wasm",
        manifest: None,
    },
    Artifact {
        workspace: ".",
        package: "diffwarden-test-guests",
        folder: "tests/guests",
        output: "tests/guests/guests.wasm",
        manifest: None,
    },
];

/// Writes every component, or the one whose source is in this folder.
pub fn write(only: Option<&str>) -> Result<()> {
    let folders = ARTIFACTS.map(|artifact| artifact.folder);
    if let Some(folder) = only.filter(|folder| !folders.contains(folder)) {
        return Err(format!("{folder} is not a component's folder. Give one of {}.", folders.join(", ")).into());
    }
    for artifact in ARTIFACTS.iter().filter(|artifact| only.is_none_or(|folder| artifact.folder == folder)) {
        fs::write(artifact.output, artifact.build()?)?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    for artifact @ Artifact { output, folder, .. } in &ARTIFACTS {
        if artifact.build()? != read(output)? {
            return Err(format!("{output} is not what its source builds. Run scripts/build-policies {folder}.").into());
        }
    }
    Ok(())
}

impl Artifact {
    fn build(&self) -> Result<Vec<u8>> {
        let module = read(self.compile()?)?;
        let mut encoder = wit_component::ComponentEncoder::default().module(&module)?.validate(true);
        for (name, traps) in foreign_imports::traps(&module)? {
            encoder = encoder.adapter(&name, &traps)?;
        }
        let mut component = encoder.encode()?;
        if let Some(manifest) = self.manifest {
            CustomSection { name: "diffwarden-manifest".into(), data: manifest().into_bytes().into() }
                .append_to_component(&mut component);
        }
        Ok(component)
    }

    fn compile(&self) -> Result<PathBuf> {
        let checkout = env::current_dir()?;
        let target_folder = Path::new(&env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("components");
        let mut cargo = Command::new(tool("WASM_CARGO")?);
        cargo.args(["build", "--locked", "--profile", "policy", "--target", TARGET, "--package", self.package]);
        cargo.arg("--manifest-path").arg(Path::new(self.workspace).join("Cargo.toml"));
        cargo.arg("--target-dir").arg(&target_folder).env("RUSTC", tool("WASM_RUSTC")?);
        cargo.env("RUSTC_WRAPPER", checkout.join("xtask/reproducible-rustc")).env("CHECKOUT", &checkout);
        // The builder's own flags would change the bytes.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env("CARGO_INCREMENTAL", "0");
        if !cargo.status().map_err(|error| format!("cannot run the cargo in WASM_CARGO: {error}"))?.success() {
            return Err(format!("{} did not build", self.package).into());
        }
        Ok(target_folder.join(TARGET).join("policy").join(self.package.replace('-', "_")).with_extension("wasm"))
    }
}
