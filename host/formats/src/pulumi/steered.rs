//! A plan as steered, in the shape of `pulumi preview --json`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use diffwarden_core::plan::{Action, ChangeId, ReplaceOrder, Role};
use diffwarden_core::steer::View;
use diffwarden_core::value::{Secret, Text, Value, same, with_secrecy_of};

use super::origin::PulumiOrigin;
use super::properties::{UNKNOWN_TEXT, WITHHELD, object};
use super::step::{State, Step, property_path};
use crate::SteeredJson;

const STACK: &str = "pulumi:pulumi:Stack";

pub fn document(json: SteeredJson<'_>) -> Value {
    let steps: Vec<(ChangeId, Value)> = json.plan.ids().map(|id| (id, step(json, id))).collect();
    let mut counts = BTreeMap::<&str, i64>::new();
    steps.iter().filter_map(|(_, step)| step.get("op")?.as_str()).for_each(|op| *counts.entry(op).or_default() += 1);
    let summary = counts.into_iter().map(|(op, count)| (op, Value::from(count))).collect();
    let listed = steps.iter().filter(|(id, _)| is_listed(json, *id)).map(|(_, step)| step.clone()).collect();
    Value::from_iter([("steps", listed), ("changeSummary", summary)])
}

/// With the unchanged resources too, and with the step that shows each replacement's order.
pub(crate) fn every_step(json: SteeredJson<'_>) -> Value {
    let steps = json.plan.ids().flat_map(|id| {
        let (whole, order) = (step(json, id), json.plan[id].metadata.replace_order);
        let op = order
            .map(|order| if order == ReplaceOrder::CreateFirst { "create-replacement" } else { "delete-replaced" });
        let half = op.map(|op| whole.with([("op", Some(op.into()))]));
        half.into_iter().chain([whole])
    });
    Value::from_iter([("steps", steps.collect::<Value>())])
}

fn as_read(json: SteeredJson<'_>, id: ChangeId) -> Option<&Step> {
    json.plan.origin_at::<PulumiOrigin>(id).map(|origin| origin.step(id))
}

/// A preview leaves out what does not change. An engine command asks for that too, for its own use.
fn is_listed(json: SteeredJson<'_>, id: ChangeId) -> bool {
    let (change, step) = (&json.plan[id], as_read(json, id));
    let is_same = json.view(id).action == Action::NoOp
        && (change.action != Action::NoOp || step.is_some_and(|step| step.op == "same"));
    let is_from_a_file = json.plan.metadata.providers.is_none() && change.action == Action::NoOp;
    let protects = |state: &Option<State>| state.as_ref().is_some_and(|state| state.protect);
    !is_same
        || is_from_a_file
        || change.type_name.as_str() == STACK
        || step.is_some_and(|step| protects(&step.old_state) != protects(&step.new_state))
}

/// A test case has values, and no step.
fn made_up(planned: &View) -> Step {
    let state = |values: &Value| State { inputs: values.clone(), outputs: values.clone(), ..State::default() };
    let [old_state, new_state] =
        [&planned.before, &planned.after].map(|side| (*side != Value::Null).then(|| state(side)));
    Step { old_state, new_state, ..Step::default() }
}

