//! A plan: the changes that an engine intends, in a form that names no engine.

mod change;
mod drift;
mod index;
mod lazy;
mod noted;
mod origin;

use std::ops::Index;
use std::sync::Arc;

pub use change::{Action, Body, Change, ChangeMetadata, ReplaceOrder, Role, Trigger};
pub use drift::{ChangedBy, Drift, Part};
pub use lazy::Slots;
pub use noted::{NotTaken, Noted};
pub use origin::{Answer, Group, Origin, Sources, members, reachable};

use crate::fact_source::{FactKey, Providers};
use crate::path::{Naming, Path, Step, lookup};
use crate::steer::View;
use crate::type_name::TypeName;
use crate::value::Value;

/// A change's position in its plan.
pub type ChangeId = usize;

/// The address of the entry that stands for a plan as a whole.
pub const WHOLE_PLAN: &str = "(plan)";

/// What holds for every change of a plan.
#[derive(Clone, Default)]
pub struct PlanMetadata {
    pub engine: String,
    /// The workspace or the stack, where it is known.
    pub workspace: Option<String>,
    /// The run destroys the whole stack, or its targets.
    pub is_destroy: bool,
    /// The stack's configuration by name, where the plan's own text does not have it.
    pub variables: Value,
    /// The file that the plan was read from.
    pub file: Option<std::path::PathBuf>,
    pub naming: Naming,
    /// The old values were read from the real objects when the plan was made.
    pub refreshed: bool,
    /// `last_applied` is what the code gave, and not what the provider made of it.
    pub keeps_inputs: bool,
    /// An opaque difference is only a secret's mark that comes or goes, of which no provider hears.
    pub plans_marks: bool,
    /// It is from a record, whose secrets are stand-ins. They show whether a secret changes, and nothing else.
    pub has_stand_ins: bool,
    /// Sets are written as sorted lists.
    pub sorts_sets: bool,
    /// Providers swap null and empty values on their own whenever they plan a change.
    pub blurs_empties: bool,
    /// The settings of providers that have no entry, by package.
    pub default_providers: Value,
    /// Only the engine commands have them.
    pub providers: Option<Providers>,
    /// The data sources that were read when a saved plan was made.
    pub saved_facts: foldhash::HashMap<FactKey, Value>,
}

type Evaluated = Box<dyn Fn(&Change) -> Option<Value> + Send + Sync>;
type IsSet = Box<dyn Fn(&Change, &[Step]) -> Option<bool> + Send + Sync>;

pub struct Plan {
    pub metadata: PlanMetadata,
    /// Says that the engine failed, so changes may be missing.
    pub error: Option<&'static str>,
    /// Each says why a sound plan covers only part of the work.
    pub gaps: Vec<String>,
    changes: Vec<Change>,
    origin: Box<dyn Origin>,
    evaluated: Option<Evaluated>,
    is_set: Option<IsSet>,
    indexes: index::Indexes,
    /// The plan that has all entries but `changes[0]`, and the id of that one. Its indexes serve both.
    base: Option<(Arc<Plan>, ChangeId)>,
}

impl Plan {
    pub fn new(metadata: PlanMetadata, mut changes: Vec<Change>, origin: impl Origin) -> Self {
        let whole = ChangeMetadata { role: Role::Plan, ..ChangeMetadata::default() };
        let no_type = Arc::new(TypeName::new(""));
        changes.push(Change::new(WHOLE_PLAN.to_owned(), no_type, Action::NoOp, whole, Body::default));
        Self {
            metadata,
            error: None,
            gaps: Vec::new(),
            changes,
            origin: Box::new(origin),
            evaluated: None,
            is_set: None,
            indexes: index::Indexes::default(),
            base: None,
        }
    }

    /// This plan with a change in the place of the current one at its address, or added. It costs nothing for the other
    /// entries. A change that takes another's place has to have its type and edges.
    ///
    /// `origin` is given the change's id, and is asked only about that.
    pub fn with_change<O: Origin>(self: &Arc<Self>, change: Change, origin: impl FnOnce(ChangeId) -> O) -> Self {
        let id = self.at(&change.address).unwrap_or(self.whole());
        Self { base: Some((self.clone(), id)), ..Self::new(self.metadata.clone(), vec![change], origin(id)) }
    }

    /// The plan that `with_change` made this one from.
    pub fn base(&self) -> Option<&Arc<Self>> {
        self.base.as_ref().map(|(base, _)| base)
    }

    pub fn ids(&self) -> std::ops::Range<ChangeId> {
        0..self.whole()
    }

