//! Folds steps into changes. One replacement is up to three steps, far apart.

use std::sync::Arc;

use diffwarden_core::path::Naming;
use diffwarden_core::plan::{Action, Change, ChangeMetadata, Plan, PlanMetadata, ReplaceOrder, Role};
use diffwarden_core::value::Value;
use diffwarden_support::failure::Result;
use foldhash::{HashMap, HashSet};

use super::body::body;
use super::malformed;
use super::origin::PulumiOrigin;
use super::properties::object;
use super::step::{State, Step, mark_refreshes, stack, type_and_name};
use crate::type_names::TypeNames;

/// Reasons for a replacement that name no property.
const PSEUDO_KEYS: [&str; 4] = ["id", "provider", "replaceWith", "deletedWith"];

struct Folded {
    step: Step,
    action: Action,
    metadata: ChangeMetadata,
}

/// `custom_by_default` says what a state without the `custom` flag is. `failed` says that the engine reported an error.
pub fn plan(mut steps: Vec<Step>, custom_by_default: bool, failed: bool) -> Result<Plan> {
    mark_refreshes(&mut steps);
    restore_former_urns(&mut steps);
    let refreshed: HashSet<String> =
        steps.iter().filter(|step| step.op == "refresh").map(|step| step.old_urn().to_owned()).collect();
    let is_current = |step: &&Step| step.op == "refresh" && step.old_is(|old| !old.delete);
    let earlier = |step: &Step| Some((step.old_urn().to_owned(), Arc::new(step.old_state.clone()?)));
    let before_refresh: HashMap<String, Arc<State>> = steps.iter().filter(is_current).filter_map(earlier).collect();
    let mut folded = fold(steps)?;
    for change in &mut folded {
        // `get` on a managed object gives it up. An event log need not say which objects are external.
        let was_managed = change.step.old_is(|old| old.external != Value::Bool(true));
        if change.action == Action::Read && was_managed && custom_by_default {
            change.action = Action::Forget;
        }
        let earlier = before_refresh.get(change.step.old_urn()).filter(|_| change.metadata.deposed.is_none());
        change.step.before_refresh = earlier.cloned();
        describe(change, custom_by_default)?;
    }
    find_former_ancestors(&mut folded);
    let gaps = mark_uncertain(&mut folded);
    let is_fresh = |change: &Folded| {
        change.metadata.role != Role::Managed
            || change.step.old_state.is_none()
            || refreshed.contains(change.step.old_urn())
    };
    let metadata = PlanMetadata {
        engine: "pulumi".to_owned(),
        workspace: folded.first().and_then(|first| stack(&first.step.urn)).map(str::to_owned),
        naming: Naming::Camel,
        keeps_inputs: true,
        variables: Value::Unknown,
        is_destroy: folded
            .iter()
            .any(|one| one.action == Action::Delete && one.step.urn.contains("::pulumi:pulumi:Stack::")),
        refreshed: folded.iter().all(is_fresh),
        ..PlanMetadata::default()
    };

    let (changes, steps) = changes(folded);
    let mut plan = Plan::new(metadata, changes, PulumiOrigin::new(0, steps));
    plan.gaps = gaps;
    plan.error = failed.then_some("the engine reported an error in this run, so changes may be missing");
    Ok(plan)
}

/// A preview with this step in the place of those of its resource.
pub fn with_step(preview: &Arc<Plan>, mut step: Step) -> Result<Plan> {
    let previewed = preview.at(&step.urn);
    step.before_refresh =
        previewed.and_then(|id| preview.origin_at::<PulumiOrigin>(id)?.step(id).before_refresh.clone());
    let previewed = previewed.map(|id| &preview[id].metadata);
    if let Some(old) = &mut step.old_state {
        old.urn = previewed.and_then(|previewed| previewed.moved_from.clone()).or(old.urn.take());
    }
    let mut folded = fold(vec![step])?;
    folded.iter_mut().try_for_each(|change| describe(change, true))?;
    let (mut changes, steps) = changes(folded);
    let mut change = changes.pop().ok_or_else(|| malformed("the step changes nothing"))?;

    change.metadata.former_ancestors = previewed.and_then(|previewed| previewed.former_ancestors.clone());
    Ok(preview.with_change(change, |id| PulumiOrigin::new(id, steps)))
}

/// Under `--run-program`, an alias is taken up in a step of its own, and the steps after it have only the new URN.
fn restore_former_urns(steps: &mut [Step]) {
    let mut places = HashMap::<_, (Option<String>, Option<String>)>::default();
    for step in steps {
        let (urn, id) = (step.old_urn().to_owned(), step.old_id().map(str::to_owned));
        let Some(old) = &mut step.old_state else { continue };
        let own = (Some(urn.clone()), old.parent.clone());
        (old.urn, old.parent) = places.get(&(urn, id.clone())).cloned().unwrap_or(own);
        if matches!(step.op.as_str(), "same" | "refresh") {
            places.insert((step.urn.clone(), id), (old.urn.clone(), old.parent.clone()));
        }
    }
}

