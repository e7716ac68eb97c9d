//! Reads the output of `terraform show -json PLAN`, format 0.1 to 1.x.

pub mod address;
pub mod as_written;
mod configuration;
mod deposed;
mod document;
mod expressions;
mod instances;
mod invocations;
mod masks;
pub mod moved;
pub mod moved_in_destroy;
mod origin;
mod providers;
mod references;
pub(crate) mod steered;
pub(crate) mod unseen_texts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use diffwarden_core::path::{Naming, Path, Step};
use diffwarden_core::plan::{Action, Body, Change, ChangeMetadata, Plan, PlanMetadata, ReplaceOrder, Role};
use diffwarden_core::value::{Value, with_secrecy_of};
use diffwarden_support::failure::{Failure, Result};
use foldhash::{HashMap, HashSet};

use self::document::{ActionInvocation, ResourceChange, StateResource};
use self::masks::MaskedObject;
pub use self::masks::with_secrets;
use self::origin::{Known, TerraformOrigin};
pub use self::steered::unknown_outputs;
use crate::json::{Source, Span};
use crate::refusal::TERRAFORM_RECIPE;
use crate::type_names::TypeNames;
use crate::{Document, Reader};

pub(crate) const READER: Reader = Reader { length, read: |documents| plan(&documents[0]) };

fn length(documents: &[Document]) -> usize {
    let has = |keys| documents[0].has_any(keys);
    let has_changes = has(&["resource_changes", "planned_values", "action_invocations"]);
    (has_changes || (has(&["format_version"]) && has(&["errored"]))).into()
}

/// Terraform's own JSON has a null for each attribute that is not set.
pub fn lists_every_attribute(plan: &Plan) -> bool {
    plan.origin::<TerraformOrigin>().is_some()
}

fn plan(document: &Document) -> Result<Plan> {
    let version: String = document.field("format_version").map_err(|cause| Failure::new(cause, TERRAFORM_RECIPE))?;
    if !matches!(version.split('.').next(), Some("" | "0" | "1")) {
        return Err(Failure::new(
            format!("its format version is {version}, and this diffwarden reads 0.1 to 1.x"),
            "Upgrade diffwarden.",
        ));
    }
    read(document).map_err(|cause| Failure::new(cause, TERRAFORM_RECIPE))
}

fn read(document: &Document) -> Result<Plan, String> {
    let reader =
        ChangeReader { source: &document.source, types: TypeNames::default(), keeps_any: AtomicBool::new(false) };
    let read_changes = || {
        let changes = document.list("resource_changes", |entry| reader.change(ResourceChange::read(entry)?));
        changes.map(deposed::join_with_creates)
    };
    let read_drift =
        || document.list("resource_drift", document::drift).map(|drift| drift.into_iter().flatten().collect());
    let read_state = || document.read("prior_state", StateResource::all);
    let (changes, (last_applied, state)) = rayon::join(read_changes, || rayon::join(read_drift, read_state));
    let mut changes = changes?;
    let is_destroy =
        !reader.keeps_any.load(Ordering::Relaxed) && changes.iter().any(|one| one.action == Action::Delete);
    let (provider_blocks, root_module) = document.read("configuration", document::configuration)?;

    let state = state?;
    // A plan that only refreshes has no changes, and lists its moves as drift.
    let moves =
        if changes.is_empty() { document.list("resource_drift", document::drifted_address)? } else { Vec::new() };
    let moved_from: HashMap<String, String> = moves.into_iter().flatten().collect();
    let unplanned = || {
        let planned: HashSet<&str> = changes
            .iter()
            .flat_map(|change| change.metadata.moved_from.as_deref().into_iter().chain([&*change.address]))
            .collect();
        let others = state.iter().filter(|resource| !planned.contains(resource.address.as_str()));
        others
            .map(|resource| reader.unchanged(resource, moved_from.get(&resource.address).cloned()))
            .collect::<Vec<_>>()
    };
    let needs = || state.iter().filter_map(|resource| Some((resource.address.clone(), resource.depends_on?))).collect();
    let (unchanged, recorded_needs) = rayon::join(unplanned, needs);
    changes.extend(unchanged);
    let invoked = document.list("action_invocations", ActionInvocation::read)?;
    changes.extend(invocations::entries(invoked, &document.source, &reader.types));
    let origin = TerraformOrigin {
        source: document.source.clone(),
        root_module,
        providers: providers::add(&mut changes, provider_blocks, &reader.types),
        last_applied: last_applied?,
        recorded_needs,
        known: Known::default(),
    };
    let mut plan = Plan::new(PlanMetadata { is_destroy, ..metadata() }, changes, origin);
    if document.field("errored")? {
        plan.error = Some("the engine reported an error while it made this plan, so changes may be missing");
    } else if document.field::<Option<bool>>("complete")? == Some(false) {
        plan.gaps.push("the plan is targeted or defers changes, and what it leaves out was not judged".to_owned());
    }
    Ok(plan)
}

/// What holds for every plan of these engines.
pub fn metadata() -> PlanMetadata {
    PlanMetadata {
        engine: "terraform".to_owned(),
        naming: Naming::Snake,
        refreshed: true,
        plans_marks: true,
        sorts_sets: true,
        blurs_empties: true,
        ..PlanMetadata::default()
    }
}

