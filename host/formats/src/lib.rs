//! From bytes to plans, whatever their format.

mod changes_file;
mod document;
mod framing;
pub mod json;
pub mod pulumi;
pub mod record;
mod redaction;
pub mod refusal;
mod renaming;
pub mod saved_plan;
mod steered_json;
pub mod terraform;
mod type_names;

use std::path::Path;
use std::sync::Arc;

use diffwarden_core::plan::Plan;
use diffwarden_support::failure::{At, Result};
use diffwarden_support::files;

pub use document::{Document, Slice, of_sane_size, read_each};
pub use redaction::Redactor;
pub use steered_json::SteeredJson;

/// One input format.
struct Reader {
    /// How many of the leading documents make up one plan of this format. Zero if they are of another.
    length: fn(&[Document]) -> usize,
    /// Reads just those documents.
    read: fn(&[Document]) -> Result<Plan>,
}

/// The first that claims a document reads it.
const READERS: [Reader; 6] =
    [pulumi::EVENT_LOG, terraform::READER, pulumi::PREVIEW, changes_file::READER, saved_plan::READER, record::READER];

/// Two and a half times a plan of 100,000 resources. As UTF-8 made from UTF-16, it still fits 32-bit offsets.
pub const LARGEST_INPUT: u64 = 2048 * files::MIB;

pub struct Input {
    /// The file, with the plan's number if it holds several.
    pub name: String,
    pub plan: Result<Plan>,
    /// The plan's JSON, without any text around it.
    pub text: Option<Slice>,
}

/// Reads a file, or standard input for `-`. What cannot be read is an input with an error.
pub fn load(path: &Path) -> Vec<Input> {
    let mut inputs = if path == Path::new("-") {
        let (name, bytes) = ("standard input", files::read_rest(std::io::stdin().lock(), Vec::new(), LARGEST_INPUT));
        parse(name, bytes.at(name))
    } else {
        parse(&path.display().to_string(), files::read(path, LARGEST_INPUT))
    };
    for input in &mut inputs {
        let is_record = input.text.as_ref().is_some_and(|text| record::is_record(text.as_str()));
        let Ok(Plan { metadata, .. }) = &mut input.plan else { continue };
        metadata.file = Some(path.to_owned());
        // Terraform's JSON does not name its workspace.
        if metadata.workspace.is_none() && !is_record {
            metadata.workspace = std::env::var("TF_WORKSPACE").ok().filter(|name| !name.is_empty());
        }
    }
    inputs
}

/// The plan that an engine has just printed.
pub fn one_plan(json: &[u8]) -> Result<Plan> {
    let name = "the engine's plan";
    let first = plans(json.to_vec(), name)
        .and_then(|plans| plans.into_iter().next().map_or_else(|| Err(refusal::no_json("")), |(_, plan)| plan));
    first.at(name)
}

/// The JSON document that an engine has just printed, without what a wrapper printed around it.
pub fn one_document(printed: Vec<u8>) -> Result<String> {
    let find = || {
        let text = Arc::new(files::decode(printed)?);
        let documents = framing::documents(&text)?;
        documents.first().map(|document| document.whole().as_str().to_owned()).ok_or_else(|| refusal::no_json(&text))
    };
    find().at("the engine's plan")
}

pub fn parse(name: &str, bytes: Result<Vec<u8>>) -> Vec<Input> {
    let plans = bytes.and_then(|bytes| plans(bytes, name).at(name));
    let plans = match plans {
        Ok(plans) => plans,
        Err(failure) => return vec![Input { name: name.to_owned(), plan: Err(failure), text: None }],
    };
    let several = plans.len() > 1;
    let named = |(position, (text, plan)): (usize, (Slice, Result<Plan>))| {
        let name = if several { format!("{name} (plan {})", position + 1) } else { name.to_owned() };
        Input { plan: plan.at(&name), name, text: Some(text) }
    };
    plans.into_iter().enumerate().map(named).collect()
}

fn plans(mut bytes: Vec<u8>, name: &str) -> Result<Vec<(Slice, Result<Plan>)>> {
    bytes.truncate(saved_plan::without_signpost(&bytes).len());
    if let Some(failure) = refusal::binary(&bytes, name) {
        return Err(failure);
    }
    let text = Arc::new(files::decode(bytes)?);
    let documents = framing::documents(&text)?;
    let mut plans = Vec::new();
    let mut rest = documents.as_slice();
    while let [document, ..] = rest {
        let claimed = READERS.iter().map(|reader| (reader, (reader.length)(rest))).find(|(_, length)| *length > 0);
        let (reader, length) = claimed.ok_or_else(|| refusal::not_a_plan(document))?;
        plans.push((Slice::spanning(&text, document, &rest[length - 1]), (reader.read)(&rest[..length])));
        rest = &rest[length..];
    }
    if plans.is_empty() { Err(refusal::no_json(&text)) } else { Ok(plans) }
}
