//! Judges, as the real run goes, each step that its preview did not show.

use diffwarden_core::plan::ReplaceOrder;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_grpc::Reply;
use diffwarden_run::steering::{ObjectDecisions, unenforceable};
use diffwarden_support::failure::Failure;
use tokio::task::block_in_place;

use super::{EngineRun, refuse, unseen_destruction};
use crate::proxy::approved::{ApprovedPreview, JudgedStep};
use crate::proxy::names;

impl EngineRun {
    pub(super) fn judge(
        approved: &ApprovedPreview,
        step: Step,
        in_force: Option<&ObjectDecisions>,
    ) -> Result<JudgedStep, Reply> {
        block_in_place(|| approved.judge(step, in_force)).map_err(|failure| refuse(&failure))
    }

    /// Takes back a resource's decisions that only tidy, after a call of the real run has failed with them.
    /// Returns whether there were any.
    pub(super) fn stop_tidying(&self, urn: &str) -> bool {
        let Some(approved) = self.approved() else { return false };
        self.with(urn, |resource| {
            let tidying = resource.decided.decisions.extract_if(.., |one| approved.judge.policy_set.only_tidies(one));
            let had_any = tidying.count() > 0;
            resource.is_untidy |= had_any;
            had_any
        })
    }

    /// Lets a replacement that has been judged go ahead, if the preview showed the object going or could not compare it.
    pub(super) fn allow_replacement(
        &self,
        approved: &ApprovedPreview,
        id: &str,
        step: Step,
        has_generated_name: bool,
    ) -> Result<(), Reply> {
        if approved.being_deleted(&step.urn, id).is_some() {
            return Ok(());
        }
        if !approved.is_uncompared(&step.urn, id) {
            return Err(unseen_destruction());
        }
        let retains = self.decided(&step.urn).retains();
        if let Some(retain) =
            retains.iter().find(|retain| !has_generated_name && names::blocks_its_replacement(retain, &step))
        {
            let remedy = names::way_out(&step.urn, retain);
            return Err(refuse(&Failure { remedy, ..unenforceable(&step.urn, retain, names::TAKEN) }));
        }
        self.add_late_step(approved, step)
    }

    fn add_late_step(&self, approved: &ApprovedPreview, step: Step) -> Result<(), Reply> {
        block_in_place(|| approved.add_late_step(step, |key| self.retains(key))).map_err(|failure| refuse(&failure))
    }

    /// Judges a step that the preview did not show. Returns whether its call has to be made again, with new decisions.
    /// `as_sent` is the step with the inputs that the provider will get.
    pub(super) fn settle(
        &self,
        approved: &ApprovedPreview,
        step: Step,
        as_sent: Step,
        is_admitted: &mut bool,
    ) -> Result<bool, Reply> {
        let mut is_predicted = true;
        if !std::mem::replace(is_admitted, true) {
            let JudgedStep { mut decided, is_steered, veto, ride_along } = Self::judge(approved, step.clone(), None)?;
            veto.map_or(Ok(()), |veto| Err(refuse(&veto)))?;
            self.ride_along_values.add_paths(&as_sent.urn, ride_along);
            // As in the preview, a rule that cannot steer does nothing, or stops the run if it is mandatory.
            let earlier = self.decided(&step.urn).decisions;
            for (edit, why) in
                decided.decisions.clone().iter().filter_map(|one| Some((one, approved.objection(one, &step)?)))
            {
                if edit.mandatory
                    && earlier.iter().all(|other| (other.identity(), &other.value) != (edit.identity(), &edit.value))
                {
                    return Err(refuse(&unenforceable(&step.urn, edit, why)));
                }
                decided.decisions.retain(|other| other != edit);
            }
            let is_news = self.with(&as_sent.urn, |resource| {
                decided.decisions.retain(|one| !resource.is_untidy || !approved.judge.policy_set.only_tidies(one));
                resource.decided.extend(decided)
            });
            if is_news {
                return Ok(true);
            }
            is_predicted = is_steered;
        }
        // The steering was only predicted, so the guards judge what the provider has said it will do.
        if is_predicted
            && let Some(veto) = Self::judge(approved, as_sent.clone(), Some(&self.decided(&as_sent.urn)))?.veto
        {
            return Err(refuse(&veto));
        }
        // A replacement that the preview lacked is added once it is known that its old object may go. One that deletes
        // first must not be stopped now.
        let is_create_first = |id| approved.plan[id].metadata.replace_order == Some(ReplaceOrder::CreateFirst);
        if as_sent.op != "replace" || approved.plan.at(&as_sent.urn).is_some_and(is_create_first) {
            self.add_late_step(approved, as_sent)?;
        }
        Ok(false)
    }
}
