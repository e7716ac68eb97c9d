//! The contract's imports, answered in this process. Each method has the signature of its binding.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use diffwarden_core::decision::Kind;
use diffwarden_core::inquiry::{Findings, Inquiry, Side};
use diffwarden_core::plan::ChangeId;
use diffwarden_core::value::Value;

use crate::wire::{self, Node};
use crate::{Change, Policy};

diffwarden_core::wire_conversions!(wire);

thread_local! {
    static INQUIRY: RefCell<Option<Inquiry>> = const { RefCell::new(None) };
}

/// Unwinds through the policy as a trap would.
struct Trap(String);

pub(crate) fn evaluate<P: Policy>(inquiry: Inquiry) -> Result<Findings, String> {
    let subject = Entry(inquiry.subject);
    INQUIRY.set(Some(inquiry));
    let result = catch_unwind(AssertUnwindSafe(|| P::evaluate(&Change::new(&subject, &Run))));
    let inquiry = INQUIRY.take();
    match result.map_err(|payload| payload.downcast::<Trap>()) {
        Ok(Ok(())) => Ok(inquiry.map(Inquiry::finish).unwrap_or_default()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(Ok(trap)) => Err(trap.0),
        Err(Err(panic)) => resume_unwind(panic),
    }
}

fn ask<T>(question: impl FnOnce(&mut Inquiry) -> Result<T, String>) -> T {
    let answer = INQUIRY.with_borrow_mut(|inquiry| question(inquiry.as_mut().ok_or("no change is being judged")?));
    answer.unwrap_or_else(|message| resume_unwind(Box::new(Trap(message))))
}

fn nodes(question: impl FnOnce(&mut Inquiry) -> Result<Option<Value>, String>) -> Option<Vec<Node>> {
    ask(question).as_ref().map(to_wire)
}

fn entries(question: impl FnOnce(&mut Inquiry) -> Result<Vec<ChangeId>, String>) -> Vec<Entry> {
    ask(question).into_iter().map(Entry).collect()
}

pub(crate) fn parse_json(text: &str) -> Option<Vec<Node>> {
    Value::from_strict_json(text).ok().as_ref().map(to_wire)
}

pub(crate) fn print_json(value: &[Node]) -> Option<String> {
    from_wire(value).ok()?.plain_json()
}

pub(crate) fn log(message: &str) {
    if INQUIRY.with_borrow(Option::is_some) {
        ask(|inquiry| inquiry.log(message));
    }
}

pub(crate) struct Entry(ChangeId);

pub(crate) struct Sources {
    pub(crate) resources: Vec<Entry>,
    pub(crate) complete: bool,
}

impl Entry {
    pub(crate) fn address(&self) -> String {
        ask(|inquiry| Ok(inquiry.plan[self.0].address.clone()))
    }

    pub(crate) fn type_name(&self) -> String {
        ask(|inquiry| Ok(inquiry.plan[self.0].type_name.as_str().to_owned()))
    }

    pub(crate) fn is_type(&self, pattern: &str) -> bool {
        ask(|inquiry| Ok(inquiry.is_type(self.0, pattern)))
    }

    pub(crate) fn action(&self) -> wire::Action {
        ask(|inquiry| Ok(action(inquiry.action(self.0))))
    }

    pub(crate) fn planned_action(&self) -> wire::Action {
        ask(|inquiry| Ok(action(inquiry.plan[self.0].action)))
    }

    pub(crate) fn property(&self, name: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| Ok(inquiry.property(self.0, name)))
    }

    pub(crate) fn before(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.value(self.0, Side::Before, path))
    }

    pub(crate) fn after(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.value(self.0, Side::After, path))
    }

    pub(crate) fn planned(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.value(self.0, Side::Planned, path))
    }

    pub(crate) fn last_applied(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.value(self.0, Side::LastApplied, path))
    }

    pub(crate) fn reveal_before(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.reveal(self.0, Side::Before, path))
    }

    pub(crate) fn reveal_after(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.reveal(self.0, Side::After, path))
    }

    pub(crate) fn find(&self, pattern: &str) -> Vec<String> {
        ask(|inquiry| inquiry.find(self.0, pattern))
    }

    pub(crate) fn differences(&self, pattern: &str) -> Vec<wire::Difference> {
        ask(|inquiry| inquiry.differences(self.0, pattern)).into_iter().map(difference).collect()
    }

    pub(crate) fn changed(&self, pattern: &str) -> bool {
        ask(|inquiry| inquiry.changed(self.0, pattern))
    }

    pub(crate) fn configured(&self, path: &str) -> wire::Answer {
        answer(ask(|inquiry| inquiry.configured(self.0, path)))
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        ask(|inquiry| Ok(inquiry.plan.parent(self.0))).map(Self)
    }

    pub(crate) fn children(&self) -> Vec<Self> {
        entries(|inquiry| Ok(inquiry.plan.children(self.0).to_vec()))
    }

    pub(crate) fn provider(&self) -> Option<Self> {
        ask(|inquiry| Ok(inquiry.plan.provider(self.0))).map(Self)
    }

    pub(crate) fn dependencies(&self) -> Vec<Self> {
        entries(|inquiry| Ok(inquiry.plan.dependencies(self.0)))
    }

    pub(crate) fn dependents(&self) -> Vec<Self> {
        entries(|inquiry| Ok(inquiry.plan.dependents(self.0)))
    }

    pub(crate) fn sources(&self, path: &str) -> Sources {
        let (ids, complete) = ask(|inquiry| inquiry.sources(self.0, path));
        Sources { resources: ids.into_iter().map(Self).collect(), complete }
    }
}

