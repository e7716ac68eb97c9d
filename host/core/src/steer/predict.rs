//! What the engine will do to one change under a set of decisions.
//!
//! Only the provider knows for sure. Where the plan leaves doubt, the prediction keeps the engine's action.

use std::sync::Arc;

use super::{Edit, Editor, View};
use crate::decision::{Decision, Kind};
use crate::diff::{Delta, DeltaKind};
use crate::path::{Path, PathSet};
use crate::plan::{Action, Answer, ChangeId, Plan, Role};
use crate::value::Value;

/// The change under judgement.
pub struct Subject<'a> {
    pub plan: &'a Plan,
    pub id: ChangeId,
    /// Unknowns that will keep their old values, because what they come from no longer changes. For an action that is
    /// no longer triggered, it is the whole object.
    pub settled: &'a [Path],
}

impl Subject<'_> {
    pub(super) fn predict(&self, decisions: &[Decision]) -> Arc<View> {
        let planned = self.plan.view(self.id);
        if decisions.is_empty() && self.settled.is_empty() {
            return planned.clone();
        }
        if self.plan[self.id].metadata.role == Role::Action {
            let is_invoked = self.settled.is_empty();
            return if is_invoked { planned.clone() } else { Arc::new(planned.ending_as(Action::NoOp, false)) };
        }
        let decided = |kind| decisions.iter().any(|decision| decision.kind == kind);
        let mut view = match planned.action {
            Action::Create => self.edited(decisions, &[Kind::Set]).0,
            action if action.has_both_sides() => self.existing_object(decisions, decided(Kind::Replace)),
            _ => planned.with_after(planned.after.clone()),
        };
        match view.action {
            Action::Delete if decided(Kind::Retain) => view.action = Action::Forget,
            Action::Replace => view.retained |= decided(Kind::Retain),
            _ => view.retained = false,
        }
        Arc::new(view)
    }

    fn existing_object(&self, decisions: &[Decision], forced: bool) -> View {
        let mut view = self.weighed(decisions, &[Kind::Set, Kind::Ignore, Kind::RideAlong]);
        if decisions.iter().any(|decision| decision.kind == Kind::RideAlong) && self.is_sent(&view) {
            view = self.weighed(decisions, &[Kind::Set, Kind::Ignore]);
        }
        if forced || view.action == Action::Replace {
            view = self.edited(decisions, &[Kind::Set]).0;
            view.action = Action::Replace;
        }
        view
    }

    /// Whether the provider gets a call, so that a value can ride along with it.
    pub fn is_sent(&self, view: &View) -> bool {
        let is_mark = |delta: &Delta| delta.kind == DeltaKind::Opaque && self.plan.metadata.plans_marks;
        let only_marks_differ = || {
            view.deltas().iter().any(is_mark)
                && view.deltas().iter().all(|delta| is_mark(delta) || self.is_providers_own(delta))
        };
        view.action != Action::NoOp && !(view.action == Action::Update && only_marks_differ())
    }

    /// The planned change with these kinds of edits made, and the paths that they touch.
    fn edited(&self, decisions: &[Decision], kinds: &[Kind]) -> (View, PathSet) {
        let planned = self.plan.view(self.id);
        let mut editor = Editor::for_sorted_sets(self.plan.metadata.sorts_sets);
        self.settled.iter().for_each(|path| editor.add(path, Edit::Keep));
        for decision in decisions.iter().filter(|decision| kinds.contains(&decision.kind)) {
            editor.add_decision(decision);
        }
        let touched: PathSet = editor.paths().collect();
        let mut view = planned.with_after(editor.apply(&planned.before, &planned.after));
        view.opaque.retain(|opaque| !touched.covers(opaque));
        (view, touched)
    }

    /// Like `edited`, with the action that the remaining differences call for.
    fn weighed(&self, decisions: &[Decision], kinds: &[Kind]) -> View {
        let (view, touched) = self.edited(decisions, kinds);
        if view.is_like(self.plan.view(self.id)) {
            return view;
        }
        let is_real = |delta: &&Delta| touched.covers(&delta.path) || !self.is_providers_own(delta);
        let (real, own): (Vec<&Delta>, Vec<&Delta>) = view.deltas().iter().partition(is_real);
        if view.action == Action::Replace && self.still_replaced(&view, &touched, &real) {
            return view;
        }
        if real.is_empty() {
            let mut unchanged = view.with_after(view.before.clone());
            (unchanged.action, unchanged.opaque) = (Action::NoOp, PathSet::default());
            return unchanged;
        }
        // An object that is not replaced after all keeps what its provider would have filled in anew.
        let mut editor = Editor::default();
        if view.action == Action::Replace {
            own.iter().for_each(|delta| editor.add(&delta.path, Edit::Keep));
        }
        let mut updated = view.with_after(editor.apply(&view.before, &view.after));
        updated.action = Action::Update;
        updated
    }

    fn still_replaced(&self, view: &View, touched: &PathSet, real: &[&Delta]) -> bool {
        let real: PathSet = real.iter().map(|delta| delta.path.clone()).collect();
        let stands = |cause: &Path| !touched.may_overlap(cause) || real.may_overlap(cause);
        let causes = view.replace_paths().paths();
        self.plan[self.id].metadata.replace_cause.is_some() || causes.is_empty() || causes.iter().any(stands)
    }

    /// Whether a difference comes from the provider's bookkeeping, and so causes nothing by itself.
    pub fn is_providers_own(&self, delta: &Delta) -> bool {
        let change = &self.plan[self.id];
        if delta.kind == DeltaKind::Opaque {
            return false;
        }
        if let (Some(reported), Some(attribute)) = (&change.body().reported, delta.path.attribute())
            && !reported.iter().any(|key| key == attribute)
        {
            return true;
        }
        let configured = || self.plan.configured(self.id, &delta.path);
        let both =
            |test: fn(&Value) -> bool| [&delta.old, &delta.new].iter().all(|side| side.as_ref().is_none_or(test));
        match delta.kind {
            _ if delta.new == Some(Value::Unknown) => configured() == Answer::No,
            DeltaKind::Added { position: Some(_) } => false,
            _ if both(Value::is_empty) => {
                self.plan.metadata.blurs_empties && configured() != Answer::Yes && !self.may_be_unset(delta)
            }
            _ => change.action == Action::Replace && both(Value::is_blank) && configured() == Answer::No,
        }
    }

    /// Whether the user may have taken an empty list or map out of the code. To a strict provider, that is a change.
    fn may_be_unset(&self, delta: &Delta) -> bool {
        let ends_null = |delta: &Delta| delta.new.as_ref().is_none_or(|new| *new == Value::Null);
        // A legacy provider gives itself away in a replacement, where the zeros that it read back are dropped.
        let shows_legacy_types = || {
            let is_blurred = |other: &Delta| other.old.as_ref().is_some_and(|old| old.is_scalar() && old.is_blank());
            let is_dropped =
                |other: &Delta| ends_null(other) || (other.new == Some(Value::Unknown) && self.is_providers_own(other));
            let view = self.plan.view(self.id);
            view.action == Action::Replace
                && !view.replace_paths().contains(&delta.path)
                && view.deltas().iter().any(|other| is_blurred(other) && is_dropped(other))
        };
        matches!(delta.old, Some(Value::List(_) | Value::Map(_))) && ends_null(delta) && !shows_legacy_types()
    }
}
