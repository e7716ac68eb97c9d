//! One live instance of a component, and the calls into it.

use diffwarden_core::policy_call::{CallResult, PolicyCall};
use diffwarden_core::value::Value;
use wasmtime::component::Resource;
use wasmtime::{Store, Trap};

use super::bindings::Policy;
use super::bindings::diffwarden::policy::host::{Entry, Run};
use super::cel_bindings::Cel;
use super::imports::{Guest, to_wire};
use super::limits::{self, Budget, Exhausted};
use super::{Answer, Component, Doubt, engine};

/// Why a call gave no answer.
#[derive(Debug)]
pub struct CallError {
    pub message: String,
    /// It ran into a limit, which takes long, and would again on the next change.
    pub exhausted: bool,
}

impl From<wasmtime::Error> for CallError {
    fn from(error: wasmtime::Error) -> Self {
        let limit = match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Some(Exhausted("its budget of instructions")),
            Some(Trap::Interrupt) => Some(Exhausted("its time")),
            Some(Trap::StackOverflow) => Some(Exhausted("its stack")),
            _ => None,
        };
        let exhausted = limit.is_some() || error.downcast_ref::<Exhausted>().is_some();
        Self { message: limit.map_or_else(|| error.root_cause().to_string(), |limit| limit.to_string()), exhausted }
    }
}

/// After a `CallError`, an instance must not be called again.
pub struct Instance {
    store: Store<Guest>,
    instance: wasmtime::component::Instance,
    policy: Policy,
    /// Only the CEL component has it.
    cel: Option<Cel>,
}

impl Instance {
    pub fn new(component: &Component) -> Result<Self, CallError> {
        let unavailable =
            |failure: diffwarden_support::failure::Failure| CallError { message: failure.to_string(), exhausted: true };
        let mut store = Store::new(engine().map_err(unavailable)?, Guest::default());
        store.limiter(|guest| &mut guest.growth);
        store.set_hostcall_fuel(limits::BYTES_PER_HOST_CALL);
        refill(&mut store)?;
        let instance = component.linked().map_err(unavailable)?.instance_pre().instantiate(&mut store)?;
        let policy = Policy::new(&mut store, &instance)?;
        Ok(Self { store, instance, policy, cel: None })
    }

    pub fn describe(&mut self) -> Result<String, CallError> {
        refill(&mut self.store)?;
        self.policy.diffwarden_policy_guest().call_describe(&mut self.store)?.map_err(refused)
    }

    pub fn validate(&mut self, policy: &str, settings: &Value) -> Result<(), CallError> {
        refill(&mut self.store)?;
        self.policy
            .diffwarden_policy_guest()
            .call_validate(&mut self.store, policy, &to_wire(settings))?
            .map_err(refused)
    }

    /// The findings come back after a stop too: they hold the logs, and say whether a fact is on its way.
    pub fn evaluate(&mut self, policy: &str, policy_call: PolicyCall) -> (CallResult, Result<(), CallError>) {
        self.judge(policy_call, |this, change, run| {
            this.policy.diffwarden_policy_guest().call_evaluate(&mut this.store, policy, change, run)?.map_err(refused)
        })
    }

    /// Asks the CEL component whether the rule in the call's settings applies.
    pub fn ask_condition(&mut self, policy_call: PolicyCall) -> (CallResult, Result<Answer, CallError>) {
        self.judge(policy_call, |this, change, run| {
            let cel = this.cel.take().map_or_else(|| Cel::new(&mut this.store, &this.instance), Ok)?;
            let answer = this.cel.insert(cel).diffwarden_cel_condition().call_ask(&mut this.store, change, run)?;
            let shown = |text: &str| this.store.data().policy_call.iter().map(|call| call.printable(text)).collect();
            let scrubbed = |doubt: Doubt| Doubt { why: shown(&doubt.why), ..doubt };
            Ok(match answer.map_err(refused)? {
                Answer::No => Answer::No,
                Answer::Yes(reason) => Answer::Yes(shown(&reason)),
                Answer::CannotTell((reason, doubt)) => Answer::CannotTell((shown(&reason), scrubbed(doubt))),
                Answer::LacksValue(doubt) => Answer::LacksValue(scrubbed(doubt)),
            })
        })
    }

    fn judge<T>(
        &mut self,
        policy_call: PolicyCall,
        call: impl FnOnce(&mut Self, Resource<Entry>, Resource<Run>) -> Result<T, CallError>,
    ) -> (CallResult, Result<T, CallError>) {
        let change = Resource::new_borrow(policy_call.subject as u32);
        self.store.data_mut().policy_call = Some(policy_call);
        let result =
            refill(&mut self.store).map_err(CallError::from).and_then(|()| call(self, change, Resource::new_borrow(0)));
        let Some(policy_call) = self.store.data_mut().policy_call.take() else {
            return (CallResult::default(), result);
        };
        let result = result.map_err(|stop| CallError { message: policy_call.printable(&stop.message), ..stop });
        (policy_call.finish(), result)
    }
}

fn refill(store: &mut Store<Guest>) -> wasmtime::Result<()> {
    let guest = store.data_mut();
    let budget =
        if guest.policy_call.as_ref().is_some_and(PolicyCall::is_about_whole) { Budget::PLAN } else { Budget::CHANGE };
    (guest.work, guest.growth.budget) = (0, budget);
    store.set_epoch_deadline(budget.ticks);
    store.set_fuel(budget.fuel)
}

fn refused(mut message: String) -> CallError {
    message.truncate(message.floor_char_boundary(1 << 16));
    CallError { message, exhausted: false }
}
