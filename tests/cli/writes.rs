//! Outputs that cannot be written.

use serde_json::json;

use crate::plans::changes;
use crate::support::{BINARY, Run, Scratch, real_plan};

const FORMATS: [&str; 6] = ["text", "json", "markdown", "sarif", "junit", "github"];

fn printing_commands() -> Vec<Vec<String>> {
    let plan = real_plan("nodegroup-replace");
    let checks = FORMATS.map(|format| format!("check --offline -o {format} PLAN"));
    let others = [
        "explain --offline aws_eks_node_group.ng PLAN",
        "policy cut --offline aws_eks_node_group.ng PLAN",
        "policy list",
        "policy inspect",
        "completions bash",
        "--help",
    ];
    let words = |line: &str| line.split(' ').map(|word| word.replace("PLAN", &plan)).collect();
    checks.iter().map(String::as_str).chain(others).map(words).collect()
}

#[test]
fn a_closed_pipe_is_an_error_and_no_panic() {
    for words in printing_commands() {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let scratch = Scratch::new();
        let run = Run::of(scratch.command(BINARY).args(&words).stdout(writer.try_clone().unwrap()), b"");
        assert!(run.exits(2).never_says("panicked").stderr.contains("cannot write to it") || words == ["--help"]);
        Run::of(scratch.command(BINARY).args(&words).stdout(writer.try_clone().unwrap()).stderr(writer), b"").exits(2);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error() {
    for words in printing_commands() {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        Scratch::new().limited("exec >/dev/full", &words).exits(2).never_says("panicked");
    }
}

/// A limit on a file's size fails a write half-way, as a full disk does.
#[test]
fn a_write_that_fails_half_way_leaves_the_former_file_and_no_other() {
    let change = |at| json!({"address": format!("{}{at}", "t".repeat(2000)), "type": "aws_s3_bucket", "before": {}});
    for format in ["text", "json", "sarif", "junit"] {
        let scratch = Scratch::new();
        scratch.write("plan.json", changes((0..500).map(change).collect()).to_string());
        scratch.write("out/report", "the former report");
        let arguments = ["check", "plan.json", "--offline", "--report", &format!("{format}=out/report")];
        scratch.limited("trap '' XFSZ; ulimit -f 900", &arguments).exits(2).says("out/report: cannot write it");
        assert_eq!(scratch.read("out/report"), "the former report");
        assert_eq!(scratch.path("out").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn no_output_takes_the_place_of_the_plan() {
    let (scratch, plan) = (Scratch::new(), changes(json!([])).to_string());
    scratch.write("plan.json", &plan);
    for flag in ["--record-facts=plan.json", "--report=json=./plan.json"] {
        scratch.check(&["plan.json", flag]).exits(2).says("would overwrite this input");
    }
    assert_eq!(scratch.read("plan.json"), plan);
    scratch.check(&["plan.json", "--report=json=one", "--record-facts=./one"]).exits(2).says("or another output");
    for file in [
        "terraform.tfstate",
        "terraform.tfstate.1.backup",
        "main.tf.json",
        "Pulumi.dev.YAML",
        ".pulumi/stacks/p/dev.json",
        "org.toml",
    ] {
        scratch.write(file, "kept");
        for flag in ["--record-facts=", "--report=json="] {
            scratch.check(&["plan.json", &format!("{flag}{file}")]).exits(2).says("would overwrite what looks like");
            assert_eq!(scratch.read(file), "kept");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn no_output_takes_the_place_of_a_plan_in_shared_memory() {
    let (file, plan) = (tempfile::NamedTempFile::new_in("/dev/shm").unwrap(), changes(json!([])).to_string());
    std::fs::write(&file, &plan).unwrap();
    let path = file.path().to_str().unwrap();
    Scratch::new().check(&[path, &format!("--report=json={path}")]).exits(2).says("would overwrite this input");
    assert_eq!(std::fs::read_to_string(path).unwrap(), plan);
}
