//! The contract's imports: each forwards to the current `Inquiry` and charges for the work.
//!
//! A handle to an entry is its position in the plan, so handles need no table.

use diffwarden_core::decision::Kind;
use diffwarden_core::inquiry::{self, Inquiry, Side};
use diffwarden_core::plan::ChangeId;
use diffwarden_core::value::Value;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::diffwarden::policy::host::{self as wire, Node};
use super::limits::{self, Exhausted, Growth};
use super::wasi::InertWasi;

diffwarden_core::wire_conversions!(wire);

type Entry = Resource<wire::Entry>;
type Run = Resource<wire::Run>;
type Nodes = Option<Vec<Node>>;

/// The host's side of one instance.
#[derive(Default)]
pub struct Guest {
    pub inquiry: Option<Inquiry>,
    pub growth: Growth,
    pub work: u64,
    pub wasi: Option<InertWasi>,
}

impl Guest {
    fn charge(&mut self, work: u64) -> Result<()> {
        self.work += work;
        if self.work > limits::HOST_WORK { Err(Exhausted("its budget of host calls").into()) } else { Ok(()) }
    }

    fn charge_text(&mut self, text: &str) -> Result<()> {
        self.charge(text.len() as u64 / 16)
    }

    fn ask<T>(&mut self, question: impl FnOnce(&mut Inquiry) -> inquiry::Result<T>) -> Result<T> {
        let Some(inquiry) = &mut self.inquiry else { wasmtime::bail!("it used the plan outside `evaluate`") };
        let answer = question(inquiry).map_err(wasmtime::Error::msg)?;
        let work = inquiry.take_work();
        self.charge(limits::WORK_PER_HOST_CALL + work).map(|()| answer)
    }

    fn lower(&mut self, value: Option<Value>) -> Result<Nodes> {
        let nodes = value.as_ref().map(to_wire);
        self.charge(weight(nodes.as_deref().unwrap_or_default())).map(|()| nodes)
    }

    fn lift(&mut self, nodes: &[Node]) -> Result<Value> {
        self.charge(weight(nodes))?;
        from_wire(nodes).map_err(wasmtime::Error::msg)
    }

    fn nodes(&mut self, question: impl FnOnce(&mut Inquiry) -> inquiry::Result<Option<Value>>) -> Result<Nodes> {
        let value = self.ask(question)?;
        self.lower(value)
    }

    fn handles(&mut self, ids: Vec<ChangeId>) -> Result<Vec<Entry>> {
        self.charge(ids.len() as u64 * limits::WORK_PER_HANDLE)?;
        Ok(ids.into_iter().map(handle).collect())
    }

    fn entries(&mut self, question: impl FnOnce(&mut Inquiry) -> inquiry::Result<Vec<ChangeId>>) -> Result<Vec<Entry>> {
        let ids = self.ask(question)?;
        self.handles(ids)
    }
}

fn weight(nodes: &[Node]) -> u64 {
    nodes
        .iter()
        .map(|node| if let Node::Text(text) | Node::Number(text) = node { 1 + text.len() as u64 / 16 } else { 1 })
        .sum()
}

fn handle(id: ChangeId) -> Entry {
    Resource::new_own(id as u32)
}

fn id(entry: &Entry) -> ChangeId {
    entry.rep() as ChangeId
}

impl wire::Host for Guest {
    fn parse_json(&mut self, text: String) -> Result<Nodes> {
        self.charge(limits::WORK_PER_HOST_CALL + text.len() as u64 / 4)?;
        self.lower(Value::from_strict_json(&text).ok())
    }

    fn print_json(&mut self, value: Vec<Node>) -> Result<Option<String>> {
        self.charge(limits::WORK_PER_HOST_CALL)?;
        Ok(self.lift(&value)?.plain_json())
    }

    fn log(&mut self, message: String) -> Result<()> {
        self.charge_text(&message)?;
        if self.inquiry.is_some() {
            self.ask(|inquiry| inquiry.log(&message))
        } else {
            self.charge(limits::WORK_PER_HOST_CALL)
        }
    }

    fn abort(&mut self, mut message: String) -> Result<()> {
        message.truncate(message.floor_char_boundary(1 << 16));
        Err(wasmtime::Error::msg(message))
    }
}

impl wire::HostEntry for Guest {
    fn address(&mut self, entry: Entry) -> Result<String> {
        self.ask(|inquiry| Ok(inquiry.plan[id(&entry)].address.clone()))
    }

    fn type_name(&mut self, entry: Entry) -> Result<String> {
        self.ask(|inquiry| Ok(inquiry.plan[id(&entry)].type_name.as_str().to_owned()))
    }

    fn is_type(&mut self, entry: Entry, pattern: String) -> Result<bool> {
        self.ask(|inquiry| Ok(inquiry.is_type(id(&entry), &pattern)))
    }

    fn action(&mut self, entry: Entry) -> Result<wire::Action> {
        self.ask(|inquiry| Ok(action(inquiry.action(id(&entry)))))
    }

    fn planned_action(&mut self, entry: Entry) -> Result<wire::Action> {
        self.ask(|inquiry| Ok(action(inquiry.plan[id(&entry)].action)))
    }

    fn property(&mut self, entry: Entry, name: String) -> Result<Nodes> {
        self.nodes(|inquiry| Ok(inquiry.property(id(&entry), &name)))
    }

