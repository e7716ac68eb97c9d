//! What a policy can learn about the entries of the plan.

use std::sync::Arc;

use super::{PolicyCall, Result};
use crate::diff::{Delta, DeltaKind};
use crate::grant::Permission;
use crate::path::{JsonText, Path, Site, Step, lookup};
use crate::plan::{Action, Answer, ChangeId, NotTaken, ReplaceOrder, Role};
use crate::steer::{Subject, View};
use crate::value::{Secret, Text, Value, same, with_secrecy_of};

/// Allows a call a hundred pairs of a type and a path to look up by. An index reads every entry of its type.
const WORK_PER_INDEX: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
    Planned,
    LastApplied,
    LastConfigured,
}

impl Side {
    pub(super) fn choose<T>(self, before: T, otherwise: T) -> T {
        if self == Self::Before { before } else { otherwise }
    }
}

pub struct Difference {
    pub path: Path,
    pub kind: DeltaKind,
    pub forces_replacement: bool,
}

impl PolicyCall {
    /// None for a change that is as planned, whose values may not have been parsed yet.
    fn steered(&mut self, id: ChangeId) -> Option<Arc<View>> {
        if id == self.subject {
            return Some(self.view.clone());
        }
        if self.call_result.watched.last() != Some(&id) {
            self.call_result.watched.push(id);
        }
        self.neighbours.as_ref()?.get(id).cloned()
    }

    pub(super) fn view_of(&mut self, id: ChangeId) -> Arc<View> {
        self.steered(id).unwrap_or_else(|| self.plan.view(id).clone())
    }

