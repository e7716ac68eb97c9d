//! Checks the rows of the noise tables against the providers' schemas.
//!
//! The policies' own tests build their input from each row, so they pass a row about an attribute that does not exist.

use std::fs;

use serde::Deserialize;
use toml::{Spanned, Table};

use crate::schemas::{Schemas, Shape};
use crate::{Result, read};

const FOLDER: &str = "policies/noise";

#[derive(Deserialize)]
struct File {
    rules: Vec<Spanned<Row>>,
}

/// The keys of an `equivalent` or `owned` rule that say something about a schema.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    types: Vec<String>,
    paths: Vec<String>,
    #[serde(rename = "as", alias = "keep")]
    kind: String,
    hash: Option<String>,
    by: Option<String>,
    when: Table,
    unless: Table,
    min: Option<String>,
    max: Option<String>,
    owner: Option<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    r#type: String,
    path: String,
    equals: String,
    when: Table,
    unless: Table,
}

pub fn check_tables(schemas: &Schemas) -> Result<()> {
    let mut files = fs::read_dir(FOLDER)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    let mut lines = String::new();
    for path in files {
        let faults = faults(schemas, &String::from_utf8(read(&path)?)?);
        let faults = faults.map_err(|error| format!("{}: {error}", path.display()))?;
        lines.extend(faults.iter().map(|fault| format!("\n{}:{fault}", path.display())));
    }
    if !lines.is_empty() {
        return Err(format!("these rows do not fit the providers' schemas. Mend or delete them.{lines}").into());
    }
    Ok(())
}

/// What is false in a table, each as `LINE: CAUSE`.
fn faults(schemas: &Schemas, text: &str) -> Result<Vec<String>> {
    let rules = toml::from_str::<File>(text)?.rules;
    let faults =
        rules.iter().flat_map(|row| row.get_ref().faults(schemas).into_iter().map(|fault| (row.span(), fault)));
    Ok(faults.map(|(span, fault)| format!("{}: {fault}", text[..span.start].matches('\n').count() + 1)).collect())
}

