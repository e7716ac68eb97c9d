//! A gRPC proxy between Pulumi and its real providers. `docs/reference/pulumi.md` explains the route.

mod approved;
mod diff;
pub mod edits;
mod engine_run;
mod function_schema;
mod functions;
mod guesses;
mod home;
pub mod names;
mod noting;
mod protocol;
mod ride_along;
mod secrecy;
pub mod shim;
pub mod wire;
mod withheld;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use diffwarden_core::plan::Action;
use diffwarden_formats::pulumi::step::Step;
use diffwarden_grpc::{Body, Call, Channel, Code, Handled, Message, Reply, serve};
use diffwarden_judge::Judge;
use diffwarden_judge::facts::FactCache;
use diffwarden_run::notes::Unnoted;
use diffwarden_run::process::{Supervisor, cannot};
use diffwarden_run::steering::RunDecisions;
use diffwarden_support::failure::Result;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};
use http::{Request, Response};
use hyper::body::Incoming;
use tokio::net::UnixListener;
use tokio::sync::OnceCell;

pub use approved::ApprovedPreview;
pub use engine_run::{EngineRun, Mode, Progress};
pub use guesses::{GuessedSteps, Guesses};
pub use noting::Notes;

use self::functions::{Registry, Setup};
use self::home::Home;
use self::noting::{Applied, Due};
use self::protocol::{
    ACCEPTS_SECRETS, CONFIGURED, CREATED, DELETE_FAILED, Method, PLUGIN_VERSION, PORT_HEADER, UPDATED, URN, method,
    started,
};
use self::ride_along::RideAlongValues;
use self::secrecy::Secrecy;

type CurrentRun = Arc<Mutex<Arc<EngineRun>>>;

pub struct Proxy {
    pub home: Home,
    pub ride_along_values: Arc<RideAlongValues>,
    pub providers: Arc<Registry>,
    keeps_notes: bool,
    /// Of the last preview.
    secrecy: Mutex<Arc<Secrecy>>,
    /// By URN. Empty until the run is approved.
    due_notes: Mutex<Arc<HashMap<String, Due>>>,
    engine_run: CurrentRun,
}

impl Proxy {
    pub fn start(supervisor: &Supervisor, engine: &Path, judge: &Judge) -> Result<Self> {
        let (socket, engine_run) = (supervisor.path("shims.socket"), CurrentRun::default());
        let listener = supervisor.listen(&socket)?;
        let providers = Arc::new(Registry::new(supervisor.watchdog.clone()));
        supervisor.runtime.spawn(accept(listener, engine_run.clone(), providers.clone(), judge.facts.clone()));
        let home = Home::new(&supervisor.path(""), socket, engine)
            .map_err(|error| cannot("put shims before the providers", error))?;
        Ok(Self {
            home,
            ride_along_values: Arc::default(),
            providers,
            keeps_notes: judge.policy_set.keeps_notes,
            secrecy: Mutex::default(),
            due_notes: Mutex::default(),
            engine_run,
        })
    }

    /// The shims that connect from now on belong to this run.
    pub fn enter(&self, mode: Mode, run_decisions: &RunDecisions) -> Arc<EngineRun> {
        let engine_run = Arc::new(EngineRun::new(mode, run_decisions, self));
        *lock(&self.engine_run) = engine_run.clone();
        engine_run
    }

    pub fn learn_secrecy(&self, steps: &[Step]) {
        *lock(&self.secrecy) = Arc::new(Secrecy::of(steps));
    }

    pub fn secrecy(&self) -> Arc<Secrecy> {
        lock(&self.secrecy).clone()
    }

    /// Has each later refresh write the notes that these objects of a preview lack. Each comes with its URN.
    pub fn find_due_notes<'a>(
        &self,
        objects: impl Iterator<Item = (&'a str, Unnoted)>,
        steps: &[Step],
        preview: &EngineRun,
    ) {
        // A refresh may drop the signs of the bridge, so its step counts too.
        let welcome: HashSet<&str> =
            steps.iter().filter(|step| noting::may_be_noted(step)).map(Step::old_urn).collect();
        let staying = steps
            .iter()
            .filter(|step| matches!(step.op.as_str(), "same" | "update") && welcome.contains(step.old_urn()));
        let (steps, secrecy): (HashMap<&str, &Step>, _) =
            (staying.map(|step| (&*step.urn, step)).collect(), self.secrecy());
        let due = |(urn, unnoted): (&str, Unnoted)| {
            let (step, note) = (steps.get(urn)?, preview.notes.get(urn));
            let given = preview.given(urn).filter(|_| unnoted.may_be_due(note.as_ref()))?;
            Some((step.old_urn().to_owned(), noting::due(&unnoted, step, note.as_ref(), &given, &secrecy)?))
        };
        *lock(&self.due_notes) = Arc::new(objects.filter(|_| self.keeps_notes).filter_map(due).collect());
    }

    /// Whether the note of a step's old object has to be written, to go, or to be stored in the other form.
    pub fn has_outdated_note(&self, step: &Step) -> bool {
        lock(&self.due_notes).contains_key(step.old_urn())
            || noting::is_outdated(step, &self.secrecy(), self.keeps_notes)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.providers.stop();
    }
}