pub(crate) struct Run;

impl Run {
    pub(crate) fn get(&self, address: &str) -> Option<Entry> {
        ask(|inquiry| Ok(inquiry.plan.at(address))).map(Entry)
    }

    pub(crate) fn of_type(&self, pattern: &str) -> Vec<Entry> {
        entries(|inquiry| Ok(inquiry.plan.of_type(pattern).to_vec()))
    }

    pub(crate) fn lookup(&self, type_pattern: &str, path: &str, equals: &[Node]) -> Vec<Entry> {
        entries(|inquiry| inquiry.lookup(type_pattern, path, &from_wire(equals)?))
    }

    pub(crate) fn setting(&self, path: &str) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.setting(path))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        ask(|inquiry| Ok(inquiry.variable(name)))
    }

    pub(crate) fn fact(&self, name: &str, arguments: &[Node]) -> Option<Vec<Node>> {
        nodes(|inquiry| inquiry.fact(name, &from_wire(arguments)?))
    }

    pub(crate) fn veto(&self, path: Option<&str>, reason: &str) {
        ask(|inquiry| inquiry.decide(Kind::Veto, path, reason));
    }

    pub(crate) fn warn(&self, path: Option<&str>, reason: &str) {
        ask(|inquiry| inquiry.decide(Kind::Warn, path, reason));
    }

    pub(crate) fn ignore(&self, pattern: &str, reason: &str) {
        ask(|inquiry| inquiry.hold(Kind::Ignore, pattern, reason));
    }

    pub(crate) fn ride_along(&self, pattern: &str, reason: &str) {
        ask(|inquiry| inquiry.hold(Kind::RideAlong, pattern, reason));
    }

    pub(crate) fn replace(&self, path: Option<&str>, reason: &str) {
        ask(|inquiry| inquiry.decide(Kind::Replace, path, reason));
    }

    pub(crate) fn set(&self, pattern: &str, value: &[Node], reason: &str) {
        ask(|inquiry| inquiry.set(pattern, &from_wire(value)?, reason));
    }

    pub(crate) fn retain(&self, reason: &str) {
        ask(|inquiry| inquiry.decide(Kind::Retain, None, reason));
    }
}
