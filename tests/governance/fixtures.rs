//! Plans, packs and checks that the tests of governance and of packs share.

#![allow(dead_code, reason = "each test binary uses a part")]

use serde_json::{Value as Json, json};

use crate::support::{Run, Scratch, repository};

/// A pack whose one rule vetoes `destroy.json`.
pub const GUARD: &str = "[[protect]]\nname = 'guard'\ntypes = ['thing']\n";
pub const HOSTILE: &str = "</details><script>x</script> ``` `a` [l](http://e.test) @all #1 | *b* \n::error::x\r##[error]\u{1b}[2J\u{9b}\u{202e}\u{ffff}]]>%0A";

pub fn one_change(address: &str, before: Json, after: Json) -> String {
    let change = json!({"address": address, "type": address.split('.').next(), "before": before, "after": after});
    json!({"diffwarden_changes": 1, "changes": [change]}).to_string()
}

/// A repository with three plans: a thing is destroyed, a thing is resized, and a database is destroyed.
pub fn repo(config: &str) -> Scratch {
    let scratch = Scratch::with_config(config);
    scratch.write("destroy.json", one_change("thing.a", json!({"size": 1}), Json::Null));
    scratch
        .write("resize.json", one_change("thing.a", json!({"size": 1, "zone": "a"}), json!({"size": 2, "zone": "a"})));
    scratch.write("database.json", one_change("aws_db_instance.main", json!({"size": 1}), Json::Null));
    scratch
}

pub fn under_org(org: &str, config: &str) -> Scratch {
    let mut scratch = repo(config);
    scratch.write("org/org.toml", org);
    scratch.set("DIFFWARDEN_ORG", "org/org.toml");
    scratch
}

/// A plan whose address and value, and a veto whose reason, try to act in every format.
pub fn hostile_repo() -> Scratch {
    let quoted = json!(HOSTILE).to_string();
    let waiver =
        format!("[[waivers]]\npolicy = 'protect-data'\naddresses = ['*']\nexpires = 2999-01-01\nreason = {quoted}");
    let scratch = repo(&format!("[[protect]]\npaths = ['size']\nreason = {quoted}\n{waiver}"));
    scratch.write("plan.json", one_change(&format!("thing.{HOSTILE}"), json!({"size": 1}), json!({"size": HOSTILE})));
    scratch
}

pub fn write_pack(scratch: &Scratch, name: &str, version: &str, body: &str) {
    scratch.write(&format!("{name}/pack.toml"), format!("name = '{name}'\nversion = '{version}'\n{body}"));
}

pub fn uses(name: &str, source: &str) -> String {
    format!("[packs.{name}]\nsource = '{source}'\n")
}

/// Copies the test policies in. They are compiled once for all tests.
pub fn add_guests(scratch: &mut Scratch, path: &str) {
    scratch.write(path, std::fs::read(repository("tests/guests/guests.wasm")).unwrap());
    scratch.set("DIFFWARDEN_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
}

pub fn pack(scratch: &Scratch, arguments: &str) -> Run {
    scratch.run(&["pack"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

/// Why a value does not fit one of the published schemas. In a report, a key that it does not list counts too.
pub fn misfit(schema: &str, value: &Json) -> Option<String> {
    fn close(schema: &mut Json) {
        if schema.get("required").is_some() {
            schema["additionalProperties"] = false.into();
        }
        schema.as_object_mut().into_iter().flat_map(|keywords| keywords.values_mut()).for_each(close);
    }
    let text = std::fs::read_to_string(repository(&format!("schemas/{schema}.schema.json"))).unwrap();
    let mut document: Json = serde_json::from_str(&text).unwrap();
    if schema == "report" {
        close(&mut document);
    }
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", document).unwrap();
    let compiled = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(value, compiled).err().map(|error| format!("{error:#}"))
}

/// The code blocks of one language in a page of the docs.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(&format!("{language}\n")).map(str::to_owned)).collect()
}
