//! Create, Update and Delete. The shim makes each call itself, once it has the edited request from here.

use diffwarden_core::decision::Kind;
use diffwarden_core::plan::Action;
use diffwarden_grpc::{Handled, Message, Reply};
use diffwarden_run::steering::ObjectKey;
use diffwarden_run::steering::admission::{Admitted, CallKey, ProviderCall};
use diffwarden_support::failure::Failure;

use super::{EngineRun, Progress, refuse, unseen_destruction};
use crate::proxy::edits::{Edits, OldState, is_dynamic};
use crate::proxy::protocol::{self as field, UPDATE, permit};

fn change_in_a_preview() -> Reply {
    refuse(&Failure::new("the engine tried to make a real change during a preview", "Report this."))
}

impl EngineRun {
    /// The reply that lets the shim make this request, or tells it not to.
    fn admit(&self, key: CallKey, is_preview: bool, is_retained: bool, request: &Message) -> Handled {
        let action = key.1;
        // The guards were asked at Check or Diff, since a replacement may have deleted its old object by now.
        let call = ProviderCall { key, may_be_repeated: true, is_retained, unjudged: None };
        let permit = match self.approved().map(|approved| approved.admission.admit(call)) {
            None if !is_preview => return Err(change_in_a_preview()),
            None | Some(Admitted::Forward) => Message::default().with(permit::REQUEST, request.encode()),
            Some(Admitted::Retain) => {
                Message::default().with(permit::NOTE, "retained by diffwarden: dropped from the state, not deleted")
            }
            Some(_) if action == Action::Delete => return Err(unseen_destruction()),
            Some(Admitted::NotApproved | Admitted::Vetoed(_)) => {
                let remedy = "Run the command again, and review its preview.";
                return Err(refuse(&Failure::new(format!("the preview did not show this {action}"), remedy)));
            }
        };
        Ok(Reply::success(&permit))
    }

    pub fn create(&self, request: &Message) -> Handled {
        let key = CallKey(request.text(field::CREATE_URN), Action::Create, None);
        self.admit(key, request.integer(field::CREATE_IS_PREVIEW) != 0, false, request)
    }

    pub fn update(&self, request: Message) -> Handled {
        let (urn, is_preview) = (request.text(field::URN), request.integer(field::UPDATE_IS_PREVIEW) != 0);
        self.guesses().into_iter().for_each(|guesses| guesses.note_update(&urn));
        let old = OldState::of(&request, UPDATE.old_inputs)?;
        let request = Edits::new(&urn, &self.decided(&urn), &old).request(request, &UPDATE, false)?;
        self.admit(CallKey(urn, Action::Update, None), is_preview, false, &request)
    }

    pub fn delete(&self, request: Message) -> Handled {
        let approved = self.approved().ok_or_else(change_in_a_preview)?;
        let (urn, id) = (request.text(field::URN), request.text(field::ID));
        let (old, shown) = (OldState::of(&request, field::DELETE_OLD_INPUTS)?, approved.being_deleted(&urn, &id));
        let mut is_retained = shown.is_some_and(|at| !self.retains(&ObjectKey::of(&approved.plan[at])).is_empty());
        if !is_retained && (shown.is_none() || is_dynamic(&urn)) {
            let judged = Self::judge(approved, approved.step("delete", &urn, Some((&id, &old)), None), None)?;
            is_retained = shown.is_none() && judged.decided.has(Kind::Retain);
            self.ride_along_values.add_paths(&urn, judged.ride_along);
        }
        self.with(&urn, |resource| resource.progress = resource.progress.max(Progress::Deleting));
        let request = self.ride_along_values.renewed(&urn, &old).put_into(request, field::DELETE_OLD_INPUTS)?;
        self.admit(CallKey(urn, Action::Delete, Some(id)), false, is_retained, &request)
    }
}
