//! Commands that may change real objects, and that have no plan to judge: `terraform test`, or one that we do not know.

use std::path::Path;

use diffwarden_judge::options::RunOptions;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;

use super::real_plan::mandatory_names;

/// Says that the command is not judged, or refuses it under a mandatory policy.
///
/// `command` is the engine's name and the subcommand, and `folder` is where the configuration is searched from.
pub fn allow(options: &RunOptions, folder: &Path, command: &str) -> Result<()> {
    let judge = options.judge(&options.config.config_file(folder)?)?;
    if let Some(policy) = mandatory_names(&judge).next() {
        return Err(Failure::new(
            format!("`{command}` may change real objects, and the mandatory {policy} cannot judge it"),
            "Nothing was changed. Run it in a job that has no mandatory policy, such as one for a sandbox account.",
        ));
    }
    output::note(&format!("diffwarden does not judge `{command}`: no policy is in force for it."));
    Ok(())
}