    fn locate<'a>(&mut self, view: &'a View, pattern: &Path) -> (Vec<Site<'a>>, Vec<JsonText>) {
        let locator = view.locator();
        let (mut sites, in_json) = locator.find_with_json(pattern);
        if sites.is_empty() {
            sites = view.opaque_sites(pattern);
        }
        self.work += locator.visited();
        (sites, in_json)
    }

    pub fn is_type(&self, id: ChangeId, pattern: &str) -> bool {
        self.plan[id].type_name.matches(pattern)
    }

    pub fn action(&mut self, id: ChangeId) -> Action {
        self.steered(id).map_or(self.plan[id].action, |view| view.action)
    }

    pub fn property(&mut self, id: ChangeId, name: &str) -> Option<Value> {
        self.asked_if_failed |= name == "failed";
        let metadata = &self.plan[id].metadata;
        let text = |text: Option<&str>| text.map_or(Value::Null, Value::from);
        Some(match name {
            "retained" => self.steered(id).map_or(self.plan[id].metadata.retained, |view| view.retained).into(),
            "causes" => self.causes(id),
            "engine" => self.plan.metadata.engine.as_str().into(),
            "workspace" => text(self.plan.metadata.workspace.as_deref()),
            "revealable" => self.require(&Permission::Secrets, id).is_ok().into(),
            "mandatory" => self.config.mandatory.into(),
            "withheld" => {
                let is_withheld =
                    if self.plan.metadata.has_stand_ins { Value::holds_secret } else { Value::holds_withheld };
                (is_withheld(&self.plan.view(id).before) || is_withheld(&self.plan.view(id).after)).into()
            }
            "refreshed" => self.plan.metadata.refreshed.into(),
            "role" => Value::from(match metadata.role {
                Role::Managed => "managed",
                Role::Data => "data",
                Role::Provider => "provider",
                Role::Component => "component",
                Role::Action => "action",
                Role::Plan => "plan",
            }),
            "id" => metadata.id.as_deref().map_or_else(|| self.plan[id].body().before.field("id").clone(), Value::from),
            "identity" => self.plan[id].body().identity.clone(),
            "provider-key" => text(self.plan.provider_key(id)),
            "deposed" => metadata.deposed.is_some().into(),
            "imported" => metadata.imported.into(),
            "moved-from" => text(metadata.moved_from.as_deref()),
            "create-first" => (metadata.replace_order == Some(ReplaceOrder::CreateFirst)).into(),
            "replace-cause" => text(metadata.replace_cause.as_deref()),
            "failed" => metadata.failed.into(),
            "references" => Value::from(self.plan.references_to(id) as i64),
            "noted" => self.plan.last_configured(id).is_some().into(),
            "not-taken" => metadata.noted.iter().flat_map(|noted| &noted.not_taken).map(NotTaken::to_value).collect(),
            "uncertain" => metadata.uncertain.is_some().into(),
            "changed-by" => self.changed_by(id),
            "deleted-outside" => {
                (self.plan[id].action == Action::Create && self.plan.before_refresh(id).is_some()).into()
            }
            "ignore-changes" => metadata.ignore_changes.iter().map(|path| Value::from(path.as_str())).collect(),
            "module" => self.plan.module(id).as_str().into(),
            "destroy" => self.plan.metadata.is_destroy.into(),
            "enforced" => self.plan.metadata.providers.is_some().into(),
            _ => match (name.strip_prefix("variable:")?, self.plan.variables()) {
                (_, Value::Unknown) => Value::Unknown,
                (name, variables) => variables.field(name).clone(),
            },
        })
    }

    fn changed_by(&mut self, id: ChangeId) -> Value {
        let view = self.view_of(id);
        let known = self.plan.changed_by(id, &view);
        self.work += known.len() as u64;
        known.into_iter().map(|(delta, by)| (Text::from(delta.path.to_string().as_str()), by.name().into())).collect()
    }

    fn causes(&mut self, id: ChangeId) -> Value {
        let view = self.view_of(id);
        self.work += view.deltas().len() as u64;
        let subject = Subject { plan: &self.plan, id, settled: &[] };
        let causes = view.deltas().iter().filter(|delta| !subject.is_providers_own(delta));
        causes.map(|delta| Value::from(delta.path.to_string().as_str())).collect()
    }

    /// The value at a path. Secrets are still inside it, for the caller to hold back.
    pub fn value(&mut self, id: ChangeId, side: Side, path: &str) -> Result<Option<Value>> {
        let path: Path = path.parse()?;
        if path.0.iter().any(|step| matches!(step, Step::Any | Step::Deep)) {
            return Err(format!(
                "`{path}` has a wildcard, so it names no single value; read the paths that `find` returns"
            ));
        }
        let view = match side {
            Side::After => self.view_of(id),
            Side::Before if id == self.subject => self.view.clone(),
            Side::Before | Side::Planned => self.plan.view(id).clone(),
            Side::LastApplied | Side::LastConfigured => {
                let plan = &self.plan;
                let object = if side == Side::LastApplied { plan.last_applied(id) } else { plan.last_configured(id) };
                return Ok(object.and_then(|object| plan.view(id).lookup_in(object, &path)).cloned());
            }
        };
        let (sites, in_json) = self.locate(&view, &path);
        if side != Side::Before && sites.first().is_some_and(|site| self.is_write_only(id, site)) {
            return Ok(Some(Value::Secret(Secret::Hidden)));
        }
        let mut sites = sites.into_iter().chain(in_json.iter().flat_map(JsonText::sites));
        Ok(sites.find_map(|site| side.choose(site.old, site.new)).cloned())
    }

    fn is_write_only(&self, id: ChangeId, site: &Site<'_>) -> bool {
        site.new == Some(&Value::Null) && self.plan.is_write_only(id, &site.path)
    }

    pub fn reveal(&mut self, id: ChangeId, side: Side, path: &str) -> Result<Option<Value>> {
        self.require(&Permission::Secrets, id)?;
        let view = self.view_of(id);
        let object = side.choose(&view.before, &view.after);
        self.scrubber.learn(object);

        let revealed = if self.plan.metadata.has_stand_ins { withheld(object) } else { object.revealed() };
        revealed.visit(|_| self.work += 1);
        let found = lookup(&revealed, &path.parse()?);
        if let Some(found) = found.filter(|found| !found.is_scalar()) {
            let marked = self.value(id, side, path)?.unwrap_or_default();
            let marked = if let Value::Secret(_) = marked {
                found.clone().into_secret()
            } else {
                with_secrecy_of(found, &marked)
            };
            self.scrubber.learn_keys(&marked, &self.config.settings);
        }
        match found {
            Some(Value::Null) if side != Side::Before => {
                Ok(self.value(id, side, path)?.filter(Value::holds_secret).or(Some(Value::Null)))
            }
            found => Ok(found.cloned()),
        }
    }

    pub fn find(&mut self, id: ChangeId, pattern: &str) -> Result<Vec<String>> {
        let view = self.view_of(id);
        let (sites, in_json) = self.locate(&view, &pattern.parse()?);
        let sites = sites.into_iter().chain(in_json.iter().flat_map(JsonText::sites));
        Ok(sites.filter(|site| !site.concealed).map(|site| site.path.to_string()).collect())
    }

    pub fn differences(&mut self, id: ChangeId, pattern: &str) -> Result<Vec<Difference>> {
        let view = self.view_of(id);
        let difference = |delta: &Delta| Difference {
            path: delta.path.clone(),
            kind: delta.kind,
            forces_replacement: view.forces_replacement(&delta.path),
        };
        if pattern.is_empty() {
            self.work += view.deltas().len() as u64;
            return Ok(view.deltas().iter().map(difference).collect());
        }
        let (sites, in_json) = self.locate(&view, &pattern.parse()?);
        let texts = in_json.iter().filter(|text| text.differs()).map(|text| &text.path);
        let differing = sites.iter().filter(|site| differs(&view, site)).map(|site| &site.path).chain(texts);
        let differing: Vec<&[Step]> = differing.map(|path| path.0.as_slice()).collect();
        if differing.is_empty() {
            return Ok(Vec::new());
        }
        self.work += view.deltas().len() as u64;
        let matched: foldhash::HashSet<&[Step]> = differing.iter().copied().collect();
        let above: foldhash::HashSet<&[Step]> = differing.iter().flat_map(|steps| prefixes(steps)).collect();
        let wanted = view.deltas().iter().filter(|delta| {
            prefixes(&delta.path.0).any(|prefix| matched.contains(prefix))
                || (delta.kind != DeltaKind::Reordered && above.contains(delta.path.0.as_slice()))
        });
        Ok(wanted.map(difference).collect())
    }

    pub fn changed(&mut self, id: ChangeId, pattern: &str) -> Result<bool> {
        let view = self.view_of(id);
        let pattern = pattern.parse()?;
        let (sites, in_json) = self.locate(&view, &pattern);
        let is_seen = sites.iter().any(|site| differs(&view, site)) || in_json.iter().any(JsonText::differs);
        Ok(is_seen || !self.hidden_changes(id, &view, &pattern).is_empty())
    }

    /// The changing secrets, and the unknowns from the user's code, in which a wildcard or a pick might have matched.
    /// A write-only value may change with any call that sends it.
    pub(super) fn hidden_changes<'a>(&mut self, id: ChangeId, view: &'a View, pattern: &Path) -> Vec<Site<'a>> {
        let locator = view.locator();
        let may_be_write_only =
            matches!(pattern.0.last(), Some(Step::Key(name) | Step::Name(name)) if name.ends_with("_wo"));
        if may_be_write_only && view.action != Action::NoOp {
            return locator.find(pattern).into_iter().filter(|site| self.is_write_only(id, site)).collect();
        }
        if !view.before.holds_hidden() && !view.after.holds_hidden() {
            return Vec::new();
        }
        let mut sites = locator.hiding(pattern);
        self.work += locator.visited();
        let is_providers =
            |site: &Site<'_>| site.new == Some(&Value::Unknown) && self.plan.configured(id, &site.path) == Answer::No;
        sites.retain(|site| differs(view, site) && !is_providers(site));
        sites
    }

    /// The place that a path names, also one that the object lacks.
    fn located(&self, id: ChangeId, path: &str) -> Result<Option<Site<'_>>> {
        Ok(self.plan.view(id).locator().creating(self.plan.metadata.naming).first(&path.parse()?))
    }

    pub fn configured(&self, id: ChangeId, path: &str) -> Result<Answer> {
        let Some(site) = self.located(id, path)? else { return Ok(Answer::CannotTell) };
        let is_inside_hidden = site.concealed && site.new.is_some_and(Value::is_hidden);
        Ok(match self.plan.configured(id, &site.path) {
            // The code gives what lies around the place, which may or may not have it.
            Answer::Yes if is_inside_hidden => Answer::CannotTell,
            answer => answer,
        })
    }

    pub fn sources(&self, id: ChangeId, path: &str) -> Result<(Vec<ChangeId>, bool)> {
        let sources = self.located(id, path)?.map(|site| self.plan.sources(id, &site.path)).unwrap_or_default();
        Ok((sources.ids(), sources.complete))
    }

    /// With the empty path, `equals` is a map from paths to their values. A list of one unknown finds the hidden values.
    pub fn lookup(&mut self, type_pattern: &str, path: &str, equals: &Value) -> Result<Vec<ChangeId>> {
        let conditions: Vec<(Path, &Value)> = match equals {
            Value::Map(all) if path.is_empty() => {
                all.iter().map(|(path, value)| Ok((path.parse()?, value))).collect::<Result<_>>()?
            }
            _ => vec![(path.parse()?, equals)],
        };
        // Whoever comes first builds an index, so each call pays for all that it uses, and every run alike.
        for (path, _) in &conditions {
            if self.used_indexes.insert((type_pattern.to_owned(), path.clone())) {
                self.work += WORK_PER_INDEX;
            }
        }
        let (mut ids, work) = self.plan.with_values(type_pattern, &conditions);
        self.work += work;
        // The index has the plan's values, and an apply has learnt more since.
        let (hidden, is_late) = (Value::from_iter([Value::Unknown]), self.is_late);
        for (path, _) in conditions.iter().filter(|_| is_late) {
            for id in self.plan.with_values(type_pattern, &[(path.clone(), &hidden)]).0 {
                let view = self.view_of(id);
                let has = |(path, equals): &(Path, &Value)| {
                    view.locator().find(path).iter().any(|site| [site.old, site.new].contains(&Some(*equals)))
                };
                ids.extend(conditions.iter().all(has).then_some(id));
            }
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }
}

fn withheld(value: &Value) -> Value {
    if let Value::Secret(_) = value { Value::Secret(Secret::Hidden) } else { value.map_children(withheld) }
}

pub(super) fn differs(view: &View, site: &Site<'_>) -> bool {
    !same(site.old, site.new) || view.is_opaque_within(&site.path)
}

fn prefixes(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    (0..=steps.len()).map(|length| &steps[..length])
}
