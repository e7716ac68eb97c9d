//! Predicts the plan that the engine would make if objects had other addresses. Only `check` needs that.

use diffwarden_core::path::{Path, Step};
use diffwarden_core::plan::{Action, Answer, Change, ChangeId, Group, Plan, Role};
use diffwarden_core::value::Value;
use diffwarden_support::failure::{Failure, Result};
use foldhash::{HashMap, HashSet};

use super::address::{block_and_key, split};
use super::origin::TerraformOrigin;
use crate::json::Json;
use crate::refusal::TERRAFORM_RECIPE;
use crate::steered_json::{mask, shown};

const MAY_BE_REPLACED: &str = "it is moved and edited, and only the engine knows whether that edit replaces it";

struct Prediction<'a> {
    plan: &'a Plan,
    /// By the old address, and by the new.
    targets: HashMap<&'a str, &'a str>,
    sources: HashMap<&'a str, ChangeId>,
    /// The entries of `resource_changes` for the current objects.
    listed: HashMap<String, Json<'a>>,
    /// The type, the attribute and the text, for the old objects that could still be moved.
    old_texts: HashSet<(&'a str, &'a str, &'a str)>,
    /// The type and the attribute of each cause of a replacement in this plan.
    forcing: HashSet<(&'a str, &'a str)>,
}

pub fn can_be_predicted(plan: &Plan) -> bool {
    plan.origin::<TerraformOrigin>().is_some()
}

/// `moves` has each old and new address.
pub fn predict(plan: &Plan, moves: &[(String, String)]) -> Result<Plan> {
    let json = rewritten(plan, moves).map_err(|cause| Failure::new(cause, TERRAFORM_RECIPE))?;
    let mut moved = crate::one_plan(json.as_bytes())?;
    (moved.metadata, moved.error) = (plan.metadata.clone(), plan.error);
    let earlier = plan.changes().filter(|change| change.metadata.uncertain.as_deref() == Some(MAY_BE_REPLACED));
    for address in moves.iter().map(|(_, to)| to).chain(earlier.map(|change| &change.address)) {
        if let Some(id) = moved.at(address).filter(|&id| moved[id].action == Action::Update) {
            moved.mark_uncertain(id, MAY_BE_REPLACED);
        }
    }
    Ok(moved)
}

fn rewritten(plan: &Plan, moves: &[(String, String)]) -> Result<String, String> {
    let root = plan.origin::<TerraformOrigin>().ok_or("it is no plan of Terraform")?.source.root();
    let [changes] = root.fields(["resource_changes"])?;
    let mut prediction = Prediction::new(plan, moves);
    for entry in changes.map(Json::items).transpose()?.into_iter().flatten() {
        prediction.listed.extend(address_of(entry)?.map(|address| (address, entry)));
    }
    let mut sections = Vec::new();
    for section in root.entries()? {
        let (key, section) = section?;
        let list = |rewrite: &dyn Fn(Json<'_>) -> Result<Vec<String>, String>| {
            let entries: Vec<_> = section.items()?.map(rewrite).collect::<Result<_, _>>()?;
            Ok::<_, String>(format!("[{}]", entries.concat().join(",")))
        };
        let text = match &*key {
            _ if section.is_null() => continue,
            "resource_changes" => list(&|entry| prediction.changes(entry))?,
            "resource_drift" => list(&|entry| prediction.drift(entry).map(|text| vec![text]))?,
            _ => section.as_str().to_owned(),
        };
        sections.push(format!("{}:{text}", Value::from(&*key)));
    }
    Ok(format!("{{{}}}", sections.join(",")))
}

/// None for a deposed object.
fn address_of(entry: Json<'_>) -> Result<Option<String>, String> {
    let [address, deposed] = entry.fields(["address", "deposed"])?;
    Ok(address.filter(|_| deposed.is_none()).map(Json::text).transpose()?.map(Into::into))
}

impl<'a> Prediction<'a> {
    fn new(plan: &'a Plan, moves: &'a [(String, String)]) -> Self {
        let targets: HashMap<&str, &str> = moves.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect();
        let sources = moves.iter().filter_map(|(from, to)| Some((to.as_str(), plan.at(from)?))).collect();
        let (mut old_texts, mut forcing) = (HashSet::default(), HashSet::default());
        let is_losing = |change: &&Change| matches!(change.action, Action::Delete | Action::Replace | Action::Update);
        for change in plan.changes().filter(is_losing) {
            let (type_name, body) = (change.type_name.as_str(), change.body());
            let attributes = body.before.entries().iter();
            old_texts.extend(attributes.filter_map(|(name, value)| Some((type_name, name.as_str(), value.as_str()?))));
            let causes = body.replace_paths.iter().filter(|path| path.0.len() == 1);
            forcing.extend(causes.filter_map(|path| Some((type_name, path.attribute()?))));
        }
        Self { plan, targets, sources, listed: HashMap::default(), old_texts, forcing }
    }

