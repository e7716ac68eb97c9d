//! `diffwarden.toml`, as written. `docs/reference/configuration.md` is its manual.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use diffwarden_core::suggest;
use diffwarden_support::failure::{At, Failure, Result, in_plain_words};
use diffwarden_support::files;
use serde::Deserialize;
use toml::{Spanned, Table};

use super::grants::GrantEntry;
use super::org::OrgTable;
use super::table::PolicyTable;
use super::waiver::WaiverTable;

pub(super) const LARGEST_FILE: u64 = 16 * files::MIB;
pub const FILE_NAME: &str = "diffwarden.toml";

type Rules = Vec<Spanned<Table>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    format: Option<u32>,
    pub name: Option<String>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub offline: bool,
    pub notes: Option<bool>,
    pub fail_on: Option<FailOn>,
    pub components: Vec<PathBuf>,
    pub vars: BTreeMap<String, String>,
    pub aws: Option<AwsSettings>,
    pub packs: BTreeMap<String, PackEntry>,
    pub trusted_keys: Vec<Spanned<String>>,
    pub waivers: Vec<Spanned<WaiverTable>>,
    pub org: OrgTable,
    pub policies: BTreeMap<String, Spanned<PolicyTable>>,
    ignore: Rules,
    #[serde(rename = "ride-along")]
    ride_along: Rules,
    unordered: Rules,
    #[serde(rename = "replace-on")]
    replace_on: Rules,
    #[serde(rename = "carry-over")]
    carry_over: Rules,
    replace: Rules,
    protect: Rules,
    retain: Rules,
    r#move: Rules,
    veto: Rules,
    warn: Rules,
    set: Rules,
    limit: Rules,
    pub(super) rego: Rules,
    /// Rules of policies that are not built in. Each names its `policy`.
    rules: Rules,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackEntry {
    pub source: String,
    /// A glob that the pack's own version must match.
    pub version: Option<String>,
    /// The most that the pack's policies may be granted.
    #[serde(default)]
    pub grants: Vec<GrantEntry>,
    /// For the pack's own cases, which make no lookups. No file can say it.
    #[serde(skip)]
    pub has_every_grant: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AwsSettings {
    /// By account id.
    pub accounts: BTreeMap<String, AwsAccount>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AwsAccount {
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub external_id: Option<String>,
}

/// The mildest finding that fails `check`. The strictest comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailOn {
    Warn,
    #[default]
    Steer,
    Veto,
}

/// Three kinds of file share the format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Repository,
    Org,
    Pack,
}

