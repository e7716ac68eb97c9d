//! Puts moves in force: the engine plans on a private copy of the state, in which the objects have their new addresses.
//!
//! An apply starts from the state that its plan file holds, after checking only the lineage and the serial. So once that
//! file names the real backend again, the engine stores the moves itself, under its own lock, as it does `moved` blocks.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use bytes::Bytes;
use diffwarden_formats::terraform::address::made_room_at;
use diffwarden_judge::moves::{Moves, Round, Unmovable};
use diffwarden_run::process::cannot;
use diffwarden_support::failure::Result;
use diffwarden_support::files;
use serde_json::{Value as Json, json};

use super::engine::EngineCommands;
use super::events::Event;
use super::plan_file::{PlanFile, REFRESHED_STATE, STORED_STATE};
use super::{provisioners, state_file};
use crate::proxy::MOVED_DATA_FOLDER;
use crate::proxy::installed::data_folder;

/// The file of a data folder in which `init` records the backend.
const BACKEND_RECORD: &str = "terraform.tfstate";

pub struct MovedState {
    state: PathBuf,
    /// Only the local backend takes `-state`, so another one is swapped for it here.
    data_folder: Option<PathBuf>,
    real_backend: Bytes,
    stored_addresses: BTreeMap<String, String>,
}

impl MovedState {
    /// From the engine's last plan. The error says why its objects cannot be moved.
    pub fn new(engine: &EngineCommands<'_>, round: &Round, moves: &Moves) -> Result<Self, Unmovable> {
        let making_room: Vec<&str> =
            round.iter().filter(|(_, to)| made_room_at(to).is_some()).map(|(from, _)| &**from).collect();
        let provisioned = provisioners::first_with_one(&engine.arguments.folder, &making_room);
        if let Some(address) = provisioned.map_err(|failure| failure.cause)? {
            let why =
                format!("{address} has to make room, and its destroy-time provisioner would then get another key");
            return Err(Unmovable::new(why, format!("Destroy {address} first, with -target")));
        }
        let file = PlanFile::read(&engine.plan_file()).ok_or("the plan is encrypted")?;
        let real_backend = file.backend().ok_or("the state is not in a backend")?;
        let moved = || state_file::with_moves(&file.entry(STORED_STATE)?, &file.entry(REFRESHED_STATE)?, round);
        let state = engine.supervisor.path("moved.tfstate");
        files::write(&state, &moved().ok_or("the state does not have its objects as the plan shows them")?)
            .map_err(|failure| failure.cause)?;
        let data_folder =
            with_local_backend(&data_folder(&engine.arguments.folder), engine.supervisor.path(MOVED_DATA_FOLDER))
                .map_err(|error| format!("the engine's data folder cannot be linked: {error}"))?;
        Ok(Self { state, data_folder, real_backend, stored_addresses: moves.stored_addresses() })
    }

    pub fn attach(&self, plan: &mut Command) {
        plan.arg(format!("-state={}", self.state.display()))
            .envs(self.data_folder.iter().map(|folder| ("TF_DATA_DIR", folder)));
    }

    /// Makes the plan file one of the real state, and takes our own flag out of the engine's warnings.
    pub fn detach(&self, engine: &EngineCommands<'_>, events: &mut Vec<Event>) -> Result<()> {
        if engine.arguments.value("state").is_none() {
            events.retain(|event| event.text("/diagnostic/summary") != "Deprecated flag: -state");
        }
        let Some(file) = PlanFile::read(&engine.plan_file()) else {
            // What cannot be read must not be applied either.
            fs::remove_file(engine.plan_file()).ok();
            return Ok(());
        };
        // OpenTofu has no such field.
        let is_terraform = events.iter().all(|event| event.text("/@module") != "tofu.ui");
        let bytes = file.with_moves(self.real_backend.clone(), &self.stored_addresses, is_terraform);
        files::write(&engine.plan_file(), &bytes.map_err(|error| cannot("write the moves into the plan", error))?)
    }
}

/// A data folder with links to all that the real one has. None if its backend is the local one.
fn with_local_backend(real: &Path, private: PathBuf) -> io::Result<Option<PathBuf>> {
    let mut record: Json =
        serde_json::from_slice(&fs::read(real.join(BACKEND_RECORD)).unwrap_or_default()).unwrap_or_default();
    if record["backend"]["type"].as_str().is_none_or(|name| name == "local") {
        return Ok(None);
    }
    if !private.exists() {
        fs::create_dir(&private)?;
        for entry in fs::read_dir(real.canonicalize()?)? {
            let entry = entry?;
            if entry.file_name() != BACKEND_RECORD {
                symlink(entry.path(), private.join(entry.file_name()))?;
            }
        }
        // The engine goes by the record as long as its hash is that of the code's backend block.
        record["backend"]["type"] = "local".into();
        record["backend"]["config"] =
            json!({"path": null, "workspace_dir": private.join("diffwarden-workspaces").to_string_lossy()});
        fs::write(private.join(BACKEND_RECORD), record.to_string())?;
    }
    Ok(Some(private))
}
