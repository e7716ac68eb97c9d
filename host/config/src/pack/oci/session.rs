//! Talks to one repository of a registry, and logs in when it is asked to.

use std::collections::BTreeMap;

use diffwarden_support::failure::{Failure, Result};
use http::{Method, StatusCode};
use serde_json::Value as Json;
use url::{Url, form_urlencoded};

use super::credentials::{self, Login};
use super::reference::{Reference, is_loopback};
use super::transport::{Request, Response, Transport};

pub struct Session<'a> {
    reference: &'a Reference,
    /// `pull`, or `pull,push`.
    actions: &'a str,
    transport: Transport,
    base: Url,
    authorization: Option<String>,
    has_login: bool,
}

impl<'a> Session<'a> {
    pub fn open(reference: &'a Reference, actions: &'a str) -> Result<Self> {
        let (transport, mut base) = (Transport::new(is_loopback(&reference.url))?, reference.url.clone());
        if is_loopback(&base) {
            let mut plain = base.clone();
            plain.set_scheme("http").ok();
            let ping = Request::new(Method::GET, join(&plain, "/v2/")?, "*/*");
            // This is how a TLS server answers plain HTTP.
            if transport.send(&ping, None)?.status != StatusCode::BAD_REQUEST {
                base = plain;
            }
        }
        Ok(Self { reference, actions, transport, base, authorization: None, has_login: false })
    }

    /// A path is relative to the repository.
    pub fn url(&self, location: &str) -> Result<Url> {
        join(&self.base, location)
    }

    /// Any answer but a success is a failure.
    pub fn demand(&mut self, request: &Request<'_>) -> Result<Response> {
        let response = self.send(request)?;
        if response.status.is_success() { Ok(response) } else { Err(self.refusal(&response)) }
    }

    pub fn send(&mut self, request: &Request<'_>) -> Result<Response> {
        // An upload may go to another host, which must not see the login.
        if request.url.origin() != self.base.origin() {
            return self.transport.send(request, None);
        }
        let response = self.transport.send(request, self.authorization.as_deref())?;
        if response.status != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let login = credentials::find(&self.reference.registry)?;
        self.has_login = login.is_some();
        let (scheme, parameters) = challenge(response.header("www-authenticate"));
        self.authorization = Some(match (scheme.as_str(), login) {
            ("bearer", login) => format!("Bearer {}", self.token(&parameters, login)?),
            ("basic", Some(Login::Basic(header))) => header,
            _ => return Ok(response),
        });
        self.transport.send(request, self.authorization.as_deref())
    }

    fn token(&self, parameters: &BTreeMap<String, String>, login: Option<Login>) -> Result<String> {
        let broken = |cause| Failure::new(cause, "Tell the registry's owners.");
        let realm = parameters.get("realm").and_then(|realm| Url::parse(realm).ok());
        let realm = realm.filter(|realm| realm.scheme() == "https" || is_loopback(realm));
        let mut url = realm.ok_or_else(|| broken("the registry names no token service with TLS"))?;
        let scope = format!("repository:{}:{}", self.reference.repository, self.actions);
        let service = parameters.get("service").map(|service| ("service", service.as_str()));
        let pairs = [("scope", scope.as_str())].into_iter().chain(service);
        let (method, media_type, form) = match &login {
            Some(Login::IdentityToken(token)) => {
                let grant = [("grant_type", "refresh_token"), ("client_id", "diffwarden"), ("refresh_token", token)];
                let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs.chain(grant)).finish();
                (Method::POST, "application/x-www-form-urlencoded", form)
            }
            _ => {
                url.query_pairs_mut().extend_pairs(pairs);
                (Method::GET, "application/json", String::new())
            }
        };
        let basic = if let Some(Login::Basic(header)) = &login { Some(header.as_str()) } else { None };
        let request = Request { body: form.as_bytes(), ..Request::new(method, url, media_type) };
        let response = self.transport.send(&request, basic)?;
        if !response.status.is_success() {
            return Err(self.refusal(&response));
        }
        let answer: Json = serde_json::from_slice(&response.body).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        token.map(str::to_owned).ok_or_else(|| broken("the registry's token service gave no token"))
    }

    /// Of the body, only the error's code is shown: the rest could echo the login.
    fn refusal(&self, response: &Response) -> Failure {
        let answer: Json = serde_json::from_slice(&response.body).unwrap_or_default();
        let is_code =
            |code: &&str| code.len() < 40 && code.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let code = answer["errors"][0]["code"].as_str().filter(is_code).map(|code| format!(", {code}"));
        let status = format!("HTTP {}{}", response.status.as_u16(), code.unwrap_or_default());
        let log_in = format!("Run `docker login {}` as a user who may {}.", self.reference.registry, self.actions);
        let (cause, remedy) = match response.status.as_u16() {
            401 | 403 if self.has_login => ("the registry refused the login", log_in.as_str()),
            401 | 403 => ("the registry wants a login, and Docker's configuration has none for it", log_in.as_str()),
            404 => ("the registry does not have it", "Check the name and the tag."),
            _ => ("the registry failed", "Try again, or tell the registry's owners."),
        };
        Failure::new(format!("{cause} ({status})"), remedy)
    }
}

fn join(base: &Url, location: &str) -> Result<Url> {
    base.join(location).map_err(|_| Failure::new("the registry gave a malformed URL", "Tell the registry's owners."))
}

/// The scheme and parameters of `Bearer realm="https://...",service="..."`.
fn challenge(header: &str) -> (String, BTreeMap<String, String>) {
    let (scheme, rest) = header.trim().split_once(' ').unwrap_or((header, ""));
    let mut is_quoted = false;
    let parts = rest.split(|character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    });
    let pairs = parts.filter_map(|part| part.split_once('='));
    let pairs = pairs.map(|(key, value)| (key.trim().to_lowercase(), value.trim().trim_matches('"').to_owned()));
    (scheme.to_lowercase(), pairs.collect())
}
