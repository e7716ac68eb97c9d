//! Checks JSON 64 bytes at a time.
//!
//! Most of a plan is never looked at, and serde_json needs longer to skip it than we may take in all. Here each
//! kind of byte becomes a bit mask, and the grammar is a few rules about which mask may follow which. The scan only
//! says yes or no: serde_json names the cause of a no, and is the oracle of the fuzzer.

use std::ops::Range;

use wide::u8x64;

use super::outline::Outline;

const BLOCK: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Invalid,
    TooDeep,
}

/// Scans up to the end of the range or of the document. The range must start with an opening bracket.
pub fn scan_piece(text: &[u8], range: Range<usize>, outline: Outline) -> Result<Outline, Fault> {
    let mut scanner = Scanner { text, outline, ..Scanner::default() };
    let (blocks, rest) = text[range.clone()].as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        scanner.block(block, range.start + number * BLOCK)?;
        if scanner.outline.end.is_some() {
            return Ok(scanner.outline);
        }
    }
    if scanner.was_in_text { Err(Fault::Invalid) } else { Ok(scanner.outline) }
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a [u8],
    outline: Outline,
    /// The masks' last bits in the block before.
    was_escape: bool,
    was_in_text: bool,
    was_in_key: bool,
    was_in_word: bool,
    after_open: Successor,
    after_value: Successor,
    after_key: Successor,
    before_key: Successor,
}

/// Moves marks on to the next byte that is no space, across blocks.
#[derive(Default)]
struct Successor(bool);

impl Successor {
    /// Adding a bit to a run of ones carries it to the end of the run.
    fn of(&mut self, marks: u64, spaces: u64) -> u64 {
        let (moved, runs_over) = (marks << 1 | u64::from(self.0)).overflowing_add(spaces);
        self.0 = runs_over | (marks >> 63 == 1);
        moved & !spaces
    }
}