impl Row {
    fn faults(&self, schemas: &Schemas) -> Vec<String> {
        let mut faults = Vec::new();
        for type_name in &self.types {
            for path in &self.paths {
                let fault = fault(schemas, type_name, std::slice::from_ref(path), Some(&self.kind));
                faults.extend(fault.or_else(|| self.evidence_fault(schemas, type_name, path)));
            }
        }
        if let Some(owner) = &self.owner {
            let paths = owner.when.keys().chain(owner.unless.keys()).chain(self.bounds()).chain([&owner.path]);
            faults.extend(fault(schemas, &owner.r#type, &paths.cloned().collect::<Vec<_>>(), None));
        }
        faults.dedup();
        faults
    }

    /// Checks the other attributes that the row reads in the resource itself.
    fn evidence_fault(&self, schemas: &Schemas, type_name: &str, path: &str) -> Option<String> {
        let conditions = self.when.keys().chain(self.unless.keys()).chain(&self.hash);
        let own_bounds = self.bounds().filter(|_| self.owner.is_none());
        let in_templates = self.owner.iter().flat_map(Owner::template_paths);
        let resolve = |other: &str| match (other.strip_prefix('.'), path.rsplit_once('.')) {
            (Some(name), Some((parent, _))) => format!("{parent}.{name}"),
            (name, _) => name.unwrap_or(other).to_owned(),
        };
        let paths = conditions.chain(own_bounds).map(String::as_str).chain(in_templates).map(resolve);
        let entry_name = self.by.iter().map(|field| format!("{path}[*].{field}"));
        fault(schemas, type_name, &paths.chain(entry_name).collect::<Vec<_>>(), None)
    }

    fn bounds(&self) -> impl Iterator<Item = &String> {
        self.min.iter().chain(&self.max)
    }
}

impl Owner {
    /// The paths between braces. `{.}` is a key or an entry, and no attribute.
    fn template_paths(&self) -> impl Iterator<Item = &str> {
        let templates = self.when.values().filter_map(toml::Value::as_str).chain([self.equals.as_str()]);
        let fields = templates.flat_map(|template| template.split(['{', '}']).skip(1).step_by(2));
        fields.map(|field| field.trim_end_matches("|tail")).filter(|path| *path != ".")
    }
}

/// The first of these paths that a type lacks, or where it cannot hold the kind. For a glob, one matching type will do.
fn fault(schemas: &Schemas, type_name: &str, paths: &[String], kind: Option<&str>) -> Option<String> {
    let types = schemas.matching(type_name)?;
    if types.is_empty() {
        return Some(format!("there is no type {type_name}"));
    }
    paths.iter().find_map(|path| {
        let mut found = types.iter().flat_map(|shape| shape.find(path)).peekable();
        if found.peek().is_none() {
            return Some(format!("{type_name} has no `{path}`"));
        }
        let kind = kind.filter(|kind| !found.any(|shape| can_hold(shape, kind)))?;
        Some(format!("`{path}` of {type_name} has the wrong type for `{kind}`"))
    })
}

fn can_hold(shape: &Shape, kind: &str) -> bool {
    match (kind, shape) {
        (_, Shape::Dynamic) | ("default" | "filled-default" | "unreported-default" | "computed", _) => true,
        ("count" | "size", _) => matches!(shape, Shape::Number | Shape::Text),
        ("keys" | "empty-map", _) => matches!(shape, Shape::Map(_)),
        ("entries" | "set" | "empty-list" | "unreported-list", _) => matches!(shape, Shape::List { .. }),
        ("blank-block", Shape::List { element, .. }) => matches!(**element, Shape::Object(_)),
        ("blank-block", _) => matches!(shape, Shape::Object(_)),
        // The other kinds read a text, or each text of a list.
        (_, Shape::List { element, .. }) => matches!(**element, Shape::Text),
        _ => matches!(shape, Shape::Text) && !kind.starts_with("set of "),
    }
}

#[test]
fn a_false_row_is_named_with_its_line() {
    let schemas = br#"{"provider_schemas": {"example.com/acme/acme": {"resource_schemas": {"acme_pool": {"block": {
        "attributes": {"name": {"type": "string"}, "size": {"type": "number"}},
        "block_types": {
          "disk": {"nesting_mode": "set", "block": {"attributes": {"key": {"type": "string"}}}},
          "boot": {"nesting_mode": "list", "max_items": 1, "block": {"attributes": {"key": {"type": "string"}}}}}}}}}}}"#;
    let schemas = Schemas::parse(schemas).unwrap();
    let count = "types = ['acme_pool'], paths = ['size'], keep = 'count'";
    for (row, fault) in [
        ("types = ['acme_*'], paths = ['disk[*].key', 'boot.key', '**.key'], as = 'pem'", ""),
        ("types = ['other_pool'], paths = ['anything'], as = 'pem'", ""),
        ("types = ['acme_pond'], paths = ['name'], as = 'pem'", "there is no type acme_pond"),
        ("types = ['acme_*'], paths = ['key'], as = 'pem'", "acme_* has no `key`"),
        ("types = ['acme_pool'], paths = ['disk.key'], as = 'pem'", "acme_pool has no `disk.key`"),
        ("types = ['acme_pool'], paths = ['name'], as = 'set'", "`name` of acme_pool has the wrong type for `set`"),
        ("types = ['acme_pool'], paths = ['disk'], keep = 'entries', by = 'id'", "acme_pool has no `disk[*].id`"),
        ("types = ['acme_pool'], paths = ['boot.key'], as = 'pem', when = { '.on' = 1 }", "acme_pool has no `boot.on`"),
        (&format!("{count}, max = 'most'"), "acme_pool has no `most`"),
        (&format!("{count}, owner = {{ type = 'acme_pool', path = 'to' }}"), "acme_pool has no `to`"),
        (&format!("{count}, owner = {{ type = 'other', equals = 'a/{{arn|tail}}' }}"), "acme_pool has no `arn`"),
    ] {
        let expected = if fault.is_empty() { Vec::new() } else { vec![format!("2: {fault}")] };
        assert_eq!(faults(&schemas, &format!("rules = [\n{{ {row} }}]")).unwrap(), expected, "{row}");
    }
}
