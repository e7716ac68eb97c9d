//! A provider's log. It may hold secrets, so it is shown only where the user asks the engine for it.

use std::env;
use std::fmt::Write as _;
use std::io::Write;

use diffwarden_support::output;
use serde_json::{Map, Value as Json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStderr, Command};

const LEVELS: [&str; 5] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"];

/// The lowest level to show. The engines take an unknown name, and `JSON`, for the lowest of all.
fn wanted_level() -> Option<usize> {
    let name = ["TF_LOG_PROVIDER", "TF_LOG"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|level| !level.is_empty()))?;
    (!name.eq_ignore_ascii_case("off")).then(|| level(&name).unwrap_or(0))
}

fn level(name: &str) -> Option<usize> {
    LEVELS.iter().position(|level| level.eq_ignore_ascii_case(name))
}

/// Left on, these spend their time on every HTTP body.
pub fn switch_off_unless_wanted(provider: &mut Command) {
    if wanted_level().is_none() {
        provider.envs(["TF_LOG_SDK", "TF_LOG_PROVIDER", "TF_LOG_PROVIDER_AWS"].map(|name| (name, "off")));
    }
}

/// Writes the log where the engine writes its own. The engine would show a crash in any case, and so do we.
pub async fn relay(log: ChildStderr, provider: String) {
    let (wanted, is_json) = (wanted_level(), env::var("TF_LOG").is_ok_and(|level| level.eq_ignore_ascii_case("json")));
    let path = wanted.and(env::var_os("TF_LOG_PATH"));
    let file = path.and_then(|path| std::fs::File::options().create(true).append(true).open(path).ok());
    let mut sink: Box<dyn Write + Send> =
        if let Some(file) = file { Box::new(file) } else { Box::new(std::io::stderr()) };
    let (mut lines, mut has_crashed) = (BufReader::new(log).split(b'\n'), false);
    while let Ok(Some(line)) = lines.next_segment().await {
        if !has_crashed && (line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ")) {
            has_crashed = true;
            output::note(&format!("Error: The {provider} plugin crashed! This is its stack trace:"));
        }
        if has_crashed {
            std::io::stderr().write_all(&[&line, &b"\n"[..]].concat()).ok();
        } else if let Some(entry) =
            wanted.and_then(|wanted| entry(&String::from_utf8_lossy(&line), &provider, wanted, is_json))
        {
            sink.write_all(entry.as_bytes()).ok();
        }
    }
}

/// A provider's SDK logs JSON. Any other line may name its level in brackets.
fn entry(line: &str, provider: &str, wanted: usize, is_json: bool) -> Option<String> {
    let mut fields: Map<String, Json> = serde_json::from_str(line).unwrap_or_else(|_| {
        let named = LEVELS.iter().find(|level| line.contains(&format!("[{level}]"))).unwrap_or(&"DEBUG");
        Map::from_iter([("@level".to_owned(), named.to_lowercase().into()), ("@message".to_owned(), line.into())])
    });
    let level = Some(fields.get("@level").and_then(Json::as_str).and_then(level).unwrap_or(1))
        .filter(|level| *level >= wanted)?;
    if is_json {
        fields.insert("@module".to_owned(), format!("provider.{provider}").into());
        return Some(format!("{}\n", Json::Object(fields)));
    }
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let [time, message, _] =
        ["@timestamp", "@message", "@level"].map(|key| fields.remove(key).as_ref().map(text).unwrap_or_default());
    let mut entry = format!("{time} [{}] provider.{provider}: {message}", LEVELS[level]);
    for (key, value) in &fields {
        let word = value.as_str().filter(|text| !text.is_empty() && !text.contains(char::is_whitespace));
        _ = write!(entry, " {key}={}", word.map_or_else(|| value.to_string(), str::to_owned));
    }
    Some(format!("{}\n", entry.trim_start()))
}
