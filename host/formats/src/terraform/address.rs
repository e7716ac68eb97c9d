//! Addresses and references, such as `module.app["a.b"].aws_instance.web[0]`.
//!
//! A scope is a module instance, written as the start of its resources' addresses: `module.app["a.b"].`

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    pub name: &'a str,
    /// With its brackets; empty if there is none.
    pub key: &'a str,
    /// Where it ends in the address.
    pub end: usize,
}

pub fn segments(address: &str) -> impl Iterator<Item = Segment<'_>> + Clone {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = address.get(start..).filter(|rest| !rest.is_empty())?;
        let (name, tail) = rest.split_at(rest.bytes().take_while(|byte| !matches!(byte, b'.' | b'[')).count());
        let key = &tail[..key_length(tail)];
        let end = start + name.len() + key.len();
        start = end + 1;
        Some(Segment { name, key, end })
    })
}

/// Up to the first dot that is outside quotes.
fn key_length(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_separator = |byte| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match byte {
            b'\\' => is_escaped = is_quoted && !was_escaped,
            b'"' if !was_escaped => is_quoted = !is_quoted,
            _ => {}
        }
        byte == b'.' && !is_quoted
    };
    text.bytes().position(is_separator).unwrap_or(text.len())
}

/// The module calls that an address starts with, from the outside in.
pub fn modules(address: &str) -> impl Iterator<Item = Segment<'_>> {
    let mut rest = segments(address);
    let next = move || rest.next().filter(|word| word.name == "module").and_then(|_| rest.next());
    std::iter::from_fn(next).fuse().take_while(|module| module.end < address.len())
}

/// The scopes that an address is in, from the root inwards.
pub fn scopes(address: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(modules(address).map(|module| &address[..=module.end]))
}

/// The innermost scope, and the rest.
pub fn split(address: &str) -> (&str, &str) {
    address.split_at(scopes(address).last().map_or(0, str::len))
}

/// The block, and the instance's key with its brackets, which is empty if there is none.
pub fn block_and_key(address: &str) -> (&str, &str) {
    let key = segments(address).last().map_or("", |segment| segment.key);
    (&address[..address.len() - key.len()], key)
}

/// An address or a scope as the configuration names it.
pub fn without_keys(address: &str) -> Cow<'_, str> {
    if !address.contains('[') {
        return address.into();
    }
    let mut plain = String::with_capacity(address.len());
    for segment in segments(address) {
        plain.extend([segment.name, if segment.end < address.len() { "." } else { "" }]);
    }
    plain.into()
}

/// An address of the same resource that no code has, for an object that makes room for another.
pub fn out_of_the_way(address: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (block, key) = block_and_key(address);
    let name = match key.strip_prefix("[\"").and_then(|text| text.strip_suffix("\"]")) {
        Some(text) => format!("formerly '{text}'"),
        None => format!("formerly {}", key.trim_matches(['[', ']'])),
    };
    let spelt = |tries: usize| format!("{block}[\"{}{}\"]", name.trim_end(), "+".repeat(tries));
    (0..).map(spelt).find(|other| !is_taken(other)).unwrap_or_default()
}

/// The address at which an object made room. Its key says so, and a run that follows a failed one has nothing else.
pub fn made_room_at(address: &str) -> Option<String> {
    let (block, key) = block_and_key(address);
    let name = key.strip_prefix("[\"formerly")?.strip_suffix("\"]")?.trim_end_matches('+');
    match name.strip_prefix(' ') {
        None => name.is_empty().then(|| block.to_owned()),
        Some(index) if index.parse::<u64>().is_ok() => Some(format!("{block}[{index}]")),
        Some(text) => Some(format!("{block}[\"{}\"]", text.strip_prefix('\'')?.strip_suffix('\'')?)),
    }
}

#[test]
fn an_object_that_makes_room_remembers_where() {
    for address in ["t.n", "t.n[1]", r#"t.n["1"]"#, r#"module.m["a"].t.n["it's \"+\""]"#] {
        let first = out_of_the_way(address, |_| false);
        assert_eq!(
            [made_room_at(&first), made_room_at(&out_of_the_way(address, |other| other == first))],
            [address; 2].map(|address| Some(address.to_owned()))
        );
    }
    assert_eq!(made_room_at(r#"t.n["formerly known"]"#), None);
}

#[test]
fn keys_may_hold_dots_and_quotes() {
    let address = r#"module.a["x.\"y\\"].module.b.data.t.n["module.z"]"#;
    assert_eq!(split(address), (r#"module.a["x.\"y\\"].module.b."#, r#"data.t.n["module.z"]"#));
    assert_eq!(without_keys(address), "module.a.module.b.data.t.n");
    assert_eq!(without_keys(split(address).0), "module.a.module.b.");
}
