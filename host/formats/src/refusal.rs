//! Names the files that get mistaken for plans.

use diffwarden_support::failure::Failure;
use diffwarden_support::printable::shell_word;

use super::Document;

pub const TERRAFORM_RECIPE: &str =
    "Make a JSON plan with `terraform plan -out=tfplan && terraform show -json tfplan > plan.json`.";
pub const PULUMI_RECIPE: &str =
    "Make a preview with `pulumi preview --json --show-sames --show-replacement-steps > preview.json`.";
pub const HOW_TO_MAKE: &str = "Make the file with `terraform show -json tfplan > plan.json`, or with \
                               `pulumi preview --json --show-sames --show-replacement-steps > preview.json`.";

pub fn binary(bytes: &[u8], name: &str) -> Option<Failure> {
    let name = shell_word(name);
    if crate::saved_plan::is_encrypted(bytes) {
        let remedy =
            format!("Run `diffwarden tofu show -json {name} | diffwarden check -`, which judges it as steered.");
        return Some(Failure::new("it is an encrypted saved plan, which only OpenTofu can open", remedy));
    }
    if bytes.starts_with(b"PK\x03\x04") {
        let remedy = format!("Convert it with `terraform show -json {name} > plan.json`, or the same with `tofu`.");
        return Some(Failure::new("it is a binary plan file, not JSON", remedy));
    }
    bytes
        .starts_with(b"\x1f\x8b")
        .then(|| Failure::new("it is compressed", format!("Run `gunzip -c {name} | diffwarden check -`.")))
}

pub fn no_json(text: &str) -> Failure {
    Failure::new(if text.trim().is_empty() { "it is empty" } else { "it holds no JSON plan" }, HOW_TO_MAKE)
}

pub fn not_a_plan(document: &Document) -> Failure {
    let (what, remedy) = if document.has_any(&["lineage", "values"]) || document.keys().eq(["format_version"]) {
        ("a Terraform state, not a plan", TERRAFORM_RECIPE)
    } else if document.has_any(&["@level", "@message"]) {
        ("the log of `plan -json`, which holds no values", TERRAFORM_RECIPE)
    } else if document.has_any(&["encrypted_data"]) {
        ("an encrypted OpenTofu plan or state", "Convert a plan with `tofu show -json tfplan > plan.json`.")
    } else if document.has_any(&["deployment", "checkpoint"]) {
        ("a Pulumi stack export, which is a state, not a plan", PULUMI_RECIPE)
    } else if document.has_any(&["resourcePlans"]) {
        ("a Pulumi update plan, which holds no old values", PULUMI_RECIPE)
    } else {
        ("JSON, but not a plan, a preview, an event log or a changes file", HOW_TO_MAKE)
    };
    Failure::new(format!("it is {what}"), remedy)
}
