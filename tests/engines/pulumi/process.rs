//! What providers are started with.

use serde_json::{Value as Json, json};

use super::{Stack, thing};
use crate::support::{Run, tool};

#[test]
fn a_provider_gets_the_variables_of_the_engine_behind_a_wrapper() {
    let mut stack = Stack::deployed(&json!({"it": thing("it", json!({}))}));
    let (engine, staging) = (tool("pulumi/bin/pulumi"), stack.scratch.path("staging"));
    stack.write_script("wrapper", &format!("exec env TEST_CLOUD={staging:?} not-for-a.shell=1 {engine:?} \"$@\""));
    stack.scratch.write("staging/environment", "");
    stack.scratch.set("DIFFWARDEN_PULUMI", "./wrapper");
    let variables = || {
        let mut all: Json = serde_json::from_str(&stack.scratch.read("staging/environment")).unwrap();
        // The last two are the engine's addresses for this run.
        let others =
            ["DIFFWARDEN_INTERNAL_DEPTH", "DIFFWARDEN_INTERNAL_VISITED", "PULUMI_LOG_OTLP_ENDPOINT", "PULUMI_OTEL"];
        all.as_object_mut().unwrap().retain(|name, _| !others.iter().any(|other| name.starts_with(other)));
        all
    };
    Run::of(stack.scratch.command(stack.scratch.path("wrapper")).arg("preview"), b"").exits(0);
    let alone = variables();
    for line in ["preview", "destroy --yes"] {
        stack.run(line).exits(0);
        assert_eq!(variables(), alone, "{line}");
    }
    assert!(stack.scratch.read("staging/journal").contains("delete") && stack.cloud().take_journal().is_empty());
}

#[test]
fn a_wrapper_that_takes_the_shims_away_stops_the_run() {
    let mut stack = Stack::deployed(&json!({"it": thing("it", json!({}))}));
    stack.write_script("wrapper", &format!("PULUMI_HOME=~/.pulumi exec {:?} \"$@\"", tool("pulumi/bin/pulumi")));
    stack.scratch.set("DIFFWARDEN_PULUMI", "./wrapper");
    stack.run("destroy --yes").exits(1).says("would get around diffwarden's proxy");
    assert_eq!(stack.cloud().take_journal(), [""; 0]);
}

#[test]
fn any_temporary_folder_will_do_and_a_shim_on_the_path_brings_no_warning() {
    let mut stack = Stack::deployed(&json!({}));
    std::os::unix::fs::symlink(
        tool("test-provider/bin/pulumi-resource-test"),
        stack.scratch.path("bin/pulumi-resource-test"),
    )
    .unwrap();
    for (size, folder) in ["a b", "a:b", "it's", &"long".repeat(40)].into_iter().enumerate() {
        std::fs::create_dir(stack.scratch.path(folder)).unwrap();
        let folder = stack.scratch.path(folder);
        stack.scratch.set("TMPDIR", folder.display());
        stack.edit(&json!({"it": thing("it", json!({"size": size}))}));
        stack.up().never_says("from $PATH");
        assert_eq!(stack.cloud().values("it", "/size"), [size]);
    }
}
