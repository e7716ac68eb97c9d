//! Which resources a policy is asked about.

use std::collections::BTreeMap;
use std::sync::Arc;

use diffwarden_core::path::{Path, Site, Step};
use diffwarden_core::plan::{Action, Answer, ChangeId, Plan};
use diffwarden_core::steer::View;
use diffwarden_core::type_name::{TypeName, TypePattern};
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::addresses::Addresses;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectorTable {
    types: Option<Vec<String>>,
    addresses: Option<Vec<String>>,
    actions: Option<Vec<Action>>,
    tags: BTreeMap<String, Value>,
    attributes: BTreeMap<String, Value>,
    vars: BTreeMap<String, Value>,
    #[serde(rename = "if")]
    pub(super) condition: Option<String>,
    pub(super) unknown: Option<WhenUnknown>,
}

/// What a veto becomes where its `if` cannot tell.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhenUnknown {
    Warn,
    Veto,
}

impl SelectorTable {
    pub const KEYS: [&str; 8] = ["types", "addresses", "actions", "tags", "attributes", "vars", "if", "unknown"];

    /// Each key that `later` gives takes the place of this one's.
    pub fn overlay(&mut self, later: Self) {
        self.types = later.types.or(self.types.take());
        self.addresses = later.addresses.or(self.addresses.take());
        self.actions = later.actions.or(self.actions.take());
        self.condition = later.condition.or(self.condition.take());
        self.unknown = later.unknown.or(self.unknown);
        let maps =
            [(&mut self.tags, later.tags), (&mut self.attributes, later.attributes), (&mut self.vars, later.vars)];
        maps.into_iter().filter(|(_, later)| !later.is_empty()).for_each(|(map, later)| *map = later);
    }
}

/// Every part that is given must match; within a list, any entry may.
#[derive(Clone, Default)]
pub struct Selector {
    types: Option<Vec<TypePattern>>,
    addresses: Option<Addresses>,
    actions: Option<Vec<Action>>,
    /// Each condition holds if any of its paths has the value.
    values: Vec<(Vec<Path>, Value)>,
    vars: BTreeMap<String, Value>,
    /// The paths of `attributes`, to be checked for typos.
    pub attribute_paths: Vec<Path>,
    /// The types that it names, if none is a glob.
    pub exact_types: Option<Vec<String>>,
    /// The addresses that it names without a wildcard, to be checked for typos.
    pub exact_addresses: Vec<String>,
}

/// Where providers keep tags.
const TAG_MAPS: [&[&str]; 4] = [&["tags"], &["tags_all"], &["labels"], &["metadata", "labels"]];

impl Selector {
    pub fn new(table: SelectorTable) -> Result<Self> {
        let has_empty_list = [&table.types, &table.addresses].into_iter().flatten().any(Vec::is_empty);
        if has_empty_list || table.actions == Some(Vec::new()) {
            let remedy = "Leave the key out to select everything, or set `enabled = false`.";
            return Err(Failure::new("an empty list selects nothing", remedy));
        }
        let attribute_paths: Vec<Path> = table.attributes.keys().map(|path| parse_path(path)).collect::<Result<_>>()?;
        let tag_paths = |key: &str| {
            TAG_MAPS.map(|map| {
                Path(map.iter().map(|name| Step::Name((*name).into())).chain([Step::Key(key.into())]).collect())
            })
        };
        let tags = table.tags.into_iter().map(|(key, value)| (tag_paths(&key).to_vec(), value));
        let attributes = attribute_paths.iter().map(|path| vec![path.clone()]).zip(table.attributes.into_values());
        let is_exact = |name: &String| !name.contains(['*', '?']);
        Ok(Self {
            exact_types: table.types.clone().filter(|names| names.iter().all(is_exact)),
            exact_addresses: table.addresses.iter().flatten().filter(|one| is_exact(one)).cloned().collect(),
            types: table.types.map(|names| names.iter().map(|name| TypePattern::new(name)).collect()),
            addresses: table.addresses.as_deref().map(Addresses::new),
            actions: table.actions,
            values: tags.chain(attributes).collect(),
            vars: table.vars,
            attribute_paths,
        })
    }