fn changes(folded: Vec<Folded>) -> (Vec<Change>, Vec<Arc<Step>>) {
    let types = TypeNames::default();
    let change = |Folded { step, action, mut metadata }| {
        let [old_type, new_type] = [step.old_urn(), &step.urn].map(|urn| type_and_name(urn).unwrap_or_default().0);
        metadata.former_type = (old_type != new_type).then(|| types.get(old_type));
        let (type_name, step) = (types.get(new_type), Arc::new(step));
        let own = step.clone();
        (Change::new(step.urn.clone(), type_name, action, metadata, move || body(&own, action)), step)
    };
    folded.into_iter().map(change).unzip()
}

fn fold(steps: Vec<Step>) -> Result<Vec<Folded>> {
    let old_object = |step: &Step| (step.old_urn().to_owned(), step.old_id().map(str::to_owned));
    let is_new_half = |op: &str| op == "replace" || op.ends_with("-replacement");
    let successors: HashMap<_, _> =
        steps.iter().filter(|step| is_new_half(&step.op)).map(|step| (old_object(step), step.urn.clone())).collect();
    let stepped: HashSet<_> = steps.iter().filter(|step| step.op != "refresh").map(old_object).collect();
    // An import is followed by the update that brings the imported object in line with the program.
    let urns_with = |op: &str| -> HashSet<String> {
        steps.iter().filter(|step| step.op == op).map(|step| step.urn.clone()).collect()
    };
    let [imported, swapped] = ["import", "import-replacement"].map(urns_with);
    let changed: HashSet<String> = ["update", "replace"].into_iter().flat_map(urns_with).collect();
    let mut replacements: HashMap<_, usize> = HashMap::default();
    let mut folded: Vec<Folded> = Vec::new();
    for step in steps {
        if (step.op == "import" && changed.contains(&step.urn)) || (step.op == "update" && swapped.contains(&step.urn))
        {
            continue;
        }
        let mut metadata = ChangeMetadata { imported: imported.contains(&step.urn), ..ChangeMetadata::default() };
        let is_old_half = matches!(step.op.as_str(), "delete-replaced" | "discard-replaced");
        if let Some(urn) = successors.get(&old_object(&step)).filter(|_| is_old_half || is_new_half(&step.op)) {
            let at = *replacements.entry(urn).or_insert(folded.len());
            if at == folded.len() {
                folded.push(Folded { step: step.clone(), action: Action::Replace, metadata });
            }
            join_replacement(&mut folded[at], step, is_old_half);
            continue;
        }
        let action = match step.op.as_str() {
            "refresh" if stepped.contains(&old_object(&step)) => continue,
            // The refresh has found the object gone, and the program makes it again.
            "refresh" if stepped.contains(&(step.urn.clone(), None)) => continue,
            "same" | "refresh" | "import" | "diff" => Action::NoOp,
            "create" => Action::Create,
            "update" => Action::Update,
            "read" => Action::Read,
            "discard" | "discard-replaced" | "remove-pending-replace" => Action::Forget,
            "delete" | "delete-replaced" if step.old_is(|old| old.retain_on_delete) => Action::Forget,
            "delete" | "delete-replaced" => Action::Delete,
            unknown => return Err(malformed(format!("{} has the unknown action {unknown:?}", step.urn))),
        };
        if is_old_half || step.old_is(|old| old.delete) {
            metadata.deposed = Some(step.old_id().unwrap_or_default().to_owned());
        }
        folded.push(Folded { step, action, metadata });
    }
    Ok(folded)
}

fn join_replacement(replacement: &mut Folded, step: Step, is_old_half: bool) {
    let metadata = &mut replacement.metadata;
    metadata.imported |= step.op.starts_with("import");
    metadata.retained |= step.op == "discard-replaced" || step.old_is(|old| old.retain_on_delete);
    if step.op != "replace" {
        let order = if is_old_half { ReplaceOrder::DeleteFirst } else { ReplaceOrder::CreateFirst };
        metadata.replace_order.get_or_insert(order);
    }
    // The last step with new inputs has those that the new object gets; any of them may have the reasons.
    if !is_old_half {
        let earlier = std::mem::replace(&mut replacement.step, step);
        let step = &mut replacement.step;
        step.old_state = step.old_state.take().or(earlier.old_state);
        step.diff_reasons = step.diff_reasons.take().or(earlier.diff_reasons);
        step.replace_reasons = step.replace_reasons.take().or(earlier.replace_reasons);
        step.detailed_diff = step.detailed_diff.take().or(earlier.detailed_diff);
    }
}

