//! What all the files together say about one policy.

use std::sync::Arc;

use diffwarden_core::authority::Authority;
use diffwarden_core::decision::SkipRule;
use diffwarden_sandbox::{Component, Declaration};
use diffwarden_support::failure::{At, Failure, Result};

use super::file::ConfigFile;
use super::grants::{self, GrantEntry};
use super::org;
use super::position::TablePosition;
use super::rego::{self, RegoCode};
use super::table::{Level, PolicyTable};

/// The grants that a configuration allows one of its packs.
pub struct PackGrants {
    pub pack: String,
    /// None for no bound.
    pub grants: Option<Vec<GrantEntry>>,
    /// The configuration's file.
    pub place: String,
}

/// Who is speaking: a configuration, or one of its packs.
#[derive(Clone, Default)]
pub struct TableSource {
    pub authority: Authority,
    /// Set for a pack.
    pub approval: Option<Arc<PackGrants>>,
}

impl TableSource {
    pub fn of(authority: Authority) -> Self {
        Self { authority, approval: None }
    }

    pub fn is_org(&self) -> bool {
        self.authority == Authority::Org
    }

    /// Whether it speaks for more than one repository.
    fn is_shared(&self) -> bool {
        self.is_org() || self.approval.is_some()
    }
}

#[derive(Clone)]
pub enum Code {
    Component(Arc<Component>),
    Rego(RegoCode),
}

impl Code {
    /// Whether it is ours to trust. For Rego that is OPA, and the files are only its settings.
    pub fn is_builtin(&self) -> bool {
        match self {
            Self::Component(component) => component.is_builtin(),
            Self::Rego(_) => true,
        }
    }
}

#[derive(Clone)]
pub struct MergedPolicy {
    pub name: String,
    pub code: Code,
    /// For one rule of a `[[rego]]` table: the table's name.
    pub rule_of: Option<String>,
    pub declaration: Declaration,
    pub table: PolicyTable,
    /// A rule's last day, in UTC. Only the rule's own table can give it.
    pub expires: Option<time::Date>,
    /// The component, or the place of the rule's own table.
    pub origin: String,
    /// The table as a pack or the org left it.
    pub shared: Option<PolicyTable>,
    /// The last table that spoke of it.
    pub place: String,
    /// All that did.
    pub tables: Vec<TablePosition>,
    /// The table as the org and its packs left it.
    pub floor: Option<PolicyTable>,
    /// Set if a pack, and not the configuration, asks for its grants.
    pub approval: Option<Arc<PackGrants>>,
    /// The weakest of those who gave it its code, its settings or its grants.
    pub configured_by: Authority,
    /// Who gave it its grants, or put it in force. The org's bound applies to all but the org.
    pub granted_by: Authority,
    /// A pack or the org speaks of it.
    pub is_shared: bool,
}

impl MergedPolicy {
    pub fn builtin(component: &Arc<Component>, declaration: &Declaration) -> Self {
        Self::new(Code::Component(component.clone()), declaration.clone(), component.source.clone())
    }

    pub fn rego() -> Self {
        Self::new(Code::Rego(RegoCode::default()), rego::declaration(), "built-in".to_owned())
    }

    fn new(code: Code, declaration: Declaration, place: String) -> Self {
        Self {
            name: declaration.name.clone(),
            code,
            rule_of: None,
            declaration,
            table: PolicyTable::default(),
            expires: None,
            origin: place.clone(),
            shared: None,
            place,
            tables: Vec::new(),
            floor: None,
            approval: None,
            configured_by: Authority::Org,
            granted_by: Authority::Org,
            is_shared: false,
        }
    }

    /// A new policy that an author makes of this one.
    pub fn adopted(&self, name: String, author: &TableSource) -> Self {
        Self {
            name,
            floor: author.is_org().then(PolicyTable::default),
            approval: author.approval.clone().or_else(|| self.approval.clone()),
            configured_by: author.authority,
            granted_by: author.authority,
            is_shared: author.is_shared(),
            ..self.clone()
        }
    }

    /// One rule of this Rego table. It starts with all that has been said of the table.
    pub fn rego_rule(&self, name: String) -> Self {
        Self { name, rule_of: Some(self.name.clone()), ..self.clone() }
    }

    /// Where a failure of its configuration is reported.
    pub fn place_and_name(&self) -> String {
        format!("{}: {}", self.place, self.name)
    }