    fn before(&mut self, entry: Entry, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.value(id(&entry), Side::Before, &path))
    }

    fn after(&mut self, entry: Entry, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.value(id(&entry), Side::After, &path))
    }

    fn planned(&mut self, entry: Entry, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.value(id(&entry), Side::Planned, &path))
    }

    fn last_applied(&mut self, entry: Entry, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.value(id(&entry), Side::LastApplied, &path))
    }

    fn reveal_before(&mut self, entry: Entry, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.reveal(id(&entry), Side::Before, &path))
    }

    fn reveal_after(&mut self, entry: Entry, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.reveal(id(&entry), Side::After, &path))
    }

    fn find(&mut self, entry: Entry, pattern: String) -> Result<Vec<String>> {
        self.ask(|inquiry| inquiry.find(id(&entry), &pattern))
    }

    fn differences(&mut self, entry: Entry, pattern: String) -> Result<Vec<wire::Difference>> {
        Ok(self.ask(|inquiry| inquiry.differences(id(&entry), &pattern))?.into_iter().map(difference).collect())
    }

    fn changed(&mut self, entry: Entry, pattern: String) -> Result<bool> {
        self.ask(|inquiry| inquiry.changed(id(&entry), &pattern))
    }

    fn configured(&mut self, entry: Entry, path: String) -> Result<wire::Answer> {
        self.ask(|inquiry| inquiry.configured(id(&entry), &path)).map(answer)
    }

    fn parent(&mut self, entry: Entry) -> Result<Option<Entry>> {
        self.ask(|inquiry| Ok(inquiry.plan.parent(id(&entry)).map(handle)))
    }

    fn children(&mut self, entry: Entry) -> Result<Vec<Entry>> {
        self.entries(|inquiry| Ok(inquiry.plan.children(id(&entry)).to_vec()))
    }

    fn provider(&mut self, entry: Entry) -> Result<Option<Entry>> {
        self.ask(|inquiry| Ok(inquiry.plan.provider(id(&entry)).map(handle)))
    }

    fn dependencies(&mut self, entry: Entry) -> Result<Vec<Entry>> {
        self.entries(|inquiry| Ok(inquiry.plan.dependencies(id(&entry))))
    }

    fn dependents(&mut self, entry: Entry) -> Result<Vec<Entry>> {
        self.entries(|inquiry| Ok(inquiry.plan.dependents(id(&entry)).to_vec()))
    }

    fn sources(&mut self, entry: Entry, path: String) -> Result<wire::Sources> {
        let (ids, complete) = self.ask(|inquiry| inquiry.sources(id(&entry), &path))?;
        Ok(wire::Sources { resources: self.handles(ids)?, complete })
    }

    fn drop(&mut self, _: Entry) -> Result<()> {
        Ok(())
    }
}

impl wire::HostRun for Guest {
    fn get(&mut self, _: Run, address: String) -> Result<Option<Entry>> {
        self.ask(|inquiry| Ok(inquiry.plan.at(&address).map(handle)))
    }

    fn of_type(&mut self, _: Run, pattern: String) -> Result<Vec<Entry>> {
        self.entries(|inquiry| Ok(inquiry.plan.of_type(&pattern).to_vec()))
    }

    fn lookup(&mut self, _: Run, type_pattern: String, path: String, equals: Vec<Node>) -> Result<Vec<Entry>> {
        let equals = self.lift(&equals)?;
        self.entries(|inquiry| inquiry.lookup(&type_pattern, &path, &equals))
    }

    fn setting(&mut self, _: Run, path: String) -> Result<Nodes> {
        self.nodes(|inquiry| inquiry.setting(&path))
    }

    fn variable(&mut self, _: Run, name: String) -> Result<Option<String>> {
        self.ask(|inquiry| Ok(inquiry.variable(&name)))
    }

    fn fact(&mut self, _: Run, name: String, arguments: Vec<Node>) -> Result<Nodes> {
        let arguments = self.lift(&arguments)?;
        self.charge(limits::WORK_PER_FACT)?;
        self.nodes(|inquiry| inquiry.fact(&name, &arguments))
    }

    fn veto(&mut self, _: Run, path: Option<String>, reason: String) -> Result<()> {
        self.ask(|inquiry| inquiry.decide(Kind::Veto, path.as_deref(), &reason))
    }

    fn warn(&mut self, _: Run, path: Option<String>, reason: String) -> Result<()> {
        self.ask(|inquiry| inquiry.decide(Kind::Warn, path.as_deref(), &reason))
    }

    fn replace(&mut self, _: Run, path: Option<String>, reason: String) -> Result<()> {
        self.ask(|inquiry| inquiry.decide(Kind::Replace, path.as_deref(), &reason))
    }

    fn ignore(&mut self, _: Run, pattern: String, reason: String) -> Result<()> {
        self.ask(|inquiry| inquiry.hold(Kind::Ignore, &pattern, &reason))
    }

    fn ride_along(&mut self, _: Run, pattern: String, reason: String) -> Result<()> {
        self.ask(|inquiry| inquiry.hold(Kind::RideAlong, &pattern, &reason))
    }

    fn set(&mut self, _: Run, pattern: String, value: Vec<Node>, reason: String) -> Result<()> {
        let value = self.lift(&value)?;
        self.ask(|inquiry| inquiry.set(&pattern, &value, &reason))
    }

    fn retain(&mut self, _: Run, reason: String) -> Result<()> {
        self.ask(|inquiry| inquiry.decide(Kind::Retain, None, &reason))
    }

    fn drop(&mut self, _: Run) -> Result<()> {
        Ok(())
    }
}
