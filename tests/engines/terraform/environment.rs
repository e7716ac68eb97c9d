//! Providers and lookups get the environment that a wrapper gives the engine.

use serde_json::json;

use super::{APPLY, AWS, Project, block};
use crate::rig::{ROLE, autoscale, aws, node_group, requests};

on_both_engines!(a_wrapper_picks_the_account, a_wrapper_that_picks_another_state_is_refused);

fn a_wrapper_picks_the_account(engine: &'static str) {
    let mut project = Project::on_test_provider(engine, &block("five_strict", "db", "size = 1"));
    project.scratch.write("staging/journal", "");
    // As with short-lived credentials, each command gets other variables.
    project.wrap("TEST_CLOUD=$PWD/staging TOKEN=$$ $REAL \"$@\"");
    project.apply();
    project.edit(&block("five_strict", "db", "size = 2; note = \"n\""));
    project.configure("[[set]]\npath = 'size'\nvalue = '3'");
    project.run("plan -out=saved").exits(0).says("0 to add, 1 to change");
    project.run("apply saved").exits(0);
    project.run("destroy -auto-approve").exits(0);
    assert_eq!(project.scratch.read("staging/journal").lines().count(), 3);
    assert_eq!(project.cloud().take_journal(), [""; 0]);
    assert!(!project.scratch.path("cloud/was-read").exists());

    project.wrap("umask 077\nexec $REAL \"$@\"");
    project.apply();
    let written = std::fs::metadata(project.scratch.path("cloud/was-read")).unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&written) & 0o077, 0);
}

fn a_wrapper_that_picks_another_state_is_refused(engine: &'static str) {
    let mut project = Project::deployed(engine, &block("five_strict", "db", ""));
    project.plain("workspace new other").exits(0);
    project.wrap("TF_WORKSPACE=default exec $REAL \"$@\"");
    project.assert_refused(APPLY, "a wrapper changes TF_WORKSPACE");
    assert!(!project.scratch.path("cloud/was-read").exists());
    for subcommand in ["plan", "apply"] {
        project.wrap(&format!("[ \"$1\" != {subcommand} ] || export ACCOUNT=other\nexec $REAL \"$@\""));
        project.assert_refused(APPLY, "different values of ACCOUNT");
        project.wrap(&format!("export TF_CLI_ARGS_{subcommand}=-target=five_strict.other\nexec $REAL \"$@\""));
        project.assert_refused(APPLY, "different flags");
    }
    project.wrap("[ \"$1\" != plan ] || set -- \"$@\" -refresh=false\nexec $REAL \"$@\"");
    project.assert_refused(APPLY, "different flags");
    project.wrap("[ \"$1\" != destroy ] || exit 3\nexec $REAL \"$@\"");
    project.assert_refused("destroy -auto-approve", "may treat `destroy` in a way of its own");
    project.wrap("TF_WORKSPACE=other TF_CLI_ARGS_apply=-parallelism=2 exec $REAL \"$@\"");
    project.apply();
}

#[test]
fn a_lookup_uses_the_wrappers_keys() {
    aws("eks", "create_cluster", json!({"name": "wrapped", "roleArn": ROLE, "resourcesVpcConfig": {}}));
    let code = |disk: u32| {
        let lines = format!(
            "cluster_name = \"wrapped\"\nnode_group_name = \"n\"\nnode_role_arn = \"{ROLE}\"\nsubnet_ids = [\"s\"]"
        );
        let sizes = "scaling_config {\ndesired_size = 2\nmin_size = 1\nmax_size = 9\n}";
        format!("{AWS}resource \"aws_eks_node_group\" \"n\" {{\n{lines}\ndisk_size = {disk}\n{sizes}\n}}")
    };
    let mut project = Project::new("tofu", &code(20));
    project.plain(APPLY).exits(0);
    autoscale(&node_group("wrapped", "n"), 7);
    project.edit(&code(30));
    project.scratch.set("AWS_ACCESS_KEY_ID", "of-the-shell");
    project.wrap("AWS_ACCESS_KEY_ID=of-the-wrapper exec $REAL \"$@\"");
    project.run("plan -no-color").exits(0).says("desired_size = 7");
    assert_eq!(requests("Credential=of-the-shell"), 0);
    assert!(requests("Credential=of-the-wrapper/.*/autoscaling/") > 0);
}
