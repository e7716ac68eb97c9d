//! The engine's `-json` stream, which every step runs with.

use diffwarden_support::failure::Failure;
use serde_json::{Value as Json, json};

use super::prompt;

use crate::proxy::TOKEN;

#[derive(Clone)]
pub struct Event(pub Json);

impl Event {
    /// A line that is no event becomes a log message.
    pub fn parse(line: &[u8]) -> Self {
        let parsed = serde_json::from_slice(line).ok().filter(Json::is_object);
        let mut event =
            parsed.map_or_else(|| Self::ours("info", "log", String::from_utf8_lossy(line).trim_end()), Self);
        // The engine would quote the line with what was typed.
        if event.text("/diagnostic/range/filename").contains(prompt::FILE_PREFIX) {
            (event.0["diagnostic"]["range"], event.0["diagnostic"]["snippet"]) = (Json::Null, Json::Null);
        }
        event
    }

    pub fn ours(level: &str, kind: &str, message: &str) -> Self {
        Self(json!({"@level": level, "@message": message, "@module": "diffwarden", "type": kind}))
    }

    pub fn of_failure(failure: &Failure) -> Self {
        let mut event = Self::ours("error", "diagnostic", &format!("Error: {}", failure.headline()));
        event.0["diagnostic"] = json!({"severity": "error", "summary": failure.headline(), "detail": failure.remedy});
        event
    }

    /// The text at a JSON pointer; empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.text("/type")
    }

    /// The address and the number of a plan call, if this is the warning that the proxy added to its reply.
    pub fn call_token(&self) -> Option<(String, usize)> {
        let number = self.text("/diagnostic/summary").strip_prefix(TOKEN)?.parse().ok()?;
        Some((self.text("/diagnostic/address").to_owned(), number))
    }

    pub fn is_error(&self) -> bool {
        self.text("/diagnostic/severity") == "error"
    }

    /// Whether the event is about the plan's result, which counts only from the last pass.
    pub fn is_result(&self) -> bool {
        matches!(
            self.kind(),
            "diagnostic"
                | "planned_change"
                | "resource_drift"
                | "change_summary"
                | "outputs"
                | "planned_action_invocation"
        )
    }

    pub fn with_message(mut self, message: String) -> Self {
        self.0["@message"] = message.into();
        self
    }

    /// A summary with the retained objects taken out of the destroyed ones.
    pub fn less_retained(mut self, retained: usize) -> Self {
        let Some(removed) = self.0.pointer("/changes/remove").and_then(Json::as_u64).filter(|_| retained > 0) else {
            return self;
        };
        self.0["changes"]["remove"] = removed.saturating_sub(retained as u64).into();
        self.0["changes"]["retain"] = retained.into();
        let message = totals_less_retained(self.text("/@message"), retained);
        self.with_message(message)
    }
}

/// Takes the retained objects out of a summary. That of a plan keeps the sentence that Atlantis and tfcmt parse.
pub fn totals_less_retained(line: &str, retained: usize) -> String {
    for (destroyed, ending) in
        [(" to destroy", format!(". {retained} to retain.")), (" destroyed", format!(", {retained} retained."))]
    {
        if let Some((before, after)) = line.split_once(destroyed) {
            let (start, count) =
                before.split_at(before.trim_end_matches(|character: char| character.is_ascii_digit()).len());
            let count = count.parse::<usize>().unwrap_or(retained).saturating_sub(retained);
            return format!("{start}{count}{destroyed}{}", after.replacen('.', &ending, 1));
        }
    }
    line.to_owned()
}
