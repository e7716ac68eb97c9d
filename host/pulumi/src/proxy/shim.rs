//! The process that the engine starts in the place of a provider.
//!
//! It asks the main process about each call that matters, but makes creates, updates and deletes itself.
//! So if the main process is killed, a change that is under way still reaches the engine and the state.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::{env, fs, io};

use diffwarden_grpc::{Body, Call, Channel, Handled, Message, Reply, serve};
use diffwarden_run::process::exit_code;
use diffwarden_support::failure::Failure;
use diffwarden_support::output;
use http::{Request, Response};
use hyper::body::Incoming;
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

use super::protocol::{
    CONFIGURED, CREATE_IS_PREVIEW, CREATED, DELETE_FAILED, Method, PORT_HEADER, STARTED, UPDATE_IS_PREVIEW, UPDATED,
    URN, method as methods, permit, report, started,
};

/// The first argument that makes our own binary a shim. The script that the engine has started follows.
pub const ARGUMENT: &str = "--internal-pulumi-shim";
/// A variable with this before another's name says that the other is ours, and not the user's.
pub const ADDED_PREFIX: &str = "DIFFWARDEN_INTERNAL_ADDED_";

/// The last line of a shim's script has this as JSON, after a `#`.
#[derive(Deserialize, Serialize)]
pub(super) struct Settings {
    pub socket: PathBuf,
    pub plugin: PathBuf,
    /// The user's `PULUMI_HOME`, and the one that the engine has in its place.
    pub home: PathBuf,
    pub private_home: PathBuf,
    /// The folder that we put on `PATH`.
    pub shims: PathBuf,
}

impl Settings {
    fn read(script: &OsStr) -> io::Result<Self> {
        let text = fs::read_to_string(script)?;
        Ok(serde_json::from_str(text.lines().last().unwrap_or_default().trim_start_matches('#'))?)
    }

    /// The variables that the engine gave us, as they would be without diffwarden. A wrapper's stay as they are.
    fn variables(&self) -> Vec<(OsString, OsString)> {
        let restore = |(name, value): (OsString, OsString)| {
            let text = name.to_string_lossy();
            let value = match &*text {
                "PATH" => env::join_paths(env::split_paths(&value).filter(|folder| *folder != self.shims)).ok()?,
                "PULUMI_HOME" if value != self.private_home => value,
                _ if text.starts_with(ADDED_PREFIX) || env::var_os(format!("{ADDED_PREFIX}{text}")).is_some() => {
                    return None;
                }
                "PULUMI_HOME" => self.home.clone().into(),
                _ => value,
            };
            Some((name, value))
        };
        env::vars_os().filter_map(restore).collect()
    }
}

pub fn run(arguments: &[OsString]) -> u8 {
    let ended = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
        let ended = runtime.block_on(relay(arguments));
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(|error| {
        output::print_errors(&[Failure::new(
            format!("cannot stand in for the provider: {error}"),
            "Run the command again.",
        )]);
        1
    })
}

async fn relay(arguments: &[OsString]) -> io::Result<u8> {
    let [script, for_plugin @ ..] = arguments else {
        return Err(io::Error::other("arguments are missing"));
    };
    let settings = Settings::read(script)?;
    let (plugin, variables) = (settings.plugin.as_os_str(), settings.variables());
    // The engine interrupts the whole process group, and then waits for the provider's output to close.
    let _interrupts = signal(SignalKind::interrupt())?;
    let main_process = Channel::open(UnixStream::connect(&settings.socket).await?).await.map_err(io::Error::other)?;
    let bytes = |text: &OsStr| text.as_encoded_bytes().to_vec();
    let flags = for_plugin.split_last().map_or(&[][..], |(_, flags)| flags);
    let launch = Message::default()
        .plus(started::WORDS, bytes(plugin))
        .plus_all(started::WORDS, flags.iter().map(|flag| bytes(flag)))
        .with(started::FOLDER, bytes(env::current_dir()?.as_os_str()))
        .plus_all(started::VARIABLE_NAMES, variables.iter().map(|(name, _)| bytes(name)))
        .plus_all(started::VARIABLE_VALUES, variables.iter().map(|(_, value)| bytes(value)));
    main_process.call(&Call::new(STARTED, launch.encode())).await;
    let mut child = tokio::process::Command::new(plugin)
        .args(for_plugin)
        .env_clear()
        .envs(variables)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (mut printed, mut first_line, mut stdout) =
        (BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?), String::new(), tokio::io::stdout());
    printed.read_line(&mut first_line).await?;
    if let Ok(port) = first_line.trim().parse::<u16>() {
        let engine = for_plugin.last().map(|address| address.to_string_lossy().into_owned()).unwrap_or_default();
        let shim =
            Arc::new(Shim { provider: connect(&format!("127.0.0.1:{port}")).await?, port, main_process, engine });
        first_line = format!("{}\n", listen(move |request| shim.clone().answer(request)).await?.port());
    }
    stdout.write_all(first_line.as_bytes()).await?;
    stdout.flush().await?;
    tokio::spawn(async move { tokio::io::copy(&mut printed, &mut stdout).await });
    let status = child.wait().await?;
    end_orphans()?;
    Ok(exit_code(status))
}

