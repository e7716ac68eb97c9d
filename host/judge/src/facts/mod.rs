//! Live facts: looked up only when a policy asks, each once, many at a time.
//!
//! A policy that asks for a new fact is told that it is pending. Once every change has had its turn,
//! the pending facts are fetched together and those changes are judged again.

mod data_sources;
mod recheck;
mod recording;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use diffwarden_core::fact_source::{
    ConfiguredProvider, FactKey, FactReply, FactRequest, FactSource, NOW, ProviderSettings, data_source,
};
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::policy_call::{CallResult, Fact, Facts};
use diffwarden_core::suggest;
use diffwarden_core::value::Value;
use diffwarden_support::failure::{At, Result};
use diffwarden_support::files;
use diffwarden_support::sync::lock;
use foldhash::{HashMap, HashSet};

pub use recheck::UsedFact;

use crate::instances::Called;

/// A fact can lead to another. A policy that never stops asking is an error.
pub(crate) const MOST_FETCHES: usize = 16;
pub(crate) const ENDLESS: &str = "it keeps asking for new facts";

pub enum Mode {
    Offline,
    /// The file's name, or None for a test case, and the facts in it.
    Replaying(Option<String>, HashMap<FactKey, Value>),
    /// The facts of a record. A policy goes without any other, as in an offline run.
    Recorded(HashMap<FactKey, Value>),
    Live,
}

impl Mode {
    pub fn replaying(path: &Path) -> Result<Self> {
        let facts = recording::parse(&files::read_text(path, 256 * files::MIB)?).at(path.display())?;
        Ok(Self::Replaying(Some(path.display().to_string()), facts))
    }

    /// `recording` is the case's facts as a file of recorded facts would have them.
    pub fn of_a_case(recording: &str) -> Result<Self> {
        Ok(Self::Replaying(None, recording::parse(recording)?))
    }
}

pub struct FactCache {
    sources: Arc<[Box<dyn FactSource>]>,
    mode: Mode,
    lookups: Mutex<Lookups>,
    /// A run has one time.
    now: OnceLock<Value>,
}

#[derive(Default)]
struct Lookups {
    environment: Option<Arc<BTreeMap<String, String>>>,
    replies: HashMap<FactKey, FactReply>,
    pending: HashSet<FactKey>,
    /// Those of the provider whose resource asked first.
    settings: HashMap<FactKey, ProviderSettings>,
    pending_reads: HashMap<FactKey, Arc<dyn ConfiguredProvider>>,
    /// By address: the providers of an apply, which take the place of the plan's.
    applying: HashMap<String, Arc<dyn ConfiguredProvider>>,
    /// Why a policy went without a fact, by the fact's name.
    missed: BTreeMap<String, String>,
    /// The addresses that asked for each fact.
    askers: HashMap<FactKey, BTreeSet<String>>,
}

impl Lookups {
    /// Notes that an address used a fact, for recordings and saved plans.
    fn answer(&mut self, key: FactKey, address: &str, value: Value) -> Fact {
        self.askers.entry(key.clone()).or_default().insert(address.to_owned());
        self.replies.insert(key, FactReply::Known(value.clone()));
        Fact::Known(value)
    }

    fn known(&self) -> impl Iterator<Item = (&FactKey, &Value)> {
        self.replies.iter().filter_map(|(key, reply)| match reply {
            FactReply::Known(value) => Some((key, value)),
            FactReply::NoCredentials(_) | FactReply::Failed(_) => None,
        })
    }

    fn askers_of(&self, key: &FactKey) -> impl Iterator<Item = &String> {
        self.askers.get(key).into_iter().flatten()
    }
}

impl FactCache {
    pub fn new(sources: Vec<Box<dyn FactSource>>, mode: Mode) -> Self {
        Self { sources: sources.into(), mode, lookups: Mutex::default(), now: OnceLock::new() }
    }

