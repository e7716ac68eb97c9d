//! The GitHub Action, and the recipes of docs/ci.md.

use std::path::Path;

use serde_json::{Value as Json, json};

use crate::fixtures::{examples, one_change, repo};
use crate::support::mock::{Mock, reply};
use crate::support::{BINARY, Run, Scratch, repository, tool};
use crate::{python, shell};

fn with_tools(mut scratch: Scratch) -> Scratch {
    let (ours, linters) = (Path::new(BINARY).parent().unwrap(), tool("ci-lint/bin"));
    scratch.set("PATH", format!("{}:{}:{}", ours.display(), linters.display(), std::env::var("PATH").unwrap()));
    scratch
}

fn yaml(text: &str) -> Json {
    let convert = "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))";
    serde_json::from_str(&python(&Scratch::new(), convert, text)).unwrap()
}

fn recipe(mark: &str) -> String {
    examples("ci", "yaml").into_iter().find(|example| example.contains(mark)).unwrap()
}

fn action() -> String {
    std::fs::read_to_string(repository("action.yml")).unwrap()
}

#[test]
fn actionlint_accepts_the_action_and_the_workflows() {
    let scratch = with_tools(Scratch::new());
    scratch.write("action.yml", action());
    scratch.write(".github/workflows/manual.yml", recipe("runs-on").replace("OWNER/diffwarden@COMMIT", "./"));
    scratch.write(".github/workflows/release.yml", std::fs::read(repository(".github/workflows/release.yml")).unwrap());
    // actionlint reads only an action's metadata, so its steps become a workflow with the same inputs.
    let action = yaml(&action());
    let inputs = action["inputs"].as_object().unwrap().keys().map(|name| (name.clone(), json!({"type": "string"})));
    let outputs =
        action["outputs"].as_object().unwrap().iter().map(|(name, output)| (name.clone(), output["value"].clone()));
    let job =
        json!({"runs-on": "ubuntu-latest", "outputs": Json::from_iter(outputs), "steps": action["runs"]["steps"]});
    let workflow = json!({"on": {"workflow_call": {"inputs": Json::from_iter(inputs)}}, "jobs": {"steps": job}});
    scratch.write(".github/workflows/steps.yml", workflow.to_string());
    shell(&scratch, "git init -q; actionlint");
    scratch.write(".github/workflows/steps.yml", workflow.to_string().replace("inputs.plans", "inputs.plan"));
    shell(&scratch, "! actionlint");
}

#[test]
fn the_check_step_annotates_summarises_and_fails() {
    let mut scratch = with_tools(repo(""));
    let action = yaml(&action());
    let step = action["runs"]["steps"].as_array().unwrap().iter().find(|step| step["id"] == "check").unwrap();
    for (name, expression) in step["env"].as_object().unwrap() {
        let input = expression.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        scratch.set(name, action["inputs"][input]["default"].as_str().unwrap_or("resize.json\n  data*.json\n"));
    }
    let temporary = scratch.path("");
    scratch.set("RUNNER_TEMP", temporary.display()).set("GITHUB_ACTION_PATH", repository(""));
    scratch.set("GITHUB_OUTPUT", "outputs").set("GITHUB_STEP_SUMMARY", "summary");
    let run = |scratch: &Scratch| Run::of(scratch.command("bash").args(["-c", step["run"].as_str().unwrap()]), b"");
    run(&scratch).exits(1).says("::error title=diffwarden veto (protect-data)::database.json: aws_db_instance.main");
    assert!(
        scratch.read("summary").contains("### diffwarden: veto") && scratch.read("outputs").contains("verdict=veto\n")
    );
    shell(&scratch, "source ./outputs; ls $reports/report.{json,md,sarif,xml}");
    run(scratch.set("INPUT_FAIL_ON", "never")).exits(2);
    assert!(scratch.read("outputs").ends_with("verdict=error\n"));
}

#[test]
fn the_comment_step_posts_once_and_then_edits() {
    let comments = std::sync::Mutex::new(vec![]);
    let github = Mock::start(move |request, stream| {
        let mut comments = comments.lock().unwrap();
        if request.starts_with("POST") {
            let posted: Json = serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap();
            let comment = |id, kind| json!({"id": id, "user": {"type": kind}, "body": posted["body"]});
            comments.extend([comment(41, "User"), comment(42, "Bot")]);
        }
        let head = if request.contains("/issues/8/") { "403 No" } else { "200 OK\r\ncontent-type: application/json" };
        reply(stream, head, &json!(*comments).to_string());
    });
    let mut scratch = with_tools(Scratch::new());
    scratch.write("report.md", "### diffwarden: veto");
    // gh speaks plain HTTP to this one host, so the mock can stand in as its proxy.
    let proxy = format!("http://{}", github.host);
    scratch.set("GH_HOST", "github.localhost").set("HTTP_PROXY", &proxy).set("HTTPS_PROXY", &proxy);
    scratch.set("GH_TOKEN", "made-up").set("GH_NO_UPDATE_NOTIFIER", 1).set("DO_NOT_TRACK", 1);
    scratch.set("GITHUB_REPOSITORY", "o/r").set("PULL_REQUEST", 7).set("REPORT", "report.md").set("SUBJECT", "plans");
    let script = repository("scripts/action-comment");
    assert_eq!(shell(&scratch, &format!("{script}; {script}")), "");
    let heard = github.heard();
    assert_eq!((heard.matches("POST ").count(), heard.matches("PATCH ").count()), (1, 1), "{heard}");
    assert!(heard.contains("/repos/o/r/issues/comments/42 ") && heard.contains("### diffwarden: veto"), "{heard}");
    assert!(shell(scratch.set("PULL_REQUEST", 8), &script).starts_with("::warning"));
}

#[test]
fn the_gitlab_recipe_writes_its_artifacts() {
    let (job, scratch) = (&yaml(&recipe("artifacts"))["diffwarden"], with_tools(repo("")));
    scratch.write("plan.json", scratch.read("database.json"));
    Run::of(scratch.command("sh").args(["-c", job["script"][0].as_str().unwrap()]), b"").exits(1);
    assert!(scratch.read(job["artifacts"]["reports"]["junit"].as_str().unwrap()).contains("<failure"));
}

#[test]
fn the_atlantis_recipe_fails_exactly_when_the_check_does() {
    let recipe = yaml(&recipe("custom_policy_check"));
    let script = recipe["workflows"]["diffwarden"]["policy_check"]["steps"][1]["run"].as_str().unwrap();
    let mut scratch = with_tools(repo("[[ignore]]\npaths = ['size']"));
    scratch.write("org.toml", "format = 1");
    scratch.write("wordy.json", one_change("thing.3 failures\": [", json!({"a": "FAIL"}), json!({"a": "1 failure"})));
    for (plan, fails) in [("wordy.json", false), ("resize.json", true), ("database.json", true), ("gone.json", true)] {
        let output = shell(
            scratch.set("SHOWFILE", plan),
            &format!("set +euo pipefail\n{}", script.replace("/etc/diffwarden/", "")),
        );
        assert_eq!(output.starts_with("FAIL"), fails, "{output}");
        assert!(fails || !output.to_lowercase().contains("fail"), "{output}");
    }
}
