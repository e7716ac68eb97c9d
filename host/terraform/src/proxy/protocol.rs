//! The field numbers and method names of plugin protocols 5 and 6, which agree on all but some names.

use bytes::Bytes;
use diffwarden_grpc::{Message, Reply};

pub const TYPE_NAME: u64 = 1;

/// Where a message has an object's state, its private data and its identity.
pub type ObjectFields = [u64; 3];

pub mod schema_reply {
    pub const PROVIDER: u64 = 1;
    pub const RESOURCES: u64 = 2;
    pub const DATA_SOURCES: u64 = 3;
    pub const ACTIONS: u64 = 11;
    /// Those three are maps from a type's name to its schema. An action's schema is wrapped once more.
    pub const OF_ACTION: u64 = 1;
}

/// Of the requests that configure a provider, validate and read a data source, and invoke an action.
pub const CONFIG: u64 = 2;
pub const VALIDATION_DIAGNOSTICS: u64 = 1;

pub mod read_request {
    pub const CURRENT_STATE: u64 = 2;
    pub const PRIVATE: u64 = 3;
    pub const PROVIDER_META: u64 = 4;
    pub const IDENTITY: u64 = 6;
    pub const OBJECT: super::ObjectFields = [CURRENT_STATE, PRIVATE, IDENTITY];
}

/// Of a data source too, without private data and identity.
pub mod read_reply {
    pub const NEW_STATE: u64 = 1;
    pub const DIAGNOSTICS: u64 = 2;
    pub const PRIVATE: u64 = 3;
    pub const IDENTITY: u64 = 5;
    pub const OBJECT: super::ObjectFields = [NEW_STATE, PRIVATE, IDENTITY];
}

/// The requests of PlanResourceChange and ApplyResourceChange.
pub mod change_request {
    pub const PRIOR_STATE: u64 = 2;
    /// Proposed in a plan, and planned in an apply.
    pub const NEW_STATE: u64 = 3;
    pub const CONFIG: u64 = 4;
    pub const PRIVATE: u64 = 5;
    pub const PROVIDER_META: u64 = 6;
    /// Of a plan call only.
    pub const PRIOR_IDENTITY: u64 = 8;
    pub const PRIOR_OBJECT: super::ObjectFields = [PRIOR_STATE, PRIVATE, PRIOR_IDENTITY];
    /// Of a plan call since Terraform 1.16: the private data that the last plan of this change gave.
    pub const PLANNED_PRIVATE: u64 = 9;
}

pub mod plan_reply {
    pub const PLANNED_STATE: u64 = 1;
    pub const REQUIRES_REPLACE: u64 = 2;
    pub const PRIVATE: u64 = 3;
    pub const DIAGNOSTICS: u64 = 4;
    pub const LEGACY_TYPE_SYSTEM: u64 = 5;
}

pub mod apply_reply {
    pub const NEW_STATE: u64 = 1;
    pub const PRIVATE: u64 = 2;
    pub const DIAGNOSTICS: u64 = 3;
    pub const LEGACY_TYPE_SYSTEM: u64 = 4;
    pub const IDENTITY: u64 = 5;
    pub const OBJECT: super::ObjectFields = [NEW_STATE, PRIVATE, IDENTITY];
}

const MSGPACK: u64 = 1;
const MSGPACK_NULL: &[u8] = &[0xc0];

const SEVERITY: u64 = 1;
const SUMMARY: u64 = 2;
const DETAIL: u64 = 3;
const ERROR: u64 = 1;
const WARNING: u64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Schema,
    Configure,
    Read,
    ReadDataSource,
    Validate,
    Plan,
    Apply,
    PlanAction,
    Invoke,
    /// The user has interrupted the run.
    Stop,
    /// It names a type, and its answer in one pass will do for the next.
    Repeatable,
    /// The engine's own plumbing, which has no meaning for a provider that it did not start.
    Plumbing,
    Other,
}

impl Method {
    pub fn of(path: &str) -> Self {
        let Some(name) =
            path.strip_prefix("/tfplugin5.Provider/").or_else(|| path.strip_prefix("/tfplugin6.Provider/"))
        else {
            return if path.starts_with("/plugin.") { Self::Plumbing } else { Self::Other };
        };
        match name {
            "GetSchema" | "GetProviderSchema" => Self::Schema,
            "Configure" | "ConfigureProvider" => Self::Configure,
            "ReadResource" => Self::Read,
            "ValidateResourceTypeConfig" | "ValidateResourceConfig" => Self::Validate,
            "PlanResourceChange" => Self::Plan,
            "ApplyResourceChange" => Self::Apply,
            "PlanAction" => Self::PlanAction,
            "InvokeAction" => Self::Invoke,
            "Stop" | "StopProvider" => Self::Stop,
            "ReadDataSource" => Self::ReadDataSource,
            "ImportResourceState"
            | "UpgradeResourceState"
            | "ValidateDataSourceConfig"
            | "ValidateDataResourceConfig" => Self::Repeatable,
            _ => Self::Other,
        }
    }
}

