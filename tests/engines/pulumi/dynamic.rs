//! Dynamic providers, in inline programs of the Automation API that have diffwarden as their `pulumi`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use super::Stack;
use crate::support::{BINARY, Run, repository, tool};

fn linked_stack() -> Stack {
    let mut stack = Stack::empty();
    std::fs::create_dir(stack.scratch.path("linked")).unwrap();
    symlink(BINARY, stack.scratch.path("linked/pulumi")).unwrap();
    let path = format!(
        "{}:{}:{}",
        stack.scratch.path("linked").display(),
        stack.scratch.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    stack.scratch.set("PATH", path).set("NODE_PATH", tool("pulumi-node/node_modules").display());
    stack
}

/// Runs an inline program's preview with the real engine as its `pulumi`.
fn preview_alone(stack: &Stack, program: &mut Command) {
    let path = format!("{}:{}", stack.scratch.path("bin").display(), std::env::var("PATH").unwrap());
    Run::of(program.env("PATH", path), b"").exits(0);
}

fn a_token_rides_along_and_a_list_has_no_order(interpreter: PathBuf, program: PathBuf, faulty: &[&str]) {
    let stack = linked_stack();
    stack.configure("[[ride-along]]\npaths = ['kubeconfig']\n[[unordered]]\npaths = ['crds']");
    stack.scratch.write("calls", "");
    let run = |words: [&str; 3]| {
        let run = Run::of(stack.scratch.command(&interpreter).arg(&program).args(words).args(faulty), b"").exits(0);
        let calls = stack.scratch.read("calls");
        stack.scratch.write("calls", "");
        (run.never_says("token-").never_says("from $PATH"), calls)
    };

    assert_eq!(run(["up", "token-1", "a,b"]).1, "create token-1 a,b\n");
    assert_eq!(run(["up", "token-2", "b,a"]).1, "");
    let (preview, calls) = run(["preview", "token-3", "a,b,c"]);
    assert_eq!((preview.says(if faulty.is_empty() { "update" } else { "replace" }).code, calls), (0, String::new()));
    let expected =
        if faulty.is_empty() { "update token-3 a,b,c\n" } else { "create token-3 a,b,c\ndelete token-3 a,b\n" };
    assert_eq!(run(["up", "token-3", "a,b,c"]).1, expected);
    assert_eq!(run(["up", "token-4", "a,b,c"]).1, "");
    preview_alone(&stack, stack.scratch.command(&interpreter).arg(&program).args(["preview", "token-4", "a,b,c"]));
    let (destroy, calls) = run(["destroy", "unused", "unused"]);
    destroy.says("pass --run-program").never_says("the newest value is sent");
    assert_eq!(calls, "delete token-4 a,b,c\n");
}

fn in_typescript(faulty: &[&str]) {
    a_token_rides_along_and_a_list_has_no_order("node".into(), tool("pulumi-node/dynamic.js"), faulty);
}

fn in_python(faulty: &[&str]) {
    a_token_rides_along_and_a_list_has_no_order(
        tool("pulumi-python/bin/python"),
        repository("tests/engines/pulumi/dynamic.py").into(),
        faulty,
    );
}

#[test]
fn an_object_with_a_delete_hook_is_not_retained() {
    let stack = linked_stack();
    stack.configure("[[retain]]");
    let run = |operation| {
        let mut program = stack.scratch.command(tool("pulumi-python/bin/python"));
        Run::of(
            program
                .arg(repository("tests/engines/pulumi/dynamic.py"))
                .args([operation, "token", "a"])
                .env("HOOKED", "1"),
            b"",
        )
    };
    run("up").exits(0);
    run("destroy").exits(1).says("it has a delete hook");
    assert_eq!(stack.scratch.read("calls"), "create token a\n");
    let mut python = stack.scratch.command(tool("pulumi-python/bin/python"));
    preview_alone(&stack, python.arg(repository("tests/engines/pulumi/dynamic.py")).args(["preview", "token", "a"]));
}

fn with_late_children(stack: &Stack, words: &[&str]) -> Run {
    let mut python = stack.scratch.command(tool("pulumi-python/bin/python"));
    Run::of(python.arg(repository("tests/engines/pulumi/late_children.py")).args(words), b"")
}

#[test]
fn guards_count_the_resources_that_no_preview_shows() {
    for guard in ["[[limit]]\nmax = 2", "[[veto]]\nif = \"size(resources(type, 'mode', 'only')) > 1\""] {
        let stack = linked_stack();
        stack.configure(guard);
        with_late_children(&stack, &["1", "only"]).exits(1).says("vetoed by");
        assert_eq!(stack.scratch.read("calls"), "create\ncreate\n");
    }
}

#[test]
fn an_object_that_is_declared_late_is_not_deleted_before_its_guard_can_tell() {
    let stack = linked_stack();
    stack.configure("[[limit]]\nmax = 3");
    with_late_children(&stack, &["1"]).exits(0);
    for guard in
        ["[[veto]]\nif = \"after.mode == 'bad'\"", "[[protect]]\nactions = ['replace']\naddresses = ['second']"]
    {
        stack.configure(guard);
        with_late_children(&stack, &["2", "bad"]).exits(1).says("may declare it again");
    }
    stack.configure("[[veto]]\nactions = ['replace']\naddresses = ['second']\nif = 'int(address) > 1'");
    with_late_children(&stack, &["2", "bad"]).exits(1).says("the policy veto failed");
    assert_eq!(stack.scratch.read("calls"), "create\n".repeat(3));
}

#[test]
fn typescript_with_no_diff() {
    in_typescript(&[]);
}

#[test]
fn typescript_with_a_faulty_diff() {
    in_typescript(&["faulty"]);
}

#[test]
fn python_with_no_diff() {
    in_python(&[]);
}

#[test]
fn python_with_a_faulty_diff() {
    in_python(&["faulty"]);
}
