//! Shows the engine's events to people, as the engine would without `-json`.

use std::cell::{Cell, RefCell};
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;

use anstyle::{AnsiColor, Style};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::{files, output};
use foldhash::HashMap;

use super::events::Event;
use super::version::Version;

const BOLD: Style = Style::new().bold();

/// Shows events as the user asked for them. A closed output must not stop an apply half-way, so errors are dropped.
#[derive(Default)]
pub struct Display {
    pub is_json: bool,
    pub compacts_warnings: bool,
    /// OpenTofu's `-concise`, which leaves the progress out.
    pub is_concise: bool,
    /// Under `-no-color` the engine draws no rule beside a diagnostic.
    pub is_plain: bool,
    /// The file of `-json-into`. The engine takes either that flag or `-json`, which we need.
    pub json_file: Option<File>,
    version: Cell<Option<Version>>,
    /// By address: the `id=…` of each change under way, which the engine's text repeats and its events do not.
    ids: RefCell<HashMap<String, String>>,
}

impl Display {
    pub fn show(&self, event: &Event) {
        self.write_json(event).ok();
        self.show_as_text(event);
    }

    /// Shows a line of our own.
    pub fn log(&self, level: &str, message: &str) {
        self.show(&Event::ours(level, "log", message));
    }

    pub fn write_json(&self, event: &Event) -> Result<()> {
        if let Some(mut file) = self.json_file.as_ref() {
            let line = format!("{}\n", event.0);
            file.write_all(line.as_bytes()).map_err(|error| files::unwritable(error).at("-json-into"))?;
        }
        if self.is_json { output::plain(|out| writeln!(out, "{}", event.0)) } else { Ok(()) }
    }

    pub fn show_as_text(&self, event: &Event) {
        let message = self.in_the_engines_text(event);
        match event.kind() {
            _ if self.is_json => None,
            "diagnostic" if event.is_error() => {
                write!(anstream::stderr(), "{}", diagnostic(event, true, self.is_plain)).ok()
            }
            "diagnostic" => {
                output::styled(|out| write!(out, "{}", diagnostic(event, !self.compacts_warnings, self.is_plain))).ok()
            }
            // The engine could store its state nowhere, so this is the only copy.
            "log" if event.0.get("state").is_some() => {
                output::plain(|out| writeln!(out, "{:#}", event.0["state"])).ok()
            }
            "version" | "refresh_complete" | "apply_errored" | "provision_complete" | "provision_errored" => None,
            _ if event.is_result() || (self.is_concise && event.0.get("hook").is_some()) => None,
            _ => output::styled(|out| writeln!(out, "{BOLD}{message}{BOLD:#}")).ok(),
        };
    }

    /// An event's message, in the words that the engine prints without `-json`. Log filters rely on them.
    fn in_the_engines_text(&self, event: &Event) -> String {
        let (message, address) = (event.text("/@message"), event.text("/hook/resource/addr"));
        self.version.set(self.version.get().or_else(|| Version::of(event)));
        let Some(mut words) = message.strip_prefix(address).and_then(|rest| rest.strip_prefix(": ")).map(str::to_owned)
        else {
            return message.to_owned();
        };
        if event.text("/hook/action") == "read" {
            let renamed = [
                ("Refreshing", "Reading"),
                ("Still refreshing", "Still reading"),
                ("Refresh complete", "Read complete"),
            ];
            let rename = |(in_json, in_text): &(&str, &str)| Some(format!("{in_text}{}", words.strip_prefix(in_json)?));
            words = renamed.iter().find_map(rename).unwrap_or(words);
        }
        match event.kind() {
            "provision_progress" => return format!("{address} {words}"),
            "apply_start" => {
                let id = event.text("/hook/id_value");
                let label = (!id.is_empty()).then(|| format!("{}={}, ", event.text("/hook/id_key"), shortened(id)));
                self.ids.borrow_mut().insert(address.to_owned(), label.unwrap_or_default());
            }
            "apply_progress" => {
                let seconds = event.0["hook"]["elapsed_seconds"].as_u64();
                let padded = seconds.filter(|_| self.version.get().is_some_and(Version::pads_elapsed_time));
                let padded = padded.map(|seconds| format!("{:02}m{:02}s elapsed]", seconds / 60, seconds % 60));
                if let Some((start, elapsed)) = words.split_once('[') {
                    let id = self.ids.borrow().get(address).cloned().unwrap_or_default();
                    words = format!("{start}[{id}{}", padded.as_deref().unwrap_or(elapsed));
                }
            }
            _ => {}
        }
        format!("{address}: {words}")
    }

