//! Answers questions about a plan's configuration and edges.

use std::sync::{Arc, OnceLock};

use diffwarden_core::path::{Path, Site, holds_data};
use diffwarden_core::plan::{Action, Answer, ChangeId, Group, Origin, Plan, Role, Sources};
use diffwarden_core::value::{Value, with_secrecy_of};
use foldhash::HashMap;

use super::address::{scopes, split, without_keys};
use super::configuration::Configuration;
use super::expressions;
use super::instances::Instances;
use super::invocations::Triggered;
use super::masks::MaskedObject;
use super::providers::Providers;
use super::references::{Tracer, Walks};
use super::steered;
use crate::json::{Source, Span};

pub struct TerraformOrigin {
    pub source: Arc<Source>,
    pub root_module: Option<Span>,
    pub providers: Providers,
    /// The state before the refresh, by address.
    pub last_applied: HashMap<String, MaskedObject>,
    /// The state's `depends_on`, by address. It is all there is for a resource that left the configuration.
    pub recorded_needs: HashMap<String, Span>,
    pub known: Known,
}

/// What has been worked out so far.
#[derive(Default)]
pub struct Known {
    configuration: OnceLock<Configuration>,
    instances: OnceLock<Instances>,
    /// The number of each change's block in the configuration.
    blocks: OnceLock<Vec<OnceLock<Option<usize>>>>,
    walks: Walks,
    variables: OnceLock<Value>,
    triggered: OnceLock<Triggered>,
    /// How many entries change.
    changing: OnceLock<usize>,
}

impl TerraformOrigin {
    /// A configuration that cannot be read is as good as none: every answer is then "cannot tell".
    fn configuration(&self) -> &Configuration {
        let read = || Configuration::new(&self.source.value(self.root_module).unwrap_or_default());
        self.known.configuration.get_or_init(read)
    }

    fn tracer<'a>(&'a self, plan: &'a Plan) -> Tracer<'a> {
        let instances = self.known.instances.get_or_init(|| Instances::new(plan));
        Tracer { plan, configuration: self.configuration(), instances, walks: Some(&self.known.walks) }
    }

    fn block(&self, plan: &Plan, id: ChangeId) -> Option<&Value> {
        let Configuration { blocks, numbers, .. } = self.configuration();
        let known = self.known.blocks.get_or_init(|| vec![OnceLock::new(); plan.ids().len()]);
        known[id].get_or_init(|| numbers.get(&*without_keys(&plan[id].address)).copied()).map(|number| &blocks[number])
    }

    fn expressions(&self, plan: &Plan, id: ChangeId) -> Option<&Value> {
        let of_block = || Some(self.block(plan, id)?.field("expressions"));
        self.providers.expressions.get(&id).or_else(of_block)
    }

    /// The configuration leaves out a `dynamic` block, so one whose `for_each` is unknown looks like a computed list.
    fn may_be_unknown_blocks(&self, plan: &Plan, id: ChangeId, path: &Path) -> bool {
        let view = plan.view(id);
        let Some(site) = view.locator().find(path).pop().filter(|site| site.new == Some(&Value::Unknown)) else {
            return false;
        };
        let is_update = view.action == Action::Update;
        let count = || plan.changes().filter(|other| other.action != Action::NoOp).count();
        let has_company = || *self.known.changing.get_or_init(count) > 1;
        // A new object has no old value and no dependencies to go by, but a path into the unknown takes it for blocks.
        if view.action == Action::Create {
            return site.concealed && !holds_data(path.attribute()) && has_company();
        }
        let could_be_blocks = match site.old.map(Value::revealed) {
            // Inside a block such a list is more often an output, and is taken for one where no other change could feed it.
            Some(Value::List(items)) if items.is_empty() && is_update => {
                return path.0.len() == 1 || has_company();
            }
            Some(Value::List(items)) => !items.iter().any(Value::is_scalar),
            Some(Value::Map(_)) => true,
            Some(Value::Null) | None => is_update,
            Some(_) => false,
        };
        // A refresh adds the dependencies of such a block to the state's.
        let yields_unknowns = |&source: &ChangeId| {
            plan[source].metadata.role != Role::Provider
                && plan[source].action != Action::NoOp
                && plan[source].body().after.holds_unknown()
        };
        could_be_blocks && self.dependencies(plan, id).iter().flat_map(Group::members).any(yields_unknowns)
    }
}