impl Role {
    /// Where a top-level key belongs, if not in this kind of file.
    fn home_of(self, key: &str) -> Option<&'static str> {
        match key {
            "name" | "version" | "description" if self != Self::Pack => Some("a pack's pack.toml"),
            "org" if self != Self::Org => Some("the org's configuration, which --org names"),
            "offline" | "notes" | "fail_on" | "vars" | "aws" | "waivers" if self == Self::Pack => {
                Some("the configuration that uses the pack")
            }
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct ConfigFile {
    pub path: Option<PathBuf>,
    pub contents: Contents,
    pub role: Role,
    /// The floor under this file.
    pub org: Option<Box<ConfigFile>>,
    /// For a built pack's manifest: the files that its paths lead to.
    pub(super) packed: Option<BTreeMap<String, Vec<u8>>>,
    /// It comes from a record, and may name policies that were left out of that.
    pub(super) is_recorded: bool,
    pub(super) text: Arc<str>,
    line_ends: OnceLock<Vec<usize>>,
}

impl ConfigFile {
    /// Reads the given file, or the nearest one from `folder` upwards, or else nothing.
    pub fn find(given: Option<&Path>, folder: &Path) -> Result<Self> {
        let absolute = folder.canonicalize().unwrap_or_default();
        let nearest =
            || absolute.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.symlink_metadata().is_ok());
        let Some(path) = given.map(Path::to_owned).or_else(nearest) else { return Ok(Self::default()) };
        Self::read(&path, Role::Repository)
    }

    pub fn read(path: &Path, role: Role) -> Result<Self> {
        Self::parse(files::read_text(path, LARGEST_FILE)?, path, role)
    }

    pub fn parse(text: String, path: &Path, role: Role) -> Result<Self> {
        if text.len() as u64 > LARGEST_FILE {
            return Err(files::too_large(LARGEST_FILE).at(path.display()));
        }
        let mut file = Self { text: text.into(), path: Some(path.to_owned()), role, ..Self::default() };
        let keys: BTreeMap<Spanned<String>, toml::Value> = toml::from_str(&file.text).unwrap_or_default();
        check_format(keys.get("format")).at(file.place(0))?;
        // A failed download leaves such a file, and it would take the whole floor away.
        if role == Role::Org && file.text.trim().is_empty() {
            let remedy = "Fetch it again. An org with no rules yet writes `format = 1`.";
            return Err(Failure::new("the org's configuration is empty", remedy).at(file.name()));
        }
        if let Some((key, home)) = keys.keys().find_map(|key| Some((key, role.home_of(key.get_ref())?))) {
            return Err(Failure::new(format!("`{key}` has no meaning in this file"), format!("It belongs in {home}."))
                .at(file.place(key.span().start)));
        }
        file.contents = toml::from_str(&file.text)
            .map_err(|error| explain(&error).at(file.place(error.span().map_or(0, |span| span.start))))?;
        Ok(file)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn name(&self) -> String {
        shown(self.path.as_deref().unwrap_or(Path::new(FILE_NAME)))
    }

    /// The file and line of a byte offset.
    pub fn place(&self, offset: usize) -> String {
        let line_ends = self.line_ends.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at).collect());
        let line = line_ends.partition_point(|&end| end < offset) + 1;
        format!("{}:{line}", self.name())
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
            ("replace", &contents.replace),
            ("protect", &contents.protect),
            ("retain", &contents.retain),
            ("move", &contents.r#move),
            ("veto", &contents.veto),
            ("warn", &contents.warn),
            ("set", &contents.set),
            ("limit", &contents.limit),
            ("rego", &contents.rego),
        ];
        let builtin =
            builtin.into_iter().flat_map(|(policy, tables)| tables.iter().map(move |table| (Some(policy), table)));
        builtin.chain(contents.rules.iter().map(|table| (None, table)))
    }
}

/// A path from the working folder if it is inside that, so that reports do not differ by machine.
pub(super) fn shown(path: &Path) -> String {
    let relative = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    relative.unwrap_or(path).display().to_string()
}

/// Equal for two paths to one file.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Check a file's `format` before the rest, since a newer format may have keys that we do not know.
pub fn check_format(format: Option<&toml::Value>) -> Result<()> {
    let Some(version) = format.and_then(toml::Value::as_integer).filter(|&version| version != 1) else { return Ok(()) };
    Err(Failure::new(format!("it is format {version}, and this diffwarden reads format 1"), "Upgrade diffwarden."))
}

pub fn explain(error: &toml::de::Error) -> Failure {
    explain_toml(error, &[], "Correct it; docs/reference/configuration.md has the format.")
}

/// Turns serde's "unknown field `x`, expected one of ..." into a suggestion.
/// `siblings` are keys that may stand beside those that the error lists.
pub fn explain_toml(error: &toml::de::Error, siblings: &[&str], remedy: &str) -> Failure {
    let message = error.message().trim();
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.starts_with("unknown "), quoted.next()) {
        (true, Some(name)) if message.starts_with("unknown field") => {
            let known = quoted.chain(siblings.iter().copied());
            Failure::new(format!("`{name}` is not a known key"), suggest::remedy(name, known))
        }
        (true, Some(name)) => Failure::new(format!("`{name}` is not a known value"), suggest::remedy(name, quoted)),
        // Text that was copied from a page looks right, and is not.
        _ if error.to_string().contains(['\u{a0}', '\u{200b}', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) => {
            Failure::new(message, "Type the line again: it holds an invisible space or a typographic quote.")
        }
        _ => Failure::new(in_plain_words(message), remedy),
    }
}
