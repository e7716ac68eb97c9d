//! One provider: its processes, one for each configuration, and what they have answered so far.
//!
//! Processes stay warm from pass to pass, and replies are reused, so the cloud is refreshed only once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use diffwarden_grpc::{Call, Code, Handled, Message, Reply};
use diffwarden_run::data_sources::Reads;
use diffwarden_support::failure::Result;
use diffwarden_support::sync::lock;
use foldhash::HashMap;
use tokio::sync::OnceCell;

use super::environment::Environment;
use super::installed::Installed;
use super::plugin::{LaunchSettings, Plugin};
use super::protocol::{method, schema_reply};
use super::schema::Type;

/// A process, with the replies that it has given.
pub struct Instance {
    pub plugin: Plugin,
    /// The request that configured it.
    pub configuration: OnceLock<Message>,
    pub reads: Reads,
    schema: OnceCell<Reply>,
    replies: Mutex<HashMap<(String, Bytes), Replies>>,
}

/// The replies to identical calls. They may differ, as when each data source draws a password.
#[derive(Default)]
struct Replies {
    all: Vec<Arc<OnceCell<Reply>>>,
    /// The last pass that made the call, and how often it has.
    pass: usize,
    used: usize,
}

impl Instance {
    async fn start(binary: &Path, environment: &Environment, launch_settings: &LaunchSettings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            plugin: Plugin::start(binary, environment, launch_settings).await?,
            configuration: OnceLock::new(),
            reads: Reads::on_this_runtime(),
            schema: OnceCell::new(),
            replies: Mutex::default(),
        }))
    }

    /// Makes a call, or repeats a reply that it got in an earlier pass. Within a pass, no reply is given twice.
    pub async fn call_or_reuse(&self, call: &Call, pass: usize) -> Reply {
        let slot = {
            let mut all = lock(&self.replies);
            let replies = all.entry((call.method().to_owned(), call.message.clone())).or_default();
            replies.used = if std::mem::replace(&mut replies.pass, pass) == pass { replies.used + 1 } else { 1 };
            replies.all.resize_with(replies.all.len().max(replies.used), Arc::default);
            replies.all[replies.used - 1].clone()
        };
        slot.get_or_init(|| self.plugin.channel.call(call)).await.clone()
    }

    async fn schema(&self) -> &Reply {
        self.schema.get_or_init(async || self.plugin.ask(method::SCHEMA, &Message::default()).await).await
    }
}

type Configured = (Arc<Instance>, Reply);

pub struct Provider {
    pub source: String,
    pub version: String,
    pub binary: PathBuf,
    pub launch_settings: Arc<LaunchSettings>,
    pool: Mutex<Pool>,
    schema: OnceCell<Message>,
    types: Mutex<HashMap<String, Option<Arc<Type>>>>,
    /// The resource and data source types that the engine has asked about.
    used_types: Mutex<BTreeSet<String>>,
    /// The resource types that have been seen to tolerate a note.
    pub tolerant_types: Mutex<BTreeSet<String>>,
}

struct Pool {
    environment: Arc<Environment>,
    /// It answers whatever needs no configuration, and takes the first configuration that comes.
    first: Arc<Instance>,
    first_is_taken: bool,
    by_configuration: HashMap<Bytes, Arc<OnceCell<Configured>>>,
}

impl Pool {
    async fn start(binary: &Path, environment: Arc<Environment>, launch_settings: &LaunchSettings) -> Result<Self> {
        let first = Instance::start(binary, &environment, launch_settings).await?;
        Ok(Self { environment, first, first_is_taken: false, by_configuration: HashMap::default() })
    }
}

impl Provider {
    /// The engine has to be told its protocol, so it is started in our own environment. It reads nothing until it is configured.
    pub async fn start(
        installed: Installed,
        ours: Arc<Environment>,
        launch_settings: Arc<LaunchSettings>,
    ) -> Result<Self> {
        let Installed { source, version, binary, .. } = installed;
        let pool = Mutex::new(Pool::start(&binary, ours, &launch_settings).await?);
        Ok(Self {
            source,
            version,
            binary,
            launch_settings,
            pool,
            schema: OnceCell::new(),
            types: Mutex::default(),
            used_types: Mutex::default(),
            tolerant_types: Mutex::default(),
        })
    }

    pub fn unconfigured(&self) -> Arc<Instance> {
        lock(&self.pool).first.clone()
    }

