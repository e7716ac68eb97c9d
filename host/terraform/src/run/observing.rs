//! The plan that `--observe` judges. The engine makes it alone, and it touches neither the state nor its lock.

use std::path::Path;

use diffwarden_core::plan::{Action, Plan};
use diffwarden_formats as formats;
use diffwarden_run::observing::refuse_pipes;
use diffwarden_run::process::{Program, Supervisor};
use diffwarden_support::failure::{Failure, Result};

use super::arguments::Arguments;
use super::engine::plain_command;
use super::plan_file::{PlanFile, STORED_STATE};
use super::version::Version;
use crate::proxy::{has_notes, workspace};

pub fn plan(program: &Program, arguments: &Arguments, supervisor: &Supervisor) -> Result<(Plan, String)> {
    let settings = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"].into_iter().filter_map(std::env::var_os).map(Into::into);
    refuse_pipes(arguments.input_files().chain(settings))?;
    let run = |subcommand: &str, flags: Vec<String>, file: Option<&Path>| {
        let mut command = plain_command(program, &arguments.global, subcommand);
        command.args(flags).args(file).env_remove("GITHUB_OUTPUT");
        let (status, printed, _) = supervisor.capture_with_errors(&mut command)?;
        let failed = || {
            let remedy = "If the engine's own run succeeds, give it all its variables without a prompt, and have it \
                          write no file but the plan.";
            Failure::new(format!("diffwarden's extra `{} {subcommand}` failed", program.name), remedy)
        };
        status.success().then_some(printed).ok_or_else(failed)
    };
    let own = supervisor.path("plan");
    if arguments.plan_file.is_none() {
        let ours = ["-input=false".to_owned(), "-lock=false".to_owned(), format!("-out={}", own.display())];
        run("plan", [arguments.for_step(|usage| usage.is_for_plan), ours.into()].concat(), None)?;
    }
    let file = arguments.plan_file.as_ref().and_then(|file| std::path::absolute(file).ok()).unwrap_or(own);
    let mut variables = arguments.only(&["var", "var-file"]);
    let version = || Version::printed(&String::from_utf8_lossy(&run("version", Vec::new(), None).ok()?));
    if !variables.is_empty() && !version().is_some_and(|version| version.takes_variables("show")) {
        variables.clear();
    }
    let json = formats::one_document(run("show", [vec!["-json".to_owned()], variables].concat(), Some(&file))?)?;
    let mut plan = formats::one_plan(json.as_bytes())?;
    plan.metadata.workspace = Some(workspace(&arguments.folder));
    plan.metadata.refreshed = arguments.switch("refresh") != Some(false);
    if let Some(file) = PlanFile::read(&file) {
        file.add_provider_keys(&mut plan);
        if plan.ids().any(|id| plan[id].action == Action::Update)
            && file.entry(STORED_STATE).is_some_and(|state| has_notes(&state))
        {
            plan.gaps
                .push("an observed run does not read the state's notes, so an enforced one may keep more".to_owned());
        }
    }
    Ok((plan, json))
}
