//! The commands for those who write policies.

pub mod cases;
pub mod eval;
pub mod explain;
pub mod inspect;
pub mod list;
pub mod project;
mod reference;
pub mod suggest;
mod traced_run;

use diffwarden_support::output;

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// A path as it is shown: without a leading `./`.
fn name_of(path: &std::path::Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

fn print_json(document: &serde_json::Value) -> diffwarden_support::failure::Result<()> {
    use std::io::Write;
    output::plain(|out| writeln!(out, "{document:#}"))
}

const BOLD: anstyle::Style = anstyle::Style::new().bold();
const DIM: anstyle::Style = anstyle::Style::new().dimmed();