/// The dynamic bridge leaves its own provider running. The engine made this process group for the plugin alone.
fn end_orphans() -> io::Result<()> {
    let _spares_this_process = signal(SignalKind::terminate())?;
    if getpgrp() == getpid() {
        kill_current_process_group(Signal::TERM)?;
    }
    Ok(())
}

/// Answers the calls that come to a free local port, and returns its address.
pub async fn listen<F>(
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
) -> io::Result<SocketAddr>
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            // The bridge waits for each of thousands of log calls, and a delayed reply takes 40 ms.
            connection.set_nodelay(true).ok();
            tokio::spawn(serve(connection, answer.clone()));
        }
    });
    Ok(address)
}

pub async fn connect(address: &str) -> io::Result<Channel> {
    let connection = TcpStream::connect(address).await?;
    connection.set_nodelay(true)?;
    Channel::open(connection).await.map_err(io::Error::other)
}

struct Shim {
    provider: Channel,
    port: u16,
    main_process: Channel,
    engine: String,
}

impl Shim {
    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> Response<Body> {
        match Method::of(request.uri().path()) {
            Method::Other => self.provider.forward(request).await,
            Method::Check | Method::Diff | Method::Read => {
                request.headers_mut().insert(PORT_HEADER, self.port.into());
                self.main_process.forward(request).await
            }
            method => self.with_permit(method, request).await.unwrap_or_else(|refusal| refusal).into_response(),
        }
    }

    async fn ask_main_process(&self, call: Call) -> Reply {
        self.main_process.call(&call.with_header(PORT_HEADER, self.port.into())).await
    }

    async fn with_permit(&self, method: Method, request: Request<Incoming>) -> Handled {
        let call = Call::read(request).await?;
        let cleared = self.ask_main_process(call.clone()).await.decoded()?;
        if method == Method::Setup {
            return self.set_up(&call, &cleared).await;
        }
        if !cleared.has(permit::REQUEST) {
            self.note(call.decoded()?.text(URN), cleared.text(permit::NOTE)).await;
            return Ok(Reply::success(&Message::default()));
        }
        let sent = cleared.message(permit::REQUEST).ok_or_else(Reply::undecodable)?;
        let reply = self.provider.call(&call.with(&sent)).await;
        if method == Method::Delete && !reply.is_success() {
            self.ask_main_process(Call::new(DELETE_FAILED, call.message.clone())).await;
        }
        let name = match method {
            Method::Create if sent.integer(CREATE_IS_PREVIEW) == 0 => CREATED,
            Method::Update if sent.integer(UPDATE_IS_PREVIEW) == 0 => UPDATED,
            _ => return Ok(reply),
        };
        let parts = Message::default().with(report::REQUEST, call.message.clone()).with(report::SENT, sent.encode());
        let parts = parts.with(report::REPLY, reply.decoded()?.encode());
        let noted = self.ask_main_process(Call::new(name, parts.encode())).await;
        Ok(if noted.is_success() { noted } else { reply })
    }

    async fn set_up(&self, call: &Call, cleared: &Message) -> Handled {
        if let Some(reply) = cleared.message(permit::REPLY).filter(|_| cleared.has(permit::REPLY)) {
            return Ok(Reply::success(&reply));
        }
        let reply = self.provider.call(call).await;
        if call.method() == methods::CONFIGURE {
            self.ask_main_process(Call::new(CONFIGURED, reply.decoded()?.encode())).await;
        }
        Ok(reply)
    }

    /// Shows a line under a resource in the engine's own display.
    async fn note(&self, urn: String, text: String) {
        const SEVERITY: u64 = 1;
        const TEXT: u64 = 2;
        const RESOURCE: u64 = 3;
        const INFO: u64 = 1;
        if let Ok(engine) = connect(&self.engine).await {
            let line = Message::default().with_integer(SEVERITY, INFO).with(TEXT, text).with(RESOURCE, urn);
            engine.call(&Call::new("/pulumirpc.Engine/Log", line.encode())).await;
        }
    }
}
