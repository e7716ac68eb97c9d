//! Attribute names in a form that all engines share, to find the rows that concern a change without asking the host.

/// One attribute or map key along a path.
pub struct Name {
    pub folded: String,
    /// Where the name ends in the path.
    pub end: usize,
}

/// `ebs_block_device` and `ebsBlockDevices` fold to the same text.
pub fn fold(name: &str) -> String {
    let (stem, ending) = name.strip_suffix("ies").map_or((name.trim_end_matches(['s', 'e']), ""), |stem| (stem, "y"));
    let mut folded = String::with_capacity(name.len());
    stem.split('_').chain([ending]).for_each(|word| folded.push_str(word));
    folded.make_ascii_lowercase();
    folded
}

/// The names along a path that the host wrote. Steps into a list are left out.
pub fn names(path: &str) -> Vec<Name> {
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
        names.extend(name.map(|name| Name { folded: fold(name), end: at }));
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
    fn both_engines_names_fold_alike() {
        for (snake, camel) in [("ebs_block_device", "ebsBlockDevices"), ("inline_policy", "inlinePolicies")] {
            assert_eq!(fold(snake), fold(camel));
        }
    }

    #[test]
    fn text_in_brackets_is_no_name_unless_it_is_a_key() {
        let path = r#"a[name="x.y\"].z"].b[2]["k/é.v"]"#;
        let found: Vec<_> = names(path).into_iter().map(|name| (name.folded, &path[name.end..])).collect();
        assert_eq!(found[1..], [("b".to_owned(), r#"[2]["k/é.v"]"#), ("k/é.v".to_owned(), "")]);
        assert_eq!(parent(r#"a[name="x.y"].b"#), r#"a[name="x.y"]"#);
    }
}