fn describe(Folded { step, action, metadata }: &mut Folded, custom_by_default: bool) -> Result<()> {
    let (type_name, name) =
        type_and_name(&step.urn).ok_or_else(|| malformed(format!("`{}` is not a URN", step.urn)))?;
    let is_custom = step.state().and_then(|state| state.custom).unwrap_or(custom_by_default);
    metadata.role = match *action {
        _ if type_name.starts_with("pulumi:providers:") => Role::Provider,
        _ if type_name == "pulumi:pulumi:Stack" || !is_custom => Role::Component,
        Action::Read => Role::Data,
        _ => Role::Managed,
    };
    metadata.name = Some(name.to_owned());
    metadata.source = step.state().and_then(State::source);
    let ignored = step.new_state.iter().flat_map(|new| new.ignore_changes.items());
    metadata.ignore_changes = ignored.filter_map(|path| Some(path.as_str()?.to_owned())).collect();
    metadata.import_id =
        step.new_state.as_ref().and_then(|new| new.import_id.as_str()).filter(|_| metadata.imported).map(str::to_owned);
    metadata.id = step.old_id().map(str::to_owned);
    metadata.moved_from = Some(step.old_urn()).filter(|old| *old != step.urn).map(str::to_owned);
    if *action == Action::Replace {
        let pseudo_key = step.replace_reasons.iter().flatten().find(|reason| PSEUDO_KEYS.contains(&reason.as_str()));
        let is_tainted = step.old_is(|old| old.taint);
        // A preview also sets the flag on an object that it has just pretended to delete.
        metadata.old_is_unsound =
            metadata.replace_order == Some(ReplaceOrder::CreateFirst) && step.old_is(|old| old.pending_replacement);
        let of_state =
            if metadata.old_is_unsound { Some("pending replacement") } else { is_tainted.then_some("tainted") };
        metadata.replace_cause = pseudo_key.cloned().or_else(|| of_state.map(str::to_owned));
    }
    Ok(())
}

/// Notes the ancestors that each old object had, where they differ from those of the new one.
fn find_former_ancestors(folded: &mut [Folded]) {
    let steps = || folded.iter().map(|change| &change.step);
    let current = || steps().filter(|step| step.old_is(|old| !old.delete));
    fn old_parent(step: &Step) -> Option<&str> {
        step.old_state.as_ref()?.parent.as_deref()
    }
    let has_moved = |step: &Step| {
        step.old_urn() != step.urn
            || (step.old_state.is_some() && old_parent(step) != step.state().and_then(|new| new.parent.as_deref()))
    };
    if !steps().any(has_moved) {
        return;
    }
    // The engine may already have written a parent's new URN into its child's old state.
    let by_urn: HashMap<&str, &Step> =
        current().map(|step| (step.urn.as_str(), step)).chain(current().map(|step| (step.old_urn(), step))).collect();
    let former = |step: &Step| {
        let parents = std::iter::successors(old_parent(step), |urn| old_parent(by_urn.get(urn)?));
        // A cycle in a damaged preview ends the walk.
        let parents: Vec<&str> = parents.take(by_urn.len() + 1).collect();
        let differs = has_moved(step) || parents.iter().filter_map(|urn| by_urn.get(urn)).any(|one| has_moved(one));
        let old_urn = |urn: &str| by_urn.get(urn).map_or(urn, |parent| parent.old_urn()).to_owned();
        differs.then(|| parents.into_iter().map(old_urn).collect())
    };
    let all: Vec<Option<Vec<String>>> = steps().map(former).collect();
    folded.iter_mut().zip(all).for_each(|(change, former)| change.metadata.former_ancestors = former);
}

/// While a provider's configuration is unknown the engine asks it nothing, and its components register no children.
fn mark_uncertain(folded: &mut [Folded]) -> Vec<String> {
    let is_unconfigured = |change: &&Folded| {
        let has_unknown = || change.step.new_state.as_ref().is_some_and(|new| object(&new.inputs).holds_unknown());
        change.metadata.role == Role::Provider && (change.step.is_unconfigured || has_unknown())
    };
    let providers: Vec<String> = folded.iter().filter(is_unconfigured).map(|change| change.step.urn.clone()).collect();
    let declared =
        folded.iter().filter(|change| change.metadata.role == Role::Component && change.step.new_state.is_some());
    let components: HashSet<String> = declared.map(|change| change.step.urn.clone()).collect();
    let mut gaps = Vec::new();
    for provider in providers {
        let (provider_type, name) = type_and_name(&provider).unwrap_or_default();
        let package = provider_type.rsplit(':').next().unwrap_or_default();
        let is_of_package =
            |urn: &str| type_and_name(urn).is_some_and(|(type_name, _)| type_name.split(':').next() == Some(package));
        for Folded { step, action, metadata } in &mut *folded {
            let Some(state) = step.state() else { continue };
            let uses_it = state.provider_urn() == Some(&provider);
            let has_declared_parent =
                state.parent.as_ref().is_some_and(|parent| components.contains(parent) && is_of_package(parent));
            let doubt = match action {
                _ if components.contains(&step.urn) && is_of_package(&step.urn) => {
                    "its children are missing from the preview"
                }
                Action::Delete if uses_it && has_declared_parent => "the program may still declare it",
                Action::NoOp | Action::Update if uses_it => "it was not compared, and may be replaced",
                Action::Replace if uses_it => "it was not compared",
                _ => continue,
            };
            metadata.uncertain = Some(format!("the provider {name} is not configured yet, so {doubt}"));
        }
        gaps.push(format!("the provider {name} is not configured yet, so the preview cannot show all that it will do"));
    }
    gaps
}
