//! What the real registry cannot be made to do: hand out tokens, redirect, stall, lie and flood.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::fixtures::{GUARD, pack, repo, uses, write_pack};
use crate::servers::{PASSWORD, basic, log_in};
use crate::shell;
use crate::support::Scratch;
use crate::support::mock::{Mock, reply};

/// A pack's bytes, and a manifest for them.
fn artifact() -> (String, String) {
    let scratch = Scratch::new();
    write_pack(&scratch, "acme", "1", GUARD);
    pack(&scratch, "build acme").exits(0);
    let (bytes, sum) = (scratch.read("acme-1.tar"), shell(&scratch, "sha256sum acme-1.tar"));
    let digest = format!("sha256:{}", &sum[..64]);
    let layer = json!({"mediaType": "application/vnd.diffwarden.pack.v1.tar", "digest": digest, "size": bytes.len()});
    (bytes, json!({"layers": [layer]}).to_string())
}

fn user_of(mock: &Mock) -> Scratch {
    repo(&uses("acme", &format!("oci://{}/acme:1", mock.host)))
}

#[test]
fn a_token_is_fetched_and_never_follows_a_redirect() {
    let (bytes, manifest) = artifact();
    let storage = Mock::start(move |_, stream| reply(stream, "200 OK", &bytes));
    let tokens = Mock::start(|request, stream| match request {
        _ if request.contains(&basic(PASSWORD)) => reply(stream, "200 OK", r#"{"token": "t0ken"}"#),
        _ if request.contains("refresh_token=fresh") => reply(stream, "200 OK", r#"{"access_token": "t0ken"}"#),
        _ => reply(stream, "401 No", request),
    });
    let challenge =
        format!("401 No\r\nwww-authenticate: Bearer realm=\"http://{}/token\",service=\"a,b\"", tokens.host);
    let redirect = format!("307 Moved\r\nlocation: http://{}/blob", storage.host);
    let registry = Mock::start(move |request, stream| match request {
        _ if !request.contains("Bearer t0ken") => reply(stream, &challenge, ""),
        _ if request.contains("/manifests/") => reply(stream, "200 OK", &manifest),
        _ => reply(stream, &redirect, ""),
    });
    let user = user_of(&registry);
    log_in(&user, &registry.host, "hunter2");
    user.check(&["destroy.json"]).exits(2).says("refused the login").never_says(&basic("hunter2"));
    log_in(&user, &registry.host, PASSWORD);
    user.check(&["destroy.json"]).exits(1);
    user.write(".docker/config.json", json!({"auths": {&registry.host: {"identitytoken": "fresh"}}}).to_string());
    user.check(&["destroy.json"]).exits(1);
    assert!(tokens.heard().contains("scope=repository%3Aacme%3Apull&service=a%2Cb"));
    assert!(storage.heard().contains("GET /blob") && !storage.heard().to_lowercase().contains("authorization"));
}

fn flood(stream: &mut TcpStream) {
    stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").ok();
    while stream.write_all(&[b' '; 4096]).is_ok() {}
}

fn stall(stream: &mut TcpStream) {
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n").ok();
    stream.read_to_end(&mut Vec::new()).ok();
}

#[test]
fn a_faulty_registry_leaves_cache_and_lock_intact() {
    type Fault = fn(&mut TcpStream);
    let faults: [(&str, Fault, &str); 8] = [
        ("/manifests/", flood, "sent more than"),
        ("/blobs/", flood, "sent more than"),
        ("/blobs/", stall, "did not finish within 2 s"),
        ("/blobs/", |stream| reply(stream, "200 OK", "other bytes"), "does not have the digest"),
        ("/blobs/", |_| (), "cannot reach"),
        ("/manifests/", |stream| reply(stream, "503 Busy", "<html>"), "the registry failed (HTTP 503)"),
        ("/manifests/", |stream| reply(stream, "200 OK", "<html>"), "not a diffwarden pack"),
        (
            "/manifests/",
            |stream| reply(stream, "200 OK", &artifact().1.replace("\"size\":", "\"size\":99999999")),
            "larger than",
        ),
    ];
    let (bytes, manifest) = artifact();
    for (path, fault, cause) in faults {
        let (bytes, manifest, pulls) = (bytes.clone(), manifest.clone(), std::sync::atomic::AtomicUsize::new(0));
        let registry = Mock::start(move |request, stream| match request {
            _ if request.contains(path) && pulls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 0 => {
                fault(stream)
            }
            _ if request.contains("/blobs/") => reply(stream, "200 OK", &bytes),
            _ => reply(stream, "200 OK", &manifest),
        });
        let mut user = user_of(&registry);
        pack(&user, "lock").exits(0);
        let state = "find diffwarden.lock .cache/diffwarden/packs -type f | sort | xargs sha256sum";
        let before = shell(&user, state);
        if cause.contains("within") {
            user.set("DIFFWARDEN_FETCH_TIMEOUT", 2);
        }
        pack(&user, "lock --update").exits(2).says(&format!("oci://{}/acme:1", registry.host)).says(cause);
        assert_eq!(shell(&user, state), before);
    }
}
