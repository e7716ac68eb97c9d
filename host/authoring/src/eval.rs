//! `diffwarden eval`

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use diffwarden_config::Addresses;
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::Value;
use diffwarden_formats as formats;
use diffwarden_judge::expression::Expression;
use diffwarden_judge::options::RunOptions;
use diffwarden_support::failure::Result;
use diffwarden_support::output;
use diffwarden_support::printable::printable;

use crate::traced_run::{covered, name, no_such_resource};

/// Prints an expression's value for each resource that the address covers. Without one, it lists their fields.
pub fn run(options: &RunOptions, expression: Option<&str>, address: &str, file: &Path) -> Result<()> {
    let resources = resources(address, file)?;
    let mut expression = expression.map(|text| prepare(options, text)).transpose()?;
    let mut lines = Vec::new();
    for (plan, id) in &resources {
        match &mut expression {
            Some(expression) if resources.len() == 1 => {
                expression.missing_fields(plan, *id).for_each(|cause| output::note(&format!("Warning: {cause}")));
                lines.push(expression.value(plan, *id)?);
            }
            Some(expression) => lines.push(format!("{}: {}", name(plan, *id), expression.value(plan, *id)?)),
            None => list_fields(plan, *id, &mut lines),
        }
    }
    output::plain(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))
}

fn resources(address: &str, file: &Path) -> Result<Vec<(Arc<Plan>, ChangeId)>> {
    let (wanted, mut found, mut known) = (Addresses::new(&[address.to_owned()]), Vec::new(), Vec::new());
    for input in formats::load(file) {
        let plan = Arc::new(input.plan?);
        found.extend(covered(&wanted, &plan).filter(|&id| id != plan.whole()).map(|id| (plan.clone(), id)));
        known.extend(plan.ids().map(|id| name(&plan, id).to_owned()));
    }
    if found.is_empty() { Err(no_such_resource(address, &known).at(file.display())) } else { Ok(found) }
}

fn prepare(options: &RunOptions, text: &str) -> Result<Expression> {
    let file = options.config.config_file(Path::new("."))?;
    let of_org = file.org.iter().flat_map(|org| org.contents.vars.clone());
    let variables = of_org.chain(file.contents.vars.clone()).chain(options.variables.clone()).collect();
    Expression::new(text, variables, options.judge(&file)?.facts)
}

fn list_fields(plan: &Plan, id: ChangeId, lines: &mut Vec<String>) {
    let (change, view) = (&plan[id], plan.view(id));
    lines.extend((!lines.is_empty()).then(String::new));
    for (field, text) in
        [("address", &*change.address), ("type", change.type_name.as_str()), ("action", change.action.name())]
    {
        lines.push(format!("{field} = {}", Value::from(text)));
    }
    for (side, object) in [("before", &view.before), ("after", &view.after)] {
        if *object != Value::Null {
            list_leaves(side, object, lines);
        }
    }
}

/// Each as an expression spells it.
fn list_leaves(field: &str, value: &Value, lines: &mut Vec<String>) {
    if value.items().is_empty() && value.entries().is_empty() {
        return lines.push(match value {
            Value::Unknown => format!("{field} = (not known yet)"),
            Value::Secret(_) => format!("{field} = (secret)"),
            _ => format!("{field} = {value}"),
        });
    }
    for (position, item) in value.items().iter().enumerate() {
        list_leaves(&format!("{field}[{position}]"), item, lines);
    }
    for (key, item) in value.entries().iter() {
        let key = key.as_str();
        let is_name = key.starts_with(|first: char| !first.is_ascii_digit())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let step = if is_name { format!(".{key}") } else { format!("[{}]", Value::from(key)) };
        list_leaves(&format!("{field}{step}"), item, lines);
    }
}
