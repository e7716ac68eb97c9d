//! A decision as an edit of the values on an engine's wire.

use diffwarden_core::decision::Decision;
use diffwarden_core::diff::Alignments;
use diffwarden_core::path::{Locator, Naming, Path, Step};
use diffwarden_core::steer::{Edit, Editor, with_old_secrets};
use diffwarden_core::value::Value;
use diffwarden_formats::saved_plan::with_markers;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ValueEdit {
    Keep(#[serde(deserialize_with = "read_exact")] Path),
    Set(#[serde(deserialize_with = "read_exact")] Path, #[serde(with = "with_markers")] Value),
}

fn read_exact<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Path, D::Error> {
    Path::deserialize(deserializer).map(exact_path)
}

impl ValueEdit {
    pub fn of(decision: &Decision) -> Option<Self> {
        let path = decision.path.clone().filter(|_| decision.kind.edits())?;
        Some(match &decision.value {
            Some(value) => Self::Set(path, value.clone()),
            None => Self::Keep(path),
        })
    }

    pub fn path(&self) -> &Path {
        let (Self::Keep(path) | Self::Set(path, _)) = self;
        path
    }
}

/// A located path that was read from text. Its keys are exact, though they are written like names.
pub fn exact_path(read: Path) -> Path {
    let exact = |step| if let Step::Name(key) = step { Step::Key(key) } else { step };
    Path(read.0.into_iter().map(exact).collect())
}

/// An object with only the attributes that `keep` picks.
pub fn only_attributes(object: &Value, keep: impl Fn(&str, &Value) -> bool) -> Value {
    let kept = object.entries().iter().filter(|(name, value)| keep(name, value));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// `new` with the edits made. A path that is not there is left out; the check of the next plan catches that.
pub fn rewrite(old: &Value, new: &Value, edits: &[ValueEdit], naming: Naming) -> Value {
    let alignments = Alignments::default();
    let locator = Locator::new(old, new, &alignments).creating(naming);
    let mut located = Vec::new();
    for rewrite in edits {
        for site in locator.find(rewrite.path()).into_iter().filter(|site| !site.concealed) {
            match rewrite {
                ValueEdit::Keep(_) => located.push((site.path, None)),
                ValueEdit::Set(_, value) => {
                    located.extend(with_old_secrets(value, site.old).map(|value| (site.path, Some(value))))
                }
            }
        }
    }
    let mut editor = Editor::default();
    located.iter().for_each(|(path, value)| editor.add(path, value.as_ref().map_or(Edit::Keep, Edit::Set)));
    editor.apply(old, new)
}
