//! The engine's own plan file: a zip of the plan in protobuf, the state before and after its refresh, and the code.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use bytes::Bytes;
use diffwarden_core::plan::Plan;
use diffwarden_core::value::Value;
use diffwarden_grpc::Message;
use foldhash::HashMap;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const PLAN: &str = "tfplan";
/// Only this one has the state's lineage and serial.
pub const REFRESHED_STATE: &str = "tfstate";
pub const STORED_STATE: &str = "tfstate-prev";

const FORMAT_VERSION: u64 = 1;
const CHANGES: u64 = 3;
const BACKEND: u64 = 13;
const ENGINE_VERSION: u64 = 14;
const ERRORED: u64 = 20;
const APPLYABLE: u64 = 25;

mod change {
    pub const PROVIDER: u64 = 8;
    pub const ADDRESS: u64 = 13;
    pub const PREVIOUS_ADDRESS: u64 = 14;
}

pub struct PlanFile {
    archive: ZipArchive<Cursor<Bytes>>,
    plan: Message,
}

fn entry(archive: &ZipArchive<Cursor<Bytes>>, name: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    archive.clone().by_name(name).ok()?.read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// Our saved plan with an empty one of the engine's after it. The engine refuses that, and quotes who made it.
pub fn with_signpost(saved: Vec<u8>, engine: &str) -> Vec<u8> {
    let maker = format!("through diffwarden (so apply it with `diffwarden {engine} apply`)");
    let plan = Message::default().with_integer(FORMAT_VERSION, 3).with(ENGINE_VERSION, maker);
    let append = || {
        let mut file = Cursor::new([&saved[..], b"\n"].concat());
        file.set_position(file.get_ref().len() as u64);
        let mut written = ZipWriter::new(file);
        written.start_file(PLAN, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).ok()?;
        written.write_all(&plan.encode()).ok()?;
        Some(written.finish().ok()?.into_inner())
    };
    append().unwrap_or(saved)
}

impl PlanFile {
    /// None if it is missing, encrypted or in another format.
    pub fn read(file: &Path) -> Option<Self> {
        let archive = ZipArchive::new(Cursor::new(Bytes::from(std::fs::read(file).ok()?))).ok()?;
        Some(Self { plan: Message::decode(entry(&archive, PLAN)?.into())?, archive })
    }

    pub fn entry(&self, name: &str) -> Option<Vec<u8>> {
        entry(&self.archive, name)
    }

    /// Where an apply stores the state. None if that is not a backend.
    pub fn backend(&self) -> Option<Bytes> {
        self.plan.has(BACKEND).then(|| self.plan.bytes(BACKEND))
    }

    /// The JSON does not say which provider configuration deletes an object.
    pub fn add_provider_keys(&self, plan: &mut Plan) {
        let key = |listed: Message| Some((plan.at(&listed.text(change::ADDRESS))?, listed.text(change::PROVIDER)));
        let keys: Vec<_> = self.plan.messages(CHANGES).filter_map(key).collect();
        // A policy sees the key, so it must not be a digest of credentials.
        let mut numbers = HashMap::default();
        let mut keyed = |settings: &Value| {
            let next = numbers.len();
            format!(" {}", numbers.entry(settings.revealed().essence()).or_insert(next))
        };
        let (state, mut has_instances) =
            (LazyCell::new(|| self.entry(STORED_STATE).unwrap_or_default()), HashMap::default());
        for (id, key) in keys {
            // Under OpenTofu's `for_each` on a provider, only the state names the instance, so its settings have to do.
            let is_in_state =
                || memchr::memmem::find(&state, format!("{}[", key.replace('"', "\\\"")).as_bytes()).is_some();
            let instance = (*has_instances.entry(key.clone()).or_insert_with(|| !key.ends_with(']') && is_in_state()))
                .then(|| {
                    let provider = plan.metadata.providers.as_ref().and_then(|providers| providers.0(plan, id));
                    provider.map_or_else(|| id.to_string(), |provider| keyed(&provider.settings()))
                });
            plan.add_provider_key(id, key + &instance.unwrap_or_default());
        }
    }

    /// The file as the engine writes it for this backend and for `moved` blocks. `previous` is by the new address.
    pub fn with_moves(
        mut self,
        backend: Bytes,
        previous: &BTreeMap<String, String>,
        marks_applyable: bool,
    ) -> io::Result<Vec<u8>> {
        let changes: Vec<Message> = self.plan.messages(CHANGES).collect();
        let is_applyable = marks_applyable && self.plan.integer(ERRORED) == 0;
        let mut plan = self.plan.retain(CHANGES, |_| false).with(BACKEND, backend);
        for listed in changes {
            let listed = match previous.get(&listed.text(change::ADDRESS)) {
                Some(address) => listed.with(change::PREVIOUS_ADDRESS, address.clone()),
                None => listed,
            };
            plan = plan.plus(CHANGES, listed.encode());
        }
        let plan = if is_applyable { plan.with_integer(APPLYABLE, 1) } else { plan };
        let mut written = ZipWriter::new(Cursor::new(Vec::new()));
        written.start_file(PLAN, SimpleFileOptions::default())?;
        written.write_all(&plan.encode())?;
        for number in 0..self.archive.len() {
            let file = self.archive.by_index_raw(number)?;
            if file.name() != PLAN {
                written.raw_copy_file(file)?;
            }
        }
        Ok(written.finish()?.into_inner())
    }
}
