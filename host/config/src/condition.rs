//! The CEL of one rule: its `if`, and what its `reason` and `value` compute. A built-in policy evaluates it.

use std::sync::Arc;

use diffwarden_core::fact_source::NOW;
use diffwarden_core::grant::Permission;
use diffwarden_core::policy_call::PolicyConfig;
use diffwarden_core::value::Value;
use diffwarden_sandbox::{Component, Instance, Scope};
use diffwarden_support::failure::{Failure, Result};

use super::position::TablePosition;
use super::setup::MergedPolicy;

/// The `format`s of the settings that are CEL, and that can quote it.
const EXPRESSION: &str = "diffwarden-expression";
const TEMPLATE: &str = "diffwarden-template";

#[derive(Clone)]
pub struct Condition {
    pub component: Arc<Component>,
    /// The rule's own, with only the CEL for settings.
    pub config: Arc<PolicyConfig>,
    tables: Vec<TablePosition>,
}

fn has_format(setup: &MergedPolicy, key: &str, format: &str) -> bool {
    setup.code.is_builtin() && setup.declaration.settings["properties"][key]["format"] == format
}

/// A rule that gives no reason is explained by its `if`.
pub fn default_reason(setup: &MergedPolicy) -> Option<String> {
    let condition = setup.table.select.condition.as_ref()?.split_whitespace().collect::<Vec<_>>().join(" ");
    let lacks_one = has_format(setup, "reason", TEMPLATE) && !setup.table.settings.contains_key("reason");
    lacks_one.then(|| format!("`{}`", Condition::literal(&condition)))
}

impl Condition {
    /// The component's policy that checks expressions: their syntax and names, and their fields against a plan.
    pub const CHECKER: &str = "fields";

    /// None for a policy with no CEL.
    pub(super) fn new(setup: &MergedPolicy, config: &PolicyConfig) -> Result<Option<Self>> {
        let (select, text) = (&setup.table.select, |key| config.settings.get(key).and_then(Value::as_str));
        // Without an `if`, only guards and `[[set]]` quote values. Elsewhere a reason like `see ${var.x}` is plain text.
        let quotes = has_format(setup, "reason", TEMPLATE) || (select.condition.is_some() && setup.code.is_builtin());
        let is_template = |reason: &&str| quotes && reason.contains("${") && setup.declaration.scope == Scope::Change;
        let texts = [
            ("if", select.condition.as_deref()),
            ("reason", text("reason").filter(is_template)),
            ("value", text("value").filter(|_| has_format(setup, "value", EXPRESSION))),
        ];
        let settings: Value = texts.into_iter().filter_map(|(key, text)| Some((key, Value::from(text?)))).collect();
        if settings.is_empty() {
            return Ok(None);
        }
        let condition = Self { tables: setup.tables.clone(), ..Self::of(PolicyConfig { settings, ..config.clone() })? };
        let validated = Instance::new(&condition.component)
            .and_then(|mut instance| instance.validate(Self::CHECKER, &condition.config.settings));
        validated.map_err(|stop| {
            let (place, cause) = condition.locate(&stop.message).unwrap_or((setup.place.clone(), &stop.message));
            Self::failure(cause).at(format!("{place}: {}", setup.name))
        })?;
        Ok(Some(condition))
    }

    /// `config` has the CEL for settings.
    pub fn of(mut config: PolicyConfig) -> Result<Self> {
        config.grants.push(Permission::Facts(NOW.to_owned()).into());
        Ok(Self { component: Component::cel()?, config: Arc::new(config), tables: Vec::new() })
    }

    /// A template that gives this text.
    pub fn literal(text: &str) -> String {
        text.replace("${", "$${")
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.config.settings.get(key)?.as_str()
    }

    /// The place and the cause in a message that starts with "`KEY` at OFFSET: ".
    pub fn locate<'a>(&self, message: &'a str) -> Option<(String, &'a str)> {
        let (key, rest) = message.strip_prefix('`')?.split_once("` at ")?;
        let (offset, cause) = rest.split_once(": ")?;
        let (text, offset) = (self.text(key)?, offset.parse().ok()?);
        let place = self.tables.iter().rev().find_map(|table| table.of(key, text, offset));
        Some((place.unwrap_or_else(|| format!("its `{key}`")), cause))
    }

    /// A cause may end with its own suggestion.
    pub fn failure(cause: &str) -> Failure {
        match cause.rsplit_once(". Did you mean ") {
            Some((cause, name)) => Failure::new(cause, format!("Did you mean {name}")),
            None => Failure::new(cause, "docs/rules.md describes expressions."),
        }
    }
}