/// The calls that we make ourselves, each with its name in protocol 5 and in protocol 6.
pub mod method {
    pub const SCHEMA: [&str; 2] = ["GetSchema", "GetProviderSchema"];
    pub const READ: [&str; 2] = ["ReadResource"; 2];
    pub const PLAN: [&str; 2] = ["PlanResourceChange"; 2];
    pub const VALIDATE: [&str; 2] = ["ValidateResourceTypeConfig", "ValidateResourceConfig"];
    pub const VALIDATE_DATA_SOURCE: [&str; 2] = ["ValidateDataSourceConfig", "ValidateDataResourceConfig"];
    pub const READ_DATA_SOURCE: [&str; 2] = ["ReadDataSource"; 2];
}

/// The request with which the engine has a resource's configuration validated.
pub fn validation(type_name: String, configuration: Bytes) -> Message {
    const CLIENT_CAPABILITIES: u64 = 3;
    const ALLOWS_WRITE_ONLY: u64 = 2;
    let capabilities = Message::default().with_integer(ALLOWS_WRITE_ONLY, 1).encode();
    Message::default().with(TYPE_NAME, type_name).with(CONFIG, configuration).with(CLIENT_CAPABILITIES, capabilities)
}

/// The msgpack inside a DynamicValue field.
pub fn packed(message: &Message, field: u64) -> Bytes {
    message.message(field).unwrap_or_default().bytes(MSGPACK)
}

pub fn dynamic_value(packed: impl Into<Bytes>) -> Bytes {
    Message::default().with(MSGPACK, packed).encode()
}

pub fn is_null(message: &Message, field: u64) -> bool {
    let value = message.message(field).unwrap_or_default();
    value == Message::default() || value.bytes(MSGPACK) == MSGPACK_NULL
}

pub fn null() -> Bytes {
    dynamic_value(MSGPACK_NULL)
}

pub fn warning(summary: String) -> Bytes {
    Message::default().with_integer(SEVERITY, WARNING).with(SUMMARY, summary).encode()
}

pub fn has_error(reply: &Message, diagnostics: u64) -> bool {
    reply.messages(diagnostics).any(|diagnostic| diagnostic.integer(SEVERITY) == ERROR)
}

/// The reply, or its first error.
pub fn without_errors(reply: &Reply, diagnostics: u64) -> Result<Message, String> {
    let reply = reply.decoded().map_err(|failed| failed.cause())?;
    let error = reply.messages(diagnostics).find(|diagnostic| diagnostic.integer(SEVERITY) == ERROR);
    error.map_or(Ok(reply), |error| {
        Err(format!("{}: {}", error.text(SUMMARY), error.text(DETAIL)).trim_end_matches([':', ' ']).to_owned())
    })
}

fn error(detail: &str) -> Bytes {
    let summary = "diffwarden stopped this step";
    Message::default().with_integer(SEVERITY, ERROR).with(SUMMARY, summary).with(DETAIL, detail.to_owned()).encode()
}

pub fn refuse_plan(detail: &str) -> Reply {
    Reply::success(&Message::default().plus(plan_reply::DIAGNOSTICS, error(detail)))
}

pub fn refuse_read(detail: &str) -> Reply {
    Reply::success(&Message::default().plus(read_reply::DIAGNOSTICS, error(detail)))
}

/// An error with a null makes the engine keep the object exactly as it was. Given the old state back, it would put the
/// new code's sensitive marks in the place of the old ones.
pub fn refuse_apply(detail: &str) -> Reply {
    Reply::success(
        &Message::default().with(apply_reply::NEW_STATE, null()).plus(apply_reply::DIAGNOSTICS, error(detail)),
    )
}

/// The one event of an action that was not invoked.
pub fn refuse_invocation(detail: &str) -> Reply {
    const COMPLETED: u64 = 2;
    const DIAGNOSTICS: u64 = 1;
    Reply::success(&Message::default().with(COMPLETED, Message::default().plus(DIAGNOSTICS, error(detail)).encode()))
}

/// A number that rides in a provider's private data from one call to the next, since calls carry no address.
#[derive(Clone, Copy)]
pub enum Tag {
    /// From the first plan of an existing object to the second, which it gets if it is replaced.
    FirstCall = 1,
    /// From the last plan of a change to its apply.
    Ticket = 2,
}

const TAG_START: &[u8] = b"\0diffwarden\0";

impl Tag {
    pub fn add(self, reply: Message, number: usize) -> Message {
        let tagged =
            [TAG_START, &[self as u8], &(number as u64).to_be_bytes(), &reply.bytes(plan_reply::PRIVATE)].concat();
        reply.with(plan_reply::PRIVATE, tagged)
    }

    /// Any tag at the start of private data, and the rest.
    pub fn split(private: &[u8]) -> (&[u8], &[u8]) {
        let length = if private.starts_with(TAG_START) { TAG_START.len() + 9 } else { 0 };
        private.split_at(length.min(private.len()))
    }

    /// The request without any tag, and the number of a tag of this kind.
    pub fn take(self, request: Message) -> (Message, Option<usize>) {
        let private = request.bytes(change_request::PRIVATE);
        let Some(([kind, number @ ..], original)) =
            private.strip_prefix(TAG_START).and_then(<[u8]>::split_first_chunk::<9>)
        else {
            return (request, None);
        };
        let number = (*kind == self as u8).then_some(u64::from_be_bytes(*number) as usize);
        (request.with(change_request::PRIVATE, private.slice_ref(original)), number)
    }
}
