//! The values that Rego cannot see. To Rego a missing value is "undefined", so a rule passes it without a word.

use std::collections::{BTreeMap, BTreeSet};

use diffwarden_config::{Level, Policy};
use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::{Path, Step};
use diffwarden_core::plan::{Action, Answer, ChangeId, Plan, Role};
use diffwarden_core::steer::Steered;
use diffwarden_core::type_name::TypeName;
use diffwarden_core::value::{Secret, Value};
use diffwarden_formats::terraform::unknown_outputs;
use diffwarden_support::failure::Result;
use foldhash::HashSet;

use super::{Table, deletes};
use crate::deferred::{stranded_on_pulumi, without_a_second_chance};
use crate::findings::Finding;
use crate::moves::escapes::covers;
use crate::whole_plan::selected_among;
use crate::{Judge, JudgeContext, Judgement};

const MOST_NAMED: usize = 5;
const STRICTER: &str = "To refuse such a plan, give it `unknown = \"veto\"`.";

/// What becomes of a change that has a value which a rule cannot see.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    AskedLater,
    NeverAsked,
    /// It would be asked later if its rule were mandatory.
    NotMandatory,
    Vetoed,
}

struct Unseen<'a> {
    table: &'a Table<'a>,
    paths: BTreeMap<ChangeId, Vec<Path>>,
    too_late: HashSet<ChangeId>,
    deleted_first: Vec<ChangeId>,
    may_guard_a_delete: bool,
}

fn is_strict(policy: &Policy) -> bool {
    policy.level == Level::Mandatory || policy.vetoes_in_doubt()
}

/// Warns of what the rules could not see, or returns their vetoes of it.
pub(super) fn report(table: &Table<'_>, judgement: &mut Judgement) -> Result<Vec<Finding>> {
    let JudgeContext { judge, plan, steered, .. } = table.context;
    // Under `check`, any other rule says what it would under conftest.
    let cares = |policy: &&&Policy| policy.level != Level::Advisory && (is_strict(policy) || judge.asks_again);
    let rules: Vec<&Policy> = table.rules.values().filter(cares).copied().collect();
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let deleted = deletes::of(plan, steered);
    let may_guard_a_delete =
        !deleted.is_empty() && ["delete", "replace"].iter().any(|word| table.shared.program.names_field(word));
    let deleted_first = deleted.into_iter().filter(|&id| plan[id].deletes_first()).collect();
    let too_late = without_a_second_chance(plan);
    let unseen = Unseen { table, paths: paths(plan, steered, &rules), too_late, deleted_first, may_guard_a_delete };
    // One word on each resource is enough, however many rules the table has.
    let (mut vetoes, mut warned) = (BTreeMap::new(), BTreeMap::<Fate, BTreeSet<ChangeId>>::new());
    for &policy in &rules {
        for id in read_by(table, policy, unseen.paths.keys().copied().collect())? {
            match unseen.fate(policy, id) {
                Some(Fate::Vetoed) => _ = vetoes.entry(id).or_insert_with(|| unseen.veto(policy, id)),
                Some(fate) => _ = warned.entry(fate).or_default().insert(id),
                None => {}
            }
        }
    }
    judgement.warnings.extend(warned.iter().map(|(&fate, ids)| unseen.warning(fate, ids)));
    for veto in deletes::vetoes(table, &warned.remove(&Fate::AskedLater).unwrap_or_default())? {
        vetoes.entry(veto.id).or_insert(veto.decision);
    }
    if let Some(policy) = rules.into_iter().filter(|policy| is_strict(policy)).max_by_key(|one| one.vetoes_unknown) {
        vetoes.extend(of_outputs(table, policy, judgement)?.map(|veto| (plan.whole(), veto)));
    }
    Ok(vetoes.into_iter().map(|(id, decision)| Finding { id, decision, aside: None }).collect())
}

