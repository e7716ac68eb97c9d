//! What a pack holds, as named entries that can be listed and compared.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::archive::{self, Pack};
use crate::merged::unnamed;

/// The settings of each entry, as they are spelt in TOML.
#[derive(Default)]
pub struct Outline(BTreeMap<String, Settings>);

type Settings = BTreeMap<String, String>;

impl Outline {
    pub fn of(pack: &Pack) -> Self {
        let mut outline = Self::default();
        outline.add(pack);
        outline
    }

    fn add(&mut self, pack: &Pack) {
        let (manifest, name) = (&pack.manifest, &pack.name);
        let mut counts = BTreeMap::<&str, usize>::new();
        for (builtin, table) in manifest.rules() {
            let text = |key| table.get_ref().get(key).and_then(Value::as_str);
            let policy = builtin.or_else(|| text("policy")).unwrap_or_default();
            let count = *counts.entry(policy).and_modify(|count| *count += 1).or_insert(1);
            let own = text("name").map_or_else(|| unnamed(policy, count), str::to_owned);
            let mut settings = settings(table.get_ref());
            settings.remove("name");
            self.0.insert(format!("[[{}]] {name}/{own}", builtin.unwrap_or("rules")), settings);
        }
        let written: Table = manifest.text().parse().unwrap_or_default();
        for (policy, table) in written.get("policies").and_then(Value::as_table).into_iter().flatten() {
            let settings = table.as_table().map(settings).unwrap_or_default();
            self.0.insert(format!("[policies] {policy}, in {name}"), settings);
        }
        let components = pack.components.iter().map(|(path, bytes)| (path, bytes));
        for (path, bytes) in components.chain(manifest.packed.iter().flatten()) {
            self.0.insert(format!("file {name}/{path}"), [("digest".to_owned(), archive::digest(bytes))].into());
        }
        for parent in &pack.parents {
            self.0.insert(format!("pack {}", parent.name), [("version".to_owned(), parent.version.clone())].into());
            self.add(parent);
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.iter().flat_map(|(entry, settings)| listed("", entry, settings)).collect()
    }

    /// What is gone, new or altered in a later version.
    pub fn changes_to(&self, later: &Self) -> Vec<String> {
        let entries: BTreeSet<&String> = self.0.keys().chain(later.0.keys()).collect();
        let lines = |entry: &String| match (self.0.get(entry), later.0.get(entry)) {
            (Some(old), Some(new)) if old != new => {
                let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
                let line = |key: &String| {
                    let [old, new] = [old, new].map(|side| side.get(key).map_or("(unset)", String::as_str));
                    (old != new).then(|| format!("      {key} = {old} -> {new}"))
                };
                [format!("  changed {entry}")].into_iter().chain(keys.into_iter().filter_map(line)).collect()
            }
            (Some(old), None) => listed("removed ", entry, old),
            (None, Some(new)) => listed("added ", entry, new),
            _ => Vec::new(),
        };
        entries.into_iter().flat_map(lines).collect()
    }
}

fn listed(verb: &str, entry: &str, settings: &Settings) -> Vec<String> {
    let settings = settings.iter().map(|(key, value)| format!("      {key} = {value}"));
    [format!("  {verb}{entry}")].into_iter().chain(settings).collect()
}

/// A nested table gives dotted keys.
fn settings(table: &Table) -> Settings {
    let flat = |(key, value): (&String, &Value)| match value.as_table().filter(|inner| !inner.is_empty()) {
        Some(inner) => settings(inner).into_iter().map(|(inner, value)| (format!("{key}.{inner}"), value)).collect(),
        None => vec![(key.clone(), value.to_string())],
    };
    table.iter().flat_map(flat).collect()
}
