//! The engine's connections to one provider, and which of their calls the current phase gets.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use diffwarden_grpc::{Body, Call, Code, Handled, Reply, serve};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::sync::lock;
use http::{Request, Response};
use hyper::body::Incoming;
use rustix::process::{Pid, test_kill_process};
use tokio::net::{UnixListener, UnixStream};

use super::environment::Environment;
use super::nesting::{Nesting, serve_nested};
use super::protocol::{CONFIG, Method, refuse_invocation};
use super::provider::{Instance, Provider};
use super::resource_call::ResourceCall;
use super::{Phase, Step};

/// What the connections of all providers share.
pub struct Shared {
    pub phase: Mutex<Phase>,
    pub step: Mutex<Step>,
    pub keeps_notes: AtomicBool,
    pub nesting: Nesting,
    pub ours: Arc<Environment>,
    /// The process of the current step that connected first.
    pub engine: Mutex<Option<(i32, Arc<Environment>)>>,
    /// The one that the providers last took over.
    pub adopted: Mutex<Option<Arc<Environment>>>,
    /// The arguments that we gave the current step.
    pub words: Mutex<Vec<OsString>>,
    /// Those of this run's last `plan`, and of the last `show`.
    pub earlier: Mutex<[Option<Arc<Environment>>; 2]>,
}

enum Peer {
    Engine(Arc<Environment>),
    /// An engine that a provisioner started.
    Nested(Environment),
}

impl Shared {
    fn identify(&self, socket: &UnixStream) -> Result<Peer> {
        let refuse = |why: String| {
            Failure::new(
                format!("diffwarden cannot start this provider as the engine would: {why}"),
                "Put the wrapper before diffwarden, and not between diffwarden and the engine.",
            )
        };
        let id = socket.peer_cred().ok().and_then(|peer| peer.pid()).unwrap_or_default();
        let inspect = || {
            let environment = Environment::of_process(id).map_err(|error| refuse(error.to_string()))?;
            Ok(self.nesting.detached(environment))
        };
        let is_running = |id: i32| Pid::from_raw(id).is_some_and(|id| test_kill_process(id).is_ok());
        let mut engine = lock(&self.engine);
        match &*engine {
            Some((known, environment)) if *known == id => Ok(Peer::Engine(environment.clone())),
            Some((known, _)) if is_running(*known) => inspect().map(Peer::Nested),
            // A wrapper may run one engine after another.
            _ => {
                let mut environment = inspect()?;
                environment.forget_words(&lock(&self.words));
                let environment = Arc::new(environment);
                if let Some(changed) = environment.departure_from(&self.ours) {
                    return Err(refuse(format!("a wrapper changes {changed}")));
                }
                if let Some(name) = self.follow_steps(&environment) {
                    return Err(refuse(format!("a wrapper gives plan and apply different {name}")));
                }
                self.nesting.set_engine_running(true);
                *engine = Some((id, environment.clone()));
                Ok(Peer::Engine(environment))
            }
        }
    }

    /// Our `apply` is a `plan` and an `apply FILE`. Returns what a wrapper gives only one of them.
    fn follow_steps(&self, environment: &Arc<Environment>) -> Option<String> {
        let mut earlier = lock(&self.earlier);
        if matches!(*lock(&self.phase), Phase::Applying(_)) && *lock(&self.step) == Step::Run {
            return Environment::set_by_subcommand(earlier[0].as_ref()?, earlier[1].as_ref()?, environment);
        }
        earlier[usize::from(*lock(&self.step) != Step::Run)] = Some(environment.clone());
        None
    }

    /// Restarts the provider if this engine would have started it otherwise. Once known, a schema needs no process.
    async fn prepare(&self, provider: &Provider, environment: Arc<Environment>) -> Result<()> {
        if *lock(&self.step) == Step::Run || !provider.is_reached() {
            provider.adopt(&environment).await?;
            *lock(&self.adopted) = Some(environment);
        }
        Ok(())
    }
}

pub async fn accept(listener: UnixListener, provider: Arc<Provider>, shared: Arc<Shared>) {
    while let Ok((socket, _)) = listener.accept().await {
        let prepared = match shared.identify(&socket) {
            Ok(Peer::Nested(environment)) => {
                tokio::spawn(serve_nested(socket, provider.clone(), environment));
                continue;
            }
            Ok(Peer::Engine(environment)) => shared.prepare(&provider, environment).await,
            Err(failure) => Err(failure),
        };
        if let Err(failure) = prepared {
            let refusal = Reply::failure(Code::FailedPrecondition, &failure.to_string());
            tokio::spawn(serve(socket, move |_| std::future::ready(refusal.clone().into_response())));
            continue;
        }
        let connection =
            Arc::new(Connection { provider: provider.clone(), shared: shared.clone(), configured: Mutex::default() });
        tokio::spawn(serve(socket, move |request| connection.clone().answer(request)));
    }
}