    /// The entry of each of `ids`.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.ids().map(|id| &self[id])
    }

    /// The entry that takes the decisions which belong to no resource. It is not among `ids`, and has no values or edges.
    pub fn whole(&self) -> ChangeId {
        self.base.as_ref().map_or(self.changes.len() - 1, |(base, own)| base.whole().max(own + 1))
    }

    pub fn ids_and_whole(&self) -> std::ops::Range<ChangeId> {
        0..self.whole() + 1
    }

    /// What the reader of the plan kept, if it is this one.
    pub fn origin<T: Origin>(&self) -> Option<&T> {
        (&*self.origin as &dyn std::any::Any).downcast_ref()
    }

    /// The same for one change, which may come from another reading than the rest.
    pub fn origin_at<T: Origin>(&self, id: ChangeId) -> Option<&T> {
        (self.origin_of(id)? as &dyn std::any::Any).downcast_ref()
    }

    fn origin_of(&self, id: ChangeId) -> Option<&dyn Origin> {
        match &self.base {
            _ if id == self.whole() => None,
            Some((base, own)) if id != *own => base.origin_of(id),
            _ => Some(&*self.origin),
        }
    }

    /// Supplies each change's configuration as its provider got it, which answers what the plan alone cannot.
    pub fn learn_configurations(&mut self, evaluated: impl Fn(&Change) -> Option<Value> + Send + Sync + 'static) {
        self.evaluated = Some(Box::new(evaluated));
    }

    /// Supplies what the providers' schemas say: whether a list of scalars, at a located path, is a set.
    pub fn learn_sets(&mut self, is_set: impl Fn(&Change, &[Step]) -> Option<bool> + Send + Sync + 'static) {
        self.is_set = Some(Box::new(is_set));
    }

    /// Forgets that the engine failed, for a run in which steering is expected to cure that.
    pub fn excuse_errors(&mut self) {
        self.error = None;
    }

    /// The entries that are not shared with another plan.
    pub fn own_changes(&self) -> &[Change] {
        &self.changes
    }

    /// A plan from `with_change` has only that change to alter.
    fn own(&mut self, id: ChangeId) -> &mut Change {
        &mut self.changes[if self.base.is_some() { 0 } else { id }]
    }

    /// Notes that the provider has tried a change and failed.
    pub fn mark_failed(&mut self, id: ChangeId) {
        self.own(id).metadata.failed = true;
    }

    pub fn mark_uncertain(&mut self, id: ChangeId, why: &str) {
        self.own(id).metadata.uncertain = Some(why.to_owned());
    }

    pub fn add_provider_key(&mut self, id: ChangeId, key: String) {
        self.own(id).metadata.provider_key = Some(key);
    }

    pub fn add_note(&mut self, id: ChangeId, noted: Noted) {
        self.own(id).metadata.noted = Some(Arc::new(noted));
    }

    /// The attributes in which a provider was given an unknown. For a `dynamic` block, the engine's JSON does not say.
    pub fn unknown_inputs(&self, id: ChangeId) -> Vec<String> {
        let given = self.evaluated(id).unwrap_or_default();
        given.entries().iter().filter(|(_, value)| value.holds_unknown()).map(|(name, _)| name.to_string()).collect()
    }

    pub fn add_unknown_inputs(&mut self, id: ChangeId, names: Vec<String>) {
        self.own(id).metadata.unknown_inputs = names;
    }

    /// Puts in the new values that an apply will send, where the engine's plan cannot show them.
    pub fn amend(&mut self, id: ChangeId, after: Value) {
        let Change { address, type_name, action, metadata, .. } = &self[id];
        let body = Body { after, is_amended: true, ..self[id].body().clone() };
        *self.own(id) = Change::new(address.clone(), type_name.clone(), *action, metadata.clone(), move || body);
        self.indexes = index::Indexes::default();
    }

    /// A change as planned, before any steering.
    pub fn view(&self, id: ChangeId) -> &Arc<View> {
        self[id].view.get_or_init(|| Arc::new(View::as_planned(&self[id], &self.metadata)))
    }

    fn evaluated(&self, id: ChangeId) -> Option<Value> {
        self.evaluated.as_ref()?(&self[id])
    }

    pub fn configured(&self, id: ChangeId, path: &Path) -> Answer {
        // A plan leaves `dynamic` blocks out of its configuration, and only the user's code gives a provider an unknown.
        let gives_an_unknown = |configuration: Value| {
            configuration.holds_unknown() && lookup(&configuration, path).is_some_and(Value::holds_unknown)
        };
        // Modules pass on variables that are null, and the provider may then fill the attribute in.
        let is_open = || matches!(lookup(&self[id].body().after, path), Some(Value::Null | Value::Unknown));
        let is_unknown_input = || {
            self[id].metadata.unknown_inputs.iter().any(|name| Some(name.as_str()) == path.attribute())
                && lookup(&self[id].body().after, path).is_some_and(Value::holds_unknown)
        };
        let as_evaluated = || self.evaluated(id).map(|given| origin::given_in(&given, path));
        match self.origin_of(id).map_or(Answer::No, |origin| origin.configured(self, id, path)) {
            _ if is_unknown_input() => Answer::Yes,
            Answer::CannotTell => as_evaluated().unwrap_or(Answer::CannotTell),
            Answer::No if self.evaluated(id).is_some_and(gives_an_unknown) => Answer::Yes,
            Answer::Yes
                if self.evaluated.is_some()
                    && !self.metadata.keeps_inputs
                    && is_open()
                    && as_evaluated() == Some(Answer::No) =>
            {
                Answer::No
            }
            answer => answer,
        }
    }

    /// The attributes of a new object that may be a `dynamic` block over an unknown, though they look computed.
    pub fn possible_dynamic_blocks(&self, id: ChangeId) -> impl Iterator<Item = &str> {
        let unknown_lists = if self.evaluated.is_none() { &self[id].body().unknown_lists[..] } else { &[] };
        let inside = |name: &str| Path(vec![Step::Key(name.into()), Step::Index(0)]);
        unknown_lists
            .iter()
            .map(|name| name.as_str())
            .filter(move |name| self.configured(id, &inside(name)) != Answer::No)
    }

    /// Whether a change sends a write-only value at a located path. A plan has null there, and shows only by the name
    /// and by the code that it is one.
    pub fn is_write_only(&self, id: ChangeId, path: &Path) -> bool {
        matches!(path.0.last(), Some(Step::Key(name)) if name.ends_with("_wo"))
            && matches!(self[id].action, Action::Create | Action::Update | Action::Replace)
            && self.configured(id, path) == Answer::Yes
    }

    pub fn sources(&self, id: ChangeId, path: &Path) -> Sources {
        let Sources { feeds, complete } = self.feeds(id, path);
        let is_in_sight =
            || self.origin_of(id).is_some_and(|origin| origin.configured(self, id, path) != Answer::CannotTell);
        Sources { complete: complete && (!feeds.is_empty() || is_in_sight()), feeds }
    }

    /// Quicker than `sources`, for a caller to whom `complete` matters only if there are feeds.
    pub(crate) fn feeds(&self, id: ChangeId, path: &Path) -> Sources {
        self.origin_of(id).map(|origin| origin.sources(self, id, path)).unwrap_or_default()
    }

    pub fn dependencies(&self, id: ChangeId) -> Vec<ChangeId> {
        self.origin_of(id).map(|origin| members(&origin.dependencies(self, id))).unwrap_or_default()
    }

    /// The resource whose change invokes this action.
    pub fn triggering(&self, id: ChangeId) -> Option<ChangeId> {
        self.at(self[id].metadata.trigger.as_ref()?.resource.as_ref()?)
    }

    pub fn parent(&self, id: ChangeId) -> Option<ChangeId> {
        self.origin_of(id)?.parent(self, id)
    }

    /// The parent, its parent and so on. A cycle in a damaged plan ends the walk.
    pub fn ancestors(&self, id: ChangeId) -> impl Iterator<Item = ChangeId> {
        std::iter::successors(self.parent(id), |&id| self.parent(id)).take(self.whole() + 1)
    }

    pub fn provider(&self, id: ChangeId) -> Option<ChangeId> {
        self.origin_of(id)?.provider(self, id)
    }

    /// Equal for the entries of one provider configuration. None if the plan does not say which it is.
    pub fn provider_key(&self, id: ChangeId) -> Option<&str> {
        // Terraform's JSON names no provider for a resource that has left the code. If there is only one, it is that.
        let only = || match *self.of_type(&format!("provider.{}", self[id].type_name.as_str().split('_').next()?)) {
            [] => Some(""),
            [only] => Some(self[only].address.as_str()),
            _ => None,
        };
        self[id].metadata.provider_key.as_deref().or_else(|| Some(&self[self.provider(id)?].address)).or_else(only)
    }

    pub fn last_configured(&self, id: ChangeId) -> Option<&Value> {
        self[id].metadata.noted.as_ref()?.last_configured.as_ref()
    }

    pub fn last_applied(&self, id: ChangeId) -> Option<&Value> {
        self[id].last_applied.get_or_init(|| self.origin_of(id)?.last_applied(self, id)).as_ref()
    }

    pub fn before_refresh(&self, id: ChangeId) -> Option<Value> {
        self.origin_of(id)?.before_refresh(self, id)
    }

    /// What the code gave at the last apply, where the engine itself keeps that.
    fn last_inputs(&self, id: ChangeId) -> Option<&Value> {
        self.last_applied(id).filter(|_| self.metadata.keeps_inputs)
    }

    /// The root module's variables, or the stack's configuration, by name.
    pub fn variables(&self) -> Value {
        self.base().map_or_else(|| self.origin.variables(self), |base| base.variables())
    }

    /// The module or the component that declares an entry. Empty at the top.
    pub fn module(&self, id: ChangeId) -> String {
        self.origin_of(id).map(|origin| origin.module(self, id)).unwrap_or_default()
    }
}

impl Index<ChangeId> for Plan {
    type Output = Change;

    fn index(&self, id: ChangeId) -> &Change {
        match &self.base {
            None => &self.changes[id],
            Some((_, own)) if id == *own => &self.changes[0],
            Some(_) if id == self.whole() => &self.changes[1],
            Some((base, _)) => &base[id],
        }
    }
}
