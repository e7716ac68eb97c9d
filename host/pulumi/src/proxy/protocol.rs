//! The methods and field numbers of Pulumi's provider protocol, and of the shims' calls to us.

pub mod check {
    pub const URN: u64 = 1;
    pub const OLD_INPUTS: u64 = 2;
    pub const NEWS: u64 = 3;
    pub const OLD_OUTPUTS: u64 = 9;
    /// Of the reply.
    pub const INPUTS: u64 = 1;
    pub const FAILURES: u64 = 2;
}

/// The fields of a Diff or an Update that we edit.
pub struct Comparison {
    pub ignore_changes: u64,
    pub old_inputs: u64,
}

pub const DIFF: Comparison = Comparison { ignore_changes: 5, old_inputs: 6 };
pub const UPDATE: Comparison = Comparison { ignore_changes: 6, old_inputs: 8 };

/// The fields that Diff, Read, Update and Delete share.
pub const ID: u64 = 1;
pub const URN: u64 = 2;
pub const OUTPUTS: u64 = 3;
pub const NEWS: u64 = 4;

pub mod read {
    pub const OLD_INPUTS: u64 = 4;
    pub const NAME_AND_TYPE: [u64; 2] = [5, 6];
    /// Of the reply.
    pub const OUTPUTS: u64 = 2;
    pub const INPUTS: u64 = 3;
}

pub const CREATE_URN: u64 = 1;
pub const CREATE_INPUTS: u64 = 2;
pub const CREATE_IS_PREVIEW: u64 = 4;
pub const UPDATE_IS_PREVIEW: u64 = 7;
pub const DELETE_OLD_INPUTS: u64 = 5;
pub const DIFF_NAME_AND_TYPE: [u64; 2] = [7, 8];

/// Of the replies.
pub const CREATE_OUTPUTS: u64 = 2;
pub const UPDATE_OUTPUTS: u64 = 1;
pub const PLUGIN_VERSION: u64 = 1;

/// The calls that we make ourselves.
pub mod method {
    pub const READ: &str = "/pulumirpc.ResourceProvider/Read";
    pub const DIFF: &str = "/pulumirpc.ResourceProvider/Diff";
    pub const PLUGIN_INFO: &str = "/pulumirpc.ResourceProvider/GetPluginInfo";
    pub const SCHEMA: &str = "/pulumirpc.ResourceProvider/GetSchema";
    pub const INVOKE: &str = "/pulumirpc.ResourceProvider/Invoke";
    pub const PARAMETERIZE: &str = "/pulumirpc.ResourceProvider/Parameterize";
    pub const CONFIGURE: &str = "/pulumirpc.ResourceProvider/Configure";
}

pub const CONFIGURE_SETTINGS: u64 = 2;
/// Of the reply to Configure.
pub const ACCEPTS_SECRETS: u64 = 1;
pub const ACCEPTS_RESOURCES: u64 = 3;

pub mod schema {
    /// Of the reply to Parameterize, and of the request that names the package which that made.
    pub const MADE_NAME_AND_VERSION: [u64; 2] = [1, 2];
    pub const NAME_AND_VERSION: [u64; 2] = [2, 3];
    pub const TEXT: u64 = 1;
}

pub mod invoke {
    pub const TOKEN: u64 = 1;
    pub const ARGUMENTS: u64 = 2;
    /// Of the reply.
    pub const RESULT: u64 = 1;
    pub const FAILURES: u64 = 2;
    /// Of a failure.
    pub const REASON: u64 = 2;
}

pub mod diff_reply {
    pub const REPLACES: u64 = 1;
    pub const DELETE_BEFORE_REPLACE: u64 = 3;
    pub const CHANGES: u64 = 4;
    pub const DIFFS: u64 = 5;
    pub const DETAILS: u64 = 6;

    pub const UNKNOWN: u64 = 0;
    pub const NONE: u64 = 1;
    pub const SOME: u64 = 2;

    /// Of an entry of `DETAILS`. The odd kinds replace.
    pub const KIND: u64 = 1;
    pub const KINDS: [&str; 6] = ["add", "add-replace", "delete", "delete-replace", "update", "update-replace"];
}

/// Our answer to a shim that asks whether a change may go ahead.
pub mod permit {
    /// The request to send to the provider. Without one, the shim answers with an empty success.
    pub const REQUEST: u64 = 1;
    /// For the engine to show under the resource.
    pub const NOTE: u64 = 2;
    /// The reply to a call that sets the provider up, if the provider is not to get it.
    pub const REPLY: u64 = 3;
}

/// Tells us which provider process a shim's call is for.
pub const PORT_HEADER: &str = "diffwarden-provider-port";
/// A shim's report of a Delete that failed.
pub const DELETE_FAILED: &str = "/diffwarden.Shim/DeleteFailed";
/// A shim's reports of a Create and an Update that succeeded. We answer with the reply that the engine is to get.
pub const CREATED: &str = "/diffwarden.Shim/Created";
pub const UPDATED: &str = "/diffwarden.Shim/Updated";

/// A shim's report of its provider's reply to Configure.
pub const CONFIGURED: &str = "/diffwarden.Shim/Configured";

/// A shim's first call, which says how it started its provider.
pub const STARTED: &str = "/diffwarden.Shim/Started";

pub mod started {
    /// The plugin, and its arguments up to the engine's address.
    pub const WORDS: u64 = 1;
    pub const FOLDER: u64 = 2;
    pub const VARIABLE_NAMES: u64 = 3;
    pub const VARIABLE_VALUES: u64 = 4;
}

pub mod report {
    /// As the engine made it, and as the provider got it.
    pub const REQUEST: u64 = 1;
    pub const SENT: u64 = 2;
    pub const REPLY: u64 = 3;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// It names the provider's own URN, or its package.
    Setup,
    Check,
    Diff,
    Read,
    Create,
    Update,
    Delete,
    /// Handshake is one of these: a success of our own would make the engine assume support for previews.
    Other,
}

impl Method {
    pub fn of(path: &str) -> Self {
        match path.strip_prefix("/pulumirpc.ResourceProvider/") {
            Some("CheckConfig" | "CheckConfig2" | "DiffConfig" | "Configure" | "Parameterize") => Self::Setup,
            Some("Check") => Self::Check,
            Some("Diff") => Self::Diff,
            Some("Read") => Self::Read,
            Some("Create") => Self::Create,
            Some("Update") => Self::Update,
            Some("Delete") => Self::Delete,
            _ => Self::Other,
        }
    }
}

/// A provider's URN is in another field of each call that sets it up.
pub fn provider_urns(request: &diffwarden_grpc::Message) -> impl Iterator<Item = String> {
    (1..=12).flat_map(|number| request.texts(number)).filter(|text| text.starts_with("urn:pulumi:"))
}
