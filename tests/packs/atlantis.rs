//! The workflow of docs/ci.md in a real Atlantis server, from a pull request's comment to the state.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use crate::action::recipe;
use crate::github::{GitHub, KEEP_ONE, lengths, passwords};
use crate::shell;
use crate::support::{Scratch, tool};

struct Atlantis {
    github: GitHub,
    machine: Scratch,
    port: u16,
    process: Child,
}

impl Atlantis {
    fn start(github: GitHub, machine: Scratch, distribution: &str) -> Self {
        let here = format!("{}/", machine.path("").display());
        machine.write("repos.yaml", recipe("$PLANFILE").replace("/etc/diffwarden/", &here));
        machine.write(
            ".gitconfig",
            format!("[url \"{here}remote\"]\ninsteadOf = https://bot:made-up@{}/acme/shop.git\n", github.host),
        );
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let flags =
            "server --gh-user=bot --gh-token=made-up --repo-allowlist=* --repo-config=repos.yaml --tf-download=false";
        let mut command = machine.command(tool("atlantis/bin/atlantis"));
        command.args(flags.split(' ')).args([format!("--port={port}"), format!("--gh-hostname={}", github.host)]);
        command.arg(format!("--default-tf-distribution={distribution}"));
        let log = std::fs::File::create(machine.path("log")).unwrap();
        let process = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Self { github, machine, port, process }
    }

    fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(done) = attempt() {
                return done;
            }
            assert!(started.elapsed() < Duration::from_secs(120), "{}", self.machine.read("log"));
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Comments on the pull request, and returns the server's answer there.
    fn ask(&self, comment: &str) -> String {
        let repository =
            json!({"full_name": "acme/shop", "clone_url": format!("https://{}/acme/shop.git", self.github.host)});
        let commit = shell(&self.machine, "git -C remote rev-parse HEAD");
        let side = |branch| json!({"ref": branch, "sha": commit.trim(), "repo": repository});
        let pull = json!({"number": 7, "state": "open", "html_url": "pull", "user": {"login": "author"}, "head": side("edit"), "base": side("main")});
        self.github.folder.write("pull.json", pull.to_string());
        let comment = json!({"id": 1, "body": comment, "user": {"login": "author"}});
        let event = json!({"action": "created", "issue": {"number": 7}, "comment": comment, "repository": repository})
            .to_string();
        let earlier = self.github.comments().len();
        let mut connection = self.wait_for(|| TcpStream::connect(("127.0.0.1", self.port)).ok());
        let head = "POST /events HTTP/1.0\r\nX-Github-Event: issue_comment\r\nContent-Type: application/json";
        write!(connection, "{head}\r\nContent-Length: {}\r\n\r\n{event}", event.len()).unwrap();
        connection.read_to_end(&mut Vec::new()).unwrap();
        self.wait_for(|| self.github.comments().get(earlier).cloned())
    }

    #[track_caller]
    fn says(&self, comment: &str, expected: &[&str]) {
        let answer = self.ask(comment);
        assert!(expected.iter().all(|text| answer.contains(text)), "{answer}");
    }

    fn saved_plans(&self) -> usize {
        shell(&self.machine, "find .atlantis/repos -name '*.tfplan'").lines().count()
    }
}

impl Drop for Atlantis {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn commit(machine: &Scratch, code: &str) {
    let (state, others) = (machine.path("state"), machine.path("workspaces"));
    let backend = format!("terraform {{\nbackend \"local\" {{\npath = {state:?}\nworkspace_dir = {others:?}\n}}\n}}\n");
    machine.write("remote/main.tf", format!("{code}{backend}"));
    shell(
        machine,
        "cd remote; git init -qb edit; git add '*.tf*' ':!.terraform'; git -c user.name=a -c user.email=a@b commit -qm edit",
    );
}

#[test]
fn atlantis_plans_and_applies_through_diffwarden() {
    let github = GitHub::start();
    let machine = github.runner(Scratch::new());
    commit(&machine, &(passwords(10) + "resource \"random_pet\" \"gone\" {}\n"));
    shell(&machine, "cd remote; terraform init; terraform apply -auto-approve");
    commit(&machine, &passwords(20));
    machine.write("org.toml", "[[protect]]\nlevel = 'mandatory'\naddresses = ['*.kept']");
    let atlantis = Atlantis::start(github, machine, "terraform");

    atlantis.says("atlantis plan", &["Plan Error", "vetoed by org/protect"]);
    assert_eq!(atlantis.saved_plans(), 0);
    atlantis.machine.write("org.toml", format!("{KEEP_ONE}[[retain]]\ntypes = ['random_pet']"));
    atlantis.says("atlantis plan -- -target=random_password.kept", &["No changes."]);
    // The line after the folded output is the summary that Atlantis has parsed.
    let summary = "\nPlan: 1 to add, 0 to change, 1 to destroy.\n";
    atlantis.says("atlantis plan", &["ignore length = 10 instead of 20", summary]);
    atlantis.says("atlantis apply -- -target=random_pet.gone", &["Apply Error", "\nA saved plan is applied whole."]);
    assert_eq!(atlantis.saved_plans(), 1);
    atlantis.says("atlantis apply", &["Apply complete! Resources: 1 added, 0 changed, 1 destroyed, 1 retained."]);
    assert_eq!(lengths(&atlantis.machine.read("state")), [10, 20]);
    assert_eq!(atlantis.saved_plans(), 0);
}

#[test]
fn the_steps_take_the_engine_workspace_and_variables_that_the_built_in_ones_take() {
    let github = GitHub::start();
    let machine = github.runner(Scratch::new());
    machine.write("remote/env/staging.tfvars", "size = \"from the file\"\n");
    let code = r#"variable "size" { default = "unset" }
        variable "note" { default = "unset" }
        resource "terraform_data" "all" { input = [terraform.workspace, var.size, var.note] }
    "#;
    commit(&machine, code);
    machine.write("org.toml", "[[protect]]\naddresses = ['*.all']");
    // Atlantis keeps each version that it has downloaded under such a name.
    let wrapper = format!(
        "#!/bin/sh\necho \"$1 $TF_IN_AUTOMATION\" >>{:?}\nexec {:?} \"$@\"\n",
        machine.path("calls"),
        tool("engines/bin/tofu")
    );
    machine.write("wrapper", wrapper);
    shell(&machine, "install -D wrapper .atlantis/bin/tofu$(tofu version | sed -n '1s/.* v//p')");
    let atlantis = Atlantis::start(github, machine, "opentofu");

    let note = r"a,b \, $(echo c); *";
    let plan = format!("atlantis plan -w staging -- -var 'note={note}' -var size=beaten");
    atlantis.says(&plan, &["OpenTofu will perform", "Plan: 1 to add"]);
    atlantis.says("atlantis apply -w staging", &["Apply complete! Resources: 1 added"]);
    let state: Json = serde_json::from_str(&atlantis.machine.read("workspaces/staging/terraform.tfstate")).unwrap();
    let input = &state["resources"][0]["instances"][0]["attributes"]["input"]["value"];
    assert_eq!(*input, json!(["staging", "from the file", note]));
    let calls = atlantis.machine.read("calls");
    assert!(calls.contains("plan true\n") && calls.contains("apply true\n"), "{calls}");

    atlantis.says(&plan, &["No changes."]);
    let destroy = "atlantis plan -w staging -- -destroy";
    atlantis.says(destroy, &["Plan Error", "vetoed by org/protect"]);
    atlantis.says(&format!("{destroy} --skip org/protect --reason 'moved, for good'"), &["1 to destroy"]);
}
