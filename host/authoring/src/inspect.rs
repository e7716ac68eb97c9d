//! `diffwarden policy inspect`

use std::io::{self, Write};
use std::path::Path;

use diffwarden_sandbox::{Component, Scope};
use diffwarden_support::failure::Result;
use diffwarden_support::output;
use diffwarden_support::printable::printable;
use serde_json::json;

use super::reference::{self, Setting};
use super::{BOLD, joined, print_json};

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

pub fn run(file: Option<&Path>, format: Format) -> Result<()> {
    let component = file.map_or_else(Component::builtin, |file| Component::load(file).map(Into::into))?;
    match format {
        Format::Text => output::styled(|out| write(&component, out)),
        Format::Markdown => output::plain(|out| reference::write(&component, out)),
        Format::Json => print_json(&json!({
            "format": 1,
            "source": component.source,
            "digest": format!("sha256:{}", component.digest()),
            "size": component.size(),
            "policies": component.declarations,
        })),
    }
}

fn write(component: &Component, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{} ({} KiB)\nsha256:{}", printable(&component.source), component.size() / 1024, component.digest())?;
    for policy in &component.declarations {
        writeln!(out, "\n{BOLD}{}{BOLD:#}{}", policy.name, if policy.rule { " (a rule)" } else { "" })?;
        writeln!(out, "  {}", printable(&policy.description))?;
        let settings = Setting::all(&policy.settings);
        let unlisted = if policy.settings.is_null() { "none".to_owned() } else { policy.settings.to_string() };
        let mut lines = vec![
            ("types:", joined(&policy.types)),
            ("actions:", joined(&policy.actions)),
            ("grants:", joined(&policy.grants)),
        ];
        lines.extend((policy.scope == Scope::Plan).then(|| ("scope:", "the whole plan".to_owned())));
        lines.extend(settings.is_empty().then_some(("settings:", unlisted)));
        lines.extend(settings.iter().map(|setting| {
            let default = setting.default.as_ref().map(|default| format!(", by default {default}")).unwrap_or_default();
            ("setting:", format!("{} ({}{default}) {}", setting.name, setting.kind, setting.description))
        }));
        for (label, text) in lines {
            writeln!(out, "  {label:<9} {}", printable(text.trim_end()))?;
        }
    }
    Ok(())
}
