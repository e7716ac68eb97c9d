//! What a component says about its policies.

use diffwarden_core::grant::Permission;
use diffwarden_core::plan::Action;
use diffwarden_support::failure::{Failure, Result};
use serde::{Deserialize, Serialize};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{BinaryReader, Encoding, Parser, Payload};

/// The custom section that lets the host read the manifest without compiling the component.
const SECTION: &str = "diffwarden-manifest";
const EXPORT: &str = "diffwarden:policy/guest@";
const REBUILD: &str = "Build it as a component of the world in wit/policy.wit; docs/contract.md says how.";

/// Unknown keys are allowed, so that later releases can add some.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Declaration {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default = "every_type")]
    pub types: Vec<String>,
    #[serde(default = "changing_actions")]
    pub actions: Vec<Action>,
    #[serde(default)]
    pub grants: Vec<Permission>,
    /// A JSON Schema, or null for a policy that takes no settings.
    #[serde(default)]
    pub settings: serde_json::Value,
    /// A rule runs only where the configuration writes one.
    #[serde(default)]
    pub rule: bool,
    #[serde(default)]
    pub scope: Scope,
}

/// What one call of a policy judges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    #[default]
    Change,
    Plan,
}

fn every_type() -> Vec<String> {
    vec!["*".to_owned()]
}

fn changing_actions() -> Vec<Action> {
    vec![Action::Create, Action::Update, Action::Replace, Action::Delete]
}

#[derive(Deserialize)]
struct Manifest {
    manifest: u32,
    policies: Vec<Declaration>,
}

pub fn parse(json: &[u8]) -> Result<Vec<Declaration>> {
    let manifest: Manifest = serde_json::from_slice(json)
        .map_err(|error| Failure::new(format!("its manifest is wrong: {error}"), REBUILD))?;
    if manifest.manifest != 1 {
        return Err(Failure::new(format!("its manifest is version {}", manifest.manifest), "Upgrade diffwarden."));
    }
    let is_name = |name: &str| {
        (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let mut names = foldhash::HashSet::default();
    if let Some(twin) = manifest.policies.iter().find(|policy| !names.insert(&policy.name)) {
        return Err(Failure::new(format!("it has two policies named `{}`", twin.name), "Rename one of them."));
    }
    if let Some(policy) = manifest.policies.iter().find(|policy| !is_name(&policy.name)) {
        let remedy = "Use up to 64 letters, digits, `-` and `_`.";
        return Err(Failure::new(format!("`{}` is no name for a policy", policy.name), remedy));
    }
    if manifest.policies.is_empty() {
        return Err(Failure::new("it holds no policy", "Export one, as docs/authoring.md shows."));
    }
    Ok(manifest.policies)
}

pub fn embed(component: &[u8], manifest: &str) -> Vec<u8> {
    let mut bytes = without_section(component).to_vec();
    CustomSection { name: SECTION.into(), data: manifest.as_bytes().into() }.append_to_component(&mut bytes);
    bytes
}

/// The component as it was before `embed`, so that both share one entry of the cache.
pub fn without_section(component: &[u8]) -> &[u8] {
    const HEADER_LENGTH: usize = 8;
    let start_of_last = || {
        let mut sections = BinaryReader::new(component.get(HEADER_LENGTH..)?, 0);
        loop {
            let start = HEADER_LENGTH + sections.current_position();
            let (id, mut body) = (sections.read_u8().ok()?, sections.read_reader().ok()?);
            if sections.eof() {
                return (id == 0 && body.read_string().ok()? == SECTION).then_some(start);
            }
        }
    };
    start_of_last().map_or(component, |start| &component[..start])
}

/// Checks that the bytes are a component of our contract, and returns its embedded manifest, if it has one.
pub fn find(bytes: &[u8]) -> Result<Option<&[u8]>> {
    if !bytes.starts_with(b"\0asm") {
        return Err(Failure::new("it is not WebAssembly", REBUILD));
    }
    let damaged = |error: wasmparser::BinaryReaderError| {
        Failure::new(format!("it is damaged: {}", error.message()), "Build or fetch it again.")
    };
    let (mut depth, mut manifest, mut contract) = (0, None, None);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(damaged)? {
            Payload::Version { encoding: Encoding::Module, .. } if depth == 0 => {
                return Err(Failure::new("it is a core WebAssembly module, not a component", REBUILD));
            }
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::CustomSection(section) if depth == 1 && section.name() == SECTION => {
                manifest = Some(section.data())
            }
            Payload::ComponentExportSection(exports) if depth == 1 => {
                for export in exports {
                    contract = export.map_err(damaged)?.name.name.strip_prefix(EXPORT).or(contract);
                }
            }
            _ => {}
        }
    }
    match contract {
        Some(version) if version.starts_with("1.") => Ok(manifest),
        Some(version) => Err(Failure::new(
            format!("it is built for version {version} of the policy contract, and this diffwarden has 1.x"),
            "Upgrade diffwarden, or rebuild the policy.",
        )),
        None => Err(Failure::new("it is a component, but not a diffwarden policy", REBUILD)),
    }
}
