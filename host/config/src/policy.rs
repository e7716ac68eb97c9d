//! One policy, set up and ready to be asked.

use std::sync::Arc;

use diffwarden_core::authority::Authority;
use diffwarden_core::decision::{Decision, Kind, SkipRule, Status};
use diffwarden_core::fact_source::NOW;
use diffwarden_core::grant::Permission;
use diffwarden_core::path::Path;
use diffwarden_core::plan::{Action, Change, ChangeId, Plan};
use diffwarden_core::policy_call::PolicyConfig;
use diffwarden_core::type_name::{TypeName, TypePattern};
use diffwarden_core::value::Value;
use diffwarden_sandbox::{Component, Declaration, Scope};
use diffwarden_support::failure::Result;

use super::addresses::{AddressIndex, Addresses};
use super::condition::Condition;
use super::rego::RegoRule;
use super::selector::{Selector, WhenUnknown};
use super::settings;
use super::setup::MergedPolicy;
use super::table::Level;

/// The built-in policies that only take noise out of a plan. The others keep capacity, data or another owner's work.
const ONLY_TIDY: [&str; 5] = ["foreign-tags", "launch-template-version", "not-taken", "s3-inherited-key", "spellings"];

/// The built-in policies that leave each of the code's values in force. They settle a spelling, or keep what others added.
const HOLD_NOTHING_BACK: [&str; 9] = [
    "asg-attachments",
    "block-devices",
    "equivalent",
    "foreign-tags",
    "inline-lists",
    "launch-template-version",
    "s3-inherited-key",
    "spellings",
    "unordered",
];

/// What gives a policy's answers.
#[derive(Clone)]
pub enum Evaluator {
    Component(Arc<Component>),
    Rego(RegoRule),
}

#[derive(Clone)]
pub struct Policy {
    pub config: Arc<PolicyConfig>,
    pub evaluator: Evaluator,
    /// Its name differs from the configured one when this is one of several rules, or comes from a pack.
    pub declaration: Declaration,
    pub selector: Selector,
    pub condition: Option<Condition>,
    /// The attribute paths that the configuration gives it, to be checked for typos.
    pub configured_paths: Vec<Path>,
    pub level: Level,
    /// The day until which it is only advisory.
    enforce_from: Option<time::Date>,
    /// The component, or the place of the rule's table.
    pub origin: String,
    pub skip_rule: SkipRule,
    /// Whether its table says `unknown = "veto"` or `"warn"`.
    pub vetoes_unknown: Option<bool>,
    /// That of its decisions.
    pub authority: Authority,
    /// Who made it mandatory.
    pub mandated_by: Option<Authority>,
    types: Vec<TypePattern>,
    exemptions: Vec<Exemption>,
    exemption_index: AddressIndex,
}

/// Addresses at which a policy's decisions do not count.
#[derive(Clone)]
pub struct Exemption {
    pub addresses: Addresses,
    pub status: Status,
    pub why: String,
    /// It is a rule's own `skip`, and no waiver or flag that someone gave for one change.
    pub is_standing: bool,
}

