//! The questions that Pulumi asks on a terminal. Its previews run without one, and there are several, so we ask once.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use diffwarden_run::process::{Program, Supervisor};
use diffwarden_support::failure::{Failure, Result};

use super::arguments::Arguments;

pub fn is_interactive(arguments: &Arguments) -> bool {
    stdin().is_terminal() && stdout().is_terminal() && !arguments.is_on("non-interactive")
}

/// Has the user choose a stack where none is named or selected. As with the engine alone, the choice is for this run.
pub fn choose_stack(program: &Program, arguments: &mut Arguments, supervisor: &Supervisor) -> Result<()> {
    if arguments.value("stack").is_some() || !is_interactive(arguments) {
        return Ok(());
    }
    let command = |words: &[&str]| {
        let mut command = program.command();
        arguments.give_only(command.arg("stack").args(words), &["color", "cwd"]);
        command
    };
    let selected = || {
        let (status, name, _) =
            supervisor.capture_with_errors(&mut command(&["--show-name", "--fully-qualify-stack-names"]))?;
        Ok(status.success().then(|| String::from_utf8_lossy(&name).trim().to_owned()))
    };
    if selected()?.is_none() {
        supervisor.run(&mut command(&["select"]))?;
        let name = selected()?.ok_or_else(|| Failure::new("no stack was chosen", "Name one with --stack."))?;
        supervisor.capture_with_errors(&mut command(&["unselect"]))?;
        arguments.add("stack", name);
    }
    Ok(())
}

pub fn ask_for_passphrase(supervisor: &Supervisor, was_wrong: bool) -> Result<String> {
    let again = if was_wrong { "The passphrase is incorrect.\n" } else { "" };
    let prompt = "Enter your passphrase to unlock config/secrets (PULUMI_CONFIG_PASSPHRASE remembers it): ";
    let typed = supervisor.read_secret(|| _ = write!(stderr(), "{again}{prompt}"))?;
    writeln!(stderr()).ok();
    typed.ok_or_else(|| Failure::new("no passphrase was given", "Nothing was changed."))
}
