//! A rule's table holds its name, its selectors and its settings side by side.

use std::collections::BTreeMap;

use diffwarden_support::failure::{Failure, Result};
use time::Date;
use toml::Table;

use super::file::explain;
use super::selector::SelectorTable;
use super::table::PolicyTable;
use super::waiver::date;

const NAME_KEYS: [&str; 2] = ["name", "policy"];

pub struct Rule {
    pub name: Option<String>,
    /// The last day, in UTC, on which it is in force.
    pub expires: Option<Date>,
    pub table: PolicyTable,
}

impl Rule {
    /// The keys that are not the policy's settings.
    pub fn own_keys() -> Vec<&'static str> {
        [&NAME_KEYS[..], &PolicyTable::KEYS, &SelectorTable::KEYS, &["expires"]].concat()
    }

    /// `schema` is that of the policy's settings.
    pub fn new(written: &Table, schema: &serde_json::Value) -> Result<Self> {
        let mut settings = written.clone();
        // A policy may declare a setting with one of these names. Its rules then do not have that key.
        let is_setting = |key: &str| {
            matches!(key, "if" | "unknown" | "expires" | "enforce_from") && !schema["properties"][key].is_null()
        };
        let mut take = |keys: &[&str]| -> Table {
            keys.iter().filter(|key| !is_setting(key)).filter_map(|key| settings.remove_entry(*key)).collect()
        };
        let no_date = || Failure::new("the rule's `expires` is not a date", "Write it like `expires = 2031-01-31`.");
        let expires = take(&["expires"]).get("expires").map(|written| date(written).ok_or_else(no_date)).transpose()?;
        let (mut table, select, names) = (take(&PolicyTable::KEYS), take(&SelectorTable::KEYS), take(&NAME_KEYS));
        let mut names: BTreeMap<String, String> = names.try_into().map_err(|error| explain(&error))?;
        table.extend([("select".to_owned(), select.into()), ("settings".to_owned(), settings.into())]);
        let table = table.try_into().map_err(|error| explain(&error))?;
        // `/` would pass for a pack's policy, `=` ends a name in `--skip`, and `::` starts a command in a CI log.
        if let Some(name) = names.get("name").filter(|name| name.trim().is_empty() || name.contains(['/', '=', ':'])) {
            return Err(Failure::new(
                format!("`{name}` is no name for a rule"),
                "Give one that is not blank, and has no `/`, `=` or `:`.",
            ));
        }
        Ok(Self { name: names.remove("name"), expires, table })
    }
}
