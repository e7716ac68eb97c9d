//! The providers that the user runs in another way than from the lock file. The proxy leaves them to the engine.

use std::env;
use std::path::{Path, PathBuf};

use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use hcl_edit::expr::ObjectKey;
use hcl_edit::structure::Body;

pub const REATTACH_VARIABLE: &str = "TF_REATTACH_PROVIDERS";
/// Marks our own entries of that variable, which a run inside a provisioner inherits.
pub const OUR_ENTRY: &str = "Diffwarden";
const BLOCK: &str = "dev_overrides";

pub struct Overrides {
    /// The user's own entries of `TF_REATTACH_PROVIDERS`.
    pub reattached: serde_json::Map<String, serde_json::Value>,
    in_development: Vec<String>,
}

/// The CLI configuration that a variable names. The engines then read no other.
pub fn named_cli_configuration() -> Option<PathBuf> {
    variable("TF_CLI_CONFIG_FILE").or_else(|| variable("TERRAFORM_CONFIG"))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Overrides {
    pub fn read(is_tofu: bool, named: Option<PathBuf>) -> Result<Self> {
        let inherited = env::var(REATTACH_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
        let mut overrides = Self { reattached: inherited.unwrap_or_default(), in_development: Vec::new() };
        overrides.reattached.retain(|_, entry| entry.get(OUR_ENTRY).is_none());
        for file in named.map_or_else(|| standard_files(is_tofu), |file| vec![file]) {
            // The engine has its own words for a file that it cannot read.
            let text = files::read_text(&file, 16 * files::MIB).unwrap_or_default();
            overrides.in_development.extend(dev_overrides(&text).map_err(|cause| {
                Failure::new(format!("cannot read its {BLOCK}: {cause}"), "Write each setting on a line of its own.")
                    .at(file.display())
            })?);
        }
        Ok(overrides)
    }

    /// `source` is spelt in full. An override may leave out the host, and the namespace `hashicorp`.
    pub fn has(&self, source: &str) -> bool {
        let is_it = |written: &String| {
            let namespace = if written.contains('/') { "" } else { "hashicorp/" };
            format!("/{source}").ends_with(&format!("/{namespace}{}", written.to_lowercase()))
        };
        self.reattached.keys().chain(&self.in_development).any(is_it)
    }
}

fn standard_files(is_tofu: bool) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let of_xdg = variable("XDG_CONFIG_HOME").filter(|_| is_tofu).map(|folder| folder.join("opentofu"));
    let mains = [
        is_tofu.then(|| home.join(".tofurc")),
        Some(home.join(".terraformrc")),
        of_xdg.as_ref().map(|folder| folder.join("tofurc")),
    ];
    let folder = [Some(home.join(".terraform.d")), of_xdg].into_iter().flatten().find(|folder| folder.exists());
    let is_configuration =
        |path: &PathBuf| [".tfrc", ".tfrc.json"].iter().any(|end| path.to_string_lossy().ends_with(end));
    let more =
        folder.as_deref().map(Path::read_dir).into_iter().flatten().flatten().flatten().map(|entry| entry.path());
    mains.into_iter().flatten().find(|file| file.exists()).into_iter().chain(more.filter(is_configuration)).collect()
}

fn dev_overrides(text: &str) -> Result<Vec<String>, String> {
    let mut sources = Vec::new();
    if !text.contains(BLOCK) {
        return Ok(sources);
    }
    if text.trim_start().starts_with('{') {
        serde_json::from_str::<Value>(text).map_err(|error| error.to_string())?.any(&mut |node| {
            let blocks = node.get(BLOCK).into_iter().flat_map(|block| block.items().iter().chain([block]));
            sources.extend(blocks.flat_map(|block| block.entries().keys()).map(ToString::to_string));
            false
        });
        return Ok(sources);
    }
    // The file is HCL 1, whose blocks may have quoted keys. In HCL 2 that is an object.
    let as_object = |(at, part): (usize, &str)| {
        let equals = if at > 0 && part.trim_start().starts_with('{') { " =" } else { "" };
        format!("{equals}{part}")
    };
    let text = text.split(BLOCK).enumerate().map(as_object).collect::<Vec<_>>().join(BLOCK);
    let body: Body = text
        .parse()
        .map_err(|error: hcl_edit::parser::Error| format!("line {}: {}", error.location().line(), error.message()))?;
    let objects =
        body.get_blocks("provider_installation").filter_map(|block| block.body.get_attribute(BLOCK)?.value.as_object());
    Ok(objects.flat_map(|object| object.iter()).filter_map(|(key, _)| literal_key(key)).map(str::to_owned).collect())
}

/// The key of an entry in an HCL object, quoted or not. None if it is any other expression.
pub fn literal_key(key: &ObjectKey) -> Option<&str> {
    key.as_ident().map(|name| name.as_str()).or_else(|| key.as_expr()?.as_str())
}

#[test]
fn overrides_are_read_in_both_syntaxes_and_not_from_comments() {
    let native = "provider_installation {\r\n  /* dev_overrides { \"a/old\" = \"x\" } */\r\n  dev_overrides {\r\n    # \"a/off\" = \"x\"\r\n    \"Acme/Cloud\" = \"/a}\"\r\n  }\r\n  direct {}\r\n}\r\n";
    let json = r#"{"provider_installation": [{"dev_overrides": {"Acme/Cloud": "/a"}}]}"#;
    for text in [native, json] {
        let overrides = Overrides { reattached: serde_json::Map::new(), in_development: dev_overrides(text).unwrap() };
        assert_eq!(overrides.in_development, ["Acme/Cloud"]);
        assert!(overrides.has("example.com/acme/cloud") && !overrides.has("example.com/not-acme/cloud"));
    }
}