    /// Takes these actions, unless it names its own.
    pub(super) fn default_to(&mut self, actions: Option<Vec<Action>>) {
        self.actions = self.actions.take().or(actions);
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &String> {
        self.vars.keys()
    }

    pub fn accepts_variables(&self, variables: &BTreeMap<String, String>) -> bool {
        self.vars
            .iter()
            .all(|(name, wanted)| variables.get(name).is_some_and(|value| fits(wanted, &value.as_str().into())))
    }

    pub fn accepts_action(&self, action: Action) -> bool {
        self.actions.as_ref().is_none_or(|actions| actions.contains(&action))
    }

    pub fn accepts_type(&self, type_name: &TypeName) -> bool {
        self.types.as_ref().is_none_or(|types| types.iter().any(|pattern| pattern.matches(type_name)))
    }

    pub(super) fn has_addresses(&self) -> bool {
        self.addresses.is_some()
    }

    /// Whether a move takes the object from one of its addresses to none of them.
    pub fn is_left_by(&self, plan: &Plan, id: ChangeId) -> bool {
        let Some(addresses) = &self.addresses else { return false };
        addresses.cover(plan, id) && !addresses.cover_at(plan, id, false)
    }

    pub fn accepts_address(&self, plan: &Plan, id: ChangeId) -> bool {
        self.addresses.as_ref().is_none_or(|addresses| addresses.cover(plan, id))
    }

    /// The old value counts as much as the new, so that removing a tag does not shake off a guard.
    /// The steered value counts too, so that a `set` cannot slip past a guard.
    pub fn accepts_values(&self, plan: &Plan, id: ChangeId, steered: &Arc<View>) -> Answer {
        if self.values.is_empty() {
            return Answer::Yes;
        }
        let planned = plan.view(id);
        let views = if Arc::ptr_eq(planned, steered) { &[planned][..] } else { &[planned, steered] };
        let mut answer = Answer::Yes;
        for (paths, wanted) in &self.values {
            let sites = views.iter().flat_map(|view| paths.iter().flat_map(|path| view.locator().find(path)));
            if sites.flat_map(|site| [site.old, site.new]).flatten().any(|value| fits(wanted, value)) {
                continue;
            }
            if !views.iter().any(|view| paths.iter().any(|path| is_concealed(plan, id, view, path))) {
                return Answer::No;
            }
            answer = Answer::CannotTell;
        }
        answer
    }

    /// The actions that the selector names.
    pub fn actions(&self) -> Option<&[Action]> {
        self.actions.as_deref()
    }
}

pub(super) fn parse_path(text: &str) -> Result<Path> {
    text.parse().map_err(|error| Failure::new(error, "docs/reference/paths.md has the syntax."))
}

/// Whether a secret, or an unknown from the user's code, stands where a path may lead.
///
/// An unknown that the provider fills in does not count: `tags_all` is one on most new objects without tags.
fn is_concealed(plan: &Plan, id: ChangeId, view: &View, pattern: &Path) -> bool {
    let hides_any = |value: &Value| value.holds_secret() || value.holds_unknown();
    if !hides_any(&view.before) && !hides_any(&view.after) {
        return false;
    }
    // A wildcard finds nothing inside a secret or an unknown, so what comes before it is looked at too.
    let is_wild = |at: usize| matches!(pattern.0.get(at), None | Some(Step::Any | Step::Deep | Step::Pick { .. }));
    (0..=pattern.0.len()).filter(|&at| is_wild(at)).any(|at| {
        let next = pattern.0.get(at);
        let conceals = |site: &Site<'_>, value: &Value| {
            let inside = || Path([&site.path.0[..], &[Step::Index(0)]].concat());
            let is_given = |path: &Path| plan.configured(id, path) != Answer::No;
            let is_givens = || is_given(&site.path) || (next.is_some() && is_given(&inside()));
            match (value, next) {
                (Value::Secret(_), _) => true,
                (Value::Unknown, _) => is_givens(),
                (_, Some(Step::Deep | Step::Pick { .. })) => {
                    value.holds_secret() || (value.holds_unknown() && is_givens())
                }
                _ => false,
            }
        };
        let sites = view.locator().find(&Path(pattern.0[..at].to_vec()));
        sites.iter().any(|site| [site.old, site.new].into_iter().flatten().any(|value| conceals(site, value)))
    })
}

/// A text is a glob, and a list gives alternatives. Scalars compare by their spelling, as tags are always texts.
fn fits(wanted: &Value, value: &Value) -> bool {
    let spelling = |scalar: &Value| scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
    match wanted {
        Value::List(alternatives) => alternatives.iter().any(|alternative| fits(alternative, value)),
        _ => value.is_scalar() && WildMatch::new(&spelling(wanted)).matches(&spelling(value)),
    }
}
