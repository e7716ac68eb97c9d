//! The `configuration` section of a plan, indexed by address.

use diffwarden_core::value::Value;
use foldhash::HashMap;

#[derive(Default)]
pub struct Configuration {
    /// The `resource` and `data` blocks.
    pub blocks: Vec<Value>,
    /// Their numbers, by the address with no instance keys.
    pub numbers: HashMap<String, usize>,
    /// Each `module` block, by the path that its resources' addresses start with.
    pub calls: HashMap<String, Value>,
}

impl Configuration {
    pub fn new(root_module: &Value) -> Self {
        let mut configuration = Self::default();
        configuration.add_module("", root_module);
        configuration
    }

    fn add_module(&mut self, path: &str, module: &Value) {
        for resource in module.field("resources").items() {
            if let Some(address) = resource.field("address").as_str() {
                self.numbers.insert(format!("{path}{address}"), self.blocks.len());
                self.blocks.push(resource.clone());
            }
        }
        for (name, call) in module.field("module_calls").entries().iter() {
            let path = format!("{path}module.{name}.");
            self.add_module(&path, call.field("module"));
            self.calls.insert(path, call.clone());
        }
    }
}
