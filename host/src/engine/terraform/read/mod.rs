//! Reads the output of `terraform show -json PLAN`, format 0.1 to 1.x.

mod configuration;
mod document;
mod expressions;
mod masks;
mod origin;
mod providers;
mod references;

use diffwarden_core::path::{Naming, Path, Step};
use diffwarden_core::plan::{Action, Body, Change, Flaw, Marks, Plan, ReplaceOrder, Role, Traits};
use diffwarden_core::value::{Value, with_secrecy_of};
use serde_json::value::RawValue;

use self::document::{ChangeBlock, ConfigurationBlock, Drift, ResourceChange, State, StateResource};
use self::masks::MaskedObject;
use self::origin::TerraformOrigin;
use crate::engine::TypeNames;
use crate::failure::{Failure, Result};
use crate::input::refusal::TERRAFORM_RECIPE;
use crate::input::{Document, Slice};

pub fn is_plan(document: &Document) -> bool {
    document.has_any(&["resource_changes", "planned_values"])
        || (document.has_any(&["format_version"]) && document.has_any(&["errored"]))
}

pub fn plan(document: &Document) -> Result<Plan> {
    let version: String = document.field("format_version").map_err(|cause| Failure::new(cause, TERRAFORM_RECIPE))?;
    if !matches!(version.split('.').next(), Some("" | "0" | "1")) {
        return Err(Failure::new(
            format!("its format version is {version}, and this diffwarden reads 0.1 to 1.x"),
            "Upgrade diffwarden.",
        ));
    }
    read(document).map_err(|cause| Failure::new(cause, TERRAFORM_RECIPE))
}

fn read(document: &Document) -> std::result::Result<Plan, String> {
    let (listed, (drift, state)) = rayon::join(
        || document.field::<Vec<ResourceChange<'_>>>("resource_changes"),
        || {
            rayon::join(
                || document.field::<Vec<Drift<'_>>>("resource_drift"),
                || document.field::<State<'_>>("prior_state"),
            )
        },
    );
    let configuration: ConfigurationBlock<'_> = document.field("configuration")?;
    let mut reader = Reader { text: &document.whole, types: TypeNames::default() };
    let mut changes =
        listed?.into_iter().map(|change| reader.change(change)).collect::<std::result::Result<Vec<_>, _>>()?;

    let mut origin = TerraformOrigin::new(reader.slice(configuration.root_module));
    for drifted in drift?.into_iter().filter(|drifted| drifted.deposed.as_str().is_none()) {
        origin.last_applied.extend(drifted.address.map(|address| (address, reader.before(&drifted.change))));
    }
    let planned: foldhash::HashSet<&str> = changes.iter().map(|change| change.address.as_str()).collect();
    let mut unchanged = Vec::new();
    for resource in state?.into_resources() {
        origin.recorded_needs.extend(reader.slice(resource.depends_on).map(|needs| (resource.address.clone(), needs)));
        if !planned.contains(resource.address.as_str()) {
            unchanged.push(reader.unchanged(resource));
        }
    }
    changes.extend(unchanged);
    origin.providers =
        providers::add(&mut changes, configuration.provider_config.unwrap_or_default(), &mut reader.types);

    let traits = Traits {
        engine: "terraform".to_owned(),
        naming: Naming::Snake,
        refreshed: true,
        sorts_sets: true,
        blurs_empties: true,
    };
    let mut plan = Plan::new(traits, changes, origin);
    plan.flaws = flaws(document)?;
    Ok(plan)
}

fn flaws(document: &Document) -> std::result::Result<Vec<Flaw>, String> {
    Ok(if document.field("errored")? {
        vec![Flaw::Errored(
            "the engine reported an error while it made this plan, so changes may be missing".to_owned(),
        )]
    } else if document.field::<Option<bool>>("complete")? == Some(false) {
        vec![Flaw::Incomplete(
            "the plan is targeted or defers changes, and what it leaves out was not judged".to_owned(),
        )]
    } else if document.get("action_invocations").is_some() {
        vec![Flaw::Incomplete("the plan invokes provider actions, which are not judged".to_owned())]
    } else {
        Vec::new()
    })
}

struct Reader<'a> {
    text: &'a Slice,
    types: TypeNames,
}