impl Unseen<'_> {
    fn fate(&self, policy: &Policy, id: ChangeId) -> Option<Fate> {
        if !is_strict(policy) {
            self.is_read(id).then_some(Fate::NotMandatory)
        } else if policy.level == Level::Mandatory && self.is_seen_later(id) && !self.follows_a_delete(policy, id) {
            Some(Fate::AskedLater)
        } else if policy.vetoes_unknown.unwrap_or_else(|| self.table.context.judge.asks_again && self.is_read(id)) {
            Some(Fate::Vetoed)
        } else {
            Some(Fate::NeverAsked)
        }
    }

    fn is_seen_later(&self, id: ChangeId) -> bool {
        let JudgeContext { judge, plan, .. } = self.table.context;
        let is_proxied = || match &plan.metadata.providers {
            Some(providers) if plan[id].metadata.role != Role::Data => providers.0(plan, id).is_some(),
            // A deferred read has had no call yet, and nor has a saved plan. The engine's own provider is not proxied.
            _ => !is_built_in(plan, id),
        };
        judge.asks_again && !self.too_late.contains(&id) && !plan.view(id).after.holds_withheld() && is_proxied()
    }

    fn is_read(&self, id: ChangeId) -> bool {
        let mut certain =
            self.paths[&id].iter().filter(|path| self.table.context.plan.configured(id, path) != Answer::No);
        certain.any(|path| self.table.shared.program.may_read(path.attribute()))
    }

    /// Whether a late answer could come after a delete that it would have vetoed, or between a delete and its create.
    fn follows_a_delete(&self, policy: &Policy, id: ChangeId) -> bool {
        let program = &self.table.shared.program;
        let is_tied = || self.paths[&id].iter().filter_map(Path::attribute).any(|name| program.ties_to_a_delete(name));
        let strands = || stranded_on_pulumi(self.table.context.plan, &self.deleted_first, id).is_some();
        (self.may_guard_a_delete && policy.vetoes_unknown.map_or_else(is_tied, |vetoes| vetoes && self.is_read(id)))
            || (policy.vetoes_unknown != Some(false) && self.is_read(id) && strands())
    }

    fn listed(&self, id: ChangeId) -> String {
        some_of(self.paths[&id].iter().map(Path::to_string))
    }

    fn veto(&self, policy: &Policy, id: ChangeId) -> Decision {
        let (listed, name) = (self.listed(id), &self.table.shared.name);
        let reason = format!(
            "cannot tell: the plan does not show {listed}, which any rule of {name} may read. Apply what it comes from \
             first, narrow the table's `types`, or waive the whole table"
        );
        policy.stamp(policy.config.decision(Kind::Veto, None, reason))
    }

    fn warning(&self, fate: Fate, ids: &BTreeSet<ChangeId>) -> String {
        let (plan, name) = (self.table.context.plan, &self.table.shared.name);
        let named = some_of(ids.iter().map(|&id| format!("{} ({})", plan[id].address, self.listed(id))));
        let later = format!(
            "the mandatory Rego of {name} cannot tell yet about {named}. An apply with this configuration asks it \
             again before each change is made."
        );
        let never = format!("Rego of {name} did not judge values that the plan does not show: {named}.");
        match fate {
            Fate::AskedLater if self.may_guard_a_delete => {
                format!("{later} The plan's deletes do not wait for that. {STRICTER}")
            }
            Fate::AskedLater => later,
            Fate::NeverAsked | Fate::Vetoed => format!("the mandatory {never} {STRICTER}"),
            Fate::NotMandatory => {
                format!("the {never} To have it asked again during the apply, give it `level = \"mandatory\"`.")
            }
        }
    }
}

/// No call comes with an output, so a rule is never asked about one that is unknown.
fn of_outputs(table: &Table<'_>, policy: &Policy, judgement: &mut Judgement) -> Result<Option<Decision>> {
    if !["output_changes", "outputs"].iter().any(|name| table.shared.program.names_field(name)) {
        return Ok(None);
    }
    let outputs = unknown_outputs(table.context.plan).map_err(|cause| table.failed(cause))?;
    let (has_any, listed) = (!outputs.is_empty(), some_of(outputs.into_iter()));
    if has_any && policy.vetoes_unknown == Some(true) {
        let reason = format!("cannot tell: the plan does not show the outputs {listed}");
        return Ok(Some(policy.stamp(policy.config.decision(Kind::Veto, None, reason))));
    }
    let name = &table.shared.name;
    judgement.warnings.extend(has_any.then(|| {
        format!(
            "the mandatory Rego of {name} did not judge the outputs {listed}, which the plan does not show. {STRICTER}"
        )
    }));
    Ok(None)
}

/// For each change, a deferred guard in the name of a mandatory rule that an apply would ask about it again.
pub fn waiting(judge: &Judge, plan: &Plan) -> BTreeMap<ChangeId, Decision> {
    let is_asked_again =
        |policy: &&Policy| judge.asks_again && policy.level == Level::Mandatory && policy.rego().is_some();
    let rules: Vec<&Policy> = judge.policy_set.policies.iter().filter(is_asked_again).collect();
    let unseen = if rules.is_empty() { BTreeMap::new() } else { paths(plan, &Steered::default(), &rules) };
    let guard = |(id, paths): (ChangeId, Vec<Path>)| {
        let reads_it = |rule: &&&Policy| {
            rule.rego().map(|rego| &rego.table.program).is_some_and(|program| {
                (rule.wants_type(&plan[id].type_name) || program.names_field(plan[id].type_name.as_str()))
                    && paths.iter().any(|path| program.may_read(path.attribute()))
            })
        };
        let rule = rules.iter().find(reads_it)?;
        let reason = format!("cannot tell: the plan does not show {}", some_of(paths.iter().map(Path::to_string)));
        Some((id, Decision { deferred: true, ..rule.stamp(rule.config.decision(Kind::Warn, None, reason)) }))
    };
    unseen.into_iter().filter_map(guard).collect()
}