/// The engine opens one connection for each provider configuration.
struct Connection {
    provider: Arc<Provider>,
    shared: Arc<Shared>,
    configured: Mutex<Option<Arc<Instance>>>,
}

impl Connection {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let instance = lock(&self.configured).clone().unwrap_or_else(|| self.provider.unconfigured());
        match Method::of(request.uri().path()) {
            Method::Other => instance.plugin.channel.forward(request).await,
            Method::Stop => {
                if let Phase::Applying(applying) = &*lock(&self.shared.phase) {
                    applying.stop();
                }
                instance.plugin.channel.forward(request).await
            }
            Method::Invoke => match self.admit_invocation(instance.clone(), request).await {
                Ok(call) => instance.plugin.channel.stream(&call).await,
                Err(refusal) => refusal.into_response(),
            },
            Method::Plumbing => Reply::failure(Code::Unimplemented, "").into_response(),
            method => self.intercept(method, instance, request).await.unwrap_or_else(|early| early).into_response(),
        }
    }

    fn resource_call(&self, instance: Arc<Instance>, call: Call) -> Result<ResourceCall, Reply> {
        Ok(ResourceCall { provider: self.provider.clone(), instance, request: call.decoded()?, call, note: None })
    }

    async fn admit_invocation(&self, instance: Arc<Instance>, request: Request<Incoming>) -> Result<Call, Reply> {
        let call = Call::read(request).await?;
        let Phase::Applying(applying) = lock(&self.shared.phase).clone() else {
            return Err(refuse_invocation("This action was not invoked, because the run is no apply."));
        };
        let invocation = self.resource_call(instance, call)?;
        applying.admit_invocation(&invocation).map(|()| invocation.call)
    }

    async fn intercept(&self, method: Method, instance: Arc<Instance>, request: Request<Incoming>) -> Handled {
        let call = Call::read(request).await?;
        if method == Method::Schema {
            let is_trimmed = *lock(&self.shared.step) == Step::ShowWithUsedTypes;
            return self.provider.schema(is_trimmed).await;
        }
        if method == Method::Configure {
            let (instance, reply) = self.provider.configure(&call).await?;
            *lock(&self.configured) = Some(instance);
            return Ok(reply);
        }
        let mut resource_call = self.resource_call(instance, call)?;
        resource_call.take_note(method, self.shared.keeps_notes.load(Ordering::SeqCst));
        self.provider.note_use(resource_call.type_name());
        let phase = lock(&self.shared.phase).clone();
        let reply = self.dispatch(&phase, method, resource_call.clone()).await.unwrap_or_else(|early| early);
        let restatements =
            if let Phase::Planning(planning) = phase { planning.restatements.clone() } else { Arc::default() };
        resource_call.pass_note_on(method, reply, &restatements).await
    }

    async fn dispatch(&self, phase: &Phase, method: Method, resource_call: ResourceCall) -> Handled {
        match (phase, method) {
            (Phase::Planning(planning), Method::Plan) => planning.plan(resource_call).await,
            (Phase::Planning(planning), Method::Read) => planning.read(resource_call).await,
            (Phase::Planning(planning), Method::PlanAction) => {
                lock(&planning.actions).push(resource_call.clone());
                Ok(resource_call.forward().await)
            }
            (Phase::Planning(_) | Phase::Refreshing, Method::Apply) => {
                Err(Reply::failure(Code::FailedPrecondition, "diffwarden lets nothing be applied during a plan"))
            }
            (Phase::Planning(planning), _) => {
                let validated = || (resource_call.type_name(), resource_call.request.bytes(CONFIG));
                lock(&planning.validated).extend((method == Method::Validate).then(validated));
                Ok(resource_call.instance.call_or_reuse(&resource_call.call, planning.pass).await)
            }
            (Phase::Applying(applying), Method::Plan) => applying.plan(resource_call).await,
            (Phase::Applying(applying), Method::ReadDataSource) => applying.read_data_source(resource_call).await,
            (Phase::Applying(applying), Method::Apply) => {
                applying.apply(resource_call, self.shared.keeps_notes.load(Ordering::SeqCst)).await
            }
            (Phase::Applying(_) | Phase::Refreshing, _) => Ok(resource_call.forward().await),
        }
    }
}
