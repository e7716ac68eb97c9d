//! Follows references through module variables and outputs to resource instances.

use std::collections::BTreeSet;

use diffwarden_core::plan::{ChangeId, Plan, Sources};
use diffwarden_core::value::Value;
use foldhash::{HashMap, HashSet};

use super::configuration::Configuration;
use super::expressions;
use crate::engine::terraform::address::{Address, Segment, module_path, module_prefix, segments};

/// The instances that the plan has of each resource and module.
#[derive(Default)]
pub struct Instances {
    /// By module instance and block: `module.app["a"].aws_instance.web`.
    pub of_block: HashMap<String, Vec<ChangeId>>,
    /// The keys of each module call, by the calling instance and the call: `module.app["a"].module.db`.
    pub of_call: HashMap<String, BTreeSet<String>>,
}

impl Instances {
    pub fn new(plan: &Plan) -> Self {
        let mut instances = Self::default();
        for id in plan.ids().filter(|&id| plan[id].marks.deposed.is_none()) {
            let address = Address::new(&plan[id].address);
            instances.of_block.entry(module_prefix(&address.modules) + &address.block()).or_default().push(id);
            for (depth, module) in address.modules.iter().enumerate() {
                let call = format!("{}module.{}", module_prefix(&address.modules[..depth]), module.name);
                instances.of_call.entry(call).or_default().insert(module.key.to_owned());
            }
        }
        instances
    }

    /// The instances that an address or a reference names, relative to a module instance. A missing key means all.
    pub fn named(&self, plan: &Plan, scope: &str, block: &[Segment<'_>]) -> Vec<ChangeId> {
        let names: Vec<&str> = block.iter().map(|segment| segment.name).collect();
        let unkeyed = format!("{scope}{}", names.join("."));
        match block.last().map_or("", |segment| segment.key) {
            "" => self.of_block.get(&unkeyed).cloned().unwrap_or_default(),
            key => plan.at(&(unkeyed + key)).into_iter().collect(),
        }
    }

    /// The instances of a module that a module instance calls, each as an address prefix.
    pub fn called(&self, scope: &str, module: Segment<'_>) -> Vec<String> {
        let call = format!("{scope}module.{}", module.name);
        match self.of_call.get(&call).filter(|_| module.key.is_empty()) {
            Some(keys) => keys.iter().map(|key| format!("{call}{key}.")).collect(),
            None => vec![format!("{call}{}.", module.key)],
        }
    }
}

pub struct Tracer<'a> {
    pub plan: &'a Plan,
    pub configuration: &'a Configuration,
    pub instances: &'a Instances,
}

impl<'a> Tracer<'a> {
    /// `scope` is the module instance that the references are written in.
    pub fn trace(&self, scope: String, references: Vec<&'a str>) -> Sources {
        let mut sources = Sources { feeds: Vec::new(), complete: true };
        let mut waiting: Vec<(String, &str)> =
            references.into_iter().map(|reference| (scope.clone(), reference)).collect();
        let mut seen = HashSet::default();
        while let Some((scope, reference)) = waiting.pop() {
            if seen.insert((scope.clone(), reference)) {
                sources.complete &= self.follow(&scope, &segments(reference), &mut sources, &mut waiting).is_some();
            }
        }
        sources
    }

    /// None for a reference that the plan does not let us follow, such as one to a local.
    fn follow(
        &self,
        scope: &str,
        reference: &[Segment<'_>],
        sources: &mut Sources,
        waiting: &mut Vec<(String, &'a str)>,
    ) -> Option<()> {
        let mut enqueue = |scope: &str, expression: &'a Value| {
            let mut references = Vec::new();
            expressions::references(expression, &[], &mut references);
            waiting.extend(references.into_iter().map(|reference| (scope.to_owned(), reference)));
        };
        let modules = Address::new(scope).modules;
        let (first, second) = (reference.first()?, reference.get(1)?);
        match (first.name, second.name) {
            ("count" | "path" | "terraform", _) | ("each", "key") => {}
            ("local" | "each" | "self" | "ephemeral", _) => return None,
            ("var", variable) => {
                let call = self.configuration.calls.get(&module_path(&modules))?;
                if let Some(argument) = call.get("expressions").and_then(|arguments| arguments.get(variable)) {
                    enqueue(&module_prefix(modules.split_last()?.1), argument);
                }
            }
            ("module", name) => {
                let call = self.configuration.calls.get(&format!("{}module.{name}.", module_path(&modules)))?;
                let outputs = call.get("module")?.get("outputs")?.entries().iter();
                for (_, output) in
                    outputs.filter(|(name, _)| reference.get(2).is_none_or(|wanted| wanted.name == *name))
                {
                    for instance in self.instances.called(scope, *second) {
                        enqueue(&instance, output.get("expression")?);
                    }
                }
            }
            _ => {
                let (block, attributes) = reference.split_at_checked(if first.name == "data" { 3 } else { 2 })?;
                let attribute = attributes.first().map(|attribute| attribute.name.to_owned());
                sources.feeds.extend(
                    self.instances.named(self.plan, scope, block).into_iter().map(|id| (id, attribute.clone())),
                );
            }
        }
        Some(())
    }
}
