//! The Rego of one table, ready to be asked about plans.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use serde_json::{Value as Json, json};

use crate::bundle::{Bundle, CONFINED, Sources};
use crate::messages::{self, EXCEPTION, Message};
use crate::opa::LONGEST_RUN;
use crate::rules::{Rule, Rules, reference};
use crate::text;

pub struct Program {
    bundle: Bundle,
    rules: Rules,
    /// The keys under which the plan lies in `input`.
    nesting: Vec<String>,
    sections: BTreeSet<String>,
    reads_only_sections: bool,
    pub reads_the_clock: bool,
    reads_every_attribute: bool,
    definitions_on_deletes: Vec<String>,
    /// The SHA-256 of its files.
    pub digest: String,
}

pub struct Question<'a> {
    /// JSON.
    pub plan: &'a str,
    /// What the plan was read from.
    pub file: Option<&'a Path>,
    /// In RFC 3339, for a program that reads the clock.
    pub now: Option<&'a str>,
}

/// Its texts may hold the plan's secrets, and so may a failure's.
pub struct Answer {
    pub messages: BTreeSet<Message>,
    /// What `print` wrote. It is one text, since a secret may run over several lines.
    pub printed: String,
}

impl Program {
    /// `namespaces` are globs over the packages whose rules count, or None for all.
    pub fn load(sources: &Sources, namespaces: Option<&[String]>, nesting: Vec<String>) -> Result<Self> {
        let (mut bundle, outline) = Bundle::new(sources)?;
        let rules = Rules::find(&mut bundle, &outline, namespaces)?;
        let (sections, reads_only_sections) = text::sections(&sources.modules, &nesting);
        let texts: Vec<&str> = sources.modules.iter().chain(&sources.documents).map(|file| &*file.text).collect();
        let digest = files::sha256(json!(texts).to_string().as_bytes());
        let reads_the_clock = text::reads_the_clock(&sources.modules);
        let definitions_on_deletes = text::definitions_on_deletes(&sources.modules);
        let reads_every_attribute = text::reads_every_attribute(&sources.modules);
        Ok(Self {
            bundle,
            rules,
            nesting,
            sections,
            reads_only_sections,
            reads_the_clock,
            reads_every_attribute,
            definitions_on_deletes,
            digest,
        })
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules.named
    }

    pub fn opa_version(&self) -> &str {
        &self.bundle.opa.version
    }

    /// The only top-level keys of the plan that it can read. Empty if it needs the whole plan.
    pub fn sections(&self) -> Vec<String> {
        self.sections.iter().filter(|_| self.reads_only_sections).cloned().collect()
    }

    pub fn names_section(&self, key: &str) -> bool {
        self.sections.contains(key)
    }

    /// Whether its files or its data name a field, after a dot or in quotes.
    pub fn names_field(&self, field: &str) -> bool {
        self.texts().any(|text| text::names_field(text, field))
    }

    /// Whether it may read an attribute of an object, or with None the object as a whole.
    pub fn may_read(&self, attribute: Option<&str>) -> bool {
        self.reads_every_attribute || attribute.is_none_or(|name| self.names_field(name))
    }

    /// Whether one definition both names a field and asks for a delete.
    pub fn ties_to_a_delete(&self, field: &str) -> bool {
        self.definitions_on_deletes.iter().any(|text| text::names_field(text, field))
    }

    /// What a message can hold that comes from the policy itself, and not from a plan.
    pub fn own_texts(&self) -> impl Iterator<Item = &str> {
        self.texts().flat_map(text::pieces)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.bundle.modules.iter().map(|module| &*module.text).chain([&*self.bundle.data])
    }

    pub fn evaluate(&self, question: &Question<'_>) -> Result<Answer> {
        let mut heads: BTreeMap<&[String], Vec<&str>> = BTreeMap::new();
        for entry in &self.rules.entries {
            let of_package = heads.entry(&entry.package).or_insert_with(|| vec![EXCEPTION]);
            of_package.extend(entry.copies.iter().map(|(copy, _)| copy.as_str()).chain([entry.head.as_str()]));
        }
        let (query, timeout) = (query(&heads, question), format!("--timeout={}s", LONGEST_RUN.as_secs()));
        let opening: String = self.nesting.iter().map(|key| format!("{{{}:", json!(key))).collect();
        let output = self.bundle.ask(
            &self.bundle.lay_out()?,
            &[&["eval", "--format=json", "--stdin-input", &timeout], &CONFINED[..], &[&query]].concat(),
            &[&opening, question.plan, &"}".repeat(self.nesting.len())],
        )?;

        // For an undefined query, OPA prints `{}` and exits 0.
        let answer: Json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let found = answer["result"][0]["bindings"]["found"].as_array().filter(|found| found.len() == heads.len());
        let found = found.ok_or_else(|| {
            Failure::new("opa gave no answer", "If the facts are recorded, check that `now` is an RFC 3339 time.")
        })?;
        let packages: BTreeMap<&[String], &Json> = heads.into_keys().zip(found).collect();
        let entries = self.rules.entries.iter().filter_map(|entry| Some((entry, *packages.get(&*entry.package)?)));
        Ok(Answer {
            messages: entries.flat_map(|(entry, package)| messages::of_entry(entry, package)).collect(),
            printed: output.stderr,
        })
    }
}

/// Binds `found` to a list with an object for each package, which has each rule's value in a list, or an empty list
/// for a rule that is undefined.
fn query(heads: &BTreeMap<&[String], Vec<&str>>, question: &Question<'_>) -> String {
    let of_package = |(package, heads): (&&[String], &Vec<&str>)| {
        let rule = |head: &&str| format!("{}: [value | value := {}]", json!(head), reference(package, head));
        format!("{{{}}}", heads.iter().map(rule).collect::<Vec<_>>().join(", "))
    };
    let packages = heads.iter().map(of_package).collect::<Vec<_>>().join(", ");
    let file = absolute(question.file.unwrap_or(Path::new("-")));
    let (name, folder) = (file.file_name().unwrap_or_default(), file.parent().unwrap_or(&file));
    let file = json!({"name": name.to_string_lossy(), "dir": folder.to_string_lossy()});
    let found = format!("found := [{packages}] with data.conftest.file as {file}");
    match question.now {
        Some(now) => format!("now := time.parse_rfc3339_ns({}); {found} with time.now_ns as now", json!(now)),
        None => found,
    }
}

/// As conftest makes it: with no `..`, and without following links.
fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        if part == Component::ParentDir { _ = clean.pop() } else { clean.push(part) }
    }
    clean
}