impl Reader<'_> {
    fn slice(&self, raw: Option<&RawValue>) -> Option<Slice> {
        raw.map(|raw| self.text.part(raw))
    }

    fn before(&self, change: &ChangeBlock<'_>) -> MaskedObject {
        MaskedObject { value: self.slice(change.before), unknown: None, sensitive: self.slice(change.before_sensitive) }
    }

    fn change(&mut self, listed: ResourceChange<'_>) -> std::result::Result<Change, String> {
        let block = &listed.change;
        let (action, replace_order) =
            action(block).ok_or_else(|| format!("{} has the unknown action {:?}", listed.address, block.actions))?;
        let marks = Marks {
            role: role(listed.mode.as_deref()),
            deposed: listed.deposed.as_str().map(str::to_owned),
            moved_from: listed.previous_address,
            imported: block.importing.is_some(),
            replace_order,
            replace_cause: listed
                .action_reason
                .filter(|_| action == Action::Replace)
                .and_then(|reason| replace_cause(&reason)),
            retained: action == Action::Replace && block.actions.iter().any(|step| step == "forget"),
            ..Marks::default()
        };
        let (before, replace_paths) = (self.before(block), self.slice(block.replace_paths));
        let after = MaskedObject {
            value: self.slice(block.after),
            unknown: self.slice(block.after_unknown),
            sensitive: self.slice(block.after_sensitive),
        };
        let read_body = move || or_unreadable(body(action, &before, &after, replace_paths.as_ref()));
        Ok(Change::new(listed.address, self.types.get(&listed.type_name), action, marks, read_body))
    }

    /// Data sources, and whatever a targeted plan leaves out, are only in the prior state.
    fn unchanged(&mut self, resource: StateResource<'_>) -> Change {
        let object = MaskedObject {
            value: self.slice(resource.values),
            unknown: None,
            sensitive: self.slice(resource.sensitive_values),
        };
        let marks = Marks { role: role(resource.mode.as_deref()), ..Marks::default() };
        let read_body = move || {
            or_unreadable(object.read().map(|value| Body { before: value.clone(), after: value, ..Body::default() }))
        };
        Change::new(resource.address, self.types.get(&resource.type_name), Action::NoOp, marks, read_body)
    }
}

fn or_unreadable(body: std::result::Result<Body, String>) -> Body {
    body.unwrap_or_else(|cause| Body { unreadable: Some(cause), ..Body::default() })
}

fn role(mode: Option<&str>) -> Role {
    if matches!(mode, Some("data" | "ephemeral")) { Role::Data } else { Role::Managed }
}

fn action(block: &ChangeBlock<'_>) -> Option<(Action, Option<ReplaceOrder>)> {
    // Pre-release plans capitalise their actions.
    Some(match block.actions.join(" ").to_ascii_lowercase().as_str() {
        "no-op" | "noop" => (Action::NoOp, None),
        "" if block.before.map(RawValue::get) == block.after.map(RawValue::get) => (Action::NoOp, None),
        "create" => (Action::Create, None),
        "update" => (Action::Update, None),
        "delete" => (Action::Delete, None),
        "forget" => (Action::Forget, None),
        "read" | "open" => (Action::Read, None),
        "delete create" | "forget create" => (Action::Replace, Some(ReplaceOrder::DeleteFirst)),
        "create delete" | "create forget" => (Action::Replace, Some(ReplaceOrder::CreateFirst)),
        _ => return None,
    })
}

fn replace_cause(reason: &str) -> Option<String> {
    let cause = match reason {
        "replace_because_cannot_update" => return None,
        "replace_because_tainted" => "tainted",
        "replace_by_request" => "requested",
        "replace_by_triggers" => "triggered",
        other => other,
    };
    Some(cause.to_owned())
}

fn body(
    action: Action,
    before: &MaskedObject,
    after: &MaskedObject,
    replace_paths: Option<&Slice>,
) -> std::result::Result<Body, String> {
    let (old, new) = (before.read()?, after.read()?);
    let new = if new == Value::Unknown {
        old.entries().iter().map(|(key, _)| (key.clone(), Value::Unknown)).collect()
    } else {
        new
    };
    if [&old, &new].iter().any(|side| !matches!(side, Value::Null | Value::Map(_))) {
        return Err("`before` and `after` must be objects".to_owned());
    }
    let (before, after) = (with_secrecy_of(&old, &new), with_secrecy_of(&new, &old));
    // An update can change nothing but whether an attribute is sensitive.
    let only_marks_differ = |key: &str| old.get(key) != new.get(key) && before.get(key) == after.get(key);
    let attributes = old.entries().iter().filter(|(key, _)| action == Action::Update && only_marks_differ(key));
    let opaque = attributes.map(|(key, _)| Path::key(key)).collect();
    let replace_paths = Slice::value(replace_paths)?.items().iter().map(replace_path).collect();
    Ok(Body { before, after, replace_paths, opaque, ..Body::default() })
}

/// A step that is neither a key nor a position names an element of a set, so the path ends before it.
fn replace_path(steps: &Value) -> Path {
    let step = |step: &Value| match step {
        Value::Text(key) => Some(Step::Key(key.clone())),
        Value::Number(index) => Some(Step::Index(index.as_i64()?.try_into().ok()?)),
        _ => None,
    };
    Path(steps.items().iter().take(128).map_while(step).collect())
}
