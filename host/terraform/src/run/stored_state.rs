//! What the state holds before the run changes it.

use diffwarden_core::value::Value;
use diffwarden_formats::terraform::moved_in_destroy::{previous_addresses, with_previous_addresses};
use diffwarden_support::failure::{Failure, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::engine::EngineCommands;
use super::shown::ShownPlan;

#[derive(Default, Deserialize)]
struct State {
    lineage: String,
}

/// Which state the engine works on. A workspace that is deleted and made again has its old name, and a new lineage.
pub fn lineage(engine: &EngineCommands<'_>) -> Option<String> {
    read::<State>(engine).map(|state| state.lineage)
}

/// A plan to destroy, with the addresses from which the code's `moved` blocks take its objects. None if it has no move.
pub fn with_moves_shown(engine: &EngineCommands<'_>, shown: &ShownPlan) -> Result<Option<ShownPlan>> {
    let unreadable = || {
        let cause = "cannot read the state, to see whether this plan moves objects";
        Failure::new(cause, "Check that `state pull` works here.")
    };
    let ambiguous = |address| {
        let command = engine.advised(&["apply", "-refresh-only"]);
        let remedy = format!("Nothing was changed. Store the code's moves first, with `diffwarden {command}`.");
        Failure::new("it is moved and destroyed, and its old address cannot be told", remedy).at(address)
    };
    let (plan, state) = (shown.plan()?, read::<Value>(engine).ok_or_else(unreadable)?);
    let previous = previous_addresses(&plan, &state).map_err(ambiguous)?;
    if previous.is_empty() {
        return Ok(None);
    }
    let json = with_previous_addresses(&shown.json, &previous).ok_or_else(unreadable)?;
    ShownPlan::new(json.into_bytes(), engine.proxy.workspace()).map(Some)
}

/// Empty if there is no state yet. None if the engine does not give it.
fn read<T: DeserializeOwned + Default>(engine: &EngineCommands<'_>) -> Option<T> {
    let arguments = engine.arguments;
    let state = match arguments.value("state") {
        // `state pull` does not take that flag.
        Some(file) => std::fs::read(arguments.folder.join(file)).unwrap_or_default(),
        None => {
            let mut pull = engine.unproxied(&arguments.global, "state");
            pull.arg("pull").args(engine.variables_for("state")).env_remove("TF_CLI_ARGS_state_pull");
            // The wrapper of GitHub's setup action would copy the state into the step's outputs.
            let (status, state, errors) =
                engine.supervisor.capture_with_errors(pull.env_remove("GITHUB_OUTPUT")).ok()?;
            // A wrapper may have turned a failure into a success.
            (status.success() && !errors.contains("Error: ")).then_some(state)?
        }
    };
    // A wrapper may print lines of its own around it.
    let start = if state.starts_with(b"{") { Some(0) } else { memchr::memmem::find(&state, b"\n{") };
    let Some(start) = start else { return Some(T::default()) };
    serde_json::Deserializer::from_slice(&state[start..]).into_iter().next()?.ok()
}