    fn drift(&self, entry: Json<'_>) -> Result<String, String> {
        Ok(match address_of(entry)?.and_then(|address| self.targets.get(address.as_str())) {
            Some(&to) => entry.value()?.with([("address", Some(to.into()))]).to_string(),
            None => entry.as_str().to_owned(),
        })
    }

    /// What stands in the place of an entry of `resource_changes`.
    fn changes(&self, entry: Json<'_>) -> Result<Vec<String>, String> {
        let plan = self.plan;
        let is_movable =
            |&id: &ChangeId| plan[id].metadata.role == Role::Managed && plan[id].metadata.replaces_deposed.is_none();
        let Some(id) = address_of(entry)?.and_then(|address| plan.at(&address)).filter(is_movable) else {
            return Ok(vec![entry.as_str().to_owned()]);
        };
        let (address, action) = (plan[id].address.as_str(), plan[id].action);
        let (source, target) = (self.sources.get(address).copied(), self.targets.get(address));
        let mut entries = Vec::new();
        // An object that only makes room goes to an address that the code does not have.
        if let Some(&aside) = target.filter(|to| plan.at(to).is_none()) {
            let key = Value::from_strict_json(block_and_key(aside).1.trim_matches(['[', ']'])).ok();
            let deleted = self.entry(&entry.value()?, Some(id), &Value::Null, &["delete"])?;
            let place = [("address", Some(aside.into())), ("index", key), ("previous_address", Some(self.stored(id)))];
            entries.push(deleted.with(place).to_string());
        }
        let old = source.or((target.is_none() && action != Action::Create).then_some(id));
        let is_touched = source.is_some() || target.is_some();
        let has_new_object = action == Action::Create || action.has_both_sides();
        let may_change = || is_touched || (action != Action::NoOp && plan[id].body().after.holds_unknown());
        match (has_new_object && may_change()).then(|| self.after(id, old)) {
            Some(after) if is_touched || after != plan[id].body().after.revealed() => {
                let previous =
                    old.filter(|&old| old != id || plan[id].metadata.moved_from.is_some()).map(|old| self.stored(old));
                let changed = self.entry(&entry.value()?, old, &after, &self.actions(id, old, &after))?;
                entries.push(changed.with([("previous_address", previous)]).to_string());
            }
            None if is_touched => {}
            _ => entries.push(entry.as_str().to_owned()),
        }
        Ok(entries)
    }

    fn stored(&self, id: ChangeId) -> Value {
        self.plan[id].metadata.moved_from.as_deref().unwrap_or(&self.plan[id].address).into()
    }

    /// An entry with another old object, new object and actions.
    fn entry(&self, entry: &Value, old: Option<ChangeId>, after: &Value, actions: &[&str]) -> Result<Value, String> {
        let of_old = old.and_then(|old| self.listed.get(&self.plan[old].address));
        let of_old = of_old.map_or(Ok(Value::Null), |listed| listed.value())?;
        let kept = |key| (key, Some(of_old.field("change").field(key).clone()));
        let (own, is_replaced) = (entry.field("change"), actions.len() == 2);
        let change = [
            ("actions", Some(actions.iter().copied().map(Value::from).collect())),
            ("after", Some(shown(after, true))),
            ("after_unknown", Some(mask(after, |value| *value == Value::Unknown))),
            ("replace_paths", own.get("replace_paths").filter(|_| is_replaced).cloned()),
            kept("before"),
            kept("before_identity"),
            kept("before_sensitive"),
        ];
        let reason = entry.get("action_reason").filter(|_| is_replaced).cloned();
        Ok(entry.with([("change", Some(own.with(change))), ("action_reason", reason)]))
    }

