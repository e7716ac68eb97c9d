//! Invokes a provider's function for a policy.
//!
//! The engine ends its providers with each preview, before that is judged. So the first lookup starts the provider
//! once more, as the engine did, and repeats the calls that configured it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use diffwarden_core::fact_source::{ConfiguredProvider, Providers};
use diffwarden_core::value::Value;
use diffwarden_formats::pulumi::properties::object;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_grpc::{Call, Channel, Message, Reply};
use diffwarden_run::data_sources::{Answer, Reads};
use diffwarden_run::process::watchdog::{Watchdog, WatchedProcess};
use diffwarden_support::sync::lock;
use foldhash::HashMap;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::function_schema::Schema;
use super::protocol::{CONFIGURE_SETTINGS, invoke, method, provider_urns, schema, started};
use super::{shim, wire};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// What one shim has shown of its provider so far.
#[derive(Default)]
pub struct Setup {
    pub launch: Message,
    parameters: Option<Bytes>,
    urns: Vec<String>,
    configured: Option<Arc<Configured>>,
}

/// Every configuration of a provider in this command, over all runs of the engine.
pub struct Registry {
    watchdog: Arc<Watchdog>,
    by_provider: Mutex<HashMap<String, Vec<Arc<Configured>>>>,
    by_resource: Mutex<HashMap<String, Arc<Configured>>>,
}

struct Configured {
    launch: Message,
    parameters: Option<Bytes>,
    configuration: Message,
    settings: Value,
    reads: Reads,
    watchdog: Arc<Watchdog>,
    process: Mutex<Option<(Child, WatchedProcess)>>,
    running: OnceLock<Result<(Channel, Schema), String>>,
}

impl Registry {
    pub fn new(watchdog: Arc<Watchdog>) -> Self {
        Self { watchdog, by_provider: Mutex::default(), by_resource: Mutex::default() }
    }

    pub fn note_setup(&self, setup: &mut Setup, call: &Call) -> Result<(), Reply> {
        let request = call.decoded()?;
        setup.urns.extend(provider_urns(&request));
        if call.method() == method::PARAMETERIZE {
            setup.parameters = Some(call.message.clone());
        }
        let Some(urn) = setup.urns.last().filter(|_| call.method() == method::CONFIGURE) else { return Ok(()) };
        let (settings, mut by_provider) =
            (object(&wire::properties(&request, CONFIGURE_SETTINGS)?), lock(&self.by_provider));
        let known = by_provider.entry(urn.clone()).or_default();
        if known.iter().all(|other| other.settings != settings) {
            known.push(Arc::new(Configured {
                launch: setup.launch.clone(),
                parameters: setup.parameters.clone(),
                configuration: request,
                settings: settings.clone(),
                reads: Reads::on_this_runtime(),
                watchdog: self.watchdog.clone(),
                process: Mutex::default(),
                running: OnceLock::new(),
            }));
        }
        setup.configured = known.iter().find(|other| other.settings == settings).cloned();
        Ok(())
    }

    pub fn note_resource(&self, urn: String, setup: &Setup) {
        lock(&self.by_resource).extend(setup.configured.clone().map(|configured| (urn, configured)));
    }

    /// A preview makes no call for a delete, so that goes by its provider's URN, if that had only one configuration.
    pub fn for_steps(self: &Arc<Self>, steps: &[Step]) -> Providers {
        let provider = |step: &Step| Some((step.urn.clone(), step.state()?.provider_urn()?.to_owned()));
        let (registry, urns) = (self.clone(), steps.iter().filter_map(provider).collect::<HashMap<_, _>>());
        Providers(Arc::new(move |plan, id| {
            let only = || match lock(&registry.by_provider).get(urns.get(&plan[id].address)?)?.as_slice() {
                [only] => Some(only.clone()),
                _ => None,
            };
            let own = lock(&registry.by_resource).get(&plan[id].address).cloned();
            own.or_else(only).map(|configured| configured as _)
        }))
    }

