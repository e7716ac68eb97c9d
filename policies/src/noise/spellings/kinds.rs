//! The kinds of value that have more than one spelling.

use diffwarden_sdk::{Change, Value};

use super::{containers, defaults, derived, documents, identifiers, measures};
use crate::noise::conditions::sides;

/// What a text means.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Meaning {
    pub core: String,
    /// What a long form adds and a short form leaves out, such as an ARN's account. Two long forms must agree on it.
    pub scope: Option<String>,
}

impl Meaning {
    fn agrees_with(&self, other: &Self) -> bool {
        self.core == other.core && (self.scope == other.scope || self.scope.is_none() || other.scope.is_none())
    }
}

pub struct Kind {
    pub name: &'static str,
    /// Completes "both are ...".
    both_are: &'static str,
    /// The setting that completes it.
    pub argument: Option<&'static str>,
    pub hold: Hold,
    test: Test,
}

/// Whether an update that happens anyway is sent the old spelling. One that would force a replacement always is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Always,
    /// The old spelling is the provider's reading, which not every service accepts. Only a user's rule sends it.
    ByRule,
    /// The old value would be wrong in an update.
    OnlyAlone,
}

/// A reader gives None for a text that it does not fully understand.
enum Test {
    Canonical(fn(&str) -> Option<String>),
    InContext(fn(&Change, &str) -> Option<Meaning>),
    Whole(fn(&Value, &Value) -> bool),
    /// It gets the place, the argument and the two values.
    WholeWith(fn(&str, &Value, [&Value; 2]) -> bool),
    /// It gets the place and the argument.
    AtPlace(fn(&Change, &str, &Value) -> bool),
}

const fn kind(name: &'static str, both_are: &'static str, test: Test) -> Kind {
    Kind { name, both_are, argument: None, hold: Hold::Always, test }
}

impl Kind {
    const fn with(self, argument: &'static str) -> Self {
        Self { argument: Some(argument), ..self }
    }

    const fn held(self, hold: Hold) -> Self {
        Self { hold, ..self }
    }

    fn reads_text(&self) -> bool {
        matches!(self.test, Canonical(_) | InContext(_))
    }
}

use Test::{AtPlace, Canonical, InContext, Whole, WholeWith};

pub static KINDS: [Kind; 32] = [
    kind("json", "the same JSON document, apart from whitespace and the order of keys", Canonical(documents::json)),
    kind(
        "event-pattern",
        "the same event pattern, apart from whitespace and the order of keys",
        Canonical(documents::event_pattern),
    ),
    kind(
        "iam-policy",
        "the same IAM statements: IAM disregards their order, one value against a list of one, the case of an action, \
         and an account's id against its root ARN",
        Canonical(documents::iam_policy),
    ),
    kind(
        "ecs-containers",
        "the same containers, once ECS has filled in its defaults and ordered the containers and their variables",
        InContext(containers::definitions),
    ),
    kind("set", "the same elements, and their order has no meaning here", Whole(same_elements)),
    kind("empty-list", "no items: here an empty list and none are the same", Whole(defaults::both_no_items)),
    kind("empty-map", "no entries: here an empty map and none are the same", Whole(defaults::both_no_entries)),
    kind(
        "unreported-list",
        "no items: the provider reads an empty list back as null",
        Whole(defaults::empty_list_read_as_null),
    ),
    kind("empty-text", "no text: here an empty text and none are the same", Whole(defaults::both_no_text))
        .held(Hold::ByRule),
    kind(
        "blank-block",
        "no settings: here a blank block and none are the same",
        Whole(defaults::is_blank_block_or_none),
    )
    .held(Hold::ByRule),
    kind("default", "the same, since unset means", WholeWith(defaults::same_but_for)).with("value").held(Hold::ByRule),
    kind("filled-default", "the same, since the service fills in", WholeWith(defaults::is_filled_in))
        .with("value")
        .held(Hold::ByRule),
    kind(
        "unreported-default",
        "the same, since the service does not report its default of",
        WholeWith(defaults::is_unreported),
    )
    .with("value")
    .held(Hold::OnlyAlone),
    kind("local-path", "the same file, by its name and its unchanged", AtPlace(derived::is_same_file))
        .with("hash")
        .held(Hold::OnlyAlone),
    kind("computed", "outputs, and nothing that the code gives has changed", AtPlace(derived::is_only_computed))
        .held(Hold::OnlyAlone),
    kind("path-tail", "the same resource, by its name or its whole path", InContext(identifiers::path_tail)),
    kind("any-case", "the same text, and case has no meaning here", Canonical(|text| Some(text.to_ascii_lowercase()))),
    kind("azure-id", "the same Azure resource id, in which case has no meaning", Canonical(identifiers::azure_id)),
    kind("azure-location", "the same Azure location", Canonical(identifiers::azure_location)),
    kind(
        "google-link",
        "the same Compute Engine resource, by its URL or its path",
        Canonical(identifiers::google_link),
    ),
    kind("kms-key", "the same KMS key, by its ARN or its id", InContext(identifiers::kms_key)),
    kind("kms-alias", "the same KMS key: an alias in this plan points to it", InContext(identifiers::kms_alias)),
    kind("aws-account", "the same AWS account, by its id or its root ARN", InContext(identifiers::aws_account)),
    kind("host-name", "the same host name, apart from case and the final dot", Canonical(identifiers::host_name)),
    kind("ip-address", "the same IP address or range", Canonical(identifiers::ip_address)),
    kind("ip-protocol", "the same IP protocol", Canonical(|text| Some(crate::noise::ip_protocol(text)))),
    kind("pem", "the same PEM blocks, apart from line breaks", Canonical(documents::pem)),
    kind("quantity", "the same Kubernetes quantity, in exact arithmetic", Canonical(measures::quantity)),
    kind("duration", "the same duration", Canonical(measures::go_duration)),
    kind("iso-duration", "the same ISO 8601 duration", Canonical(measures::iso_duration)),
    kind("timestamp", "the same instant", Canonical(measures::timestamp)),
    kind("date", "the same instant: a date is its midnight in UTC", Canonical(measures::date)),
];