    /// The process for this configuration. Aliases differ in theirs, and so get one each.
    pub async fn configure(&self, call: &Call) -> Result<Configured, Reply> {
        let slot = lock(&self.pool).by_configuration.entry(call.message.clone()).or_default().clone();
        let configure = async || {
            let (free, environment) = {
                let mut pool = lock(&self.pool);
                let is_taken = std::mem::replace(&mut pool.first_is_taken, true);
                ((!is_taken).then(|| pool.first.clone()), pool.environment.clone())
            };
            let instance = match free {
                Some(first) => first,
                None => Instance::start(&self.binary, &environment, &self.launch_settings)
                    .await
                    .map_err(|failure| Reply::failure(Code::Unavailable, &failure.to_string()))?,
            };
            // Some providers set themselves up only when they are asked for their schema.
            instance.schema().await;
            // An engine that has the schema from its plan file does not ask for it.
            self.whole_schema().await?;
            let reply = instance.plugin.channel.call(call).await;
            instance.configuration.set(call.decoded()?).ok();
            Ok((instance, reply))
        };
        slot.get_or_try_init(configure).await.cloned()
    }

    async fn whole_schema(&self) -> Result<&Message, Reply> {
        let instance = self.unconfigured();
        self.schema.get_or_try_init(async || instance.schema().await.decoded()).await
    }

    /// Trimmed to the types in use, the AWS schema no longer takes `show` seconds to decode.
    pub async fn schema(&self, is_trimmed: bool) -> Handled {
        let schema = self.whole_schema().await?;
        if !is_trimmed {
            return Ok(Reply::success(schema));
        }
        let used = lock(&self.used_types);
        let is_used = |name: &[u8]| used.contains(&*String::from_utf8_lossy(name));
        let trimmed = schema.clone().retain_keys(schema_reply::RESOURCES, is_used);
        Ok(Reply::success(&trimmed.retain_keys(schema_reply::DATA_SOURCES, is_used)))
    }

    pub fn note_use(&self, type_name: String) {
        lock(&self.used_types).insert(type_name);
    }

    /// Whether the engine has come to us for this provider.
    pub fn is_reached(&self) -> bool {
        self.schema.initialized()
    }

    /// None until the schema is known.
    pub fn type_of(&self, type_name: &str) -> Option<Arc<Type>> {
        let schema = self.schema.get()?;
        let parse = || self.parse(&schema.entry(schema_reply::RESOURCES, type_name)?).map(Arc::new);
        lock(&self.types).entry(type_name.to_owned()).or_insert_with(parse).clone()
    }

    pub fn type_of_data_source(&self, type_name: &str) -> Option<Type> {
        self.parse(&self.schema.get()?.entry(schema_reply::DATA_SOURCES, type_name)?)
    }

    /// The same for an action's configuration.
    pub fn type_of_action(&self, type_name: &str) -> Option<Type> {
        self.parse(&self.schema.get()?.entry(schema_reply::ACTIONS, type_name)?.message(schema_reply::OF_ACTION)?)
    }

    /// The same for the provider's own configuration.
    pub fn type_of_settings(&self) -> Option<Type> {
        self.parse(&self.schema.get()?.message(schema_reply::PROVIDER)?)
    }

    pub fn data_source_names(&self) -> Vec<String> {
        let entries = self.schema.get().into_iter().flat_map(|schema| schema.entries(schema_reply::DATA_SOURCES));
        entries.map(|(name, _)| name).collect()
    }

    fn parse(&self, schema: &Message) -> Option<Type> {
        Type::of_schema(schema, self.unconfigured().plugin.protocol)
    }

    fn instances(&self) -> Vec<Arc<Instance>> {
        let pool = lock(&self.pool);
        let configured = pool.by_configuration.values().filter_map(|slot| Some(slot.get()?.0.clone()));
        configured.chain([pool.first.clone()]).collect()
    }

    pub async fn stop(&self) {
        futures_util::future::join_all(self.instances().iter().map(|instance| instance.plugin.stop())).await;
    }

    /// An apply gets new processes, as it would without us: a provider may cache what it saw while planning.
    pub async fn restart(&self) -> Result<()> {
        let environment = lock(&self.pool).environment.clone();
        self.restart_in(environment).await
    }

    /// Makes sure that the processes are as this engine would have started them.
    pub async fn adopt(&self, environment: &Arc<Environment>) -> Result<()> {
        let will_do = lock(&self.pool).environment.is_like(environment);
        if will_do { Ok(()) } else { self.restart_in(environment.clone()).await }
    }

    async fn restart_in(&self, environment: Arc<Environment>) -> Result<()> {
        let (_, pool) = tokio::join!(self.stop(), Pool::start(&self.binary, environment, &self.launch_settings));
        *lock(&self.pool) = pool?;
        Ok(())
    }
}
