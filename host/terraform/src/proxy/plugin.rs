//! One running provider process.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use diffwarden_grpc::{Call, Channel, Message, Reply};
use diffwarden_run::process::watchdog::{Watchdog, WatchedProcess};
use diffwarden_support::failure::{Failure, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::environment::Environment;
use super::logs;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Plugin {
    pub channel: Channel,
    /// 5 or 6.
    pub protocol: u8,
    process: Mutex<Option<(Child, WatchedProcess)>>,
}

pub struct LaunchSettings {
    pub socket_folder: PathBuf,
    pub watchdog: Arc<Watchdog>,
}

impl Plugin {
    pub async fn start(binary: &Path, environment: &Environment, launch_settings: &LaunchSettings) -> Result<Self> {
        let failed = |cause: String| {
            Failure::new(format!("the provider did not start: {cause}"), "Check it with the engine alone.")
                .at(binary.display())
        };
        let mut command = Command::new(binary);
        command
            .current_dir(&environment.working_folder)
            .env_clear()
            .envs(&environment.variables)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", &launch_settings.socket_folder);
        environment.umask.inspect(|&umask| set_umask(&mut command, umask));
        logs::switch_off_unless_wanted(&mut command);
        let mut child = command.spawn().map_err(|error| failed(error.to_string()))?;
        let (Some(id), Some(stdout), Some(stderr)) = (child.id(), child.stdout.take(), child.stderr.take()) else {
            return Err(failed("it exited".to_owned()));
        };
        let watched = launch_settings.watchdog.watch_provider(id);
        tokio::spawn(logs::relay(stderr, binary.file_name().unwrap_or_default().display().to_string()));

        let (mut stdout, mut handshake) = (BufReader::new(stdout), String::new());
        timeout(START_TIMEOUT, stdout.read_line(&mut handshake)).await.ok();
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let ["1", protocol @ ("5" | "6"), "unix", socket, "grpc", ..] =
            handshake.trim().split('|').collect::<Vec<_>>()[..]
        else {
            return Err(failed("it does not speak plugin protocol 5 or 6".to_owned()));
        };
        let connection = UnixStream::connect(socket).await.map_err(|error| failed(error.to_string()))?;
        let channel = Channel::open(connection).await.map_err(|error| failed(error.to_string()))?;
        // A provider's own prints block once nobody reads this stream.
        tokio::spawn(channel.clone().drain(Call::new("/plugin.GRPCStdio/StreamStdio", Bytes::new())));
        Ok(Self { channel, protocol: if protocol == "5" { 5 } else { 6 }, process: Mutex::new(Some((child, watched))) })
    }

    /// Makes a call of our own to one of `protocol::method`.
    pub async fn ask(&self, [in_5, in_6]: [&str; 2], request: &Message) -> Reply {
        let name = if self.protocol == 5 { in_5 } else { in_6 };
        self.channel.call(&Call::new(&format!("/tfplugin{}.Provider/{name}", self.protocol), request.encode())).await
    }

    /// The engine never stops a provider that it did not start.
    pub async fn stop(&self) {
        let Some((mut child, _watched)) = self.process.lock().await.take() else { return };
        let politely = async {
            self.channel.call(&Call::new("/plugin.GRPCController/Shutdown", Bytes::new())).await;
            child.wait().await
        };
        if timeout(STOP_TIMEOUT, politely).await.is_err() {
            child.kill().await.ok();
        }
    }
}

#[allow(unsafe_code)]
fn set_umask(command: &mut Command, umask: u32) {
    let umask = rustix::fs::Mode::from_bits_truncate(umask as rustix::fs::RawMode);
    let set = move || {
        rustix::process::umask(umask);
        Ok(())
    };
    // SAFETY: it makes one system call, and allocates nothing.
    unsafe { command.pre_exec(set) };
}
