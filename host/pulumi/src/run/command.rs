//! Finds Pulumi's subcommand as the engine does, and knows which commands can change real objects.

/// The commands that run behind the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Preview,
    Up,
    Destroy,
    Refresh,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    /// With the position of the subcommand among the words.
    Proxied(Subcommand, usize),
    Harmless,
    /// It may change real objects and has no preview to judge, or we do not know it. This is its name.
    Unjudged(String),
}

/// These change at most a state, local files or the settings of Pulumi Cloud, apart from their entries in `EXCEPTIONS`.
const HARMLESS: &str = "__complete __completeNoDesc about cancel completion config console convert convert-trace \
    deployment env events gen-completion gen-markdown generate-cli-spec help import insights install login logout logs \
    new org package plugin policy project replay-events schema stack state template version view-trace whoami";

/// These deploy, now or on a schedule, change cloud credentials, or run any program.
const EXCEPTIONS: [&str; 7] =
    ["deployment run", "env rotate", "env run", "env schedule", "env setup", "plugin run", "stack schedule"];
/// The last words that only look at what an exception has made.
const READING: [&str; 4] = ["get", "history", "list", "ls"];

/// Before the subcommand, the engine gives the next word to every other flag as its value.
const GLOBAL_SWITCHES: [&str; 8] = [
    "--disable-integrity-checking",
    "--emoji",
    "--fully-qualify-stack-names",
    "--logflow",
    "--logtostderr",
    "--non-interactive",
    "-Q",
    "-e",
];

fn takes_the_next_word(word: &str) -> bool {
    let is_one_flag = word.starts_with("--") || (word.starts_with('-') && word.len() == 2);
    is_one_flag && !word.contains('=') && !GLOBAL_SWITCHES.contains(&word)
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-')
}

fn is_help(word: &str) -> bool {
    matches!(word, "--help" | "-h")
}

/// The position of the word that the engine looks up as a command.
fn find_name(words: &[String]) -> Option<usize> {
    let mut at = 0;
    loop {
        match words.get(at).filter(|word| *word != "--")? {
            word if is_name(word) => return Some(at),
            word => at += 1 + usize::from(takes_the_next_word(word)),
        }
    }
}

impl Command {
    pub fn of(words: &[String]) -> Self {
        let Some(at) = find_name(words) else {
            // A later engine may have a switch that we lack, and take the word after it for the command.
            let swallowed = words.iter().find(|word| is_name(word)).filter(|_| !is_help(&words[0]));
            return swallowed.map_or(Self::Harmless, |word| Self::Unjudged(word.clone()));
        };
        let (name, rest) = (words[at].as_str(), &words[at + 1..]);
        match name {
            "preview" | "pre" => Self::Proxied(Subcommand::Preview, at),
            "up" | "update" => Self::Proxied(Subcommand::Up, at),
            "destroy" | "down" | "dn" => Self::Proxied(Subcommand::Destroy, at),
            "refresh" => Self::Proxied(Subcommand::Refresh, at),
            _ if matches!(rest, [only] if is_help(only)) => Self::Harmless,
            _ if HARMLESS.split(' ').any(|harmless| harmless == name) => {
                let others = [&words[..at], rest].concat();
                exception(name, &others).map_or(Self::Harmless, |name| Self::Unjudged(name.to_owned()))
            }
            _ => Self::Unjudged(name.to_owned()),
        }
    }
}

/// We do not know the flags of these commands, so a word after a flag may be its value or the next subcommand.
fn exception(parent: &str, words: &[String]) -> Option<&'static str> {
    for (at, word) in words.iter().enumerate().filter(|(_, word)| is_name(word)) {
        if let Some(found) = EXCEPTIONS.into_iter().find(|name| name.split_once(' ') == Some((parent, word))) {
            let is_harmless = match &words[at + 1..] {
                [only] if is_help(only) => true,
                [next, ..] => word == "schedule" && READING.contains(&next.as_str()),
                [] => false,
            };
            return Some(found).filter(|_| !is_harmless);
        }
        if at == 0 || !takes_the_next_word(&words[at - 1]) {
            break;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Command {
        Command::of(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn the_subcommand_is_the_one_that_the_engine_finds() {
        for (line, at) in [
            (" destroy", 1),
            ("- dn", 1),
            ("-C stack down", 2),
            ("--non-interactive -Q destroy", 2),
            ("--yes version destroy", 2),
            ("-ys destroy dev", 1),
            ("--help --help=false destroy", 2),
        ] {
            assert_eq!(of(line), Command::Proxied(Subcommand::Destroy, at), "{line}");
        }
    }

    #[test]
    fn only_known_commands_are_harmless() {
        for line in [
            "",
            "--version",
            "--help up",
            "stack select up",
            "stack select schedule",
            "stack schedule ls",
            "-s up config",
            "--non-interactive help up",
            "watch --help",
            "deployment run -h",
            "plugin install resource run",
        ] {
            assert_eq!(of(line), Command::Harmless, "{line}");
        }
        for (line, name) in [
            ("watch", "watch"),
            ("do aws:s3:Bucket delete b", "do"),
            ("tomorrow", "tomorrow"),
            ("--new-switch up", "up"),
            ("deployment  -s dev run destroy", "deployment run"),
            ("-C here env --new-switch run prod -- ls --help", "env run"),
            ("stack schedule create", "stack schedule"),
        ] {
            assert_eq!(of(line), Command::Unjudged(name.to_owned()), "{line}");
        }
    }
}
