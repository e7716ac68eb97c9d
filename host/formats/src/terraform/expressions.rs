//! Finds a path among the expressions of a block.

use diffwarden_core::path::{Path, Step};
use diffwarden_core::plan::Answer;
use diffwarden_core::steer::View;
use diffwarden_core::value::Value;

/// An expression that is neither constant nor refers to anything, such as `timestamp()`, is an empty object.
pub fn is_expression(node: &Value) -> bool {
    matches!(node, Value::Map(map) if map.iter().all(|(key, _)| key == "constant_value" || key == "references"))
}

/// Whether a block gives a value to a path. `planned` is what the plan has for that block.
pub fn configured(block: &Value, steps: &[Step], planned: &Value, view: &View) -> Answer {
    let [Step::Key(key) | Step::Name(key), rest @ ..] = steps else {
        return if steps.is_empty() { Answer::Yes } else { Answer::CannotTell };
    };
    let planned = planned.field(key);
    match block.get(key) {
        // The plan leaves `dynamic` blocks out of the configuration.
        None if holds_blocks(planned) => Answer::CannotTell,
        None => Answer::No,
        Some(node) if is_expression(node) => match node.get("constant_value") {
            Some(constant)
                if view.lookup_in(constant, &Path(rest.to_vec())).is_none_or(|value| *value == Value::Null) =>
            {
                Answer::No
            }
            None if !rest.is_empty() => Answer::CannotTell,
            _ => Answer::Yes,
        },
        Some(Value::List(blocks)) => configured_in_list(blocks, rest, planned, view),
        Some(block) => configured(block, rest, planned, view),
    }
}

/// Whether a list has an object before any scalar. An unknown or a null item could be either.
fn holds_blocks(list: &Value) -> bool {
    let is_block = |item: &Value| matches!(item, Value::Map(_));
    list.items().iter().take_while(|item| !item.is_scalar()).any(is_block)
}

fn configured_in_list(blocks: &[Value], steps: &[Step], planned: &Value, view: &View) -> Answer {
    let Some((element, rest)) = steps.split_first() else { return Answer::Yes };
    let Some(planned_element) = view.lookup_in(planned, &Path(vec![element.clone()])) else { return Answer::No };
    if blocks.len() != planned.items().len() {
        return Answer::CannotTell;
    }
    // The plan sorts a set's blocks, so only their constants tell which is which.
    let could_be = |block: &&Value| {
        let mut constants =
            block.entries().iter().filter_map(|(key, node)| Some((key, node.get("constant_value")?.as_str()?)));
        constants.all(|(key, text)| planned_element.field(key).as_str().is_none_or(|planned| planned == text))
    };
    let answers = blocks.iter().filter(could_be).map(|block| configured(block, rest, planned_element, view));
    answers.reduce(|a, b| if a == b { a } else { Answer::CannotTell }).unwrap_or(Answer::CannotTell)
}

/// The references of every expression that may feed a path.
pub fn references<'a>(node: &'a Value, steps: &[Step], found: &mut Vec<&'a str>) {
    match (node, steps.split_first()) {
        _ if is_expression(node) => {
            // Each reference is followed by its own prefixes.
            let mut previous = "";
            for reference in node.field("references").items().iter().filter_map(Value::as_str) {
                if !previous.strip_prefix(reference).is_some_and(|rest| rest.starts_with(['.', '['])) {
                    found.push(reference);
                }
                previous = reference;
            }
        }
        (Value::Map(block), Some((Step::Key(key) | Step::Name(key), rest))) => {
            block.get(key).into_iter().for_each(|node| references(node, rest, found));
        }
        (Value::List(blocks), Some((Step::Key(_) | Step::Name(_), _))) => {
            blocks.iter().for_each(|block| references(block, steps, found))
        }
        (_, step) => {
            let rest = step.map_or(steps, |(_, rest)| rest);
            node.children().for_each(|child| references(child, rest, found));
        }
    }
}
