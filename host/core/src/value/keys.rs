//! The keys of a map. The objects of one type share theirs, which so stay in the processor's cache.

use std::ops::Range;

use super::Text;

/// Sorted, each once.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Keys {
    pub texts: Box<[Text]>,
    /// The first eight bytes of each, which sort like the texts and compare in one step.
    heads: Box<[u64]>,
}

fn head(text: &str) -> u64 {
    let short = || text.bytes().zip((0..8).rev()).fold(0, |head, (byte, place)| head | u64::from(byte) << (8 * place));
    text.as_bytes().first_chunk().map_or_else(short, |bytes| u64::from_be_bytes(*bytes))
}

impl Keys {
    pub fn new(texts: Vec<Text>) -> Self {
        Self { heads: texts.iter().map(|text| head(text)).collect(), texts: texts.into() }
    }

    /// Where a key is, or else where it would be.
    pub fn position(&self, key: &str) -> Result<usize, usize> {
        let Range { start, end } = self.with_head(head(key));
        let found = self.texts[start..end].binary_search_by(|other| other.as_str().cmp(key));
        found.map(|at| start + at).map_err(|at| start + at)
    }

    fn with_head(&self, wanted: u64) -> Range<usize> {
        let start = self.heads.partition_point(|head| *head < wanted);
        let count = match self.heads[start..] {
            [first, second, ..] if first == second => self.heads[start..].partition_point(|head| *head == wanted),
            [first, ..] => usize::from(first == wanted),
            [] => 0,
        };
        start..start + count
    }
}
