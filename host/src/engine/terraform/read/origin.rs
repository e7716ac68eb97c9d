//! Answers questions about a plan's configuration and edges.

use std::sync::OnceLock;

use diffwarden_core::path::Path;
use diffwarden_core::plan::{Answer, ChangeId, Origin, Plan, Sources};
use diffwarden_core::value::{Value, with_secrecy_of};
use foldhash::HashMap;

use super::configuration::Configuration;
use super::expressions;
use super::masks::MaskedObject;
use super::providers::Providers;
use super::references::{Instances, Tracer};
use crate::engine::terraform::address::{Address, module_prefix};
use crate::input::Slice;

#[derive(Default)]
pub struct TerraformOrigin {
    root_module: Option<Slice>,
    configuration: OnceLock<Configuration>,
    instances: OnceLock<Instances>,
    /// Each change's block in the configuration.
    blocks: OnceLock<Vec<OnceLock<Option<Value>>>>,
    pub providers: Providers,
    /// The state before the refresh, by address.
    pub last_applied: HashMap<String, MaskedObject>,
    /// The state's `depends_on`, by address. It is all there is for a resource that left the configuration.
    pub recorded_needs: HashMap<String, Slice>,
}

impl TerraformOrigin {
    pub fn new(root_module: Option<Slice>) -> Self {
        Self { root_module, ..Self::default() }
    }

    /// A configuration that cannot be read is as good as none: every answer is then "cannot tell".
    fn configuration(&self) -> &Configuration {
        self.configuration
            .get_or_init(|| Configuration::new(&Slice::value(self.root_module.as_ref()).unwrap_or_default()))
    }

    fn tracer<'a>(&'a self, plan: &'a Plan) -> Tracer<'a> {
        Tracer {
            plan,
            configuration: self.configuration(),
            instances: self.instances.get_or_init(|| Instances::new(plan)),
        }
    }

    fn block(&self, plan: &Plan, id: ChangeId) -> Option<&Value> {
        let blocks = self.blocks.get_or_init(|| plan.ids().map(|_| OnceLock::new()).collect());
        blocks[id]
            .get_or_init(|| {
                self.configuration().resources.get(&Address::new(&plan[id].address).in_configuration()).cloned()
            })
            .as_ref()
    }

    fn expressions(&self, plan: &Plan, id: ChangeId) -> Option<&Value> {
        self.providers
            .expressions
            .get(&id)
            .or_else(|| Some(self.block(plan, id)?.get("expressions").unwrap_or(&Value::Null)))
    }

    /// The state records blocks, not instances. Within the modules that both share, we take the same instance.
    fn recorded_dependencies(&self, plan: &Plan, id: ChangeId) -> Vec<ChangeId> {
        let needs = Slice::value(self.recorded_needs.get(&plan[id].address)).unwrap_or_default();
        let (own, instances) = (Address::new(&plan[id].address).modules, self.tracer(plan).instances);
        let instances_of = |need: &str| {
            let need = Address::new(need);
            let shared = own.iter().zip(&need.modules).take_while(|(ours, theirs)| ours.name == theirs.name).count();
            let descend =
                |scopes: Vec<String>, module| scopes.iter().flat_map(|scope| instances.called(scope, module)).collect();
            let scopes = need.modules[shared..].iter().copied().fold(vec![module_prefix(&own[..shared])], descend);
            scopes.iter().flat_map(|scope| instances.named(plan, scope, &need.rest)).collect::<Vec<_>>()
        };
        needs.items().iter().filter_map(Value::as_str).flat_map(instances_of).collect()
    }
}

impl Origin for TerraformOrigin {
    fn configured(&self, plan: &Plan, id: ChangeId, path: &Path) -> Answer {
        self.expressions(plan, id)
            .map_or(Answer::CannotTell, |block| expressions::configured(block, &path.0, &plan[id].body().after))
    }

    fn sources(&self, plan: &Plan, id: ChangeId, path: &Path) -> Sources {
        let Some(block) = self.expressions(plan, id) else { return Sources::default() };
        let mut references = Vec::new();
        expressions::references(block, &path.0, &mut references);
        if references.is_empty() {
            return Sources { feeds: Vec::new(), complete: self.configured(plan, id, path) != Answer::CannotTell };
        }
        self.tracer(plan).trace(module_prefix(&Address::new(&plan[id].address).modules), references)
    }

    fn dependencies(&self, plan: &Plan, id: ChangeId) -> Vec<ChangeId> {
        let mut references = Vec::new();
        expressions::references(self.expressions(plan, id).unwrap_or(&Value::Null), &[], &mut references);
        let explicit = self.block(plan, id).and_then(|block| block.get("depends_on")).map_or(&[][..], Value::items);
        references.extend(explicit.iter().filter_map(Value::as_str));
        let traced = self.tracer(plan).trace(module_prefix(&Address::new(&plan[id].address).modules), references);
        let configured = traced.feeds.into_iter().map(|(id, _)| id);
        configured.chain(self.recorded_dependencies(plan, id)).chain(self.provider(plan, id)).collect()
    }

    fn parent(&self, _: &Plan, _: ChangeId) -> Option<ChangeId> {
        None
    }

    fn provider(&self, plan: &Plan, id: ChangeId) -> Option<ChangeId> {
        let key = self.block(plan, id)?.get("provider_config_key")?.as_str()?;
        let modules = Address::new(&plan[id].address).modules;
        (0..=modules.len())
            .find_map(|depth| self.providers.entries.get(&(key.to_owned(), module_prefix(&modules[..depth]))))
            .copied()
    }

    fn last_applied(&self, plan: &Plan, id: ChangeId) -> Option<Value> {
        let change = Some(&plan[id]).filter(|change| change.marks.deposed.is_none())?;
        Some(with_secrecy_of(&self.last_applied.get(&change.address)?.read().ok()?, &change.body().before))
    }
}
