//! One HTTP request, bounded in time and size.

use std::sync::Arc;
use std::time::Duration;

use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use http::{HeaderMap, Method, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Url;

use crate::pack::process;

/// Of an error's body, only the code is wanted.
const LARGEST_ERROR: u64 = 1 << 16;
const LONGEST_CONNECT: Duration = Duration::from_secs(20);
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1200)];

pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    /// The media type of the body, or of the wanted answer.
    pub media_type: &'a str,
    pub body: &'a [u8],
    /// The most bytes that the answer may have.
    pub limit: u64,
}

impl<'a> Request<'a> {
    /// A request with no body, for a small answer.
    pub fn new(method: Method, url: Url, media_type: &'a str) -> Self {
        Self { method, url, media_type, body: &[], limit: files::MIB }
    }
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

pub struct Transport {
    agent: ureq::Agent,
    timeout: Duration,
}

impl Transport {
    /// Only a registry on this machine may go without TLS. A redirect never carries the login along.
    pub fn new(is_loopback: bool) -> Result<Self> {
        let timeout = process::timeout()?;
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds without CMake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .https_only(!is_loopback)
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback))
            .http_status_as_error(false)
            .user_agent(concat!("diffwarden/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(LONGEST_CONNECT))
            .timeout_global(Some(timeout));
        Ok(Self { agent: config.build().into(), timeout })
    }

    /// A registry that is busy gets two more tries.
    pub fn send(&self, request: &Request<'_>, authorization: Option<&str>) -> Result<Response> {
        let send = || self.send_once(request, authorization).map_err(|error| self.explain(error, request));
        for pause in PAUSES {
            match send()? {
                busy if matches!(busy.status.as_u16(), 429 | 502..=504) => std::thread::sleep(pause),
                response => return Ok(response),
            }
        }
        send()
    }

    fn send_once(&self, request: &Request<'_>, authorization: Option<&str>) -> Result<Response, ureq::Error> {
        let mut builder = http::Request::builder().method(&request.method).uri(request.url.as_str());
        if let Some(authorization) = authorization {
            builder = builder.header("authorization", authorization);
        }
        let response = match request.method {
            Method::GET | Method::HEAD => self.agent.run(builder.header("accept", request.media_type).body(())?)?,
            _ => self.agent.run(builder.header("content-type", request.media_type).body(request.body)?)?,
        };
        let (head, body) = response.into_parts();
        // The reader fails on reaching its limit, not on passing it.
        let read = |limit: u64| body.into_with_config().limit(limit + 1).read_to_vec();
        let body =
            if head.status.is_success() { read(request.limit)? } else { read(LARGEST_ERROR).unwrap_or_default() };
        Ok(Response { status: head.status, headers: head.headers, body })
    }

    fn explain(&self, error: ureq::Error, request: &Request<'_>) -> Failure {
        let host = request.url.authority();
        match error {
            ureq::Error::Timeout(stage) if stage != ureq::Timeout::Connect => {
                process::too_slow(&format!("the request to {host}"), self.timeout)
            }
            ureq::Error::BodyExceedsLimit(_) => Failure::new(
                format!("the registry sent more than the {} bytes that were expected", request.limit),
                "Check that the reference names a pack, and tell the registry's owners.",
            ),
            // Its own message has the URL, whose query may hold a token.
            ureq::Error::RequireHttpsOnly(_) => {
                Failure::new("the registry points to a place without TLS", "Tell the registry's owners.")
            }
            error => Failure::new(
                format!("cannot reach {host}: {error}"),
                "Check the address and the network. For a private certificate authority, set SSL_CERT_FILE.",
            ),
        }
    }
}
