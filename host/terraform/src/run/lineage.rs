//! Which state the engine works on. A workspace that is deleted and made again has its old name, and a new lineage.

use serde::Deserialize;

use super::engine::EngineCommands;

#[derive(Deserialize)]
struct State {
    lineage: String,
}

/// Empty if there is no state yet. None if the engine does not give it.
pub fn read(engine: &EngineCommands<'_>) -> Option<String> {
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
    let Some(start) = start else { return Some(String::new()) };
    Some(serde_json::Deserializer::from_slice(&state[start..]).into_iter::<State>().next()?.ok()?.lineage)
}
