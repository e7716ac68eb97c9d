//! What each of the engine's flags takes, and which step it is for. The engine's help says so of those that we do not know.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// Its value may be the next argument.
    pub takes_a_value: bool,
    /// Whether it goes to each pass, and to the apply of the resulting plan. We act on the others ourselves.
    pub is_for_plan: bool,
    pub is_for_apply: bool,
}

/// `help` gives what the engine prints for a subcommand's `-help`.
pub fn usage(name: &str, help: &impl Fn(&str) -> String) -> Usage {
    let (takes_a_value, is_for_plan, is_for_apply) = match name {
        "generate-config-out" | "json-into" | "out" | "plan" => (true, false, false),
        "auto-approve" | "detailed-exitcode" | "input" | "json" => (false, false, false),
        "exclude" | "exclude-file" | "invoke" | "replace" | "target" | "target-file" | "var" | "var-file" => {
            (true, true, false)
        }
        "compact-warnings" | "concise" | "consolidate-errors" | "consolidate-warnings" | "destroy" | "no-color" => {
            (false, true, false)
        }
        "refresh" | "refresh-only" | "show-sensitive" => (false, true, false),
        "deprecation" | "lock-timeout" | "parallelism" | "state" => (true, true, true),
        "lock" => (false, true, true),
        "backup" | "state-out" => (true, false, true),
        "suppress-forget-errors" => (false, false, true),
        // These belong to `graph`.
        "module-depth" | "type" => (true, true, false),
        _ => {
            let [of_plan, of_apply] = ["plan", "apply"].map(|subcommand| takes_a_value(name, &help(subcommand)));
            // One that neither lists goes to the plan, where the engine can refuse it.
            (of_plan.or(of_apply) == Some(true), of_plan.is_some() || of_apply.is_none(), of_apply.is_some())
        }
    };
    Usage { takes_a_value, is_for_plan, is_for_apply }
}

/// None if the help does not list the flag. It writes `-name=path`, `-name 'x'`, `-name=false` or `-name`.
fn takes_a_value(name: &str, help: &str) -> Option<bool> {
    let after_name = help.lines().filter_map(|line| line.strip_prefix("  -")?.strip_prefix(name));
    let rest = after_name.into_iter().find(|rest| rest.is_empty() || rest.starts_with([' ', '=']))?;
    let is_switch = ["=true", "=false"].iter().any(|value| rest.starts_with(value));
    Some((rest.starts_with('=') && !is_switch) || rest.starts_with(" '"))
}
