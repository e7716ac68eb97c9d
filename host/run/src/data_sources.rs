//! What the reading of data sources has in common on both engines.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use diffwarden_core::suggest;
use diffwarden_core::value::Value;
use diffwarden_support::sync::lock;
use foldhash::HashMap;
use tokio::runtime::Handle;

const TIMEOUT: Duration = Duration::from_secs(30);

pub type Answer = Result<Value, String>;
type Question = (String, Value);

/// The reads through one configured provider.
pub struct Reads {
    runtime: Handle,
    answers: Mutex<HashMap<Question, Arc<OnceLock<Answer>>>>,
}

impl Reads {
    pub fn on_this_runtime() -> Self {
        Self { runtime: Handle::current(), answers: Mutex::default() }
    }

    pub fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Blocks until the first read of this question is answered.
    pub fn once(&self, type_name: &str, arguments: &Value, read: impl Future<Output = Answer>) -> Answer {
        let slot = lock(&self.answers).entry((type_name.to_owned(), arguments.clone())).or_default().clone();
        let late = |_| Err(format!("the provider did not answer within {} seconds", TIMEOUT.as_secs()));
        slot.get_or_init(|| self.wait_for(async { tokio::time::timeout(TIMEOUT, read).await }).unwrap_or_else(late))
            .clone()
    }
}

/// A provider has too many to list.
pub fn no_such_type<S: AsRef<str>>(type_name: &str, others: impl IntoIterator<Item = S>) -> String {
    let hint = suggest::nearest(type_name, others).map(|name| format!(". Did you mean `{}`?", name.as_ref()));
    format!("the resource's provider has no such data source{}", hint.unwrap_or_default())
}

pub fn no_such_argument<S: AsRef<str>>(name: &str, others: impl IntoIterator<Item = S>) -> String {
    format!("it takes no argument `{name}`. {}", suggest::remedy(name, others))
}

pub fn missing_argument(name: &str) -> String {
    format!("it needs the argument `{name}`")
}

pub const NOT_A_MAP: &str = "its arguments must be a map";