struct ChangeReader<'a> {
    source: &'a Arc<Source>,
    types: TypeNames,
    /// The JSON does not name the mode. A destroy lists no object that stays, and gives no reason for its deletes.
    keeps_any: AtomicBool,
}

impl ChangeReader<'_> {
    fn change(&self, listed: ResourceChange<'_>) -> Result<Change, String> {
        let (action, replace_order) = action(&listed, self.source)
            .ok_or_else(|| format!("{} has the unknown action {:?}", listed.address, listed.actions))?;
        let is_of_a_destroy = match action {
            Action::Delete => listed.action_reason.is_none(),
            Action::NoOp => listed.before.value.is_none(),
            other => other == Action::Forget,
        };
        let (role, reason) = (role(listed.mode.as_deref()), listed.action_reason.as_deref());
        if !is_of_a_destroy && role == Role::Managed {
            self.keeps_any.store(true, Ordering::Relaxed);
        }
        let former = listed.previous_address.as_deref();
        let former_type = former.and_then(|former| address::split(former).1.trim_start_matches('.').split('.').next());
        let former_type = former_type.filter(|former| *former != listed.type_name && *former != "data");
        let metadata = ChangeMetadata {
            role,
            deposed: listed.deposed,
            former_type: former_type.map(|former| self.types.get(former)),
            moved_from: listed.previous_address.map(Into::into),
            made_room_at: matches!(action, Action::Delete | Action::Forget)
                .then(|| address::made_room_at(&listed.address))
                .flatten(),
            imported: listed.is_import,
            replace_order,
            old_is_unsound: reason == Some("replace_because_tainted"),
            replace_cause: reason.filter(|_| action == Action::Replace).and_then(replace_cause),
            retained: action == Action::Replace && listed.actions.iter().any(|step| step == "forget"),
            ..ChangeMetadata::default()
        };
        let (source, sides, replace_paths) = (self.source.clone(), [listed.before, listed.after], listed.replace_paths);
        let read_body = move || {
            let body = or_unreadable(body(&source, action, sides, replace_paths));
            Body { identity: marked_identity(&source.value(listed.identity).unwrap_or_default(), &body.before), ..body }
        };
        Ok(Change::new(listed.address, self.types.get(&listed.type_name), action, metadata, read_body))
    }

    /// Data sources, and whatever a targeted plan leaves out, are only in the prior state.
    fn unchanged(&self, resource: &StateResource<'_>, moved_from: Option<String>) -> Change {
        let (source, object) = (self.source.clone(), resource.object);
        let metadata = ChangeMetadata { role: role(resource.mode.as_deref()), moved_from, ..ChangeMetadata::default() };
        let read_body = move || or_unreadable(object.read(&source).map(Body::unchanged));
        Change::new(resource.address.clone(), self.types.get(&resource.type_name), Action::NoOp, metadata, read_body)
    }
}

fn or_unreadable(body: Result<Body, String>) -> Body {
    body.unwrap_or_else(|cause| Body { unreadable: Some(cause), ..Body::default() })
}

fn role(mode: Option<&str>) -> Role {
    if matches!(mode, Some("data" | "ephemeral")) { Role::Data } else { Role::Managed }
}

fn action(listed: &ResourceChange<'_>, source: &Source) -> Option<(Action, Option<ReplaceOrder>)> {
    // Pre-release plans capitalise their actions.
    Some(match listed.actions.join(" ").to_ascii_lowercase().as_str() {
        "no-op" | "noop" => (Action::NoOp, None),
        "" if listed.before.text(source) == listed.after.text(source) => (Action::NoOp, None),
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
    source: &Source,
    action: Action,
    [before, after]: [MaskedObject; 2],
    replace_paths: Option<Span>,
) -> Result<Body, String> {
    let old = source.value(before.value)?;
    let new = if before.text(source) == after.text(source) { old.clone() } else { source.value(after.value)? };
    let (old, new) = (before.masking(old, source)?, after.masking(new, source)?);
    let later_secrets = after.secret_places(source)?;
    let unknown_lists = if action == Action::Create { after.unknown_lists(&new, source)? } else { Vec::new() };
    let new = if new == Value::Unknown { old.map_entries(|_, _| Value::Unknown) } else { new };
    if [&old, &new].iter().any(|side| !matches!(side, Value::Null | Value::Map(_))) {
        return Err("`before` and `after` must be objects".to_owned());
    }
    let (before, after) = (with_secrecy_of(&old, &new), with_secrecy_of(&new, &old));
    // An update can change nothing but whether an attribute is sensitive.
    let only_marks_differ = |key: &str| old.get(key) != new.get(key) && before.get(key) == after.get(key);
    let has_marks = action == Action::Update && (old.holds_secret() || new.holds_secret());
    let attributes = old.entries().iter().filter(|(key, _)| has_marks && only_marks_differ(key));
    let opaque = attributes.map(|(key, _)| Path::key(key)).collect();
    let replace_paths = source.value(replace_paths)?.items().iter().map(replace_path).collect();
    Ok(Body { before, after, replace_paths, opaque, later_secrets, unknown_lists, ..Body::default() })
}

/// An identity has no marks, and may repeat a secret. So only the parts that the object shows too are public.
fn marked_identity(identity: &Value, object: &Value) -> Value {
    if identity.is_empty() || !object.holds_secret() {
        return identity.clone();
    }
    identity.map_entries(|name, part| match object.get(name) {
        Some(shown) if shown == part => part.clone(),
        _ => part.clone().into_secret(),
    })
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