impl Policy {
    /// `config` has all but the settings, which come from `setup`.
    pub(super) fn new(
        setup: &MergedPolicy,
        evaluator: Evaluator,
        mut config: PolicyConfig,
        exemptions: Vec<Exemption>,
    ) -> Result<Self> {
        let MergedPolicy { declaration, table, .. } = setup;
        let (mut settings, mut configured_paths) = match evaluator {
            Evaluator::Component(_) => settings::of(setup, &declaration.settings, true)?,
            Evaluator::Rego(_) => Default::default(),
        };
        let mut selector = Selector::new(table.select.clone())?;
        let actions_schema = &declaration.settings["properties"]["actions"];
        if declaration.rule && actions_schema.is_object() {
            selector.default_to(serde_json::from_value(actions_schema["default"].clone()).ok());
            // A rule that by default leaves some actions alone has to know that they were asked for.
            if let Some(actions) = selector.actions() {
                let names = actions.iter().map(|action| Value::from(action.name())).collect();
                settings = Value::Map(settings.entries().updated([("actions".into(), Some(names))].into_iter()));
            }
        }
        configured_paths.extend(selector.attribute_paths.iter().cloned());
        // What an interpreter runs is the configuration's own text, which needs no leave to ask for the time.
        if let Evaluator::Component(component) = &evaluator
            && component.is_builtin()
            && !Arc::ptr_eq(component, &Component::builtin()?)
        {
            config.grants.push(Permission::Facts(NOW.to_owned()).into());
        }
        Ok(Self {
            config: Arc::new(PolicyConfig { settings, ..config }),
            evaluator,
            declaration: declaration.clone(),
            selector,
            condition: None,
            configured_paths,
            level: table.level(),
            enforce_from: table.enforce_from,
            origin: setup.origin.clone(),
            skip_rule: setup.skip_rule(),
            vetoes_unknown: table.select.unknown.map(|unknown| unknown == WhenUnknown::Veto),
            authority: setup.authority(),
            mandated_by: setup.mandated_by(),
            types: declaration.types.iter().map(|name| TypePattern::new(name)).collect(),
            exemption_index: AddressIndex::new(exemptions.iter().map(|exemption| &exemption.addresses)),
            exemptions,
        })
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// Why its decisions are not in force, if it is advisory.
    pub fn why_advisory(&self) -> String {
        let until = self.enforce_from.map(|day| format!(", and will be enforced from {day}"));
        format!("the policy is advisory{}", until.unwrap_or_default())
    }

    /// Gives a decision this policy's rank.
    pub fn stamp(&self, decision: Decision) -> Decision {
        Decision { mandatory: self.config.mandatory, skip_rule: self.skip_rule, authority: self.authority, ..decision }
    }

    pub fn component(&self) -> Option<&Arc<Component>> {
        if let Evaluator::Component(component) = &self.evaluator { Some(component) } else { None }
    }

    /// Whether it matters to the policy where an object was before a move.
    pub fn minds_moves(&self) -> bool {
        self.level == Level::Mandatory || self.selector.has_addresses() || !self.exemptions.is_empty()
    }

    pub fn rego(&self) -> Option<&RegoRule> {
        if let Evaluator::Rego(rule) = &self.evaluator { Some(rule) } else { None }
    }

    pub fn is_builtin(&self) -> bool {
        self.component().is_some_and(|component| component.is_builtin())
    }

    /// Compiles its component. Call it before the judging threads need that.
    pub fn prepare(&self) -> Result<()> {
        self.component().map_or(Ok(()), |component| component.prepare())
    }

    pub fn only_tidies(&self) -> bool {
        self.is_builtin() && ONLY_TIDY.contains(&&*self.declaration.name) && self.level != Level::Mandatory
    }

    /// Whether its edits keep the code's values from being in force.
    pub fn holds_values_back(&self) -> bool {
        !self.is_builtin() || !HOLD_NOTHING_BACK.contains(&&*self.declaration.name)
    }

    /// Whether it may keep a live value of this type against the code, for another reason than tidiness.
    pub fn may_hold(&self, type_name: &TypeName) -> bool {
        let keeps = self.may_decide(Kind::Ignore) || self.may_decide(Kind::Set);
        keeps && self.level >= Level::Overridable && !self.only_tidies() && self.wants_type(type_name)
    }

    pub fn vetoes_in_doubt(&self) -> bool {
        self.vetoes_unknown.unwrap_or(self.level == Level::Mandatory)
    }

    /// Whether it is about the whole plan, or has an `if` that lists other resources.
    pub fn looks_at_others(&self) -> bool {
        let condition = self.condition.as_ref().and_then(|condition| condition.text("if")).unwrap_or_default();
        self.declaration.scope == Scope::Plan || ["resources", "dependen"].iter().any(|call| condition.contains(call))
    }

    pub fn sees_secrets(&self) -> bool {
        self.rego().is_some() || self.config.grants.iter().any(|grant| grant.permission == Permission::Secrets)
    }

    pub fn may_decide(&self, kind: Kind) -> bool {
        self.config.grants.iter().any(|grant| grant.permission == Permission::Steer(kind))
    }

    pub fn wants_type(&self, type_name: &TypeName) -> bool {
        self.types.iter().any(|pattern| pattern.matches(type_name)) && self.selector.accepts_type(type_name)
    }

    /// Whether it wants the object's type, or the one that the object had before an alias.
    pub fn wants_either_type(&self, change: &Change) -> bool {
        self.wants_type(&change.type_name) || self.wanted_former_type(change).is_some()
    }

    /// The type that an alias has moved an object away from, if the policy wants that one and not the new one.
    pub fn wanted_former_type<'a>(&self, change: &'a Change) -> Option<&'a Arc<TypeName>> {
        let former = change.metadata.former_type.as_ref();
        former.filter(|former| self.wants_type(former) && !self.wants_type(&change.type_name))
    }

    pub fn wants_action(&self, action: Action) -> bool {
        self.declaration.actions.contains(&action) && self.selector.accepts_action(action)
    }

    /// Whether the configuration may have it treat two changes differently for their addresses alone.
    pub fn may_depend_on_address(&self) -> bool {
        self.selector.has_addresses() || self.condition.is_some() || !self.exemptions.is_empty()
    }

    /// Why the policy's decisions on this change do not count.
    pub fn skipped(&self, plan: &Plan, id: ChangeId) -> Option<&str> {
        self.exemption(plan, id).map(|exemption| exemption.why.as_str())
    }

    /// The `skip` or the waiver that will cover an object from the next run on, because it is moved there now.
    pub fn exemption_entered(&self, plan: &Plan, id: ChangeId) -> Option<&Exemption> {
        let mut lasting = self.exemptions_near(plan, id).filter(|one| one.is_standing || one.status == Status::Waived);
        lasting.find(|one| one.addresses.cover_at(plan, id, false)).filter(|_| self.exemption(plan, id).is_none())
    }

    pub fn exemption(&self, plan: &Plan, id: ChangeId) -> Option<&Exemption> {
        self.exemptions_near(plan, id).find(|exemption| match exemption.status {
            // Otherwise a `moved` block could take any object into a waiver's reach.
            _ if self.level == Level::Mandatory => exemption.addresses.cover_before_and_after(plan, id),
            Status::Waived => exemption.addresses.cover_where_it_was(plan, id),
            _ if exemption.is_standing => exemption.addresses.cover(plan, id),
            // A `--skip` is copied from a report, which has the new keys.
            _ => exemption.addresses.cover_where_it_is(plan, id),
        })
    }

    /// The few exemptions that may cover a change.
    fn exemptions_near(&self, plan: &Plan, id: ChangeId) -> impl Iterator<Item = &Exemption> + use<'_> {
        self.exemption_index.candidates(plan, id).into_iter().map(|position| &self.exemptions[position])
    }
}
