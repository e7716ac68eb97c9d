//! Finds what may be a secret in the code and its variables, which the engine does not mark.

use diffwarden_core::path::{Path, Step};
use diffwarden_core::plan::{Change, Plan};
use diffwarden_core::steer::{Edit, Editor};
use diffwarden_core::value::{Text, Value};
use foldhash::HashSet;

use super::address::{Segment, segments};
use super::providers::PUBLIC_SETTINGS;
use crate::redaction::SHORTEST_SOUGHT;

/// A plan that does not reach the resource has only these to show that a value is a credential.
const CREDENTIALS: [&str; 4] = ["password", "secret", "token", "private_key"];

/// The code's texts for credentials that no object shows, since the plan does not reach their resource.
pub(super) fn unseen_credentials(plan: &Plan, code: &Value) -> Vec<Text> {
    let mut texts = HashSet::default();
    code.visit(|node| {
        let arguments = node.field("expressions").entries().iter();
        let named =
            arguments.filter(|(name, _)| CREDENTIALS.iter().any(|word| name.ends_with(word)) || name.ends_with("_wo"));
        texts.extend(named.filter_map(|(_, one)| one.get("constant_value")?.as_str().map(Text::from)));
    });
    remove_shown(&mut texts, objects(plan));
    texts.into_iter().filter(|text| !text.is_empty()).collect()
}

/// Takes out the texts that one of the objects has. Objects are parsed only while some text is left.
pub(super) fn remove_shown<'a>(texts: &mut HashSet<Text>, mut objects: impl Iterator<Item = &'a Value>) {
    while !texts.is_empty()
        && let Some(object) = objects.next()
    {
        object.visit(|part| part.as_str().into_iter().for_each(|text| _ = texts.remove(text)));
    }
}

fn objects(plan: &Plan) -> impl Iterator<Item = &Value> {
    plan.changes().map(Change::body).flat_map(|body| [&body.before, &body.after])
}

/// Marks the code's texts that no object shows, such as a write-only password, and the variables that give those.
pub fn with_unseen_texts_marked(plan: &Plan, document: &Value) -> Value {
    let (mut public, mut secret_attributes) = (Public::default(), HashSet::default());
    for side in objects(plan) {
        add_public(side, &mut public);
        secret_attributes
            .extend(side.entries().iter().filter(|(_, value)| value.holds_secret()).map(|(name, _)| name.as_str()));
    }
    let hides = |key: &str| {
        matches!(key, "provider_config" | "provisioners")
            || key.ends_with("_wo")
            || secret_attributes.contains(key)
            || CREDENTIALS.iter().any(|word| key.contains(word))
    };
    let mut hidden = HashSet::default();
    add_hidden_variables(document.field("configuration"), false, &hides, &mut hidden);
    let variables = document.field("variables").map_entries(|name, variable| {
        let is_hidden = hidden.contains(name.as_str()) || hides(name);
        variable.map_children(|value| marked(value, is_hidden, &public))
    });
    // Otherwise a rule would take a variable's stand-in for its value.
    let declared_sensitive = |code: Value| {
        let secret = variables.entries().iter().filter(|(_, variable)| variable.holds_secret());
        let flag =
            |name: &str| Path(["root_module", "variables", name, "sensitive"].map(|key| Step::Key(key.into())).into());
        let paths: Vec<Path> = secret.map(|(name, _)| flag(name)).collect();
        let mut editor = Editor::default();
        paths.iter().for_each(|path| editor.add(path, Edit::Set(&Value::Bool(true))));
        editor.apply(&Value::Null, &code)
    };
    let is_secret = |path: &Value| path.any(&mut |step| step.as_str().is_some_and(|key| public.is_secret_key(key)));
    // The messages of checks may quote anything.
    document.with([("checks", None)]).map_entries(|key, section| match key.as_str() {
        "configuration" => declared_sensitive(marked(section, false, &public)),
        "variables" => variables.clone(),
        "planned_values" | "prior_state" => without_secret_types(section),
        "relevant_attributes" => section.items().iter().filter(|one| !is_secret(one)).cloned().collect(),
        _ => section.clone(),
    })
}