impl Origin for TerraformOrigin {
    fn configured(&self, plan: &Plan, id: ChangeId, path: &Path) -> Answer {
        let view = plan.view(id);
        // The configuration has no expressions of an action, and no provider fills in its values.
        if plan[id].metadata.role == Role::Action {
            let is_given = |site: &Site<'_>| site.concealed || site.new.is_some_and(|value| *value != Value::Null);
            return if view.locator().find(path).iter().any(is_given) { Answer::Yes } else { Answer::No };
        }
        let answer = |block| expressions::configured(block, &path.0, &view.after, view);
        match self.expressions(plan, id).map_or(Answer::CannotTell, answer) {
            Answer::No if self.may_be_unknown_blocks(plan, id, path) => Answer::CannotTell,
            answer => answer,
        }
    }

    fn sources(&self, plan: &Plan, id: ChangeId, path: &Path) -> Sources {
        let Some(block) = self.expressions(plan, id) else { return Sources::default() };
        let mut references = Vec::new();
        expressions::references(block, &path.0, &mut references);
        if references.is_empty() {
            return Sources { feeds: Vec::new(), complete: true };
        }
        self.tracer(plan).trace(split(&plan[id].address).0, &references)
    }

    fn dependencies(&self, plan: &Plan, id: ChangeId) -> Vec<Group> {
        let (tracer, (scope, _)) = (self.tracer(plan), split(&plan[id].address));
        let mut references = Vec::new();
        expressions::references(self.expressions(plan, id).unwrap_or(&Value::Null), &[], &mut references);
        let explicit = self.block(plan, id).unwrap_or(&Value::Null).field("depends_on").items();
        references.extend(explicit.iter().filter_map(Value::as_str));
        let configured = tracer.trace(scope, &references).feeds.into_iter().map(|(group, _)| group);

        let needs = self.recorded_needs.get(&plan[id].address).and_then(|&needs| self.source.at(needs).items().ok());
        let recorded = needs.into_iter().flatten().filter_map(|need| tracer.recorded(scope, &need.text().ok()?));
        let mut needs: Vec<Group> = configured.chain(recorded).chain(self.provider(plan, id).map(Group::One)).collect();
        let triggered = self.known.triggered.get_or_init(|| Triggered::new(plan));
        let invocations = triggered.awaited(plan, id, needs.iter().flat_map(Group::members).copied());
        needs.extend(invocations.into_iter().map(Group::One));
        needs
    }

    fn provider(&self, plan: &Plan, id: ChangeId) -> Option<ChangeId> {
        let entries = self.providers.entries.get(self.block(plan, id)?.get("provider_config_key")?.as_str()?)?;
        scopes(&plan[id].address).find_map(|scope| entries.get(scope)).copied()
    }

    fn variables(&self, plan: &Plan) -> Value {
        let read = || steered::variables(plan, self.source.root()).unwrap_or(Value::Unknown);
        self.known.variables.get_or_init(read).clone()
    }

    fn module(&self, plan: &Plan, id: ChangeId) -> String {
        split(&plan[id].address).0.trim_end_matches('.').to_owned()
    }

    fn last_applied(&self, plan: &Plan, id: ChangeId) -> Option<Value> {
        let change = Some(&plan[id]).filter(|change| change.metadata.deposed.is_none())?;
        Some(with_secrecy_of(&self.last_applied.get(&change.address)?.read(&self.source).ok()?, &change.body().before))
    }
}
