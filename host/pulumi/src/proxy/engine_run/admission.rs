//! Judges, as the real run goes, each step that its preview did not show.

use std::sync::Arc;

use diffwarden_core::plan::ReplaceOrder;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_grpc::Reply;
use diffwarden_support::failure::Failure;
use diffwarden_support::sync::lock;

use super::{EngineRun, key, refuse, unseen_destruction};
use crate::proxy::approved::{ApprovedPreview, JudgedStep};
use crate::proxy::names;
use diffwarden_run::steering::{ObjectDecisions, unenforceable};

struct Admitted {
    /// The verdict rests on a prediction of what steering will do.
    is_steered: bool,
    /// There are new decisions, so the provider has to be asked again.
    is_news: bool,
}

impl EngineRun {
    pub(super) async fn judge(
        approved: &Arc<ApprovedPreview>,
        step: Step,
        in_force: Option<ObjectDecisions>,
    ) -> Result<JudgedStep, Reply> {
        let approved = approved.clone();
        let judged = tokio::task::spawn_blocking(move || approved.judge(step, in_force.as_ref())).await;
        judged.map_err(|_| Reply::undecodable())?.map_err(|failure| refuse(&failure))
    }

    /// Judges a step on the spot, and adds its decisions to the approved ones.
    async fn admit(&self, approved: &Arc<ApprovedPreview>, step: Step) -> Result<Admitted, Reply> {
        let urn = step.urn.clone();
        let JudgedStep { mut decided, is_steered, veto, riders } = Self::judge(approved, step, None).await?;
        veto.map_or(Ok(()), |veto| Err(refuse(&veto)))?;
        self.riders.add_paths(&urn, riders);
        if lock(&self.untidy).contains(&urn) {
            decided.decisions.retain(|decision| !approved.judge.policy_set.only_tidies(decision));
        }
        let is_news = lock(&self.run_decisions).0.entry(key(&urn)).or_default().extend(decided);
        Ok(Admitted { is_steered, is_news })
    }

    /// Has the guards alone judge what the provider has said it will do, since the steering was only predicted.
    async fn confirm(&self, approved: &Arc<ApprovedPreview>, step: Step) -> Result<(), Reply> {
        let decided = self.decided(&step.urn);
        Self::judge(approved, step, Some(decided)).await?.veto.map_or(Ok(()), |veto| Err(refuse(&veto)))
    }

    /// Takes back a resource's decisions that only tidy, after a call of the real run has failed with them.
    /// Returns whether there were any.
    pub(super) fn stop_tidying(&self, urn: &str) -> bool {
        let (Some(approved), mut run_decisions) = (&self.approved, lock(&self.run_decisions)) else { return false };
        let Some(decided) = run_decisions.0.get_mut(&key(urn)) else { return false };
        let count = decided.decisions.len();
        decided.decisions.retain(|decision| !approved.judge.policy_set.only_tidies(decision));
        let had_any = decided.decisions.len() < count;
        lock(&self.untidy).extend(had_any.then(|| urn.to_owned()));
        had_any
    }

    /// Lets a replacement that has been judged go ahead, if the preview showed the object going or could not compare it.
    pub(super) async fn allow_replacement(
        &self,
        approved: &Arc<ApprovedPreview>,
        id: &str,
        step: Step,
        is_named_anew: bool,
    ) -> Result<(), Reply> {
        if approved.going(&step.urn, id).is_some() {
            return Ok(());
        }
        if !approved.is_uncompared(&step.urn, id) {
            return Err(unseen_destruction());
        }
        let retains = self.decided(&step.urn).retains();
        if let Some(retain) =
            retains.iter().find(|retain| !is_named_anew && names::blocks_its_replacement(retain, &step))
        {
            let remedy = names::way_out(&step.urn, retain);
            return Err(refuse(&Failure { remedy, ..unenforceable(&step.urn, retain, names::TAKEN) }));
        }
        self.add_late_step(approved, step).await
    }

    async fn add_late_step(&self, approved: &Arc<ApprovedPreview>, step: Step) -> Result<(), Reply> {
        let (approved, run_decisions) = (approved.clone(), lock(&self.run_decisions).clone());
        let added = tokio::task::spawn_blocking(move || approved.add_late_step(step, &run_decisions)).await;
        added.map_err(|_| Reply::undecodable())?.map_err(|failure| refuse(&failure))
    }

    /// Judges a step that the preview did not show. Returns whether its call has to be made again, with new decisions.
    /// `as_sent` is the step with the inputs that the provider will get.
    pub(super) async fn settle(
        &self,
        approved: &Arc<ApprovedPreview>,
        step: Step,
        as_sent: Step,
        is_admitted: &mut bool,
    ) -> Result<bool, Reply> {
        let mut is_predicted = true;
        if !std::mem::replace(is_admitted, true) {
            let Admitted { is_steered, is_news } = self.admit(approved, step).await?;
            if is_news {
                return Ok(true);
            }
            is_predicted = is_steered;
        }
        if is_predicted {
            self.confirm(approved, as_sent.clone()).await?;
        }
        // A replacement that the preview lacked is added once it is known that its old object may go. One that deletes
        // first must not be stopped now.
        let is_create_first = |id| approved.plan[id].metadata.replace_order == Some(ReplaceOrder::CreateFirst);
        if as_sent.op != "replace" || approved.plan.at(&as_sent.urn).is_some_and(is_create_first) {
            self.add_late_step(approved, as_sent).await?;
        }
        Ok(false)
    }
}
