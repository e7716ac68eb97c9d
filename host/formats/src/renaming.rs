//! Gives resources other names throughout a plan's document, and leaves the user's values as they are.

use std::collections::BTreeSet;

use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::{Text, Value};
use foldhash::HashSet;

use crate::terraform::address::{segments, without_keys};

const ENDING: &str = "_renamed";
/// Below these keys, a document has the user's values.
const HOLD_VALUES: [&str; 9] =
    ["after", "before", "constant_value", "default", "index", "inputs", "outputs", "value", "values"];

pub fn renamed(document: &Value, plan: &Plan, ids: &BTreeSet<ChangeId>) -> Value {
    let address = |id: ChangeId| plan[id].metadata.trigger.as_ref().map_or(&plan[id].address, |on| &on.action);
    // A block of the code keeps its name as long as one of its instances does.
    let mut blocks: HashSet<String> = ids.iter().map(|&id| without_keys(address(id)).into_owned()).collect();
    plan.ids().filter(|id| !ids.contains(id)).for_each(|id| _ = blocks.remove(&*without_keys(address(id))));
    Renaming(ids.iter().map(|&id| address(id).clone()).chain(blocks).collect()).walk(document, "")
}

struct Renaming(HashSet<String>);

impl Renaming {
    /// None unless the text is one of the addresses, or refers to an attribute of one.
    fn of(&self, text: &str, scope: &str) -> Option<String> {
        if text.starts_with("urn:") {
            return self.0.contains(text).then(|| format!("{text}{ENDING}"));
        }
        let is_known = |end: usize| self.0.contains(&format!("{scope}{}", &text[..end]));
        let mut ends = segments(text).map(|segment| (segment.end - segment.key.len(), segment.end));
        let (end, _) = ends.find(|&(of_name, of_key)| is_known(of_name) || is_known(of_key))?;
        Some(format!("{}{ENDING}{}", &text[..end], &text[end..]))
    }

    /// In the code, an address is relative to its module, which `scope` names.
    fn walk(&self, node: &Value, scope: &str) -> Value {
        let is_renamed = || node.get("address").and_then(|address| self.of(address.as_str()?, scope)).is_some();
        let call = |name: &Text, call: &Value| {
            let inner = format!("{scope}module.{name}.");
            call.map_entries(|key, part| self.walk(part, if key == "module" { &inner } else { scope }))
        };
        let field = |key: &Text, part: &Value| match (key.as_str(), part) {
            ("name", Value::Text(name)) if is_renamed() => format!("{name}{ENDING}").as_str().into(),
            ("module_calls", Value::Map(_)) => part.map_entries(call),
            (name, _) if HOLD_VALUES.contains(&name) && part.get("root_module").is_none() => part.clone(),
            _ => self.walk(part, scope),
        };
        match node {
            Value::Text(text) => self.of(text, scope).map_or_else(|| node.clone(), |text| text.as_str().into()),
            Value::Map(_) => node.map_entries(field),
            _ => node.map_children(|item| self.walk(item, scope)),
        }
    }
}

#[test]
fn a_resource_is_renamed_in_every_section_and_its_block_with_its_last_instance() {
    use serde_json::json;
    let document = |instances: [&str; 4], [a, b, inner]: [&str; 3]| {
        let named = |address: &str| json!({"address": address, "name": segments(address).last().unwrap().name});
        let change = |address: &str| {
            let mut entry = named(address);
            (entry["type"], entry["change"]) = (json!("t"), json!({"actions": ["create"], "after": {"note": "t.a"}}));
            entry
        };
        let calls = json!({"m": {"module": {"resources": [named(inner)]}, "references": [format!("{a}.id")]}});
        let json = json!({
            "format_version": "1.2",
            "resource_changes": instances.map(change),
            "planned_values": {"root_module": {"child_modules": [{"resources": instances.map(named)}]}},
            "configuration": {"root_module": {"resources": [named(a), named(b)], "module_calls": calls}},
        });
        Value::from_strict_json(&json.to_string()).unwrap()
    };
    let whole = document(["t.a", "t.b[0]", "t.b[1]", "module.m[0].t.a"], ["t.a", "t.b", "t.a"]);
    let plan = crate::one_plan(whole.to_string().as_bytes()).unwrap();
    let with = |these: &[&str]| renamed(&whole, &plan, &these.iter().map(|one| plan.at(one).unwrap()).collect());
    assert_eq!(
        with(&["t.a", "t.b[0]"]),
        document(["t.a_renamed", "t.b_renamed[0]", "t.b[1]", "module.m[0].t.a"], ["t.a_renamed", "t.b", "t.a"])
    );
    assert_eq!(
        with(&["module.m[0].t.a"]),
        document(["t.a", "t.b[0]", "t.b[1]", "module.m[0].t.a_renamed"], ["t.a", "t.b", "t.a_renamed"])
    );
}
