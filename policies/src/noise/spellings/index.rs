//! Indexes a table at compile time. Every batch of changes gets a fresh instance, which would otherwise read it anew.

use crate::noise::names::{hash, last_name};

const BUCKETS: usize = 1024;

/// Where one path of the table starts, with its line and its heading.
#[derive(Clone, Copy)]
pub struct Position {
    pub heading: u32,
    pub line: u32,
    pub path: u32,
}

/// The paths, chained by the hash of their last name. Links count from one, and zero ends a chain.
pub struct Index<Links: ?Sized = [(Position, u16)]> {
    pub text: &'static str,
    /// The last chain holds the paths that spell out no name.
    chains: [u16; BUCKETS + 1],
    links: Links,
}

/// A static index of a table's file.
macro_rules! index {
    ($file:literal) => {{
        use $crate::noise::spellings::index::Index;
        const TEXT: &str = include_str!($file);
        static INDEX: Index<[($crate::noise::spellings::index::Position, u16); Index::<[_; 0]>::read(TEXT).1]> =
            Index::<[_; _]>::read(TEXT).0;
        &INDEX
    }};
}

pub(super) use index;

impl<const N: usize> Index<[(Position, u16); N]> {
    /// The index of the first `N` paths, and the number of all.
    pub const fn read(text: &'static str) -> (Self, usize) {
        let mut here = Position { heading: 0, line: 0, path: 0 };
        let mut index = Self { text, chains: [0; BUCKETS + 1], links: [(here, 0); N] };
        let (bytes, mut at, mut column, mut count) = (text.as_bytes(), 0, 0, 0);
        while at < bytes.len() {
            let (byte, next) = (bytes[at], at as u32 + 1);
            if column == 1 && matches!(byte, b' ' | b';' | b'\n') && at > here.path as usize {
                if count < N {
                    let name = last_name(bytes.split_at(at).0.split_at(here.path as usize).1);
                    let chain = if name.is_empty() { BUCKETS } else { hash(name) % BUCKETS };
                    index.links[count] = (here, index.chains[chain]);
                    index.chains[chain] = count as u16 + 1;
                }
                count += 1;
            }
            match byte {
                b'\n' => (here.line, column) = (next, 0),
                b'[' if at == here.line as usize => here.heading = next,
                b';' if bytes[here.line as usize] != b'#' => (here.path, column) = (next, column + 1),
                b' ' => here.path = next,
                _ => {}
            }
            at += 1;
        }
        (index, count)
    }
}

impl Index {
    /// The paths that may end in this name or, for no name, those that spell out none.
    pub fn candidates(&self, name: Option<&str>) -> impl Iterator<Item = Position> {
        let chain = name.map_or(BUCKETS, |name| hash(name.as_bytes()) % BUCKETS);
        let link = |number: u16| self.links.get(usize::from(number).checked_sub(1)?);
        std::iter::successors(link(self.chains[chain]), move |(_, next)| link(*next)).map(|(position, _)| *position)
    }

    #[cfg(test)]
    pub fn all(&self) -> impl Iterator<Item = Position> {
        self.links.iter().map(|(position, _)| *position)
    }

    /// The text from an offset up to the first byte that ends it.
    pub fn text_from(&self, offset: u32, is_end: impl Fn(u8) -> bool) -> &'static str {
        let rest = &self.text[offset as usize..];
        &rest[..rest.bytes().position(is_end).unwrap_or(rest.len())]
    }
}
