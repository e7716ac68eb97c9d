//! What `opa inspect` says of a bundle: its packages, and its METADATA comments.

use std::collections::BTreeMap;

use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::bundle::Source;
use crate::diagnostic::{split_at_file, unreadable_answer};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// By the package's path as Rego writes it, such as `data.a["b-c"]`.
    namespaces: BTreeMap<String, Json>,
    pub annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
pub struct Annotation {
    #[serde(rename = "annotations")]
    fields: Json,
    /// That of the rule or the package.
    location: Location,
    path: Vec<Term>,
}

#[derive(Deserialize)]
struct Location {
    file: String,
    row: usize,
}

#[derive(Deserialize)]
pub struct Term {
    value: Json,
}

/// The keys of a reference, after `data`.
pub fn keys(reference: &[Term]) -> Vec<String> {
    reference.iter().skip(1).map_while(|term| term.value.as_str()).map(str::to_owned).collect()
}

impl Outline {
    /// Refuses a schema that OPA would read a file for. Its capabilities only keep it off the network.
    pub fn read(inspected: &[u8], modules: &[Source]) -> Result<Self> {
        let outline: Self = serde_json::from_slice(inspected).map_err(|_| unreadable_answer("inspect"))?;
        let Some(annotation) = outline.annotations.iter().find(|one| leads_outside(&one.fields["schemas"])) else {
            return Ok(outline);
        };
        let name = annotation.place().and_then(|(file, _)| modules.get(file)).map_or("", |module| &module.name);
        let cause = "a schema in its METADATA refers to another file or a URL";
        Err(Failure::new(cause, "Write the schema out, or remove it.")
            .at(format!("{name}:{}", annotation.location.row)))
    }

    /// The keys of each package.
    pub fn packages(&self) -> Result<Vec<Vec<String>>> {
        let packages = self.namespaces.keys().map(|path| package_keys(path));
        packages.collect::<Option<_>>().ok_or_else(|| unreadable_answer("inspect"))
    }
}

fn package_keys(path: &str) -> Option<Vec<String>> {
    let (mut keys, mut rest) = (Vec::new(), path.strip_prefix("data")?);
    while !rest.is_empty() {
        if let Some(dotted) = rest.strip_prefix('.') {
            let (key, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            keys.push(key.to_owned());
            rest = after;
        } else {
            let quoted = rest.strip_prefix('[')?;
            let mut texts = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
            keys.push(texts.next()?.ok()?);
            rest = quoted[texts.byte_offset()..].strip_prefix(']')?;
        }
    }
    Some(keys)
}

fn leads_outside(schema: &Json) -> bool {
    let is_outside = |key: &str, text: &str| match key {
        "$ref" => !text.starts_with('#'),
        // These set the base of the references.
        "$id" | "id" => text.to_ascii_lowercase().starts_with("file:"),
        _ => false,
    };
    match schema {
        Json::Array(items) => items.iter().any(leads_outside),
        Json::Object(fields) => fields
            .iter()
            .any(|(key, value)| value.as_str().map_or_else(|| leads_outside(value), |text| is_outside(key, text))),
        _ => false,
    }
}

impl Annotation {
    /// The number of its file, and the line of what it describes.
    pub fn place(&self) -> Option<(usize, usize)> {
        split_at_file(&self.location.file).map(|(_, file, _)| (file, self.location.row))
    }

    pub fn describes(&self, scope: &str, path: &[String]) -> bool {
        self.fields["scope"] == scope && keys(&self.path) == path
    }

    pub fn id(&self) -> Option<String> {
        match &self.fields["custom"]["id"] {
            Json::String(id) => Some(id.trim().to_owned()).filter(|id| !id.is_empty()),
            Json::Number(id) => Some(id.to_string()),
            _ => None,
        }
    }

    pub fn title(&self) -> Option<&str> {
        self.fields["title"].as_str().or(self.fields["description"].as_str())
    }
}

#[test]
fn a_package_may_have_quoted_keys() {
    assert_eq!(package_keys(r#"data.a["b.]\"c"].d"#).unwrap(), ["a", "b.]\"c", "d"]);
}
