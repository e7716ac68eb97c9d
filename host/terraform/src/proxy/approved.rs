//! The creates, updates and deletes that the approved plan accounts for. No other reaches a provider.

use std::sync::Mutex;

use diffwarden_core::plan::{Action, Plan, Role};
use diffwarden_support::sync::lock;
use foldhash::HashMap;

/// The type, the action and the old object's `id`.
type ProviderCall = (String, Action, Option<String>);

#[derive(Default)]
pub struct ApprovedCalls(Mutex<HashMap<ProviderCall, usize>>);

impl ApprovedCalls {
    pub fn of(plan: &Plan) -> Self {
        let mut calls = HashMap::default();
        for change in plan.ids().map(|id| &plan[id]).filter(|change| change.metadata.role == Role::Managed) {
            let actions: &[Action] = match change.action {
                Action::Replace if change.metadata.retained => &[Action::Create],
                Action::Replace => &[Action::Create, Action::Delete],
                Action::Create | Action::Update | Action::Delete => &[change.action],
                Action::NoOp | Action::Forget | Action::Read => &[],
            };
            for &action in actions {
                let id = change.body().before.get("id").filter(|_| action != Action::Create);
                let id = id.and_then(|id| Some(id.revealed().as_str()?.to_owned()));
                *calls.entry((change.type_name.as_str().to_owned(), action, id)).or_default() += 1;
            }
        }
        Self(Mutex::new(calls))
    }

    /// Uses up one approval. False if none is left.
    pub fn take(&self, call: &ProviderCall) -> bool {
        lock(&self.0).get_mut(call).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

#[test]
fn each_change_of_the_plan_accounts_for_its_own_calls_once() {
    let change = |address: &str, actions: &[&str], id: &str| serde_json::json!({"address": address, "type": "t", "change": {"actions": actions, "before": {"id": id}, "after": {}}});
    let changes =
        [change("t.a", &["delete", "create"], "a"), change("t.b", &["no-op"], "b"), change("t.c", &["update"], "c")];
    let plan = serde_json::json!({"format_version": "1.2", "resource_changes": changes}).to_string();
    let approved = ApprovedCalls::of(&diffwarden_formats::one_plan(plan.as_bytes()).unwrap());
    let take = |action, id: Option<&str>| approved.take(&("t".to_owned(), action, id.map(str::to_owned)));
    assert!(!take(Action::Delete, Some("b")) && !take(Action::Delete, Some("c")) && !take(Action::Update, Some("a")));
    assert!(take(Action::Delete, Some("a")) && take(Action::Create, None) && take(Action::Update, Some("c")));
    assert!(!take(Action::Delete, Some("a")) && !take(Action::Create, None));
}