    fn actions(&self, id: ChangeId, old: Option<ChangeId>, after: &Value) -> Vec<&'static str> {
        let Some(old) = old else { return vec!["create"] };
        let (change, before) = (&self.plan[id], self.plan[old].body().before.revealed());
        let differing = after.entries().iter().filter(|(name, new)| before.get(name) != Some(new));
        let differing: Vec<&str> = differing.map(|(name, _)| name.as_str()).collect();
        let own_causes: Vec<_> = change.body().replace_paths.iter().filter_map(Path::attribute).collect();
        let forces =
            |name: &&str| own_causes.contains(name) || self.forcing.contains(&(change.type_name.as_str(), name));
        if !differing.iter().any(forces) && self.plan[old].metadata.replace_cause.is_none() {
            return vec![if differing.is_empty() { "no-op" } else { "update" }];
        }
        let creates_first = change.action == Action::Replace && !change.deletes_first();
        if creates_first { vec!["create", "delete"] } else { vec!["delete", "create"] }
    }

    /// The new object of an entry, given its old one.
    fn after(&self, id: ChangeId, old: Option<ChangeId>) -> Value {
        let (plan, body) = (self.plan, self.plan[id].body());
        let (before, own_before) = (old.map(|old| plan[old].body().before.revealed()), body.before.revealed());
        let is_the_providers = |path: &Path| plan.configured(id, path) == Answer::No;
        let attribute = |name: &str, new: &Value| {
            let (path, was) = (Path::key(name), before.as_ref().map(|before| before.field(name)));
            // An update keeps what the provider computed for the object that had this address.
            if old != Some(id) && own_before.get(name) == Some(new) && !new.is_empty() && is_the_providers(&path) {
                return was.cloned().unwrap_or(Value::Unknown);
            }
            match was {
                Some(was) => self.filled(id, old != Some(id), &path, new, was),
                None if *new == Value::Unknown => match self.passed_on(id, &path).as_deref() {
                    Some(&[text]) if self.old_texts.contains(&(plan[id].type_name.as_str(), name, text)) => text.into(),
                    _ => Value::Unknown,
                },
                None => new.clone(),
            }
        };
        let after = body.after.revealed();
        let predicted = after.map_entries(|name, new| attribute(name, new));
        if old != Some(id) || predicted == after {
            return predicted;
        }
        // A dependent that is spared its change keeps what its provider would have computed anew.
        let spared = self.filled(id, true, &Path::default(), &predicted, &own_before);
        if self.actions(id, old, &spared).len() == 1 { spared } else { predicted }
    }

    fn filled(&self, id: ChangeId, fills_computed: bool, path: &Path, new: &Value, old: &Value) -> Value {
        let inner = |step: Step, new: &Value, old: Option<&Value>| {
            self.filled(id, fills_computed, &path.join(step), new, old.unwrap_or(&Value::Null))
        };
        let holds_still = || {
            let old = old.to_string();
            self.passed_on(id, path).is_some_and(|texts| texts.iter().all(|text| old.contains(text)))
        };
        match new {
            Value::Unknown if (fills_computed && self.is_the_providers(id, path)) || holds_still() => old.clone(),
            _ if fills_computed && new.is_empty() && old.is_blank() => old.clone(),
            Value::Map(_) => new.map_entries(|key, new| inner(Step::Key(key.clone()), new, old.get(key))),
            Value::List(items) => {
                items.iter().enumerate().map(|(at, new)| inner(Step::Index(at), new, old.items().get(at))).collect()
            }
            _ => new.clone(),
        }
    }

    /// Modules pass on variables that are null, which shows only by an unknown with no source.
    fn is_the_providers(&self, id: ChangeId, path: &Path) -> bool {
        let has_no_source =
            || Some(self.plan.sources(id, path)).is_some_and(|sources| sources.complete && sources.feeds.is_empty());
        self.plan.configured(id, path) == Answer::No || has_no_source()
    }

    /// The texts that moved objects give to an unknown. None unless it has no other source.
    fn passed_on(&self, id: ChangeId, path: &Path) -> Option<Vec<&'a str>> {
        let plan = self.plan;
        let sources = Some(plan.sources(id, path)).filter(|sources| sources.complete && !sources.feeds.is_empty())?;
        let text = |(group, attribute): &(Group, Option<_>)| {
            let first = plan[*group.members().first()?].address.as_str();
            // Instances of two blocks nearly always refer to each other by their own key.
            let same_key = || [block_and_key(first).0, block_and_key(split(&plan[id].address).1).1].concat();
            let only = self.sources.get(first).filter(|_| group.members().len() == 1);
            let source = only.or_else(|| self.sources.get(same_key().as_str()))?;
            plan[*source].body().before.get(Option::as_deref(attribute).unwrap_or("id"))?.as_str()
        };
        sources.feeds.iter().map(text).collect()
    }
}