    pub fn is_rego_table(&self) -> bool {
        matches!(self.code, Code::Rego(_)) && self.rule_of.is_none()
    }

    /// The name of a Rego table stands for each of its rules too.
    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.rule_of.as_deref() == Some(name)
    }

    pub fn apply(&mut self, later: PolicyTable, author: &TableSource, file: &ConfigFile, start: usize) -> Result<()> {
        self.place = if file.path.is_some() { file.place(start) } else { "--policy".to_owned() };
        let place = self.place_and_name();
        if let (Code::Rego(code), None) = (&mut self.code, &self.rule_of) {
            code.read(file, &later.settings, author).at(&place)?;
        }
        self.tables.push(TablePosition::new(file, start));
        let gives_grants = later.grants.is_some();
        let table = self.table.overlaid(later).at(&place)?;
        if author.is_org() {
            self.floor = Some(table.clone());
        } else {
            self.floor.iter().try_for_each(|floor| org::hold(floor, &table)).at(&place)?;
            let comes_into_force = self.table.level() < Level::Overridable && table.level() >= Level::Overridable;
            if comes_into_force || table.grants != self.table.grants {
                self.granted_by = self.granted_by.min(author.authority);
            }
            if self.granted_by < Authority::Org || table.settings != self.table.settings {
                self.configured_by = self.configured_by.min(author.authority);
            }
        }
        if gives_grants {
            self.approval = author.approval.clone();
        }
        if author.is_shared() {
            self.shared = Some(table.clone());
            self.is_shared = true;
        }
        self.table = table;
        Ok(())
    }

    /// Makes it advisory if its `enforce_from` has not come yet.
    pub fn begin_on_or_before(&mut self, today: time::Date) {
        for table in self.floor.iter_mut().chain([&mut self.table]) {
            table.enforce_from.take_if(|first_day| *first_day <= today);
            if table.enforce_from.is_some() && table.level() > Level::Advisory {
                table.level = Some(Level::Advisory);
            }
        }
    }

    pub fn org_level(&self) -> Level {
        self.floor.as_ref().map_or(Level::Off, PolicyTable::level)
    }

    /// The strongest of those who made it mandatory.
    pub fn mandated_by(&self) -> Option<Authority> {
        match (self.org_level(), self.table.level()) {
            (Level::Mandatory, _) => Some(Authority::Org),
            (_, Level::Mandatory) => Some(Authority::Repository),
            _ => None,
        }
    }

    /// That of its decisions. A policy that the org made mandatory stays the org's, whatever settings it left unlocked.
    pub fn authority(&self) -> Authority {
        self.configured_by.max(self.mandated_by().unwrap_or_default())
    }

    pub fn skip_rule(&self) -> SkipRule {
        match self.table.level() {
            _ if !Authority::Run.may_lift(self.mandated_by()) => SkipRule::None,
            Level::Overridable if self.is_shared || self.table.level.is_some() => SkipRule::WithReason,
            _ => SkipRule::Free,
        }
    }

    /// A loose component has only the grants that it is given; the others ask for those that they declare.
    pub fn wanted_grants(&self) -> Vec<GrantEntry> {
        let may_ask = self.code.is_builtin() || self.approval.is_some();
        let declared = || self.declaration.grants.iter().filter(|_| may_ask).cloned().map(Into::into).collect();
        self.table.grants.clone().unwrap_or_else(declared)
    }

    pub fn grants(&self, org_bound: Option<&[GrantEntry]>) -> Result<Vec<GrantEntry>> {
        let (name, mut grants) = (&self.name, self.wanted_grants());
        if let Some(PackGrants { pack, grants: Some(bound), place }) = self.approval.as_deref() {
            grants = grants::within(grants, bound).map_err(|grant| {
                let cause = format!("{name} asks for the grant `{grant}`, which the pack {pack} has not been given");
                let remedy = format!(
                    "If you trust it, add that to `grants` under [packs.{pack}]. Or set the policy's level to off."
                );
                Failure::new(cause, remedy).at(place)
            })?;
        }
        let Some(bound) = org_bound.filter(|_| self.granted_by < Authority::Org) else { return Ok(grants) };
        grants::within(grants, bound).map_err(|grant| {
            let cause = format!("{name} would have the grant `{grant}`, which the org does not allow a repository");
            Failure::new(cause, "Go without it, or ask the org's owners.").at(&self.place)
        })
    }
}
