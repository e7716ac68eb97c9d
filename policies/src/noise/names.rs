//! Attribute names in a form that all engines share, to find the rows that concern a change without asking the host.

/// One attribute or map key along a path.
pub struct Name<'a> {
    pub text: &'a str,
    /// Where the name ends in the path.
    pub end: usize,
}

/// Whether two names are one, as `ebs_block_device` and `ebsBlockDevices` are.
pub fn is_same(a: &str, b: &str) -> bool {
    a == b || letters(a).eq(letters(b))
}

/// Whether a name is that of a map whose values are the user's data, whatever their keys are called.
pub fn holds_data(name: &str) -> bool {
    const DATA_MAPS: [&str; 10] = [
        "annotations",
        "app_settings",
        "data",
        "environment_variables",
        "labels",
        "metadata",
        "parameters",
        "secure_environment_variables",
        "tags",
        "variables",
    ];
    DATA_MAPS.iter().any(|map| is_same(name, map))
}

pub fn has_ending(name: &str, ending: &str) -> bool {
    let mut letters_from_end = letters(name).rev();
    letters(ending).rev().all(|letter| letters_from_end.next() == Some(letter))
}

fn letters(name: &str) -> impl DoubleEndedIterator<Item = u8> {
    stem(name.as_bytes()).iter().filter(|byte| **byte != b'_').map(u8::to_ascii_lowercase)
}

/// A name without the letters that a plural changes.
fn stem(mut name: &[u8]) -> &[u8] {
    if let [stem @ .., b'i', b'e', b's'] | [stem @ .., b'y'] = name {
        return stem;
    }
    while let [stem @ .., b's' | b'e'] = name {
        name = stem;
    }
    name
}

/// Equal for names that are the same. The build script sorts the tables by it.
pub fn hash(name: &str) -> u32 {
    letters(name).fold(0, |hash: u32, letter| hash.wrapping_mul(31).wrapping_add(letter.into()))
}

/// A set of names that may seem to hold more than it does.
pub type NameBits = u64;

pub fn name_bit(name: &str) -> NameBits {
    1 << (hash(name) % 61)
}

/// The names along a path that the host wrote. Steps into a list are left out.
pub fn names(path: &str) -> Vec<Name<'_>> {
    let (mut names, mut at) = (Vec::new(), 0);
    while at < path.len() {
        let rest = &path[at..];
        let (length, name) = if rest.starts_with('[') {
            let length = bracket_length(rest);
            (length, rest[..length].strip_prefix("[\"").and_then(|key| key.strip_suffix("\"]")))
        } else if rest.starts_with('.') {
            (1, None)
        } else {
            let length = rest.bytes().position(|byte| byte == b'.' || byte == b'[').unwrap_or(rest.len());
            (length, Some(&rest[..length]))
        };
        at += length;
        names.extend(name.map(|text| Name { text, end: at }));
    }
    names
}

/// The path of the object that holds the attribute at the end of a path.
pub fn parent(path: &str) -> &str {
    let last_is_bare = !path.ends_with(']');
    if last_is_bare { path.rsplit_once('.').map_or("", |(parent, _)| parent) } else { path }
}

fn bracket_length(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b']' if !is_quoted => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_engines_names_are_the_same() {
        for (snake, camel) in [("ebs_block_device", "ebsBlockDevices"), ("inline_policy", "inlinePolicies")] {
            assert!(is_same(snake, camel) && hash(snake) == hash(camel));
        }
    }

    #[test]
    fn text_in_brackets_is_no_name_unless_it_is_a_key() {
        let path = r#"a[name="x.y\"].z"].b[2]["k/é.v"]"#;
        let found: Vec<_> = names(path).into_iter().map(|name| (name.text, &path[name.end..])).collect();
        assert_eq!(found[1..], [("b", r#"[2]["k/é.v"]"#), ("k/é.v", "")]);
        assert_eq!(parent(r#"a[name="x.y"].b"#), r#"a[name="x.y"]"#);
    }
}
