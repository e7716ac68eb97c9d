//! Live facts: looked up only when a policy asks, each once, many at a time.
//!
//! A policy that asks for a new fact is told that it is pending. Once every change has had its turn,
//! the pending facts are fetched together and those changes are judged again.

mod aws;
mod aws_access;
mod recheck;
mod recording;
mod throttling;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use diffwarden_core::inquiry::{Fact, Facts};
use diffwarden_core::plan::{ChangeId, Plan};
use diffwarden_core::value::Value;
use foldhash::HashMap;

pub use aws_access::AwsSettings;
pub use recheck::UsedFact;

use self::aws::{Aws, Lookup};
use crate::failure::Result;
use crate::sync::lock;

/// A fact's name and arguments.
type Question = (String, Value);

#[derive(Clone)]
enum Reply {
    Known(Value),
    NoCredentials,
    Failed(String),
}

enum Source {
    Offline,
    /// The file's name, and what it holds.
    Recording(String, HashMap<Question, Value>),
    Live(Box<Aws>),
}

pub struct FactBroker {
    source: Source,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    replies: HashMap<Question, Reply>,
    pending: HashMap<Question, Lookup>,
    /// The addresses that asked each question.
    askers: HashMap<Question, BTreeSet<String>>,
}

impl FactBroker {
    pub fn offline() -> Self {
        Self { source: Source::Offline, ledger: Mutex::default() }
    }

    pub fn replaying(path: &Path) -> Result<Self> {
        Ok(Self {
            source: Source::Recording(path.display().to_string(), recording::read(path)?),
            ledger: Mutex::default(),
        })
    }

    pub fn live(settings: AwsSettings) -> Self {
        Self { source: Source::Live(Box::new(Aws::new(settings))), ledger: Mutex::default() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// Fetches every pending fact.
    pub fn fetch_pending(&self) {
        // The lock is held throughout, so that a judgement on another thread waits for these replies.
        let mut ledger = self.ledger();
        if let Source::Live(aws) = &self.source {
            let pending = ledger.pending.drain().collect();
            ledger.replies.extend(aws.fetch(pending));
        }
    }

    pub fn warning(&self) -> Option<String> {
        let lacked_credentials = self.ledger().replies.values().any(|reply| matches!(reply, Reply::NoCredentials));
        lacked_credentials.then(|| "no AWS credentials were found, so policies used the plan's own values. Pass --offline if that is meant.".to_owned())
    }

    /// Writes the facts that were used, for `--facts` to replay.
    pub fn record(&self, path: &Path) -> Result<()> {
        let ledger = self.ledger();
        let known = ledger.replies.iter().filter_map(|(question, reply)| {
            if let Reply::Known(value) = reply { Some((question, value)) } else { None }
        });
        recording::write(path, known)
    }
}

impl Facts for FactBroker {
    fn get(&self, name: &str, arguments: &Value, plan: &Plan, asker: ChangeId) -> std::result::Result<Fact, String> {
        aws::check_name(name)?;
        let question = (name.to_owned(), arguments.clone());
        if !matches!(self.source, Source::Offline) {
            self.ledger().askers.entry(question.clone()).or_default().insert(plan[asker].address.clone());
        }
        let aws = match &self.source {
            Source::Offline => return Ok(Fact::Offline),
            Source::Recording(file, facts) => {
                let missing =
                    || format!("{file} has no fact {name} for {arguments}. Record the facts again with --record-facts");
                let value = facts.get(&question).ok_or_else(missing)?;
                self.ledger().replies.insert(question, Reply::Known(value.clone()));
                return Ok(Fact::Known(value.clone()));
            }
            Source::Live(aws) => aws,
        };
        let mut ledger = self.ledger();
        match ledger.replies.get(&question) {
            Some(Reply::Known(value)) => Ok(Fact::Known(value.clone())),
            Some(Reply::NoCredentials) => Ok(Fact::Offline),
            Some(Reply::Failed(message)) => Err(message.clone()),
            None => {
                let provider = plan.provider(asker).map(|provider| &plan[provider].body().after);
                ledger.pending.entry(question).or_insert_with(|| aws.lookup(name, arguments, provider));
                Ok(Fact::Pending)
            }
        }
    }
}
