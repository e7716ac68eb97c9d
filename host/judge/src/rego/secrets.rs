//! Takes a plan's secrets out of what Rego says, in time that is linear in the secrets and the messages.

use std::ops::Range;

use diffwarden_core::policy_call::{Scrubber, each_part, forms, without};
use diffwarden_core::value::{Secret, Value};
use diffwarden_rego::Program;

pub struct Secrets {
    secret: Scrubber,
    /// Those with a space, at which YAML may break a long line, as `without_gaps` gives them.
    foldable: Scrubber,
    /// The pieces of the policy's own text that happen to hold a secret, such as a sentence with "password" in it.
    public: Scrubber,
}

/// Whether there is a value to give away. The engine withholds some secrets from us too.
pub fn holds_any(secrets: &Value) -> bool {
    secrets.any(&mut |part| matches!(part, Value::Secret(Secret::Known(inner)) if !inner.is_empty()))
}

/// The ways in which OPA prints a text: plainly, as JSON, where Go also escapes HTML, and in YAML's or Go's quotes.
fn spellings(text: &str) -> impl Iterator<Item = String> {
    let [plain, quoted] = forms(text);
    let json = quoted.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    [plain, quoted, json, text.replace('\'', "''"), text.chars().map(as_go_quotes).collect()]
        .into_iter()
        .chain(as_go_float(text))
}

fn as_go_quotes(letter: char) -> String {
    const NAMED: [(char, char); 9] = [
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\n', 'n'),
        ('\r', 'r'),
        ('\t', 't'),
        ('"', '"'),
        ('\\', '\\'),
    ];
    // Rust escapes the same letters as Go, once there is one before them for a combining mark.
    let is_printable = letter == '\'' || format!("a{letter}").escape_debug().count() == 2;
    match (NAMED.iter().find(|(own, _)| *own == letter), u32::from(letter)) {
        (Some((_, name)), _) => format!("\\{name}"),
        _ if is_printable => letter.to_string(),
        (_, code @ ..0x80) => format!("\\x{code:02x}"),
        (_, code @ ..0x1_0000) => format!("\\u{code:04x}"),
        (_, code) => format!("\\U{code:08x}"),
    }
}

/// A number that is no integer goes through a float, which is rounded and may get an exponent.
fn as_go_float(text: &str) -> Vec<String> {
    let Some(number) = text.parse::<f64>().ok().filter(|_| text.contains(['.', 'e', 'E'])) else { return Vec::new() };
    let scientific = format!("{number:e}");
    let with_exponent = scientific
        .split_once('e')
        .and_then(|(digits, power)| Some(format!("{digits}e{:+03}", power.parse::<i32>().ok()?)));
    with_exponent.into_iter().chain((number.fract() != 0.0).then(|| number.to_string())).collect()
}

/// A text without all that a line break may add, also inside quotes, and where each of its bytes was.
fn without_gaps(text: &str) -> (String, Vec<usize>) {
    let (mut joined, mut origins) = (String::new(), Vec::new());
    for (at, letter) in text.char_indices() {
        let is_an_escaped_break = letter == 'n' && text[..at].ends_with('\\');
        if !is_an_escaped_break && !" \n\\".contains(letter) {
            joined.push(letter);
            origins.extend(at..at + letter.len_utf8());
        }
    }
    (joined, origins)
}

/// Whether a letter or two are only a part of a word, or a digit or two of a number. A gap there would give them away.
fn is_inside_a_word(text: &str, place: &Range<usize>) -> bool {
    let bytes = text.as_bytes();
    // A letter after a backslash belongs to an escape.
    let before = place.start.checked_sub(1).filter(|&at| !bytes[at.saturating_sub(9)..at].contains(&b'\\'));
    let neighbours = [before, Some(place.end)].map(|at| bytes.get(at?));
    place.len() <= 2
        && [u8::is_ascii_lowercase, u8::is_ascii_digit].into_iter().any(|is_of_its_kind| {
            bytes[place.clone()].iter().all(is_of_its_kind) && neighbours.into_iter().flatten().any(is_of_its_kind)
        })
}

impl Secrets {
    /// For texts of up to `longest` bytes. A longer secret, such as a certificate, cannot be in one.
    pub fn new(secrets: &Value, program: &Program, longest: usize) -> Self {
        let [mut secret, mut foldable, mut public] = std::array::from_fn(|_| Scrubber::default());
        if longest > 0 && !secrets.is_empty() {
            let mut add = |text: &str| {
                if text.len() <= longest {
                    for form in spellings(text) {
                        if form.contains(' ') {
                            foldable.add(without_gaps(&form).0);
                        }
                        secret.add(form);
                    }
                }
            };
            each_part(secrets, true, &mut add);
            let holding = program.own_texts().filter(|piece| !secret.find(piece).is_empty());
            holding.for_each(|piece| public.add(piece.to_owned()));
        }
        Self { secret, foldable, public }
    }

    /// The places where a secret runs over the end of a line.
    fn find_folded(&self, text: &str) -> Vec<Range<usize>> {
        let has_a_break = |text: &str| text.contains('\n') || text.contains("\\n");
        if !has_a_break(text) {
            return Vec::new();
        }
        let (joined, origins) = without_gaps(text);
        let found = self.foldable.find(&joined).into_iter().filter(|place| !place.is_empty());
        let places = found.map(|place| origins[place.start]..origins[place.end - 1] + 1);
        places.filter(|place| has_a_break(&text[place.clone()])).collect()
    }

    /// A secret stays where it is only a part of one of the `addresses`, or of the policy's own words. Those are
    /// public, and a gap in them would tell what the secret is.
    pub fn scrub(&self, text: &str, addresses: &[Range<usize>]) -> String {
        let mut places = self.secret.find(text);
        places.retain(|place| !is_inside_a_word(text, place));
        places.extend(self.find_folded(text));
        if places.is_empty() {
            return text.to_owned();
        }
        // For each byte, the longest public piece that starts there or is still going on.
        let mut covering = vec![0..0; text.len() + 1];
        for piece in self.public.find(text).into_iter().chain(addresses.iter().cloned()) {
            if piece.end > covering[piece.start].end {
                covering[piece.start] = piece.clone();
            }
        }
        for at in 1..covering.len() {
            if covering[at - 1].end >= covering[at].end {
                covering[at] = covering[at - 1].clone();
            }
        }
        places.retain(|place| covering[place.start].end < place.end || covering[place.start] == *place);
        without(text, places)
    }
}
