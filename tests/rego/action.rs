//! The GitHub Action installs OPA when the configuration needs it. A folder stands in for the releases.

use std::path::Path;

use diffwarden_support::files::sha256;

use crate::support::{BINARY, Run, Scratch, repository, tool};
use crate::{NO_REPLACEMENT, with_policy};

const FILES: [&str; 4] = ["linux_amd64_static", "linux_arm64_static", "darwin_amd64", "darwin_arm64_static"];

fn run_action(scratch: &Scratch) -> Run {
    let mut command = scratch.command(repository("scripts/action-run"));
    command.env("PATH", format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display()));
    command.env_remove("DIFFWARDEN_OPA").env("RUNNER_TEMP", scratch.path(""));
    command.env("DIFFWARDEN_OPA_RELEASES", format!("file://{}", scratch.path("releases").display()));
    command.envs(["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"].map(|name| (name, scratch.path(name))));
    command.envs(["CONFIG", "ORG", "LOCKED", "OFFLINE", "ENGINE", "FAIL_ON"].map(|name| (format!("INPUT_{name}"), "")));
    command.env("INPUT_OFFLINE", "true").env("INPUT_COMMAND", "check");
    Run::of(command.env("INPUT_PLANS", repository("examples/recipes/plan.json")), b"")
}

#[test]
fn opa_is_downloaded_only_for_rego_and_has_to_match_its_checksum() {
    let scratch = with_policy("", NO_REPLACEMENT);
    run_action(&scratch).exits(0);
    scratch.write("diffwarden.toml", "[[rego]]\nfiles = ['policy']");
    run_action(&scratch).exits(2).says("could not be downloaded");

    let program = format!("#!/bin/sh\nexec '{}' \"$@\"\n", tool("engines/bin/opa").display());
    let publish = |digest: &str| {
        for file in FILES {
            scratch.write(&format!("releases/v1.17.0/opa_{file}"), &program);
            scratch.write(&format!("releases/v1.17.0/opa_{file}.sha256"), format!("{digest}  opa_{file}\n"));
        }
    };
    publish(&sha256(b"another"));
    run_action(&scratch).exits(2).says("does not match its checksum");
    publish(&sha256(program.as_bytes()));
    run_action(&scratch).exits(1).says("do not replace aws_instance.patched");
}
