//! Finds the blocks of a Terraform module, and their lines. It needs no values, so it only skims.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::files;

/// By address: `aws_instance.web`, `data.aws_ami.base` or `module.app`.
pub type Module = HashMap<String, Block>;

#[derive(Default)]
pub struct Block {
    pub file: PathBuf,
    pub line: u32,
    /// The line of each attribute, and of the first nested block of each name.
    pub attributes: HashMap<String, u32>,
    pub source: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Text(&'a str),
    Open,
    Close,
    Other,
}

/// What cannot be read has no position, and nothing worse.
pub fn module(folder: &Path) -> Module {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_code = |path: &PathBuf| path.extension().is_some_and(|end| end == "tf" || end == "tofu") && path.is_file();
    let mut paths: Vec<PathBuf> = paths.filter(is_code).collect();
    // An override file only amends a block that another file declares.
    paths.sort_by_cached_key(|path| (path.with_extension("").to_string_lossy().ends_with("override"), path.clone()));
    let mut module = Module::default();
    for path in paths {
        for (address, block) in blocks(&files::read_text(&path, 64 * files::MIB).unwrap_or_default()) {
            module.entry(address).or_insert_with(|| Block { file: path.clone(), ..block });
        }
    }
    module
}

fn blocks(text: &str) -> Vec<(String, Block)> {
    let (mut blocks, mut header) = (Vec::<(String, Block)>::new(), Vec::new());
    let (mut depth, mut line, mut rest) = (0usize, 1, text);
    let (mut previous, mut key) = ((Token::Other, 0), "");
    while let Some((token, length)) = next(rest) {
        match (token, depth, blocks.last_mut()) {
            (Some(Token::Word(word) | Token::Text(word)), 0, _) => header.push(word),
            (Some(Token::Open), 0, _) => {
                let address = header.strip_prefix(&["resource"]).unwrap_or(&header).join(".");
                blocks.push((address, Block { line, ..Block::default() }));
                header.clear();
            }
            (Some(Token::Word(word)), 1, Some((_, block))) if previous.1 < line || previous.0 == Token::Open => {
                key = word;
                block.attributes.entry(word.to_owned()).or_insert(line);
            }
            (Some(Token::Text(text)), 1, Some((_, block))) if key == "source" => block.source = Some(text.to_owned()),
            _ => {}
        }
        depth =
            (depth + usize::from(token == Some(Token::Open))).saturating_sub(usize::from(token == Some(Token::Close)));
        previous = token.map_or(previous, |token| (token, line));
        line += rest[..length].matches('\n').count() as u32;
        rest = &rest[length..];
    }
    blocks
}

/// The next token and its length. Space and comments have no token.
fn next(rest: &str) -> Option<(Option<Token<'_>>, usize)> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
    let until = |found: Option<usize>| found.unwrap_or(rest.len());
    Some(match rest.chars().next()? {
        first if first == '#' || rest.starts_with("//") => (None, until(rest.find('\n'))),
        _ if rest.starts_with("/*") => (None, until(rest[2..].find("*/").map(|end| end + 4))),
        _ if rest.starts_with("<<") => (Some(Token::Other), heredoc_length(rest)),
        '"' => {
            let length = text_length(rest);
            (Some(Token::Text(rest[..length].trim_matches('"'))), length)
        }
        '{' | '[' | '(' => (Some(Token::Open), 1),
        '}' | ']' | ')' => (Some(Token::Close), 1),
        first if is_in_word(first) => {
            let length = until(rest.find(|letter| !is_in_word(letter)));
            (Some(Token::Word(&rest[..length])), length)
        }
        first => ((!first.is_whitespace()).then_some(Token::Other), first.len_utf8()),
    })
}

fn heredoc_length(rest: &str) -> usize {
    let mut lines = rest.split_inclusive('\n');
    let opening = lines.next().unwrap_or(rest);
    let (marker, mut length) = (opening.trim_start_matches(['<', '-']).trim(), opening.len());
    for line in lines {
        length += line.len();
        if line.trim() == marker {
            break;
        }
    }
    length
}

/// A quoted text can hold `${...}`, which can hold quoted texts.
fn text_length(rest: &str) -> usize {
    let (bytes, mut open, mut at) = (rest.as_bytes(), vec![b'"'], 1);
    while let (Some(&inside), Some(&byte)) = (open.last(), bytes.get(at)) {
        match (inside, byte, bytes.get(at + 1)) {
            (b'"', b'\\', Some(next)) if next.is_ascii() => at += 1,
            (b'"', b'$' | b'%', Some(&next)) if next == byte => at += 1,
            (b'"', b'$' | b'%', Some(b'{')) => {
                open.push(b'{');
                at += 1;
            }
            (b'"', b'"', _) | (b'{', b'}', _) => _ = open.pop(),
            (b'{', b'"' | b'{', _) => open.push(byte),
            _ => {}
        }
        at += 1;
    }
    at
}

#[test]
fn only_real_blocks_are_found() {
    let found = blocks(
        r#"# resource "a" "comment" {
/* resource "a" "comment" {
} */
resource "a" "first" {
  text = "}${f("}\"", { k = "é" })}$${"
  script = <<-EOT
    }
    resource "a" "heredoc" {
  EOT
  nested {
    size = 1
  }
  size = other.size
}
module app { source = "./app" }
data "a" "b" {}"#,
    );
    let lines: Vec<_> = found.iter().map(|(address, block)| (address.as_str(), block.line)).collect();
    assert_eq!(lines, [("a.first", 4), ("module.app", 15), ("data.a.b", 16)]);
    assert_eq!((found[0].1.attributes["nested"], found[0].1.attributes["size"]), (10, 13));
    assert_eq!(found[1].1.source.as_deref(), Some("./app"));
}