    /// One with the same sources, that has looked nothing up.
    pub fn emptied(&self, mode: Mode) -> Self {
        Self { sources: self.sources.clone(), mode, lookups: Mutex::default(), now: OnceLock::new() }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.mode, Mode::Live)
    }

    /// Stops the clock at this time.
    pub fn at_time(self, now: Option<&str>) -> Self {
        Self { now: now.map_or_else(OnceLock::new, |now| Value::from(now).into()), ..self }
    }

    /// The clock needs no lookup, so an offline run has it too.
    fn now(&self, key: FactKey, address: &str) -> Result<Fact, String> {
        let now = match (self.now.get(), &self.mode) {
            (Some(now), _) => now,
            (None, Mode::Replaying(file, facts)) => facts.get(&key).ok_or_else(|| missing(file, &key))?,
            (None, _) => self.now.get_or_init(|| present().as_str().into()),
        };
        Ok(self.lookups().answer(key, address, now.clone()))
    }

    /// The time that the policies were given, or would have been.
    pub fn time(&self) -> String {
        let lookups = self.lookups();
        let given = lookups.known().filter(|(key, _)| key.name == NOW).find_map(|(_, now)| now.as_str());
        given.map_or_else(present, str::to_owned)
    }

    /// The facts that were looked up for the resources of this plan.
    pub fn asked_for(&self, plan: &Plan) -> Vec<(FactKey, Value)> {
        let lookups = self.lookups();
        let is_its = |address: &String| plan.at(address).is_some() || *address == plan[plan.whole()].address;
        let asked = lookups.known().filter(|(key, _)| key.name != NOW && lookups.askers_of(key).any(is_its));
        let mut facts: Vec<_> = asked.map(|(key, value)| (key.clone(), value.clone())).collect();
        facts.sort_by_cached_key(|(key, _)| (key.name.clone(), key.arguments.to_string(), key.address.clone()));
        facts
    }

    fn source_of(&self, name: &str) -> Result<&dyn FactSource, String> {
        let source = self.sources.iter().find(|source| source.names().contains(&name));
        source.map(Box::as_ref).ok_or_else(|| {
            let remedy = suggest::remedy(name, self.sources.iter().flat_map(|source| source.names()));
            format!("this diffwarden has no fact `{name}`; a later one may. {remedy}")
        })
    }

    fn lookups(&self) -> MutexGuard<'_, Lookups> {
        lock(&self.lookups)
    }

    /// From now on, lookups take their credentials from the variables that the engine gives its providers.
    pub fn use_environment(&self, variables: impl IntoIterator<Item = (String, String)>) {
        self.lookups().environment = Some(Arc::new(variables.into_iter().collect()));
    }

    /// Fetches every pending fact.
    pub fn fetch_pending(&self) {
        // The lock is held throughout, so that a judgement on another thread waits for these replies.
        let mut lookups = self.lookups();
        let Lookups { replies, pending, settings, pending_reads, environment, .. } = &mut *lookups;
        replies.extend(data_sources::read_all(pending_reads.drain().collect()));
        for source in self.sources.iter() {
            let request = |key| {
                let provider = settings.get(&key).cloned().unwrap_or_default();
                FactRequest { provider: ProviderSettings { environment: environment.clone(), ..provider }, key }
            };
            let requests: Vec<_> =
                pending.extract_if(|key| source.names().contains(&key.name.as_str())).map(request).collect();
            if !requests.is_empty() {
                replies.extend(source.fetch(requests));
            }
        }
    }

    /// Repeats `ask` for as long as it gives None, which means that a fact is pending, and fetches in between.
    pub(crate) fn until_answered<T>(&self, mut ask: impl FnMut() -> Result<Option<T>, String>) -> Result<T, String> {
        for _ in 0..=MOST_FETCHES {
            match ask()? {
                Some(answer) => return Ok(answer),
                None => self.fetch_pending(),
            }
        }
        Err(ENDLESS.to_owned())
    }

    /// Repeats a policy's call until none of its facts is pending.
    pub(crate) fn call_until_answered(&self, mut call: impl FnMut() -> Called) -> Result<CallResult, String> {
        self.until_answered(|| match call() {
            (call_result, _) if call_result.pending => Ok(None),
            (call_result, Ok(())) => Ok(Some(call_result)),
            (_, Err(stop)) => Err(stop.message),
        })
    }

    /// The service for which a lookup found no credentials.
    pub fn lacking_credentials(&self) -> Option<&'static str> {
        let lacking =
            |reply: &FactReply| if let FactReply::NoCredentials(service) = reply { Some(*service) } else { None };
        self.lookups().replies.values().filter_map(lacking).min()
    }

    pub fn warnings(&self) -> Vec<String> {
        let credentials = self.lacking_credentials().map(|service| {
            format!("no {service} credentials were found, so policies used the plan's own values. Pass --offline if that is meant.")
        });
        let missed = |(name, why): (&String, &String)| format!("policies judged without the fact {name}: {why}.");
        credentials.into_iter().chain(self.lookups().missed.iter().map(missed)).collect()
    }

    /// Writes the facts that were used, for `--facts` to replay.
    pub fn record(&self, path: &Path) -> Result<()> {
        recording::write(path, self.lookups().known())
    }
}

