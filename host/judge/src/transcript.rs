//! A record of how a change was judged, round by round.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use diffwarden_config::Policy;
use diffwarden_core::plan::ChangeId;
use diffwarden_core::policy_call::CallResult;
use diffwarden_core::steer::View;
use diffwarden_support::sync::lock;

pub struct Round {
    /// The change as the policies saw it.
    pub view: Arc<View>,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub policy: String,
    pub call_result: CallResult,
    pub failure: Option<String>,
}

#[derive(Default)]
pub(super) struct Transcripts(Mutex<BTreeMap<ChangeId, Vec<Round>>>);

impl Transcripts {
    /// A first round replaces the rounds of an earlier judgement.
    pub fn begin_round(&self, id: ChangeId, number: usize, view: &Arc<View>) {
        let mut all = lock(&self.0);
        let rounds = all.entry(id).or_default();
        rounds.truncate(number - 1);
        rounds.push(Round { view: view.clone(), calls: Vec::new() });
    }

    pub fn add_call(&self, id: ChangeId, policy: &Policy, call_result: &CallResult, failure: Option<String>) {
        let mut all = lock(&self.0);
        if let Some(round) = all.get_mut(&id).and_then(|rounds| rounds.last_mut()) {
            round.calls.push(Call { policy: policy.name().to_owned(), call_result: call_result.clone(), failure });
        }
    }

    pub fn finish(self) -> BTreeMap<ChangeId, Vec<Round>> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
