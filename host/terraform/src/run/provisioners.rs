//! Finds what the engine would run before it deletes an object. No proxy can stop that for a retained one.
//!
//! The plan's JSON does not say when a provisioner runs, so the code is read.

use std::collections::BTreeSet;
use std::path::Path;

use diffwarden_core::value::Value;
use diffwarden_formats::terraform::address::{modules, without_keys};
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::files;
use hcl_edit::structure::{Block, Body};

use super::code_files::{LARGEST_FILE, Syntax, installed_modules, labelled, named, objects, of_module};

/// The first of these addresses that has a destroy-time provisioner.
pub fn first_with_one<'a>(working_folder: &Path, addresses: &[&'a str]) -> Result<Option<&'a str>> {
    // A `removed` block may stand in any module on the way.
    let mut keys = BTreeSet::new();
    for address in addresses {
        let names: Vec<&str> = modules(address).map(|call| call.name).collect();
        keys.extend((0..=names.len()).map(|depth| names[..depth].join(".")));
    }
    let mut found = BTreeSet::new();
    for module in installed_modules(working_folder).iter().filter(|module| keys.contains(&module.key)) {
        let scope: String = module.key.split_terminator('.').map(|name| format!("module.{name}.")).collect();
        for (file, syntax) in of_module(&module.dir) {
            found.extend(in_file(&file, syntax)?.into_iter().map(|block| format!("{scope}{}", without_keys(&block))));
        }
    }
    Ok(addresses.iter().copied().find(|address| found.contains(&*without_keys(address))))
}

/// The addresses, within their module, of the file's blocks that have one.
fn in_file(file: &Path, syntax: Syntax) -> Result<Vec<String>> {
    let text = files::read_text(file, LARGEST_FILE)?;
    let found = match text.contains("provisioner") {
        false => Ok(Vec::new()),
        true if syntax == Syntax::Json => {
            serde_json::from_str(&text).map(|code| in_json(&code)).map_err(|error| error.to_string())
        }
        true => text.parse::<Body>().map(|code| in_native(&code)).map_err(|error| error.message().to_owned()),
    };
    found.map_err(|cause| {
        let cause = format!("cannot tell whether it gives a retained object a destroy-time provisioner: {cause}");
        Failure::new(cause, "Move its provisioners to a file of their own, or skip the policy that retains.")
            .at(file.display())
    })
}

fn in_native(code: &Body) -> Vec<String> {
    let runs_at_destroy = |provisioner: &Block| {
        let when = provisioner.body.get_attribute("when").map(|when| &when.value);
        when.is_some_and(|when| {
            when.as_variable().map(|word| word.as_str()).or_else(|| when.as_str()) != Some("create")
        })
    };
    let address = |block: &Block| match block.ident.as_str() {
        "resource" => Some(block.labels.iter().map(|label| label.as_str()).collect::<Vec<_>>().join(".")),
        "removed" => block.body.get_attribute("from")?.value.to_string().split_whitespace().next().map(str::to_owned),
        _ => None,
    };
    code.blocks()
        .filter(|block| block.body.get_blocks("provisioner").any(runs_at_destroy))
        .filter_map(address)
        .collect()
}

fn in_json(code: &Value) -> Vec<String> {
    let has_one = |block: &Value| {
        let runs_at_destroy = &mut |node: &Value| node.get("when").and_then(Value::as_str) == Some("destroy");
        labelled(block).any(|(name, inner)| name == "provisioner" && inner.any(runs_at_destroy))
    };
    let resources = named(code, "resource").flat_map(labelled).flat_map(|(type_name, blocks)| {
        labelled(blocks).filter(|(_, block)| has_one(block)).map(move |(name, _)| format!("{type_name}.{name}"))
    });
    let removed = named(code, "removed").flat_map(objects).filter(|block| has_one(block));
    resources.chain(removed.filter_map(|block| Some(block.get("from")?.as_str()?.to_owned()))).collect()
}

#[test]
fn only_provisioners_that_run_at_destroy_are_found() {
    let native = r#"
resource "t" "early" {
  provisioner "local-exec" { command = "when = destroy" }
}
resource "t" "late" {
  provisioner "local-exec" { when = destroy }
}
removed {
  from = module.m.t.gone # for good
  provisioner "local-exec" { when = "destroy" }
}"#;
    assert_eq!(in_native(&native.parse().unwrap()), ["t.late", "module.m.t.gone"]);
    let json = r#"{"resource": {"t": [{"early": {"when": "destroy"}, "late": {"provisioner": [{"local-exec": {"when": "destroy"}}]}}]}}"#;
    assert_eq!(in_json(&serde_json::from_str(json).unwrap()), ["t.late"]);
}
