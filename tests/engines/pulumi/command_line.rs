//! diffwarden as a drop-in for Pulumi, with a default provider.

use serde_json::json;

use super::{config_map, on_kubernetes};
use crate::rig::kubernetes;
use crate::support::{Run, tool};

#[test]
fn a_replacement_is_forced_or_vetoed_and_an_ignore_holds() {
    let program =
        |tier: &str, note: &str| json!({"settings": config_map("forced", json!({"tier": tier, "note": note}))});
    let stack = on_kubernetes("forced", &program("gold", "first"));
    let live = || kubernetes("configmaps/forced");
    Run::of(&mut stack.command("up"), b"no\n").exits(1).says("settings will be created").says("confirmation declined");
    assert!(live().is_null());
    Run::of(&mut stack.command("update"), b"yes\n").exits(0).says("created");
    let uid = live()["metadata"]["uid"].clone();

    stack.configure("[[ignore]]\npaths = ['data.note']");
    stack.edit(&program("gold", "second"));
    stack.run("up -y --expect-no-changes").exits(0).says("ignore data.note");
    assert_eq!(live()["data"]["note"], "first");

    // The provider replaces a ConfigMap over its data by itself, and never over a label.
    let mut labelled = program("gold", "first");
    labelled["settings"]["properties"]["metadata"]["labels"] = json!({"a": "b"});
    stack.edit(&labelled);
    let force = "[[replace-on]]\npaths = ['metadata.labels']\n";
    stack.configure(&format!("{force}[[protect]]"));
    stack.run("up --skip-preview").exits(1).says("vetoed by protect");
    assert_eq!(live()["metadata"]["labels"], json!(null));
    stack.configure(force);
    assert_eq!(stack.run("pre --json").exits(0).json()["changeSummary"]["replace"], 1);
    stack.up();
    assert!(live()["metadata"]["uid"] != uid && live()["metadata"]["labels"]["a"] == "b");
    stack.assert_clean();
}

#[test]
fn two_stacks_run_at_once_and_the_users_home_is_as_it_was() {
    let mut pinned = config_map("pinned-${pulumi.stack}", json!({}));
    pinned["options"] = json!({"version": "4.24.0"});
    let stack =
        on_kubernetes("two", &json!({"newest": config_map("two-${pulumi.stack}", json!({})), "pinned": pinned}));
    stack.run("stack init other --no-select").exits(0);
    let here = stack.scratch.path("").display().to_string();
    let runs = [
        stack.command("up --yes").spawn(),
        stack.command(&format!("-C {here} up -yf --stack other")).current_dir("/").spawn(),
    ];
    runs.into_iter().for_each(|run| drop(Run::from(run.unwrap().wait_with_output().unwrap()).exits(0)));
    assert!(
        ["two-dev", "two-other", "pinned-dev", "pinned-other"]
            .iter()
            .all(|name| !kubernetes(&format!("configmaps/{name}")).is_null())
    );
    assert_eq!(stack.run("stack --show-name").exits(0).stdout, "dev\n");
    assert!(stack.scratch.path(".pulumi/plugins/resource-kubernetes-v4.25.0/pulumi-resource-kubernetes").is_symlink());
}

#[test]
fn a_provider_that_would_get_around_the_proxy_stops_the_run() {
    let stack = on_kubernetes("around", &json!({}));
    let plugins = json!({"providers": [{"name": "kubernetes", "path": tool("pulumi/bin")}]});
    let project = json!({"name": "p", "runtime": "yaml", "plugins": plugins, "resources": {"m": config_map("around", json!({}))}});
    stack.scratch.write("Pulumi.yaml", project.to_string());
    stack.run("up --yes --skip-preview").exits(1).says("would get around diffwarden's proxy");
    assert!(kubernetes("configmaps/around").is_null());
}
