//! The one error type: where, what, and what to do about it.

use std::fmt;

use serde::Serialize;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The file or the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    pub cause: String,
    pub remedy: String,
}

impl Failure {
    pub fn new(cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self { place: None, cause: cause.to_string(), remedy: remedy.to_string() }
    }

    /// Names the place, outside any place that is already named.
    pub fn at(self, place: impl fmt::Display) -> Self {
        let place = self.place.map_or_else(|| place.to_string(), |inner| format!("{place}: {inner}"));
        Self { place: Some(place), ..self }
    }

    /// The place and the cause.
    pub fn headline(&self) -> String {
        self.place.as_ref().map_or_else(|| self.cause.clone(), |place| format!("{place}: {}", self.cause))
    }
}

/// `Failure::at`, for a result that may be a failure.
pub trait At {
    fn at(self, place: impl fmt::Display) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, place: impl fmt::Display) -> Self {
        self.map_err(|failure| failure.at(place))
    }
}

/// A message of serde's, without Rust's names for numbers.
pub fn in_plain_words(message: &str) -> String {
    ["u32", "u64", "i64", "usize"].iter().fold(message.to_owned(), |message, name| {
        message.replace(&format!("expected {name}"), "expected a whole number")
    })
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.headline(), self.remedy)
    }
}