fn present() -> String {
    let now = time::OffsetDateTime::now_utc();
    format!("{}T{:02}:{:02}:{:02}Z", now.date(), now.hour(), now.minute(), now.second())
}

fn missing(file: &Option<String>, FactKey { name, arguments, .. }: &FactKey) -> String {
    match file {
        Some(file) => format!("{file} has no fact {name} for {arguments}. Record the facts again with --record-facts"),
        None => format!("the case has no fact {name} for {arguments}. Add it to the case's `facts`"),
    }
}

fn provider_settings(plan: &Plan, asker: ChangeId) -> ProviderSettings {
    let received = plan.metadata.providers.as_ref().and_then(|providers| providers.0(plan, asker));
    let of_package = || plan.metadata.default_providers.get(plan[asker].type_name.as_str().split(':').next()?);
    let shown = || plan.provider(asker).map(|provider| &plan[provider].body().after).or_else(of_package);
    let values = received.as_ref().map_or_else(|| shown().cloned().unwrap_or_default(), |provider| provider.settings());
    ProviderSettings { values, are_received: received.is_some(), environment: None }
}

impl Facts for FactCache {
    fn get_optional(&self, name: &str, arguments: &Value, plan: &Plan, asker: ChangeId) -> Fact {
        if matches!(self.mode, Mode::Offline) && name != NOW {
            return Fact::Offline;
        }
        self.get(name, arguments, plan, asker).unwrap_or_else(|why| self.lookups().miss(name, why))
    }

    fn get(&self, name: &str, arguments: &Value, plan: &Plan, asker: ChangeId) -> Result<Fact, String> {
        let key = FactKey { name: name.to_owned(), arguments: arguments.clone(), address: None };
        if data_source(name).is_some() {
            return self.read_data_source(key, plan, asker);
        }
        if name == NOW {
            return self.now(key, &plan[asker].address);
        }
        self.source_of(name)?;
        let address = &plan[asker].address;
        let mut lookups = match &self.mode {
            Mode::Offline => return Ok(Fact::Offline),
            Mode::Replaying(file, facts) => {
                let value = facts.get(&key).ok_or_else(|| missing(file, &key))?;
                return Ok(self.lookups().answer(key, address, value.clone()));
            }
            Mode::Recorded(facts) => {
                let known = facts.get(&key).cloned();
                return Ok(known.map_or(Fact::Offline, |value| self.lookups().answer(key, address, value)));
            }
            Mode::Live => self.lookups(),
        };
        lookups.askers.entry(key.clone()).or_default().insert(address.clone());
        match lookups.replies.get(&key) {
            Some(FactReply::Known(value)) => Ok(Fact::Known(value.clone())),
            Some(FactReply::NoCredentials(_)) => Ok(Fact::Offline),
            Some(FactReply::Failed(message)) => Err(message.clone()),
            None => {
                lookups.settings.entry(key.clone()).or_insert_with(|| provider_settings(plan, asker));
                lookups.pending.insert(key);
                Ok(Fact::Pending)
            }
        }
    }
}
