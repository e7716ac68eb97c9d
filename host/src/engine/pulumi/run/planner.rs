//! The previews of one run.

use std::sync::Arc;

use diffwarden_core::decision::{Decision, Kind};
use diffwarden_core::path::lookup;
use diffwarden_core::plan::{ChangeId, Plan};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::driver::Driver;
use crate::engine::pulumi::proxy::Session;
use crate::engine::pulumi::proxy::edits::{check_secret, is_plain};
use crate::engine::pulumi::read;
use crate::engine::pulumi::read::properties::object;
use crate::engine::pulumi::read::step::{Step, property_path, type_and_name};
use crate::failure::{Failure, Result};
use crate::input::Slice;
use crate::process::exit_code;
use crate::steering::{Ledger, Planned, Planner, is_alike, is_provisional, is_shown, needs_lookup, unenforceable};
use crate::sync::lock;

/// The flags that are about the result of a preview, which only the last one has.
const NOT_FOR_PASSES: [&str; 11] = [
    "attach-debugger",
    "diff",
    "event-log",
    "expect-no-changes",
    "import-file",
    "json",
    "neo",
    "output",
    "save-plan",
    "show-secrets",
    "suppress-outputs",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Preview {
    pub steps: Vec<Step>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub urn: String,
    pub message: String,
    pub severity: String,
}

pub struct Passes<'a> {
    driver: &'a Driver<'a>,
    /// Whether a real run follows.
    will_apply: bool,
    session: Arc<Session>,
    /// The JSON of the first pass.
    pub as_written: Option<Slice>,
    /// Of the last pass.
    pub preview: Preview,
    pub exit_code: u8,
}

impl<'a> Passes<'a> {
    pub fn new(driver: &'a Driver<'a>, will_apply: bool) -> Self {
        Self {
            driver,
            will_apply,
            session: Arc::default(),
            as_written: None,
            preview: Preview::default(),
            exit_code: 0,
        }
    }

    /// A provider that is declared in Pulumi.yaml, attached for debugging or run from source has no shim.
    fn verify_providers(&self) -> Result<()> {
        let seen = lock(&self.session.providers);
        let changing =
            self.preview.steps.iter().filter(|step| !matches!(step.op.as_str(), "read" | "refresh" | "discard"));
        let states = changing
            .flat_map(|step| step.new_state.iter().chain(step.old_state.iter().filter(|_| step.new_state.is_none())));
        let is_built_in =
            |urn: &str| type_and_name(urn).is_some_and(|(type_name, _)| type_name == "pulumi:providers:pulumi");
        let Some(bypassing) =
            states.filter_map(|state| state.provider_urn()).find(|urn| !is_built_in(urn) && !seen.contains(*urn))
        else {
            return Ok(());
        };
        let remedy = "Nothing was changed. Install it as a binary plugin with `pulumi plugin install`, and take it out of `plugins:` and PULUMI_DEBUG_PROVIDERS.";
        Err(Failure::new("this provider would get around diffwarden's proxy", remedy).at(bypassing))
    }

    fn verify_decision(&self, decision: &Decision, step: Option<&Step>, plan: &Plan, id: ChangeId) -> Result<()> {
        let change = &plan[id];
        let refuse = |why| Err(unenforceable(&change.address, decision, why));
        let input = || lookup(&object(&step?.new_state.as_ref()?.inputs), decision.path.as_ref()?).cloned();
        // Under `ignoreChanges` the preview still shows the new input, so it is the provider's word that counts.
        let is_still_named =
            |path| step.iter().flat_map(|step| step.named_paths()).any(|named| property_path(named).starts_with(path));
        match (decision.kind, &decision.value, &decision.path) {
            _ if self.will_apply && is_provisional(decision, plan) => Err(needs_lookup(&change.address, decision)),
            _ if change.type_name.as_str().starts_with("pulumi:") => refuse("its provider is built into the engine"),
            (_, Some(value), _) if value.holds_secret() => check_secret(decision, plan, id),
            // The engine calls no provider that is not configured yet; the real run will.
            _ if change.marks.uncertain.is_some() => Ok(()),
            (_, Some(value), _) if input().is_some_and(|input| is_alike(&input, value) || input.holds_secret()) => {
                Ok(())
            }
            (Kind::Ignore | Kind::RideAlong, _, Some(path)) if is_plain(path) && !is_still_named(path) => Ok(()),
            _ if is_shown(decision, plan, id) => Ok(()),
            _ => refuse("the provider plans something else there"),
        }
    }
}

impl Planner for Passes<'_> {
    fn plan(&mut self, ledger: &Ledger) -> Result<Option<Planned>> {
        let driver = self.driver;
        let (status, json) = loop {
            self.session = driver.proxy.enter(Session::new(ledger.clone(), None));
            let mut preview = driver.preview(&NOT_FOR_PASSES);
            preview
                .args(["--json", "--show-sames", "--show-replacement-steps"])
                .env_remove("PULUMI_ENABLE_STREAMING_JSON_PREVIEW");
            let ended = driver.supervisor.capture(&mut preview)?;
            if !driver.tidy_home()? {
                break ended;
            }
        };
        driver.supervisor.check_interrupted()?;
        self.exit_code = exit_code(status);
        let start = if json.starts_with(b"{") { Some(0) } else { memchr::memmem::find(&json, b"\n{") };
        let first = |start| serde_json::Deserializer::from_slice(&json[start..]).into_iter::<&RawValue>().next()?.ok();
        let document = start.and_then(first).and_then(|text| Some((serde_json::from_str(text.get()).ok()?, text)));
        let text;
        (self.preview, text) = match document {
            Some(read) => read,
            None if status.success() => {
                return Err(Failure::new("cannot read the engine's preview", "Upgrade diffwarden."));
            }
            None => return Ok(None),
        };
        self.as_written.get_or_insert_with(|| Slice::whole(text.get().to_owned()));
        let mut plan = read::plan(self.preview.steps.clone(), true, false)?;
        plan.traits.refreshed |= driver.arguments.is_on("refresh");
        Ok(Some(Planned { plan, failed: !status.success() }))
    }

    fn verify(&mut self, ledger: &Ledger, plan: &Plan) -> Result<bool> {
        self.verify_providers()?;
        let declaring = self.preview.steps.iter().filter(|step| step.new_state.is_some());
        let steps: foldhash::HashMap<&str, &Step> = declaring.map(|step| (step.urn.as_str(), step)).collect();
        for (id, orders) in plan.ids().filter_map(|id| Some((id, ledger.get(&plan[id])?))) {
            let step = steps.get(plan[id].address.as_str()).copied();
            orders.decisions.iter().try_for_each(|decision| self.verify_decision(decision, step, plan, id))?;
        }
        Ok(false)
    }
}