/// A kind, for one value or for each element of a list.
pub struct Spelling {
    pub kind: &'static Kind,
    is_unordered: bool,
    pub argument: Value,
}

impl Spelling {
    /// Reads `KIND` or `set of KIND`.
    pub fn named(name: &str) -> Option<Self> {
        let element = name.strip_prefix("set of ");
        let kind = KINDS.iter().find(|kind| kind.name == element.unwrap_or(name))?;
        (element.is_none() || kind.reads_text()).then_some(Self {
            kind,
            is_unordered: element.is_some(),
            argument: Value::Absent,
        })
    }

    /// Why the two values at a place are the same, if they are.
    pub fn reason(&self, change: &Change, place: &str) -> Option<String> {
        let [old, new] = sides(change, place);
        self.same(change, place, &old, &new).then(|| self.describe(&old, &new))
    }

    /// Whether a value can be of this kind at all.
    pub fn may_read(&self, change: &Change, value: &Value) -> bool {
        let items = if let Value::List(items) = value { items.as_slice() } else { std::slice::from_ref(value) };
        !self.kind.reads_text() || !value.is_visible() || items.iter().all(|item| self.meaning(change, item).is_some())
    }

    fn same(&self, change: &Change, place: &str, old: &Value, new: &Value) -> bool {
        match (&self.kind.test, old, new) {
            (AtPlace(same), ..) => same(change, place, &self.argument),
            _ if !old.is_visible() || !new.is_visible() => false,
            // Values that are equal and differ for the engine are explained only by having nothing in them.
            (Whole(same), ..) => (old != new || old.is_empty()) && same(old, new),
            _ if old == new => false,
            (WholeWith(same), ..) => same(place, &self.argument, [old, new]),
            (_, Value::List(old), Value::List(new)) => old.len() == new.len() && self.same_lists(change, old, new),
            _ => self.same_lists(change, std::slice::from_ref(old), std::slice::from_ref(new)),
        }
    }

    fn same_lists(&self, change: &Change, old: &[Value], new: &[Value]) -> bool {
        let read = |list: &[Value]| {
            let mut meanings = list.iter().map(|item| self.meaning(change, item)).collect::<Option<Vec<_>>>()?;
            if self.is_unordered {
                meanings.sort_unstable();
            }
            Some(meanings)
        };
        let agree = |old: Vec<Meaning>| Some(old.iter().zip(&read(new)?).all(|(old, new)| old.agrees_with(new)));
        read(old).and_then(agree).unwrap_or(false)
    }

    fn meaning(&self, change: &Change, value: &Value) -> Option<Meaning> {
        let text = crate::noise::text(value)?;
        match self.kind.test {
            Canonical(read) => Some(Meaning { core: read(text)?, scope: None }),
            InContext(read) => read(change, text),
            Whole(_) | WholeWith(_) | AtPlace(_) => None,
        }
    }

    fn describe(&self, old: &Value, new: &Value) -> String {
        const LONGEST_QUOTED: usize = 40;
        let is_short = |side: &Value| crate::noise::text(side).is_some_and(|text| text.len() <= LONGEST_QUOTED);
        let argument = self.kind.argument.map(|_| format!(" {}", self.argument)).unwrap_or_default();
        let what = format!("{}{argument}", self.kind.both_are);
        match old {
            _ if is_short(old) && is_short(new) => format!("{old} and {new} are {what}"),
            Value::List(_) if self.kind.reads_text() => {
                let order = if self.is_unordered { "in any order" } else { "in order" };
                format!("the elements pair up {order}, and each pair is {what}")
            }
            _ => format!("both values are {what}"),
        }
    }
}

fn same_elements(old: &Value, new: &Value) -> bool {
    let sorted = |list: &Value| {
        let Value::List(items) = list else { return None };
        let mut elements: Vec<String> = items.iter().map(Value::to_json).collect::<Option<_>>()?;
        elements.sort_unstable();
        Some(elements)
    };
    sorted(old).is_some_and(|old| Some(old) == sorted(new))
}
