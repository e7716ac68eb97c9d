//! What must hold of our own parsers for any bytes. `scripts/fuzz` searches for bytes that break it, and the test
//! here replays those in `fuzz/seeds`.

#![allow(clippy::unwrap_used, reason = "a panic is how a finding is reported")]

mod plans;
mod wires;

use std::path::Path as FilePath;

use diffwarden_config::{ConfigFile, Role, Selector};
use diffwarden_core::diff::{Alignments, diff};
use diffwarden_core::path::{Locator, Naming, Path};
use diffwarden_core::plan::Plan;
use diffwarden_core::value::Value;
use diffwarden_run::steering::{ValueEdit, rewrite};

pub use self::plans::{framing, saved_plan};
pub use self::wires::wire;

const OLD: &str = r#"{"a": [{"name": "x", "n": 1}, {"name": "y", "n": [2]}], "b": {"c": ["p", "q"], "tags": {"k": 0}},
    "s": {"$secret": {"k": "hunter2"}}, "one": [{"n": 1}]}"#;
const NEW: &str = r#"{"a": [{"name": "y", "n": 3}, {"name": "z"}], "b": {"c": ["q", "r", "p"], "tags": null},
    "s": {"$secret": {"k": "hunter3"}}, "one": [{"n": {"$unknown": true}}], "u": {"$unknown": true}}"#;

/// A path prints as it parses, finds only places that can be found again, and edits without showing a secret.
pub fn path(bytes: &[u8]) {
    let Some(path) = str::from_utf8(bytes).ok().and_then(|text| text.parse::<Path>().ok()) else { return };
    let spells_the_secret = path.to_string().to_lowercase().contains("hunter");
    assert_eq!(path.to_string().parse::<Path>().unwrap().to_string(), path.to_string());
    let [old, new] = [OLD, NEW].map(|json| Value::from_strict_json(json).unwrap().with_markers_read());
    let alignments = Alignments::default();
    let locator = Locator::new(&old, &new, &alignments);
    for site in locator.find(&path).iter().filter(|site| !site.concealed) {
        let again = locator.find(&site.path.to_string().parse().unwrap());
        assert!(again.iter().any(|other| (other.old, other.new) == (site.old, site.new)), "{}", site.path);
    }
    for edit in [ValueEdit::Keep(path.clone()), ValueEdit::Set(path, 7.into())] {
        let edited = rewrite(&old, &new, &[edit], Naming::Snake);
        assert!(spells_the_secret || !format!("{edited} {:?}", diff(&old, &edited, &alignments)).contains("hunter"));
    }
}

/// A configuration's selectors are refused, or answer for a change whose address is the first line.
pub fn selector(bytes: &[u8]) {
    let Some((address, text)) = str::from_utf8(bytes).ok().and_then(|text| text.split_once('\n')) else { return };
    let Ok(file) = ConfigFile::parse(text.to_owned(), FilePath::new("fuzzed"), Role::Repository) else { return };
    let (address, plan) = (Value::from(address), |json: String| diffwarden_formats::one_plan(json.as_bytes()).unwrap());
    let change = format!(r#"{{"address": {address}, "type": {address}, "before": {OLD}, "after": {NEW}}}"#);
    let plan: Plan = plan(format!(r#"{{"diffwarden_changes": 1, "changes": [{change}]}}"#));
    for selector in
        file.contents.policies.values().filter_map(|table| Selector::new(table.get_ref().select.clone()).ok())
    {
        selector.accepts_type(&plan[0].type_name);
        selector.accepts_address(&plan, 0);
        selector.accepts_values(&plan, 0, plan.view(0));
        selector.accepts_variables(&file.contents.vars);
    }
}

#[test]
fn every_seed_and_every_finding_passes() {
    type Check = fn(&[u8]);
    let targets: [(&str, Check); 5] =
        [("path", path), ("selector", selector), ("framing", framing), ("wire", wire), ("saved_plan", saved_plan)];
    for (name, check) in targets {
        let folder = format!("{}/seeds/{name}", std::env::var("CARGO_MANIFEST_DIR").unwrap());
        for seed in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let bytes = std::fs::read(&seed).unwrap();
            assert!(std::panic::catch_unwind(|| check(&bytes)).is_ok(), "{}", seed.display());
        }
    }
}