/// For a change whose edits take an unknown away, the veto of an org's rule that may read it, and is never asked.
pub fn steered_past(judge: &Judge, plan: &Plan, id: ChangeId, edits: &[&Path]) -> Option<Decision> {
    let mut unknown = Vec::new();
    collect(plan, id, &plan.view(id).after, &mut Path::default(), &mut unknown);
    unknown.retain(|path| edits.iter().any(|edit| edit.overlaps(path)));
    let veto = |rule: &Policy| {
        let program = &rule.rego()?.table.program;
        let path = unknown.iter().find(|path| program.may_read(path.attribute()))?;
        let reason = format!("cannot tell: {path} is not known yet, and the repository's steering cannot lift this");
        covers(rule, plan, id).then(|| rule.stamp(rule.config.decision(Kind::Veto, None, reason)))
    };
    let of_the_org = |rule: &&Policy| rule.mandated_by == judge.policy_set.floor() && rule.vetoes_in_doubt();
    judge.policy_set.policies.iter().filter(of_the_org).find_map(veto)
}

/// Those of these resources that a rule selects or may compare: data sources, and other types that its Rego names.
pub(super) fn read_by(table: &Table<'_>, rule: &Policy, ids: BTreeSet<ChangeId>) -> Result<BTreeSet<ChangeId>> {
    let JudgeContext { plan, steered, .. } = table.context;
    let is_named = |name: &TypeName| !rule.wants_type(name) && table.shared.program.names_field(name.as_str());
    let named: Vec<ChangeId> = ids
        .iter()
        .copied()
        .filter(|&id| plan[id].metadata.role == Role::Data || is_named(&plan[id].type_name))
        .collect();
    let selected = selected_among(table.context, rule, steered, ids).map_err(|cause| table.failed(cause))?;
    Ok(selected.into_iter().chain(named).collect())
}

/// The changes that will send a value which the plan does not show, each with those paths.
pub(super) fn paths(plan: &Plan, steered: &Steered, rules: &[&Policy]) -> BTreeMap<ChangeId, Vec<Path>> {
    let of_change = |id: ChangeId| {
        let action = steered.get(id).map_or(plan[id].action, |view| view.action);
        let is_named =
            |name: &&str| rules.iter().filter_map(|rule| rule.rego()).any(|rego| rego.table.program.names_field(name));
        let is_sent = match plan[id].metadata.role {
            Role::Data => action == Action::Read && [plan[id].type_name.as_str(), "data"].iter().any(is_named),
            role => role.is_judged() && matches!(action, Action::Create | Action::Update | Action::Replace),
        };
        if !is_sent {
            return None;
        }
        let mut paths = Vec::new();
        collect(plan, id, &steered.get(id).unwrap_or_else(|| plan.view(id)).after, &mut Path::default(), &mut paths);
        let blocks = plan.possible_dynamic_blocks(id).filter(is_named).map(Path::key);
        paths.extend(blocks.filter(|path| plan.configured(id, path) == Answer::No));
        // Of what the engine's own provider computes, an apply learns only the id.
        let computed =
            plan.view(id).after.entries().iter().filter(|(_, value)| is_built_in(plan, id) && value.holds_unknown());
        let computed =
            computed.map(|(name, _)| name.as_str()).filter(|name| *name != "id" && is_named(name)).map(Path::key);
        paths.extend(computed.filter(|path| plan.configured(id, path) == Answer::No));
        (!paths.is_empty()).then_some((id, paths))
    };
    plan.ids().filter_map(of_change).collect()
}

fn is_built_in(plan: &Plan, id: ChangeId) -> bool {
    plan[id].type_name.as_str().starts_with("terraform_")
}

/// The secrets that the engine withholds, and the unknowns from the user's code. Those that a provider fills in, such
/// as an id, are not the user's choice.
fn collect(plan: &Plan, id: ChangeId, value: &Value, path: &mut Path, found: &mut Vec<Path>) {
    let mut descend = |step: Step, child: &Value| {
        path.0.push(step);
        collect(plan, id, child, path, found);
        path.0.pop();
    };
    match value {
        _ if !value.holds_unknown() && !value.holds_secret() => {}
        Value::Map(map) => map.iter().for_each(|(key, child)| descend(Step::Key(key.clone()), child)),
        Value::List(items) => items.iter().enumerate().for_each(|(at, child)| descend(Step::Index(at), child)),
        _ => {
            let is_unseen = value.any(&mut |part| matches!(part, Value::Unknown | Value::Secret(Secret::Hidden)));
            found.extend((is_unseen && plan.configured(id, path) != Answer::No).then(|| path.clone()));
        }
    }
}

pub(super) fn some_of(texts: impl ExactSizeIterator<Item = String>) -> String {
    let more = texts.len().saturating_sub(MOST_NAMED);
    let named = texts.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
