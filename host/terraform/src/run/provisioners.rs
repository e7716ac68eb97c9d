//! Finds what the engine would run before it deletes an object. No proxy can stop that for a retained one.
//!
//! The plan's JSON does not say when a provisioner runs, so the code is read.

use std::collections::BTreeSet;
use std::path::Path;

use diffwarden_core::value::Value;
use diffwarden_formats::terraform::address::{modules, without_keys};
use diffwarden_support::failure::{Failure, Result};

use super::code_files::{installed_modules, labelled, named, read_module};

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
        for (file, code) in read_module(&module.dir, |text| text.contains("provisioner")) {
            let unreadable = || {
                let cause =
                    "cannot tell whether it gives a retained object a destroy-time provisioner: it cannot be parsed";
                Failure::new(cause, "Move its provisioners to a file of their own, or skip the policy that retains.")
            };
            let blocks = with_one(&code.ok_or_else(|| unreadable().at(file.display()))?);
            found.extend(blocks.into_iter().map(|block| format!("{scope}{}", without_keys(&block))));
        }
    }
    Ok(addresses.iter().copied().find(|address| found.contains(&*without_keys(address))))
}

/// The addresses, within their module, of the file's blocks that have one.
fn with_one(code: &Value) -> Vec<String> {
    let has_one = |block: &&Value| {
        let provisioners = named(block, "provisioner").flat_map(labelled);
        provisioners.flat_map(|(_, settings)| named(settings, "when")).any(|when| when.as_str() != Some("create"))
    };
    let resources = named(code, "resource").flat_map(labelled).flat_map(|(type_name, blocks)| {
        labelled(blocks).filter(|(_, block)| has_one(block)).map(move |(name, _)| format!("{type_name}.{name}"))
    });
    let removed = named(code, "removed").filter(has_one).flat_map(|block| named(block, "from"));
    // A comment may follow the address.
    resources.chain(removed.filter_map(|from| Some(from.as_str()?.split_whitespace().next()?.to_owned()))).collect()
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
    assert_eq!(with_one(&super::code_files::of_body(&native.parse().unwrap())), ["t.late", "module.m.t.gone"]);
    let json = r#"{"resource": {"t": [{"early": {"when": "destroy"}, "late": {"provisioner": [{"local-exec": {"when": "destroy"}}]}}]}}"#;
    assert_eq!(with_one(&serde_json::from_str(json).unwrap()), ["t.late"]);
}
