//! Packs in git repositories, written as Terraform writes module sources: `git::URL//FOLDER?ref=REF`.

use std::path::Path;
use std::process::Command;

use diffwarden_support::failure::{Failure, Result};

use super::archive::{PackBytes, component_entry};
use super::build::{self, LoadContext};
use super::process;

/// A hook sets these for the user's own repository.
const LOCAL_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];
/// The checkout holds the repository's bytes as they are, with no links, and runs nothing.
const SETTINGS: [&str; 3] = ["core.symlinks=false", "core.autocrlf=false", "core.hooksPath=/dev/null"];

pub struct Repository {
    pub url: String,
    folder: String,
    reference: String,
}

impl Repository {
    pub fn parse(address: &str) -> Result<Self> {
        let (address, reference) = address.split_once("?ref=").unwrap_or((address, "HEAD"));
        let start = address.find("://").map_or(0, |scheme| scheme + 3);
        let (url, folder) = match address[start..].find("//") {
            Some(end) => (&address[..start + end], &address[start + end + 2..]),
            None => (address, ""),
        };
        let authority = url[start..].split('/').next().unwrap_or_default();
        // A password may hold a slash, which ends what looks like the host and its port.
        let may_be_cut_short = start > 0 && authority.contains(':') && !authority.contains('@');
        let up_to_host = if may_be_cut_short { &address[start..] } else { authority };
        let user = up_to_host.rsplit_once('@');
        if user.is_some_and(|(user, _)| url.starts_with("http") || user.contains(':')) {
            let remedy = "Remove them: they would reach the lock file and the reports. Use git's credential helpers.";
            return Err(Failure::new("the git URL holds credentials", remedy));
        }
        let is_plain = |text: &str| !text.is_empty() && !text.starts_with(['-', '+']) && !text.contains(['?', '*']);
        if !is_plain(url) || !is_plain(reference) || reference.contains([':', '&']) {
            return Err(Failure::new("the git source is malformed", "Write it as git::URL//FOLDER?ref=REF."));
        }
        Ok(Self { url: url.to_owned(), folder: component_entry(Path::new(folder))?, reference: reference.to_owned() })
    }

    pub fn fetch(&self, commit: Option<&str>, load_context: &LoadContext) -> Result<PackBytes> {
        let checkout = process::scratch_folder()?;
        let git = |arguments: &[&str]| git(checkout.path(), arguments);
        git(&["init", "--quiet", "--template="])?;
        git(&["fetch", "--quiet", "--depth=1", "--no-tags", "--", &self.url, commit.unwrap_or(&self.reference)])?;
        git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"])?;
        let revision = git(&["rev-parse", "HEAD"])?;
        let load_context = LoadContext { fence: Some(checkout.path().to_owned()), ..load_context.clone() };
        let pack_bytes = build::load(&checkout.path().join(&self.folder), &load_context).map_err(|failure| {
            let scratch = format!("{}/", checkout.path().display());
            let place = failure.place.map(|place| place.replace(&scratch, ""));
            Failure { place, cause: failure.cause.replace(&scratch, ""), ..failure }
        })?;
        Ok(PackBytes { revision: Some(revision), ..pack_bytes })
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    command.current_dir(folder).args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
    // The transport `ext` would run a command that the source names.
    command.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file").env("GIT_TERMINAL_PROMPT", "0");
    LOCAL_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    let output = process::run(&mut command, "")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = format!("git {} failed: {:.300}", arguments[0], said.trim().lines().next().unwrap_or_default());
        return Err(Failure::new(cause, "Check the URL, the ref and your access to the repository."));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
