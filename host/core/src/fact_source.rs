//! What a source of live facts implements.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::plan::{ChangeId, Plan};
use crate::value::Value;

/// The fact that gives the time of the run, in RFC 3339.
pub const NOW: &str = "now";

/// The data source, or Pulumi's function, that a fact of this name reads.
pub fn data_source(name: &str) -> Option<&str> {
    name.strip_prefix("data.")
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FactKey {
    pub name: String,
    pub arguments: Value,
    /// For a data source: the resource through whose provider it is read.
    pub address: Option<String>,
}

pub struct FactRequest {
    pub key: FactKey,
    pub provider: ProviderSettings,
}

/// The settings of the asking resource's provider, which may tell which credentials to use.
#[derive(Clone, Default)]
pub struct ProviderSettings {
    pub values: Value,
    /// They are what the provider was configured with, and not only what a plan shows of that.
    pub are_received: bool,
    /// The variables that the engine gives its providers, once it has run. A wrapper may have chosen an account there.
    pub environment: Option<Arc<BTreeMap<String, String>>>,
}

/// A provider as an engine configured it.
pub trait ConfiguredProvider: Send + Sync {
    fn settings(&self) -> Value;

    /// Reads a data source, with what its schema calls sensitive as secrets. It blocks, and asks each question once.
    fn read(&self, type_name: &str, arguments: &Value) -> Result<Value, String>;
}

type ProviderOf = dyn Fn(&Plan, ChangeId) -> Option<Arc<dyn ConfiguredProvider>> + Send + Sync;

/// Finds a change's provider, where that is certain.
#[derive(Clone)]
pub struct Providers(pub Arc<ProviderOf>);

#[derive(Clone)]
pub enum FactReply {
    /// Null if there is no such object.
    Known(Value),
    /// There are none at all for this service, so the run goes on without its facts.
    NoCredentials(&'static str),
    Failed(String),
}

pub trait FactSource: Send + Sync {
    fn names(&self) -> &[&'static str];

    /// Answers every request. It gets many at once, so that it can batch them.
    fn fetch(&self, requests: Vec<FactRequest>) -> Vec<(FactKey, FactReply)>;

    /// What a later run needs of a provider's settings to make the same lookup. It holds no credentials.
    fn settings_to_save(&self, provider: &ProviderSettings) -> Value;

    /// The live count in one of its facts. An apply stops if that has grown since the plan.
    fn count_in(&self, fact: &Value) -> Option<i64>;
}
