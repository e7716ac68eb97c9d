//! Finds the subcommand as the engine does, and says whether it can change real objects.

use std::ffi::OsString;
use std::path::PathBuf;

use diffwarden_support::failure::{Failure, Result};

/// They change no real object. Some change the state, which no policy is about. A shell's completion passes the engine's name.
const HARMLESS: [&str; 23] = [
    "console",
    "env",
    "fmt",
    "force-unlock",
    "get",
    "import",
    "init",
    "login",
    "logout",
    "metadata",
    "modules",
    "output",
    "providers",
    "push",
    "query",
    "state",
    "taint",
    "terraform",
    "tofu",
    "untaint",
    "validate",
    "version",
    "workspace",
];
const PROXIED: [&str; 6] = ["apply", "destroy", "graph", "plan", "refresh", "show"];

#[derive(Debug, PartialEq)]
pub enum Route {
    /// The subcommand is the word at this position.
    Proxied(usize),
    /// The engine gets these words.
    PassesThrough(Vec<OsString>),
    /// It may change real objects, and has no plan that we could judge.
    Unjudged(String),
}

/// `from_variables` are the words that the engine puts first in a command line with no subcommand.
pub fn route(words: &[OsString], from_variables: impl FnOnce() -> String) -> Result<Route> {
    let as_given = || Ok(Route::PassesThrough(words.to_vec()));
    if words.iter().any(|word| ["-v", "-version", "--version"].iter().any(|flag| word == flag)) {
        return as_given();
    }
    let mut before_the_end = words.iter().take_while(|word| *word != "--");
    if before_the_end.clone().any(|word| ["-h", "-help", "--help"].iter().any(|flag| word == flag)) {
        // In front, no word from a variable can hide it.
        return Ok(Route::PassesThrough(["-help".into()].into_iter().chain(words.iter().cloned()).collect()));
    }
    let Some(at) = before_the_end.position(|word| is_a_name(word.as_encoded_bytes())) else {
        let more = from_variables().replace(['"', '\'', '\\'], "");
        let name = more.split_whitespace().find(|word| is_a_name(word.as_bytes()));
        return match name.filter(|name| !HARMLESS.contains(name)) {
            Some(_) => Err(Failure::new("the subcommand would come from TF_CLI_ARGS", "Put it on the command line.")),
            None => as_given(),
        };
    };
    match &*words[at].to_string_lossy() {
        name if HARMLESS.contains(&name) => as_given(),
        name if PROXIED.contains(&name) => Ok(Route::Proxied(at)),
        name => Ok(Route::Unjudged(name.to_owned())),
    }
}

/// The engine skips an empty word, as a shell leaves it of `"$FLAGS"`.
fn is_a_name(word: &[u8]) -> bool {
    word.first().is_some_and(|&first| first != b'-')
}

/// The engine looks for `-chdir` only among the flags that come first.
pub fn working_folder(words: &[OsString]) -> PathBuf {
    let first = words.iter().map(|word| word.to_string_lossy()).take_while(|word| word.starts_with('-'));
    first.filter_map(|flag| flag.strip_prefix("-chdir=").map(PathBuf::from)).last().unwrap_or_else(|| ".".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn only_known_harmless_commands_pass_through() {
        let route = |line| route(&words(line), String::new).unwrap();
        for line in ["init", "", "-version", "destroy -v", "workspace select plan", "-- destroy"] {
            assert_eq!(route(line), Route::PassesThrough(words(line)));
        }
        assert_eq!(route("test -h"), Route::PassesThrough(words("-help test -h")));
        assert_eq!([" destroy", "-chdir=a apply -- -help", "destroy --v"].map(route), [1, 1, 0].map(Route::Proxied));
        for name in ["test", "stacks", "Destroy", "yet-to-come"] {
            assert_eq!(route(name), Route::Unjudged(name.to_owned()));
        }
    }

    #[test]
    fn a_variable_cannot_supply_the_subcommand() {
        assert!(route(&[], || "-no-color de\"stroy\"".to_owned()).is_err());
        assert!(route(&[], || "-no-color".to_owned()).is_ok());
    }

    #[test]
    fn chdir_counts_only_in_front() {
        let found = ["-chdir=a plan", " -chdir=a plan", "plan -chdir=a"].map(|line| working_folder(&words(line)));
        assert_eq!(found, ["a", ".", "."].map(PathBuf::from));
    }
}