async fn accept(listener: UnixListener, current: CurrentRun, providers: Arc<Registry>, facts: Arc<FactCache>) {
    for number in 0.. {
        let Ok((socket, _)) = listener.accept().await else { return };
        let connection = Arc::new(Connection {
            number,
            engine_run: lock(&current).clone(),
            provider: OnceCell::new(),
            version: OnceCell::new(),
            accepts_secrets: AtomicBool::new(false),
            providers: providers.clone(),
            setup: Mutex::default(),
            facts: facts.clone(),
        });
        tokio::spawn(serve(socket, move |request| connection.clone().answer(request)));
    }
}

/// One for each shim.
struct Connection {
    number: usize,
    engine_run: Arc<EngineRun>,
    provider: OnceCell<Channel>,
    version: OnceCell<String>,
    accepts_secrets: AtomicBool,
    providers: Arc<Registry>,
    setup: Mutex<Setup>,
    facts: Arc<FactCache>,
}

impl Connection {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        self.handle(request).await.unwrap_or_else(|early| early).into_response()
    }

    async fn handle(&self, request: Request<Incoming>) -> Handled {
        let port =
            request.headers().get(PORT_HEADER).and_then(|port| port.to_str().ok()?.parse::<u16>().ok()).unwrap_or(0);
        let (call, engine_run) = (Call::read(request).await?, &self.engine_run);
        let (method, provider) = (Method::of(call.method()), async || self.provider(port).await);
        let (call, stored) = noting::take(call, method)?;
        let note = match stored.filter(|_| engine_run.keeps_notes) {
            Some(stored) => stored.open(self.version(provider().await?).await),
            None => None,
        };
        if matches!(method, Method::Diff | Method::Update) {
            engine_run.notes.remember(call.decoded()?.text(URN), note.as_ref().map(|(note, _)| note.clone()));
        }
        match method {
            Method::Setup => {
                self.providers.note_setup(&mut lock(&self.setup), &call)?;
                Ok(engine_run.setup(call.method(), &call.decoded()?))
            }
            Method::Check => {
                let urn = call.decoded()?.text(protocol::check::URN);
                engine_run.secrecy.note_provider(&urn, self.accepts_secrets.load(Ordering::SeqCst));
                self.providers.note_resource(urn, &lock(&self.setup));
                engine_run.check(self.number, provider().await?, &call).await
            }
            Method::Diff => engine_run.diff(self.number, provider().await?, &call).await,
            Method::Read => {
                let reply = engine_run.read(provider().await?, &call).await?;
                let due = match engine_run.due_notes.get(&call.decoded()?.text(URN)) {
                    Some(due) => Some((due, self.version(provider().await?).await)),
                    None => None,
                };
                noting::refreshed(&call, reply, note, due, engine_run)
            }
            Method::Create => engine_run.create(&call.decoded()?),
            Method::Update => engine_run.update(call.decoded()?),
            Method::Delete => engine_run.delete(call.decoded()?),
            Method::Other => self.take_report(port, &call).await,
        }
    }

    /// A call that the shim makes on its own account.
    async fn take_report(&self, port: u16, call: &Call) -> Handled {
        match call.method() {
            CREATED => return self.applied(self.provider(port).await?, Action::Create, call).await,
            UPDATED => return self.applied(self.provider(port).await?, Action::Update, call).await,
            protocol::STARTED => {
                let launch = call.decoded()?;
                if self.number == 0 {
                    let [names, values] =
                        [started::VARIABLE_NAMES, started::VARIABLE_VALUES].map(|all| launch.texts(all));
                    self.facts.use_environment(names.into_iter().zip(values));
                }
                lock(&self.setup).launch = launch;
            }
            CONFIGURED => self.accepts_secrets.store(call.decoded()?.integer(ACCEPTS_SECRETS) != 0, Ordering::SeqCst),
            DELETE_FAILED => {
                self.engine_run.with(&call.decoded()?.text(URN), |resource| resource.has_failed_delete = true)
            }
            _ => return Err(Reply::failure(Code::Unimplemented, "")),
        }
        Ok(Reply::success(&Message::default()))
    }

    async fn provider(&self, port: u16) -> Result<&Channel, Reply> {
        let connect = async || shim::connect(&format!("127.0.0.1:{port}")).await;
        self.provider.get_or_try_init(connect).await.map_err(Reply::gone)
    }

    /// Empty if the provider does not say.
    async fn version(&self, provider: &Channel) -> &str {
        let ask = async || {
            let reply = provider.call(&Call::new(method::PLUGIN_INFO, Default::default())).await;
            reply.decoded().map(|info| info.text(PLUGIN_VERSION)).unwrap_or_default()
        };
        self.version.get_or_init(ask).await
    }

    async fn applied(&self, provider: &Channel, action: Action, call: &Call) -> Handled {
        let run = &self.engine_run;
        let applied = Applied::record(action, &call.decoded()?, run)?;
        let Some(form) = applied.form_of_note(&run.secrecy).filter(|_| run.keeps_notes) else {
            return Ok(Reply::success(&applied.reply));
        };
        Ok(Reply::success(&applied.with_note(provider, self.version(provider).await, run, form).await?))
    }
}
