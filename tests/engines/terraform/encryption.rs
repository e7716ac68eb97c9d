//! OpenTofu's encryption of states and plans.

use base64::Engine as _;
use serde_json::{Value as Json, json};

use super::{Project, TEST_PROVIDERS, block};

const SETTINGS: &str = r#"
key_provider "pbkdf2" "key" {
  passphrase = PASSPHRASE
  iterations = 200000
}
method "aes_gcm" "it" { keys = key_provider.pbkdf2.key }
state { method = method.aes_gcm.it }
plan { method = method.aes_gcm.it }
"#;

fn group(zone: &str) -> String {
    block("six_strict", "marked", &format!("size = 2; secret = \"marked secret\"; zone = \"{zone}\"")) + TEST_PROVIDERS
}

/// A project in `live/` whose group has grown, and is to be replaced.
fn drifted(set_up: impl Fn(&mut Project), flags: &str) -> Project {
    let mut project = Project::on_test_provider("tofu", "");
    set_up(&mut project);
    project.scratch.write("live/main.tf", group("a"));
    project.run(&format!("-chdir=live init{flags}")).exits(0);
    project.run(&format!("-chdir=live apply -auto-approve{flags}")).exits(0);
    assert!(!project.scratch.read("live/terraform.tfstate").contains("marked"));
    project.cloud().drift("marked", "/size", 9);
    project.cloud().take_journal();
    project.scratch.write("live/main.tf", group("b"));
    project.configure("[[carry-over]]\npaths = ['size']");
    project
}

#[track_caller]
fn assert_nothing_in_the_clear(project: &Project) {
    let text = project.scratch.read("live/saved");
    let parts: Json = serde_json::from_str(&text).unwrap();
    let decoded = ["key_plan", "sealed"]
        .map(|key| base64::engine::general_purpose::STANDARD.decode(parts[key].as_str().unwrap()).unwrap());
    assert_eq!(parts.as_object().unwrap().len(), 3);
    assert!(!String::from_utf8_lossy(&decoded.concat()).contains("marked") && !text.contains("marked"));
    assert!(serde_json::from_slice::<Json>(&decoded[0]).unwrap()["encrypted_data"].is_string());
}

#[test]
fn a_saved_plan_opens_only_with_the_users_key() {
    let set_up = |project: &mut Project| {
        let settings = SETTINGS.replace("PASSPHRASE", "local.whole");
        let code = r#"
variable "start" {
  type = string # It may be long.
  validation {
    condition     = length(var.start) > local.least
    error_message = "Too short."
  }
}
locals {
  whole = "${var.start}${local.rest}"
  least = 1
  id    = six_strict.marked.id
}"#;
        project.scratch.write("live/key.tf", format!("terraform {{\nencryption {{\n{settings}}}\n}}\n{code}"));
        let locals = json!({"locals": {"rest": "${file(\"../rest.txt\")}", "other": "${six_strict.marked.id}"}});
        project.scratch.write("live/more.tf.json", locals.to_string());
        project.scratch.write("rest.txt", " of a long passphrase");
        project.scratch.write("key.tfvars", "start = \"the start\"");
    };
    let project = drifted(set_up, " -var-file=../key.tfvars");
    project.plain("-chdir=live plan -var-file=../key.tfvars -out=saved").exits(0);
    let refused = project.run("-chdir=live apply -var-file=../key.tfvars saved").exits(1);
    refused.says("`diffwarden tofu -chdir=live plan -out=saved`");

    let planned = project.run("-chdir=live plan -var-file=../key.tfvars -out=saved").exits(0);
    assert_nothing_in_the_clear(&project);
    project.assert_refused("-chdir=live apply -var=start=wrong saved", "It is encrypted");
    project.run("-chdir=live show -var-file=../key.tfvars saved").exits(0).says("set size = 9 instead of 2");
    project.shell("diffwarden check live/saved").exits(2).says("only OpenTofu can open");
    project.shell(planned.stdout.lines().last().unwrap()).exits(0);
    assert_eq!(project.cloud().values("marked", "/size"), [9]);
}

#[test]
fn settings_from_the_environment_work_and_a_veto_leaves_no_plan() {
    let settings = SETTINGS.replace("PASSPHRASE", "\"a passphrase of some length\"");
    let project = drifted(|project| _ = project.scratch.set("TF_ENCRYPTION", &settings), "");
    project.run("-chdir=live plan -out=saved").exits(0);
    assert_nothing_in_the_clear(&project);
    let sound = project.scratch.read("live/saved");
    project.scratch.write("live/saved", sound.replace("\"sealed\":\"", "\"sealed\":\"AAAA"));
    project.assert_refused("-chdir=live apply saved", "it does not fit its key");
    project.scratch.write("live/kept", &sound);
    project.configure("[[protect]]");
    project.assert_refused("-chdir=live plan -out=saved", "vetoed by protect");
    assert!(!project.scratch.path("live/saved").exists());
    project.run("-chdir=live apply kept").exits(0);
    assert_eq!(project.cloud().values("marked", "/size"), [9]);
}

#[test]
fn a_passphrase_can_be_typed() {
    let provider = "key_provider \"pbkdf2\" \"k\" {\npassphrase = var.key\niterations = 200000\n}";
    let encryption = format!(
        "{provider}\nmethod \"aes_gcm\" \"m\" {{ keys = key_provider.pbkdf2.k }}\nstate {{ method = method.aes_gcm.m }}"
    );
    let project = Project::on_test_provider("tofu", &block("six_strict", "a", ""));
    let variables = "variable \"key\" { sensitive = true }\nvariable \"size\" {}\n";
    project.edit(&format!(
        "{variables}terraform {{\nencryption {{\n{encryption}\n}}\n}}\n{}",
        block("six_strict", "a", "size = var.size")
    ));
    crate::support::Run::of(&mut project.command("apply -auto-approve"), b"made-up-made-up-made-up\n3\n").exits(0);
    assert_eq!(project.cloud().values("a", "/size"), [3]);
    project.last_plan.set("plan -var key=made-up-made-up-made-up -var size=3");
}
