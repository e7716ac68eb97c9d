//! Runs that are cut short.

use rustix::process::Signal;
use serde_json::json;

use super::on_kubernetes;
use crate::rig::{assert_nothing_left, kubernetes, processes, signal, wait_until};
use crate::support::Run;

/// No deployment ever becomes ready on this API server, so the create waits in the provider.
fn cut_short(fault: &str) {
    let (name, labels) = (format!("{fault}-pulumi"), json!({"app": "a"}));
    let secret = json!({"type": "kubernetes:core/v1:Secret", "properties": {"metadata": {"name": name}, "stringData": {"password": {"fn::secret": "hunter2"}}}});
    let patience = json!({"pulumi.com/timeoutSeconds": if fault == "half-created" { "2" } else { "40" }});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}});
    let endless = json!({"type": "kubernetes:apps/v1:Deployment", "properties": {"metadata": {"name": "${first.metadata.name}", "annotations": patience}, "spec": spec}});
    let stack = on_kubernetes(&name, &json!({"first": secret, "endless": endless}));

    let running = stack.command("up --yes").spawn().unwrap();
    wait_until("the update is under way", || !kubernetes(&format!("deployments/{name}")).is_null());
    let providers = processes(&stack.scratch)
        .into_iter()
        .filter(|(_, command)| command.contains("pulumi-resource-kubernetes") && !command.contains("shim"));
    match fault {
        "interrupt" => signal(running.id(), Signal::INT),
        "provider-dies" => providers.for_each(|(id, _)| signal(id, Signal::KILL)),
        "killed" => signal(running.id(), Signal::KILL),
        _ => {}
    }
    assert_ne!(Run::from(running.wait_with_output().unwrap()).never_says("hunter2").never_says("test-token").code, 0);
    assert_nothing_left(&stack.scratch);
    stack.run("stack export").exits(0);
    assert!(!stack.resource("first").is_null());
    // A provider that dies cannot tell the engine what it made, with or without us.
    assert_eq!(stack.resource("endless").is_null(), fault == "provider-dies");
}

#[test]
fn an_interrupt_loses_nothing() {
    cut_short("interrupt");
}

#[test]
fn a_provider_that_dies_leaves_a_valid_state() {
    cut_short("provider-dies");
}

#[test]
fn a_create_that_half_succeeds_is_in_the_state() {
    cut_short("half-created");
}

#[test]
fn killing_diffwarden_loses_nothing() {
    cut_short("killed");
}
