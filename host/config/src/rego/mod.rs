//! A `[[rego]]` table. Each rule in its files becomes a policy of its own, named `TABLE/RULE`.

mod files;

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::grant::Permission;
use diffwarden_core::plan::Action;
use diffwarden_core::suggest;
use diffwarden_core::value::Value;
use diffwarden_rego::{Program, Sources};
use diffwarden_sandbox::{Declaration, Scope};
use diffwarden_support::failure::{At, Failure, Result};
use serde_json::json;

pub use self::files::{RegoFiles, is_rego_test};

use super::grants::{self, GrantEntry};
use super::settings;
use super::setup::{Code, MergedPolicy, TableSource};
use super::table::Level;

pub const POLICY: &str = "rego";

/// A table's files, before OPA has seen them.
#[derive(Clone, Default)]
pub struct RegoCode {
    pub sources: Arc<Sources>,
    /// Who named the Rego files.
    pub author: TableSource,
}

/// What the rules of one table share.
pub struct RegoTable {
    pub name: String,
    pub program: Program,
    /// The error for a plan that holds a secret, if the table may not see one.
    pub refusal_of_secrets: Option<Failure>,
}

#[derive(Clone)]
pub struct RegoRule {
    pub table: Arc<RegoTable>,
    /// Among the rules of the table's program.
    pub position: usize,
}

pub(super) fn declaration() -> Declaration {
    let texts = json!({"type": "array", "minItems": 1, "items": {"type": "string"}});
    let settings = json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["files"],
        "properties": {
            "files": texts,
            "data": {"type": "array", "items": {"type": "string"}},
            "namespaces": texts,
            "all_namespaces": {"type": "boolean"},
            "input": {"type": "string", "minLength": 1},
        },
    });
    Declaration {
        name: POLICY.to_owned(),
        description: "Each message of these Rego files is a veto or a warning.".to_owned(),
        types: vec!["*".to_owned()],
        actions: vec![Action::NoOp, Action::Create, Action::Update, Action::Replace, Action::Delete, Action::Forget],
        grants: Vec::new(),
        settings,
        rule: true,
        scope: Scope::Plan,
    }
}

/// Has OPA compile each table that is in use, and adds a setup for each of its rules. Returns the rules by name.
pub(super) fn add_rules(
    setups: &mut BTreeMap<String, MergedPolicy>,
    org_bound: Option<&[GrantEntry]>,
) -> Result<BTreeMap<String, RegoRule>> {
    let is_in_use = |table: &&MergedPolicy| {
        table.is_rego_table() && setups.values().any(|one| one.is_named(&table.name) && one.table.level() != Level::Off)
    };
    let mut rules = BTreeMap::new();
    for setup in setups.values().filter(is_in_use).cloned().collect::<Vec<_>>() {
        let Code::Rego(code) = &setup.code else { continue };
        let refusal_of_secrets = refusal_of_secrets(&setup, code, org_bound)?;
        let program = load(&setup, code).at(setup.place_and_name())?;
        let table = Arc::new(RegoTable { name: setup.name.clone(), program, refusal_of_secrets });
        for (position, rule) in table.program.rules().iter().enumerate() {
            let name = format!("{}/{}", setup.name, rule.name);
            let own = setups.entry(name.clone()).or_insert_with(|| setup.rego_rule(name.clone()));
            if !own.is_named(&setup.name) {
                let cause = format!("{} has a policy named `{name}` too", own.place);
                return Err(Failure::new(cause, "Rename one of them.").at(&setup.place));
            }
            own.declaration.description = rule.title.clone().unwrap_or_else(|| setup.declaration.description.clone());
            rules.insert(name, RegoRule { table: table.clone(), position });
        }
        let is_missing =
            |own: &&MergedPolicy| own.rule_of.as_ref() == Some(&setup.name) && !rules.contains_key(&own.name);
        if let Some(MergedPolicy { name, place, .. }) = setups.values().find(is_missing) {
            let remedy = suggest::remedy(name, rules.keys());
            return Err(Failure::new(format!("there is no Rego rule `{name}`"), remedy).at(place));
        }
    }
    Ok(rules)
}

fn load(setup: &MergedPolicy, code: &RegoCode) -> Result<Program> {
    let (settings, _) = settings::of(setup, &setup.declaration.settings, true)?;
    let given = |key: &str| settings.get(key).unwrap_or(&Value::Null);
    let mut namespaces: Vec<String> =
        given("namespaces").items().iter().filter_map(Value::as_str).map(str::to_owned).collect();
    namespaces.extend(namespaces.is_empty().then(|| "main".to_owned()));
    let nesting = given("input").as_str().into_iter().flat_map(|keys| keys.split('.')).map(str::to_owned).collect();
    Program::load(&code.sources, (*given("all_namespaces") != Value::Bool(true)).then_some(&namespaces), nesting)
}

/// Rego always gets real values, since a rule would pass a masked one in silence. So some tables need leave.
fn refusal_of_secrets(
    setup: &MergedPolicy,
    code: &RegoCode,
    org_bound: Option<&[GrantEntry]>,
) -> Result<Option<Failure>> {
    let (name, secrets) = (&setup.name, GrantEntry::from(Permission::Secrets));
    let allows =
        |grants: &[GrantEntry]| grants::within(vec![secrets.clone()], grants).is_ok_and(|given| given[0] == secrets);
    let is_granted = allows(&setup.grants(org_bound)?);
    if !code.author.is_org() && org_bound.is_some_and(|bound| !allows(bound)) {
        return Ok(Some(Failure::new(
            format!(
                "the plan holds a secret, and the org does not allow a repository's Rego ({name}) the grant `secrets`"
            ),
            "Ask the org's owners to add it to `grants` under [org], or to take the Rego into their configuration.",
        )));
    }
    let pack = code.author.approval.as_deref().filter(|pack| !is_granted && !pack.grants.as_deref().is_none_or(allows));
    Ok(pack.map(|pack| {
        Failure::new(
            format!("the plan holds a secret, and the Rego of {name} has no grant `secrets`"),
            format!("If you trust the pack, add that to `grants` under [packs.{}] in {}.", pack.pack, pack.place),
        )
    }))
}
