//! The login that `docker login` stored for a registry, in `config.json` or with a helper.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use crate::failure::{Failure, Result};
use crate::files;
use crate::input::json;
use crate::pack::process;

/// The name under which Docker keeps its own registry's login.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub enum Login {
    /// The value of an `Authorization` header.
    Basic(String),
    /// An OAuth refresh token.
    IdentityToken(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, Stored>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

/// An entry of `auths`, or a helper's answer.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    identitytoken: String,
}

impl Stored {
    fn login(self) -> Option<Login> {
        let basic = |encoded: &str| Some(Login::Basic(format!("Basic {}", encoded.trim())));
        match self {
            Self { identitytoken, .. } if !identitytoken.is_empty() => Some(Login::IdentityToken(identitytoken)),
            Self { username, password, .. } if username == "<token>" => Some(Login::IdentityToken(password)),
            Self { auth, .. } if !auth.is_empty() => basic(&auth),
            Self { password, .. } if password.is_empty() => None,
            Self { username, password, .. } => basic(&STANDARD.encode(format!("{username}:{password}"))),
        }
    }
}

pub fn find(registry: &str) -> Result<Option<Login>> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("DOCKER_CONFIG").or_else(|| Some(variable("HOME")?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|path| path.exists()) else {
        return Ok(None);
    };
    let config: DockerConfig = serde_json::from_str(&files::read_text(&path, 16 * files::MIB)?).map_err(|error| {
        Failure::new(format!("it is malformed: {}", json::cause(&error)), "Run `docker login` again.")
            .at(path.display())
    })?;
    let server = if registry == "docker.io" { DOCKER_HUB } else { registry };
    let helper = config.cred_helpers.get(server).unwrap_or(&config.creds_store);
    if !helper.is_empty()
        && let Some(login) = ask_helper(helper, server)?
    {
        return Ok(Some(login));
    }
    let mut stored = config.auths.into_iter().filter(|(key, _)| host(key) == host(server));
    Ok(stored.find_map(|(_, stored)| stored.login()))
}

/// Older clients keep logins under whole URLs.
fn host(key: &str) -> &str {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    rest.split('/').next().unwrap_or(rest)
}

/// What a helper prints may be a secret, so no failure repeats it.
fn ask_helper(helper: &str, server: &str) -> Result<Option<Login>> {
    let program = format!("docker-credential-{helper}");
    let output = process::run(Command::new(&program).arg("get"), server)?;
    if !output.status.success() && String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
        return Ok(None);
    }
    let stored = serde_json::from_slice::<Stored>(&output.stdout).ok().filter(|_| output.status.success());
    let remedy = format!("Run `echo {server} | {program} get` to see why.");
    stored.map(Stored::login).ok_or_else(|| Failure::new(format!("{program} gave no login"), remedy))
}