impl Scanner<'_> {
    fn block(&mut self, block: &[u8; BLOCK], offset: usize) -> Result<(), Fault> {
        let bytes = u8x64::from_array(*block);
        let equal = |bytes: u8x64, byte| bytes.simd_eq(u8x64::splat(byte)).to_bitmask();
        let at_most = |byte| bytes.min(u8x64::splat(byte)).simd_eq(bytes).to_bitmask();

        let (escaped, mut wrong) = self.escapes(equal(bytes, b'\\'), offset);
        let quotes = equal(bytes, b'"') & !escaped;
        // From each opening quote up to its closing one.
        let in_text = running_parity(quotes) ^ if self.was_in_text { u64::MAX } else { 0 };
        self.was_in_text = in_text >> 63 == 1;
        let outside = !(in_text | quotes);

        // Square and curly brackets differ in one bit.
        let curled = bytes | u8x64::splat(0x20);
        let (opens, closes) = (equal(curled, b'{') & outside, equal(curled, b'}') & outside);
        let (colons, commas) = (equal(bytes, b':') & outside, equal(bytes, b',') & outside);
        let (spaces, controls) = (at_most(b' ') & outside, at_most(b' ' - 1));
        wrong |= controls & in_text;
        wrong |= those(controls, |at| !matches!(block[at], b'\t' | b'\n' | b'\r'));

        let words = outside & !(opens | closes | colons | commas | spaces);
        let word_starts = words & !(words << 1 | u64::from(self.was_in_word));
        self.was_in_word = words >> 63 == 1;
        wrong |= those(word_starts, |at| !starts_with_scalar(&self.text[offset + at..]));

        // An empty container needs no place on the stack. The document's own does, to mark its end.
        let is_square = (bytes + bytes + bytes + bytes).to_bitmask();
        let empties =
            opens & closes >> 1 & !(is_square ^ is_square >> 1) & !u64::from(self.outline.is_in_object().is_none());
        let in_object = self.brackets((opens | closes) & !(empties | empties << 1), block, offset)?;

        let key_starts = self.before_key.of((commas | opens & !empties) & in_object, spaces) & !closes;
        let (past_keys, runs_over) = (key_starts | u64::from(self.was_in_key)).overflowing_add(in_text);
        self.was_in_key = runs_over;
        let text_ends = quotes & !in_text;
        let key_ends = past_keys & text_ends;
        let after_value = self.after_value.of(text_ends & !key_ends | closes | words, spaces) & !(words & !word_starts);
        wrong |= key_starts & !(quotes & in_text);
        wrong |= colons ^ self.after_key.of(key_ends, spaces);
        wrong |= after_value & !(commas | closes);
        wrong |= commas & !after_value;
        wrong |= closes & !(after_value | self.after_open.of(opens, spaces));

        // What comes after the document is not ours to judge.
        let ours = self.outline.end.map_or(u64::MAX, |end| u64::MAX >> (offset + BLOCK - end));
        if wrong & ours == 0 { Ok(()) } else { Err(Fault::Invalid) }
    }

    /// The bytes that a backslash escapes, and the backslashes that start no escape of JSON's.
    fn escapes(&mut self, backslashes: u64, offset: usize) -> (u64, u64) {
        let (mut escaped, mut wrong) = (u64::from(std::mem::take(&mut self.was_escape)), 0);
        for at in positions(backslashes) {
            if escaped >> at & 1 == 0 {
                escaped |= 2 << at;
                self.was_escape = at == BLOCK - 1;
                wrong |= u64::from(!starts_with_escape(&self.text[offset + at + 1..])) << at;
            }
        }
        (escaped, wrong)
    }

    /// Where the innermost open container is an object.
    fn brackets(&mut self, marks: u64, block: &[u8; BLOCK], offset: usize) -> Result<u64, Fault> {
        let spread = |flag: bool| if flag { u64::MAX } else { 0 };
        let mut in_object = spread(self.outline.is_in_object() == Some(true));
        for at in positions(marks) {
            let is_curly = block[at] >= b'{';
            let is_in_object = match block[at] {
                b'{' | b'[' => self.outline.open(offset + at, is_curly).map(|()| Some(is_curly))?,
                _ => self.outline.close(self.text, offset + at + 1, is_curly)?,
            };
            let Some(is_in_object) = is_in_object else { break };
            in_object ^= (in_object ^ spread(is_in_object)) & u64::MAX << at;
        }
        Ok(in_object)
    }
}

/// Each bit becomes the parity of the bits up to it.
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

fn positions(mut marks: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (marks != 0).then(|| marks.trailing_zeros() as usize % BLOCK)?;
        marks &= marks - 1;
        Some(lowest)
    })
}

fn those(marks: u64, test: impl Fn(usize) -> bool) -> u64 {
    positions(marks).fold(0, |found, at| found | u64::from(test(at)) << at)
}

fn starts_with_escape(text: &[u8]) -> bool {
    match text {
        [b'u', digits @ ..] => digits.first_chunk::<4>().is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
        _ => matches!(text.first(), Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')),
    }
}

fn starts_with_scalar(text: &[u8]) -> bool {
    let rest = match text {
        [b'n', b'u', b'l', b'l', rest @ ..] | [b't', b'r', b'u', b'e', rest @ ..] => Some(rest),
        [b'f', b'a', b'l', b's', b'e', rest @ ..] => Some(rest),
        _ => past_number(text),
    };
    rest.and_then(<[u8]>::first).copied().is_some_and(ends_word)
}

pub fn ends_word(byte: u8) -> bool {
    matches!(byte, b',' | b'}' | b']' | b' ' | b'\n' | b'\r' | b'\t')
}

fn past_number(text: &[u8]) -> Option<&[u8]> {
    fn past_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &text[count..])
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let rest = unsigned.strip_prefix(b"0").or_else(|| past_digits(unsigned))?;
    match rest.strip_prefix(b".").map_or(Some(rest), past_digits)? {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => past_digits(exponent),
        rest => Some(rest),
    }
}
