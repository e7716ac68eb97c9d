//! The preview that `--observe` judges. The engine makes it alone.

use diffwarden_core::plan::Plan;
use diffwarden_core::value::Value;
use diffwarden_formats as formats;
use diffwarden_run::observing::refuse_pipes;
use diffwarden_run::process::{Program, Supervisor};
use diffwarden_support::failure::{Failure, Result};

use super::arguments::Arguments;
use super::command::Subcommand;
use super::engine::{as_json, as_preview};
use super::planner::NOT_FOR_PASSES;

pub fn preview(program: &Program, arguments: &Arguments, supervisor: &Supervisor) -> Result<(Plan, String)> {
    arguments.check()?;
    let passphrase = std::env::var_os("PULUMI_CONFIG_PASSPHRASE_FILE").map(Into::into);
    refuse_pipes(arguments.input_files().chain(passphrase))?;
    let mut preview = as_preview(program.command(), arguments, &NOT_FOR_PASSES);
    let (status, printed, _) = supervisor.capture_with_errors(as_json(&mut preview).arg("--non-interactive"))?;
    if !status.success() {
        return Err(Failure::new("pulumi preview failed", "See the engine's own messages."));
    }
    let json = formats::one_document(printed)?;
    let (mut plan, document) =
        (formats::one_plan(json.as_bytes())?, Value::from_strict_json(&json).unwrap_or_default());
    plan.metadata.variables = formats::pulumi::variables(document.get("config").unwrap_or(&Value::Null), &plan);
    plan.metadata.is_destroy |= arguments.subcommand == Subcommand::Destroy;
    Ok((plan, json))
}
