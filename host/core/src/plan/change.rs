//! One resource of a plan, as the engine planned it.

use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Drift, Noted};
use crate::path::Path;
use crate::steer::View;
use crate::type_name::TypeName;
use crate::value::{Text, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    NoOp,
    Create,
    Update,
    Replace,
    Delete,
    Forget,
    Read,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoOp => "no-op",
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Forget => "forget",
            Self::Read => "read",
        }
    }

    /// Whether there is an old object and a new one.
    pub fn has_both_sides(self) -> bool {
        matches!(self, Self::NoOp | Self::Update | Self::Replace)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What kind of thing an entry is. Policies judge managed resources and actions, and may look at the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Managed,
    Data,
    Provider,
    Component,
    /// One invocation of a provider's action. The contract has no action of its own for that, so it is a create.
    Action,
    #[serde(skip)]
    Plan,
}

impl Role {
    pub fn is_judged(self) -> bool {
        matches!(self, Self::Managed | Self::Action)
    }
}

/// Why a provider's action is invoked.
#[derive(Clone, Debug, Serialize)]
pub struct Trigger {
    /// The action's address, as the engine spells it.
    pub action: String,
    /// `invoke` for the command line, or else an event of `action_trigger`, such as `after_create`.
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReplaceOrder {
    DeleteFirst,
    CreateFirst,
}

/// The attributes of a change, other than its action and its values.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ChangeMetadata {
    #[serde(skip)]
    pub role: Role,
    /// A short name that address patterns match too.
    #[serde(skip)]
    pub name: Option<String>,
    /// The old object's id, where the engine has one apart from the attributes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Tells an object that an earlier replacement left behind from the current one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deposed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// The id under which Pulumi imports it. Its preview shows nothing else of the real object.
    #[serde(skip)]
    pub import_id: Option<String>,
    /// The old object's parent, its parent and so on, if it or any of them has moved. Its address may not have
    /// changed, since a URN has only the types of its ancestors.
    #[serde(skip)]
    pub former_ancestors: Option<Vec<String>>,
    /// The address that a move has pushed it out of, on its way to being destroyed.
    #[serde(skip)]
    pub made_room_at: Option<String>,
    /// The provider configuration that the engine planned it with, where the run knows that.
    #[serde(skip)]
    pub provider_key: Option<String>,
    /// The old object's type, where an alias gives it another.
    #[serde(skip)]
    pub former_type: Option<Arc<TypeName>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace_order: Option<ReplaceOrder>,
    /// A cause of the replacement that is no path, such as a taint. No steering removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace_cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Box<Trigger>>,
    /// The deposed object that this replacement has for its old one, since the address has no current object.
    #[serde(skip)]
    pub replaces_deposed: Option<String>,
    /// The old object may be what a failed create left, or be gone already, so its values prove nothing.
    #[serde(skip)]
    pub old_is_unsound: bool,
    /// The engine itself will keep the old object of this replacement.
    #[serde(skip)]
    pub retained: bool,
    /// Why the real run may do something else.
    #[serde(skip)]
    pub uncertain: Option<String>,
    /// The file and line of the code that declares the resource, where the engine says.
    #[serde(skip)]
    pub source: Option<(String, u32)>,
    /// The paths of the user's own `ignoreChanges`, where the engine says.
    #[serde(skip)]
    pub ignore_changes: Vec<String>,
    /// The attributes to which the code gives an unknown, where a saved plan says.
    #[serde(skip)]
    pub unknown_inputs: Vec<String>,
    /// The provider has tried this change and failed. Policies are asked only for advice.
    #[serde(skip)]
    pub failed: bool,
    #[serde(skip)]
    pub noted: Option<Arc<Noted>>,
}

/// The values of a change. A side without an object is null.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub before: Value,
    pub after: Value,
    pub replace_paths: Vec<Path>,
    /// The old object's identity, by its provider's identity schema.
    pub identity: Value,
    /// Differences that the engine reports and the values do not show.
    pub opaque: Vec<Path>,
    /// The attributes that differ in the provider's eyes, where it says so.
    pub reported: Option<Vec<Text>>,
    /// A secret in each place that the engine marks, also where the value is unknown or null so far.
    pub later_secrets: Value,
    /// The attributes of a new object that are unknown lists or sets.
    pub unknown_lists: Vec<Text>,
    /// `after` is what an apply will send, and not what the engine shows.
    pub is_amended: bool,
    /// Why the values could not be read.
    pub unreadable: Option<String>,
}

impl Body {
    /// Of an entry that has the same object on both sides.
    pub fn unchanged(object: Value) -> Self {
        Self { before: object.clone(), after: object, ..Self::default() }
    }
}

type ReadBody = Box<dyn FnOnce() -> Body + Send>;

pub struct Change {
    pub address: String,
    pub type_name: Arc<TypeName>,
    pub action: Action,
    pub metadata: ChangeMetadata,
    body: LazyLock<Body, ReadBody>,
    pub(super) view: OnceLock<Arc<View>>,
    pub(super) last_applied: OnceLock<Option<Value>>,
    pub(super) drift: OnceLock<Option<Drift>>,
}

impl Change {
    /// `read_body` runs only if someone looks at the values; most of a large plan is never parsed.
    pub fn new(
        address: String,
        type_name: Arc<TypeName>,
        action: Action,
        metadata: ChangeMetadata,
        read_body: impl FnOnce() -> Body + Send + 'static,
    ) -> Self {
        let (view, last_applied, drift) = Default::default();
        Self {
            address,
            type_name,
            action,
            metadata,
            body: LazyLock::new(Box::new(read_body)),
            view,
            last_applied,
            drift,
        }
    }

    /// The address that the user knows it by, and so the one that policies see.
    pub fn known_address(&self) -> &str {
        self.metadata.made_room_at.as_deref().unwrap_or(&self.address)
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    /// Whether it is a replacement that deletes its old object before it creates the new one.
    pub fn deletes_first(&self) -> bool {
        self.action == Action::Replace && self.metadata.replace_order != Some(ReplaceOrder::CreateFirst)
    }

    /// Why the values could not be read, if someone has tried.
    pub fn unreadable(&self) -> Option<&str> {
        LazyLock::get(&self.body)?.unreadable.as_deref()
    }
}