/// The type of a secret output lists its keys.
fn without_secret_types(section: &Value) -> Value {
    let output = |output: &Value| match output.get("sensitive") {
        Some(Value::Bool(true)) => output.with([("type", None)]),
        _ => output.clone(),
    };
    section.map_entries(|key, part| match key.as_str() {
        "values" => without_secret_types(part),
        "outputs" => part.map_children(output),
        _ => part.clone(),
    })
}

/// What the plan's objects show to everyone.
#[derive(Default)]
struct Public<'a> {
    scalars: HashSet<&'a Value>,
    keys: HashSet<&'a str>,
    /// The keys inside their secrets.
    secret_keys: HashSet<Text>,
}

impl Public<'_> {
    fn is_secret_key(&self, key: &str) -> bool {
        self.secret_keys.contains(key) && !self.keys.contains(key)
    }

    /// Whether a reference leads into a secret. The engine lists it without its last steps too.
    fn names_a_secret_key(&self, reference: &Value) -> bool {
        let text = reference.as_str().unwrap_or_default();
        let is_secret = |step: Segment<'_>| self.is_secret_key(step.key.trim_matches(['[', '"', ']']));
        ((text.starts_with("var.") || text.starts_with("local.")) && text.contains("[\""))
            || segments(text).skip(2).any(|step| self.is_secret_key(step.name) || is_secret(step))
    }
}

fn add_public<'a>(value: &'a Value, public: &mut Public<'a>) {
    public.scalars.extend(matches!(value, Value::Text(_) | Value::Number(_)).then_some(value));
    public.keys.extend(value.entries().iter().map(|(key, _)| key.as_str()));
    if let Value::Secret(_) = value {
        value.revealed().visit(|part| public.secret_keys.extend(part.entries().iter().map(|(key, _)| key.clone())));
    }
    value.children().for_each(|part| add_public(part, public));
}

fn marked(node: &Value, is_constant: bool, public: &Public<'_>) -> Value {
    let field = |key: &Text, part: &Value| {
        // A module's address may have a password in it.
        let has_credential = key == "source" && part.as_str().is_some_and(|source| source.contains(['@', '?']));
        match key.as_str() {
            _ if is_constant => marked(part, true, public),
            name if PUBLIC_SETTINGS.contains(&name) => part.clone(),
            "references" => part.items().iter().filter(|one| !public.names_a_secret_key(one)).cloned().collect(),
            name => marked(part, matches!(name, "constant_value" | "default") || has_credential, public),
        }
    };
    let is_unseen = || match node {
        Value::Text(_) => !public.scalars.contains(node),
        // Small numbers are counts.
        Value::Number(_) => node.to_string().len() >= SHORTEST_SOUGHT && !public.scalars.contains(node),
        _ => node.entries().keys().iter().any(|key| !public.keys.contains(key.as_str())),
    };
    match node {
        _ if is_constant && is_unseen() => node.clone().into_secret(),
        Value::Map(_) => node.map_entries(field),
        _ => node.map_children(|item| marked(item, is_constant, public)),
    }
}

fn add_hidden_variables<'a>(
    node: &'a Value,
    is_hidden: bool,
    hides: &dyn Fn(&str) -> bool,
    found: &mut HashSet<&'a str>,
) {
    found.extend(
        node.as_str().filter(|_| is_hidden).and_then(|text| text.strip_prefix("var.")?.split(['.', '[']).next()),
    );
    node.items().iter().for_each(|item| add_hidden_variables(item, is_hidden, hides, found));
    for (key, part) in node.entries().iter().filter(|(key, _)| !PUBLIC_SETTINGS.contains(&key.as_str())) {
        add_hidden_variables(part, is_hidden || hides(key), hides, found);
    }
}