    /// The dynamic bridge has a provider of its own, so the whole group goes.
    pub fn stop(&self) {
        for configured in lock(&self.by_provider).values().flatten() {
            let process = lock(&configured.process).take();
            if let Some(group) = process.as_ref().and_then(|(child, _)| Pid::from_raw(child.id()?.try_into().ok()?)) {
                kill_process_group(group, Signal::KILL).ok();
            }
        }
    }
}

impl ConfiguredProvider for Configured {
    fn settings(&self) -> Value {
        self.settings.clone()
    }

    fn read(&self, type_name: &str, arguments: &Value) -> Answer {
        let start = || {
            let started = self.reads.wait_for(async { tokio::time::timeout(START_TIMEOUT, self.start()).await });
            let started = started.unwrap_or_else(|late| Err(late.to_string()));
            started.map_err(|cause| format!("the provider did not start: {cause}"))
        };
        let (channel, schema) = self.running.get_or_init(start).as_ref()?;
        self.reads.once(type_name, arguments, async {
            let function = schema.function(type_name)?;
            let request =
                Message::default().with(invoke::TOKEN, function.token.to_owned()).with(invoke::ARGUMENTS, Bytes::new());
            let request = wire::with_properties(request, invoke::ARGUMENTS, &function.arguments(arguments)?);
            let reply = call(channel, method::INVOKE, request.map_err(|failed| failed.cause())?.encode()).await?;
            if let Some(failure) = reply.messages(invoke::FAILURES).next() {
                return Err(failure.text(invoke::REASON));
            }
            let result = object(&wire::properties(&reply, invoke::RESULT).map_err(|failed| failed.cause())?);
            if result.holds_unknown() {
                return Err("the provider gave no result".to_owned());
            }
            Ok(function.result(&result))
        })
    }
}

async fn call(channel: &Channel, name: &'static str, request: Bytes) -> Result<Message, String> {
    channel.call(&Call::new(name, request)).await.decoded().map_err(|failed| failed.cause())
}

impl Configured {
    async fn start(&self) -> Result<(Channel, Schema), String> {
        let channel = self.spawn().await.map_err(|error| error.to_string())?;
        let mut request = Message::default();
        if let Some(parameters) = self.parameters.clone() {
            let package = call(&channel, method::PARAMETERIZE, parameters).await?;
            request = request.with_fields_of(&package, schema::MADE_NAME_AND_VERSION, schema::NAME_AND_VERSION);
        }
        let schema = Schema::parse(&call(&channel, method::SCHEMA, request.encode()).await?.bytes(schema::TEXT))?;
        call(&channel, method::CONFIGURE, self.configuration.encode()).await.map(|_| (channel, schema))
    }

    async fn spawn(&self) -> std::io::Result<Channel> {
        // A provider is given the engine's address, and sends its logs there. They may hold secrets, and are dropped.
        let log_address = shim::listen(async |_| Reply::success(&Message::default()).into_response()).await?;
        let all = |field| self.launch.all(field).map(|bytes| OsStr::from_bytes(bytes));
        let mut command = Command::new(all(started::WORDS).next().unwrap_or_default());
        command.args(all(started::WORDS).skip(1)).arg(log_address.to_string());
        command.current_dir(all(started::FOLDER).next().unwrap_or_default());
        command.env_clear().envs(all(started::VARIABLE_NAMES).zip(all(started::VARIABLE_VALUES)));
        let mut child =
            command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (id, stdout) = child.id().zip(child.stdout.take()).ok_or(std::io::ErrorKind::BrokenPipe)?;
        *lock(&self.process) = Some((child, self.watchdog.watch_provider(id)));
        let (mut printed, mut port) = (BufReader::new(stdout), String::new());
        printed.read_line(&mut port).await?;
        tokio::spawn(async move { tokio::io::copy(&mut printed, &mut tokio::io::sink()).await });
        shim::connect(&format!("127.0.0.1:{}", port.trim())).await
    }
}