    pub fn fail(&self, failures: &[Failure]) {
        failures.iter().for_each(|failure| _ = self.write_json(&Event::of_failure(failure)));
        if !self.is_json {
            output::print_errors(failures);
        }
    }
}

/// The engine cuts the middle out of an id of over 80 characters.
fn shortened(id: &str) -> String {
    let letters: Vec<char> = id.chars().collect();
    match letters.len() {
        0..=80 => id.to_owned(),
        length => format!("{}...{}", String::from_iter(&letters[..39]), String::from_iter(&letters[length - 38..])),
    }
}

/// Laid out as the engine lays out its own.
fn diagnostic(event: &Event, in_full: bool, is_plain: bool) -> String {
    let (word, colour) = if event.is_error() { ("Error", AnsiColor::Red) } else { ("Warning", AnsiColor::Yellow) };
    let (style, diagnostic) = (colour.on_default(), &event.0["diagnostic"]);
    let mut body = format!("{style}{word}: {style:#}{BOLD}{}{BOLD:#}\n", event.text("/diagnostic/summary"));
    if !in_full {
        return body;
    }
    let (address, file) = (event.text("/diagnostic/address"), event.text("/diagnostic/range/filename"));
    body.push('\n');
    if !address.is_empty() {
        _ = writeln!(body, "  with {address},");
    }
    if !file.is_empty() {
        let context = event.text("/diagnostic/snippet/context");
        let within = if context.is_empty() { String::new() } else { format!(", in {context}") };
        _ = writeln!(body, "  on {file} line {}{within}:", diagnostic["range"]["start"]["line"]);
        let first_line = diagnostic["snippet"]["start_line"].as_u64().unwrap_or(0);
        for (number, code) in (first_line..).zip(event.text("/diagnostic/snippet/code").lines()) {
            _ = writeln!(body, "{number:>4}: {code}");
        }
        for value in diagnostic["snippet"]["values"].as_array().into_iter().flatten() {
            let [traversal, statement] = ["traversal", "statement"].map(|key| value[key].as_str().unwrap_or_default());
            _ = writeln!(body, "    │ {traversal} {statement}");
        }
        body.push('\n');
    }
    body += event.text("/diagnostic/detail");
    if is_plain {
        return format!("\n{}\n", body.trim_end());
    }
    let lines: String = body.trim_end().lines().map(|line| format!("{style}│{style:#} {line}\n")).collect();
    format!("{style}╷{style:#}\n{lines}{style}╵{style:#}\n")
}

#[test]
fn a_long_change_is_worded_as_in_the_engines_text() {
    use serde_json::json;
    let shown = |version: serde_json::Value| {
        let (display, hook) = (
            Display::default(),
            json!({"resource": {"addr": "t.a"}, "id_key": "id", "id_value": "i-1", "elapsed_seconds": 70}),
        );
        display.in_the_engines_text(&Event(version));
        display.in_the_engines_text(&Event(
            json!({"type": "apply_start", "@message": "t.a: Modifying... [id=i-1]", "hook": hook}),
        ));
        display.in_the_engines_text(&Event(
            json!({"type": "apply_progress", "@message": "t.a: Still modifying... [1m10s elapsed]", "hook": hook}),
        ))
    };
    assert_eq!(shown(json!({"terraform": "1.15.5"})), "t.a: Still modifying... [id=i-1, 01m10s elapsed]");
    assert_eq!(shown(json!({"tofu": "1.13.0"})), "t.a: Still modifying... [id=i-1, 1m10s elapsed]");
}
