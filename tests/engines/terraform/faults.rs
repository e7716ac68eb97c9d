//! Runs that are cut short, and providers that cannot be trusted.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::{APPLY, Project, block};
use crate::rig::{assert_nothing_left, processes, signal, wait_until};
use crate::support::Run;

on_both_engines!(
    a_run_that_is_cut_short_leaves_a_valid_state_and_nothing_else,
    a_tampered_provider_is_refused,
    a_state_that_can_be_stored_nowhere_is_printed
);

fn a_run_that_is_cut_short_leaves_a_valid_state_and_nothing_else(engine: &'static str) {
    let code = block("five_legacy", "first", "secret = \"hunter2\"")
        + &block("five_legacy", "endless", "link = five_legacy.first.id");
    for fault in ["interrupt", "provider-dies", "killed"] {
        let mut project = Project::on_test_provider(
            engine,
            &(code.clone() + &block("five_legacy", "last", "link = five_legacy.endless.id")),
        );
        let temporary = project.scratch.path("tmp");
        std::fs::create_dir(&temporary).unwrap();
        project.scratch.set("TMPDIR", temporary.display());
        project.scratch.write("cloud/hold-create-endless", "");
        let running = project.command("apply -auto-approve").spawn().unwrap();
        wait_until("the apply is under way", || project.scratch.path("cloud/held").exists());
        for entry in std::fs::read_dir(project.scratch.path("tmp")).unwrap().flatten() {
            assert_eq!(
                entry.metadata().unwrap().permissions().mode() & 0o077,
                0,
                "{:?} is open to others",
                entry.path()
            );
        }
        let providers =
            processes(&project.scratch).into_iter().filter(|(_, command)| command.contains("terraform-provider-"));
        match fault {
            "interrupt" => signal(running.id(), Signal::INT),
            "provider-dies" => providers.for_each(|(id, _)| signal(id, Signal::KILL)),
            _ => signal(running.id(), Signal::KILL),
        }
        let run = Run::from(running.wait_with_output().unwrap()).never_says("hunter2");
        run.exits(if fault == "killed" { -1 } else { 1 });
        assert_nothing_left(&project.scratch);
        assert!(!project.scratch.path(".terraform.tfstate.lock.info").exists(), "{fault}");
        project.plain("state list").exits(0).says("five_legacy.first");
    }
}

fn a_tampered_provider_is_refused(engine: &'static str) {
    let project = Project::new(engine, "resource \"null_resource\" \"n\" {}");
    let only_child = |folder: std::path::PathBuf| std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    // Host, namespace, name, version and platform. The last is a link into the mirror.
    let installed = (0..5).fold(project.scratch.path(".terraform/providers"), |folder, _| only_child(folder));
    let installed = installed.with_extension("");
    std::fs::remove_file(&installed).unwrap();
    std::fs::create_dir(&installed).unwrap();
    let binary = installed.join("terraform-provider-null");
    std::fs::write(&binary, "#!/bin/sh\ntouch was-run\n").unwrap();
    std::fs::set_permissions(&binary, PermissionsExt::from_mode(0o755)).unwrap();
    project.run("apply -auto-approve").exits(1).says("does not match any checksum");
    assert!(!project.scratch.path("was-run").exists());
}

fn a_state_that_can_be_stored_nowhere_is_printed(engine: &'static str) {
    let address = crate::rig::call("address-of-a-read-only-state", serde_json::json!([]));
    let backend = format!("terraform {{\n  backend \"http\" {{ address = {address} }}\n}}\n");
    let project = Project::on_test_provider(engine, &(block("six_strict", "a", "") + &backend));
    std::fs::create_dir(project.scratch.path("errored.tfstate")).unwrap();
    let run = project.run(APPLY).exits(1);
    let dump = &run.stdout[run.stdout.find("\n{").unwrap()..];
    let state: serde_json::Value = serde_json::Deserializer::from_str(dump).into_iter().next().unwrap().unwrap();
    assert_eq!(state["resources"][0]["instances"][0]["attributes"]["id"], project.cloud().values("a", "/id")[0]);
}

#[test]
fn a_provider_that_crashes_is_named() {
    let project = Project::on_test_provider("terraform", &block("six_strict", "it", ""));
    let real = crate::support::tool("test-provider/bin/pulumi-resource-test");
    project
        .shell(&format!(
            r#"folder=$(echo .terraform/providers/example.com/test/six/*/*); rm "$folder" .terraform.lock.hcl
            mirrored=mirror/${{folder#*providers/}}; mkdir -p "$mirrored"; rm -r .terraform versions.tf
            echo 'terraform {{
              required_providers {{ six = {{ source = "example.com/test/six" }} }}
            }}' >versions.tf
            ln -s {real:?} terraform-provider-six
            printf '#!/bin/sh\necho "panic: boom" >&2\nexec ~/terraform-provider-six\n' >"$mirrored/terraform-provider-six"
            chmod +x "$mirrored/terraform-provider-six"; terraform init -plugin-dir=mirror"#
        ))
        .exits(0);
    project.run("plan").says("The terraform-provider-six plugin crashed! This is its stack trace:\npanic: boom");
}
