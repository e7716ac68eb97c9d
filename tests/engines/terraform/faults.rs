//! Runs that are cut short, and providers that cannot be trusted.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::{Project, kubernetes_provider};
use crate::rig::{self, assert_nothing_left, kubernetes, processes, signal, wait_until};
use crate::support::Run;

on_both_engines!(a_run_that_is_cut_short_leaves_a_valid_state_and_nothing_else, a_tampered_provider_is_refused);

/// No deployment ever becomes ready on this API server, so the apply waits in the provider.
/// An interrupt does not end that wait, with or without us; the time-out does.
const ENDLESS: &str = r#"
resource "kubernetes_secret_v1" "first" {
  metadata { name = "FAULT-NAME" }
  data = { password = "hunter2" }
}
resource "kubernetes_deployment_v1" "endless" {
  metadata { name = kubernetes_secret_v1.first.metadata[0].name }
  timeouts { create = "25s" }
  spec {
    selector { match_labels = { app = "a" } }
    template {
      metadata { labels = { app = "a" } }
      spec {
        container {
          name  = "a"
          image = "a"
        }
      }
    }
  }
}
"#;

fn a_run_that_is_cut_short_leaves_a_valid_state_and_nothing_else(engine: &'static str) {
    let provider = kubernetes_provider(&format!("{:?}", rig::open_endpoint(&format!("faults-{engine}"))));
    for fault in ["interrupt", "provider-dies", "killed"] {
        let project = Project::new(engine, &format!("{provider}{}", ENDLESS.replace("FAULT", fault)));
        let running = project.command("apply -auto-approve -no-color").spawn().unwrap();
        wait_until("the apply is under way", || !kubernetes(&format!("deployments/{fault}-{engine}")).is_null());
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
        let run = Run::from(running.wait_with_output().unwrap()).never_says("hunter2").never_says("test-token");
        run.exits(if fault == "killed" { -1 } else { 1 });
        assert_nothing_left(&project.scratch);
        assert!(!project.scratch.path(".terraform.tfstate.lock.info").exists(), "{fault}");
        project.plain("state list").exits(0).says("kubernetes_secret_v1.first");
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