/// One step for each resource, although the engine can show up to three for a replacement.
fn step(json: SteeredJson<'_>, id: ChangeId) -> Value {
    let (change, planned, view) = (&json.plan[id], json.plan.view(id), json.view(id));
    let step = as_read(json, id).map_or_else(|| Cow::Owned(made_up(planned)), Cow::Borrowed);
    let op = match view.action {
        action if action == change.action && action != Action::Replace && !step.op.is_empty() => &step.op,
        Action::NoOp => "same",
        Action::Forget => "discard",
        action => action.name(),
    };
    let edits = view.after.entries().zip(planned.after.entries()).filter(|(_, steered, planned)| steered != planned);
    let edits: Vec<(Text, Option<Value>)> = edits.map(|(key, steered, _)| (key.clone(), steered.cloned())).collect();
    // Some providers give an input's secret back as a plain output.
    let marked = |values: &Value| with_secrecy_of(&with_secrecy_of(&object(values), &planned.before), &planned.after);
    let state = |state: &State, edits: &[(Text, Option<Value>)]| {
        let inputs = Value::Map(marked(&state.inputs).entries().updated(edits.iter().cloned()));
        let urn = state.urn.as_ref().unwrap_or(&change.address);
        let own = [("urn", urn.as_str().into()), ("type", change.type_name.as_str().into())];
        let values = [("inputs", spelt(&inputs)), ("outputs", spelt(&marked(&state.outputs)))];
        let always = [("custom", Value::from(state.custom.unwrap_or(change.metadata.role != Role::Component)))];
        own.into_iter().chain(values).chain(options(state)).filter(is_given).chain(always).collect::<Value>()
    };

    // A key inside a secret is secret too, so such a path stops at its attribute.
    let path = |path: &String| {
        let parsed = property_path(path);
        let key = parsed.attribute().unwrap_or(path);
        let [old, new] = [&view.before, &view.after].map(|side| side.get(key));
        let is_steered_away = edits.iter().any(|(edited, _)| edited == key) && same(old, new);
        let is_hidden = [old, new].into_iter().flatten().any(|value| {
            value.any(&mut |part| matches!(part, Value::Secret(Secret::Known(inner)) if !inner.is_scalar()))
        });
        (!is_steered_away).then(|| Text::from(if is_hidden { key } else { path }))
    };
    let paths =
        |paths: &Option<Vec<String>>| paths.iter().flatten().filter_map(path).map(Value::Text).collect::<Value>();
    let details = step.detailed_diff.iter().flatten().filter_map(|(at, diff)| {
        let kind = if view.action == Action::Replace { &diff.kind } else { diff.kind.trim_end_matches("-replace") };
        Some((path(at)?, Value::from_iter([("kind", kind.into())])))
    });
    let fields = [
        ("op", op.into()),
        ("urn", change.address.as_str().into()),
        ("provider", text(step.state().and_then(|state| state.provider.as_ref()))),
        ("oldState", step.old_state.as_ref().map(|old| state(old, &[])).unwrap_or_default()),
        ("newState", step.new_state.as_ref().map(|new| state(new, &edits)).unwrap_or_default()),
        ("diffReasons", paths(&step.diff_reasons)),
        ("replaceReasons", if view.action == Action::Replace { paths(&step.replace_reasons) } else { Value::Null }),
    ];
    let details = Some(details.collect::<Value>()).filter(|details| !details.is_empty());
    fields.into_iter().filter(is_given).chain([("detailedDiff", details.unwrap_or_default())]).collect()
}

/// The engine leaves out what is empty or false.
fn is_given((_, value): &(&str, Value)) -> bool {
    !value.is_empty() && *value != Value::Bool(false)
}

fn text(text: Option<&String>) -> Value {
    text.map(|text| text.as_str().into()).unwrap_or_default()
}

fn options(state: &State) -> impl Iterator<Item = (&'static str, Value)> {
    let texts =
        |texts: &Option<Vec<String>>| texts.iter().flatten().map(|text| Value::from(text.as_str())).collect::<Value>();
    let lists = |lists: &Option<BTreeMap<String, Option<Vec<String>>>>| {
        let lists = lists.iter().flatten();
        lists.map(|(key, list)| (key.as_str(), if list.is_some() { texts(list) } else { Value::Null })).collect()
    };
    [
        ("id", text(state.id.as_ref())),
        ("parent", text(state.parent.as_ref())),
        ("provider", text(state.provider.as_ref())),
        ("sourcePosition", text(state.source_position.as_ref())),
        ("delete", state.delete.into()),
        ("taint", state.taint.into()),
        ("pendingReplacement", state.pending_replacement.into()),
        ("protect", state.protect.into()),
        ("retainOnDelete", state.retain_on_delete.into()),
        ("refreshBeforeUpdate", state.refresh_before_update.into()),
        ("initErrors", texts(&state.init_errors)),
        ("dependencies", texts(&state.dependencies)),
        ("replaceOnChanges", texts(&state.replace_on_changes)),
        ("propertyDependencies", lists(&state.property_dependencies)),
        ("resourceHooks", lists(&state.resource_hooks)),
        ("additionalSecretOutputs", texts(&state.additional_secret_outputs)),
        ("aliases", state.aliases.clone()),
        ("created", state.created.clone()),
        ("customTimeouts", state.custom_timeouts.clone()),
        ("deletedWith", state.deleted_with.clone()),
        ("external", state.external.clone()),
        ("ignoreChanges", state.ignore_changes.clone()),
        ("importID", state.import_id.clone()),
        ("modified", state.modified.clone()),
    ]
    .into_iter()
}

/// With the engine's own texts for an unknown, and for a secret that it withholds.
fn spelt(value: &Value) -> Value {
    match value {
        Value::Unknown => UNKNOWN_TEXT.into(),
        Value::Secret(Secret::Hidden) => WITHHELD.into(),
        Value::Secret(Secret::Known(inner)) => spelt(inner).into_secret(),
        _ if !value.holds_hidden() => value.clone(),
        _ => value.map_children(spelt),
    }
}
