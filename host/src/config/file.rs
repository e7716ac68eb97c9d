//! `diffwarden.toml`, as written. `docs/configuration.md` is its manual.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use diffwarden_core::grant::{Grant, Power};
use diffwarden_core::suggest;
use diffwarden_core::type_name::TypePattern;
use serde::Deserialize;
use toml::{Spanned, Table};

use super::selector::SelectorTable;
use crate::facts::AwsSettings;
use crate::failure::{Failure, Result};
use crate::files;
use crate::report::FailOn;

pub const FILE_NAME: &str = "diffwarden.toml";

type Rules = Vec<Spanned<Table>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    format: Option<u32>,
    pub offline: bool,
    pub fail_on: Option<FailOn>,
    pub components: Vec<PathBuf>,
    pub vars: BTreeMap<String, String>,
    pub aws: AwsSettings,
    pub policies: BTreeMap<String, Spanned<PolicyTable>>,
    ignore: Rules,
    #[serde(rename = "ride-along")]
    ride_along: Rules,
    unordered: Rules,
    #[serde(rename = "replace-on")]
    replace_on: Rules,
    #[serde(rename = "carry-over")]
    carry_over: Rules,
    protect: Rules,
    retain: Rules,
    /// Rules of policies that are not built in. Each names its `policy`.
    rules: Rules,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyTable {
    pub enabled: Option<bool>,
    pub skip: Vec<String>,
    pub grants: Option<Vec<GrantEntry>>,
    pub select: SelectorTable,
    pub settings: Option<Table>,
}

/// `"set"`, or `{ grant = "set", types = [...] }`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct GrantEntry(pub Grant);

impl TryFrom<toml::Value> for GrantEntry {
    type Error = String;

    fn try_from(value: toml::Value) -> std::result::Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Narrowed {
            grant: Power,
            types: Vec<String>,
        }
        if let Some(name) = value.as_str() {
            return Ok(Self(name.parse::<Power>()?.into()));
        }
        let narrowed: Narrowed = value.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?;
        Ok(Self(Grant {
            power: narrowed.grant,
            types: Some(narrowed.types.iter().map(|name| TypePattern::new(name)).collect()),
        }))
    }
}

#[derive(Default)]
pub struct ConfigFile {
    pub path: Option<PathBuf>,
    pub contents: Contents,
    text: String,
}

impl ConfigFile {
    /// Reads the given file, or the nearest one from `folder` upwards, or else nothing.
    pub fn find(given: Option<&Path>, folder: &Path) -> Result<Self> {
        let absolute = folder.canonicalize().unwrap_or_default();
        let nearest =
            || absolute.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.symlink_metadata().is_ok());
        let Some(path) = given.map(Path::to_owned).or_else(nearest) else { return Ok(Self::default()) };
        let mut file =
            Self { text: files::read_text(&path, 16 * files::MIB)?, path: Some(path), contents: Contents::default() };
        // The version comes first, since a newer format may have keys that we do not know.
        let version = file.text.parse::<Table>().ok().and_then(|table| table.get("format")?.as_integer());
        if let Some(version) = version.filter(|&version| version != 1) {
            return Err(Failure::new(
                format!("it is format {version}, and this diffwarden reads format 1"),
                "Upgrade diffwarden.",
            )
            .at(file.place(0)));
        }
        file.contents = toml::from_str(&file.text)
            .map_err(|error| explain(&error).at(file.place(error.span().map_or(0, |span| span.start))))?;
        Ok(file)
    }

    /// The file and line of a byte offset.
    pub fn place(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        format!("{}:{line}", self.path.as_deref().unwrap_or(Path::new(FILE_NAME)).display())
    }

    /// A path that the file gives, relative to its folder.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path)
    }

    /// Each rule, with the built-in policy that its table names.
    pub fn rules(&self) -> impl Iterator<Item = (Option<&'static str>, &Spanned<Table>)> {
        let contents = &self.contents;
        let builtin = [
            ("ignore", &contents.ignore),
            ("ride-along", &contents.ride_along),
            ("unordered", &contents.unordered),
            ("replace-on", &contents.replace_on),
            ("carry-over", &contents.carry_over),
            ("protect", &contents.protect),
            ("retain", &contents.retain),
        ];
        let builtin =
            builtin.into_iter().flat_map(|(policy, tables)| tables.iter().map(move |table| (Some(policy), table)));
        builtin.chain(contents.rules.iter().map(|table| (None, table)))
    }
}

/// Turns serde's "unknown field `x`, expected one of ..." into a suggestion.
pub fn explain(error: &toml::de::Error) -> Failure {
    let message = error.message().trim();
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.starts_with("unknown "), quoted.next()) {
        (true, Some(name)) => {
            let noun = if message.starts_with("unknown field") { "key" } else { "value" };
            Failure::new(format!("`{name}` is not a known {noun}"), suggest::remedy(name, quoted))
        }
        _ => Failure::new(message, "Correct it; docs/configuration.md has the format."),
    }
}
