//! Reads a path from text.

use std::str::FromStr;

use super::{Path, Step, is_name_character};
use crate::value::Value;

/// Longer than any real nesting; it bounds the recursion of everything that walks a path.
const MOST_STEPS: usize = 128;

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text).map_err(|problem| format!("`{text:.200}` is not a path: {problem}"))
    }
}

fn parse(mut rest: &str) -> Result<Path, &'static str> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = match (rest.strip_prefix('['), rest.strip_prefix('.')) {
            (Some(inside), _) => bracketed(inside)?,
            _ if steps.is_empty() => bare(rest)?,
            (_, Some(after_dot)) => bare(after_dot)?,
            _ => return Err("write a key that holds other characters in quotes, as in tags[\"a/b\"]"),
        };
        if step == Step::Deep && steps.contains(&Step::Deep) {
            return Err("use `**` only once");
        }
        steps.push(step);
        if steps.len() > MOST_STEPS {
            return Err("it has more than 128 steps");
        }
    }
    Ok(Path(steps))
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|character| !is_name_character(character)).unwrap_or(text.len()))
}

fn bare(text: &str) -> Result<(Step, &str), &'static str> {
    if let Some(rest) = text.strip_prefix("**") {
        return Ok((Step::Deep, rest));
    }
    if let Some(rest) = text.strip_prefix('*') {
        return Ok((Step::Any, rest));
    }
    match split_name(text) {
        ("", _) => Err("a name, `*` or `**` must come first and after each dot"),
        (name, rest) => Ok((Step::Name(name.into()), rest)),
    }
}

fn bracketed(text: &str) -> Result<(Step, &str), &'static str> {
    let (name, after_name) = split_name(text);
    let (step, rest) = if let Some(operand) = after_name.strip_prefix('=') {
        let (equals, rest) = scalar(operand)?;
        (Step::Pick { field: (!name.is_empty()).then(|| name.into()), equals }, rest)
    } else if let Some(rest) = text.strip_prefix('*') {
        (Step::Any, rest)
    } else if let Some(digits) = text.strip_prefix('@') {
        position(digits, Step::Was)?
    } else if let Some(digits) = text.strip_prefix('+') {
        position(digits, Step::Added)?
    } else if text.starts_with('"') {
        let (key, rest) = scalar(text)?;
        (Step::Key(key.as_str().unwrap_or_default().into()), rest)
    } else {
        position(text, Step::Index)?
    };
    Ok((step, rest.strip_prefix(']').ok_or("a `]` is missing")?))
}

fn position(text: &str, step: fn(usize) -> Step) -> Result<(Step, &str), &'static str> {
    let (digits, rest) = split_name(text);
    let index = digits.parse().map_err(|_| "brackets hold a position, `*`, a \"key\" or field=\"value\"")?;
    Ok((step(index), rest))
}

fn scalar(text: &str) -> Result<(Value, &str), &'static str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    match values.next() {
        Some(Ok(value)) if value.is_scalar() => Ok((value, &text[values.byte_offset()..])),
        _ => Err("write the value as a text in double quotes, a number, true or false"),
    }
}

#[cfg(test)]
mod tests {
    use crate::path::Path;

    #[test]
    fn paths_print_as_they_are_written() {
        for text in [
            "",
            "a.b",
            "a[0].b",
            r#"tags["kubernetes.io/role"]"#,
            "a.*.b",
            "**.name",
            r#"ebs_block_device[device_name="/dev/sdf"].size"#,
            r#"arns[="a]\"b"]"#,
            "ports[port=80][on=true]",
            "a[@2][+3]",
            r#"[""]"#,
        ] {
            assert_eq!(text.parse::<Path>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, problem) in [
            ("a..b", "after each dot"),
            ("a[0", "`]` is missing"),
            ("tags.a/b", "in quotes"),
            ("a[name=web]", "double quotes"),
            ("a[name]", "brackets hold"),
            ("**.a.**", "only once"),
        ] {
            let error = text.parse::<Path>().unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}
