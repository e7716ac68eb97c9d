//! The login that `docker login` stored for a registry, in `config.json` or with a helper.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use diffwarden_formats::json;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use docker_credential::{CredentialRetrievalError as Error, DockerCredential, get_credential_from_reader};
use serde_json::{Value as Json, json};

use crate::pack::process;

/// The name under which Docker keeps its own registry's login.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub enum Login {
    /// The value of an `Authorization` header.
    Basic(String),
    /// An OAuth refresh token.
    IdentityToken(String),
}

impl Login {
    fn basic(user: &str, password: &str) -> Self {
        Self::Basic(format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
    }
}

pub fn find(registry: &str) -> Result<Option<Login>> {
    let folder = files::path_in("DOCKER_CONFIG").or_else(|| Some(files::path_in("HOME")?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|path| path.exists()) else {
        return Ok(None);
    };
    let malformed =
        |cause| Failure::new(format!("it is malformed: {cause}"), "Run `docker login` again.").at(path.display());
    let config: Json = serde_json::from_str(&files::read_text(&path, 16 * files::MIB)?)
        .map_err(|error| malformed(json::cause(&error)))?;
    let server = if registry == "docker.io" { DOCKER_HUB } else { registry };
    // As in Docker, a helper comes before the file. The library alone would take them in the other order.
    let helper =
        config["credHelpers"][server].as_str().or(config["credsStore"].as_str()).filter(|name| !name.is_empty());
    if let Some(login) = helper.map(|helper| ask_helper(helper, server)).transpose()?.flatten() {
        return Ok(Some(login));
    }
    match get_credential_from_reader(json!({"auths": config["auths"]}).to_string().as_bytes(), registry) {
        Ok(DockerCredential::IdentityToken(token)) => Ok(Some(Login::IdentityToken(token))),
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some(Login::basic(&user, &password))),
        // Docker leaves an empty `auth` where a helper has the login.
        Err(Error::NoCredentialConfigured | Error::CredentialDecodingError) => Ok(None),
        Err(error) => Err(malformed(error.to_string())),
    }
}

/// The library is not used here: it cannot end a helper that hangs, and takes one that exits early for one that is missing.
///
/// What a helper prints may be a secret, so no failure repeats it.
fn ask_helper(helper: &str, server: &str) -> Result<Option<Login>> {
    let program = format!("docker-credential-{helper}");
    let output = process::run(Command::new(&program).arg("get"), server)?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let answer: Json = serde_json::from_str(&printed).unwrap_or_default();
    match (output.status.success(), answer["Username"].as_str(), answer["Secret"].as_str()) {
        (true, Some("<token>"), Some(token)) => Ok(Some(Login::IdentityToken(token.to_owned()))),
        (true, Some(user), Some(password)) => Ok(Some(Login::basic(user, password))),
        (false, ..) if printed.contains("credentials not found") => Ok(None),
        _ => Err(Failure::new(
            format!("{program} gave no login"),
            format!("Run `echo {server} | {program} get` to see why."),
        )),
    }
}
