//! One expression of a rule: parsed once for each instance, and evaluated for a change.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use cel::parser::PrattParser;
use diffwarden_sdk::{Change, Value};

use crate::evaluate::{Effect, Evaluation};
use crate::resource::Secrets;
use crate::stop::{Cause, Doubt};
use crate::template::Template;
use crate::tree::{self, Node, Reads};

thread_local! {
    static PARSED: RefCell<BTreeMap<String, Rc<(Node, Reads)>>> = const { RefCell::new(BTreeMap::new()) };
}

#[derive(Clone)]
pub struct Expression {
    /// The setting that it is in, and where in that it starts.
    key: &'static str,
    start: usize,
    text: String,
    parsed: Rc<(Node, Reads)>,
}

pub enum Outcome {
    Value(Value),
    CannotTell(Doubt),
    /// It reads an object that the change does not have.
    Inapplicable,
}

/// The host turns the start of this into the file, line and column.
fn fault(key: &str, offset: usize, cause: &str) -> String {
    format!("`{key}` at {offset}: {cause}")
}

/// Where a name first stands as a whole word.
fn position(text: &str, name: &str) -> usize {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let stands_alone = |at: &usize| !text[..*at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word);
    text.match_indices(name).map(|(at, _)| at).find(|at| !name.is_empty() && stands_alone(at)).unwrap_or(0)
}

pub fn all_in(settings: &Value) -> Result<Vec<Expression>, String> {
    let mut all = Template::of_setting(settings, "reason")?.expressions();
    for key in ["value", "if"] {
        all.extend(Expression::of_setting(settings, key)?);
    }
    all.reverse();
    Ok(all)
}

impl Expression {
    pub fn of_setting(settings: &Value, key: &'static str) -> Result<Option<Self>, String> {
        settings.get(key).as_str().map(|text| Self::new(key, 0, text)).transpose()
    }

    pub fn new(key: &'static str, start: usize, text: &str) -> Result<Self, String> {
        let parsed = match PARSED.with_borrow(|parsed| parsed.get(text).cloned()) {
            Some(parsed) => parsed,
            None => Rc::new(parse(text).map_err(|(offset, cause)| fault(key, start + offset, &cause))?),
        };
        PARSED.with_borrow_mut(|all| all.insert(text.to_owned(), parsed.clone()));
        Ok(Self { key, start, text: text.to_owned(), parsed })
    }

    pub fn reads(&self) -> &Reads {
        &self.parsed.1
    }

    pub fn fault_at(&self, name: &str, cause: &str) -> String {
        fault(self.key, self.start + position(&self.text, name), cause)
    }

    pub fn evaluate(&self, change: &Change) -> Result<Outcome, String> {
        // An error that needs a secret to come about may quote a part of it, which the host would not recognise.
        self.evaluate_with(Secrets::AsGranted, change).or_else(|_| {
            let withheld = fault(self.key, self.start, "it fails on a secret, and the error may quote that");
            self.evaluate_with(Secrets::Hidden, change).and(Err(withheld))
        })
    }

    pub fn evaluate_with(&self, secrets: Secrets, change: &Change) -> Result<Outcome, String> {
        let is_condition = self.key == "if";
        let effect = if is_condition { Effect::Applies } else { Effect::Either };
        let stop =
            match Evaluation::new(change, secrets).with_effect(&self.parsed.0, effect).and_then(|value| value.to_sdk())
            {
                Ok(value) => return Ok(Outcome::Value(value)),
                Err(stop) => stop,
            };
        match stop.cause {
            _ if is_condition && !stop.may_be(true) => Ok(Outcome::Inapplicable),
            Cause::NoSuchSide => Ok(Outcome::Inapplicable),
            Cause::CannotTell(doubt) => Ok(Outcome::CannotTell(doubt)),
            Cause::Error { name, message } => Err(self.fault_at(&name, &message)),
        }
    }
}

fn parse(text: &str) -> Result<(Node, Reads), (usize, String)> {
    let parsed = PrattParser::new().enable_optional_syntax(true).parse(text).map_err(|errors| {
        let Some(first) = errors.errors.first() else { return (0, "it does not parse".to_owned()) };
        let [line, column] = [first.pos.0, first.pos.1].map(|number| usize::try_from(number - 1).ok());
        let above = line.map_or(text.len(), |line| text.split_inclusive('\n').take(line).map(str::len).sum());
        (
            text.len().min(above + column.unwrap_or(0)),
            format!("syntax error: {}", first.msg.trim_start_matches("Syntax error: ")),
        )
    })?;
    tree::build(&parsed).map_err(|(name, cause)| (position(text, &name), cause))
}
