//! Pulumi on a terminal.

use serde_json::json;

use super::Stack;
use crate::support::{BINARY, Run, repository, tool};

/// `dialogue` has each text to wait for, and then what to type.
fn on_a_terminal(stack: &Stack, line: &str, dialogue: &[(&str, &str)]) -> Run {
    let mut command = stack.scratch.command("python3");
    command.args([&repository("tests/support/terminal.py"), &json!(dialogue).to_string(), BINARY, "pulumi"]);
    Run::of(command.args(line.split(' ')).env_remove("PULUMI_CONFIG_PASSPHRASE").env("TERM", "xterm"), b"")
}

#[test]
fn the_stack_and_the_passphrase_are_asked_for_once() {
    let it =
        |note| json!({"it": {"type": "test:index:Thing", "properties": {"name": "it", "note": note, "size": note}}});
    let stack = Stack::deployed(&it(1));
    stack.use_a_passphrase();
    stack.edit(&it(2));
    stack.configure("[[ignore]]\npaths = ['size']");
    stack.run("stack unselect").exits(0);
    stack.scratch.write("cloud/environment", "");
    // The language host has the variables that a program would inherit.
    std::fs::remove_file(stack.scratch.path("bin/pulumi-language-yaml")).unwrap();
    let host = tool("pulumi/bin/pulumi-language-yaml");
    stack.write_script("bin/pulumi-language-yaml", &format!("env >>~/of-the-program\nexec {host:?} \"$@\""));
    let dialogue = [
        ("choose a stack", "dev\r"),
        ("Enter your passphrase", "wrong\n"),
        ("incorrect", "made-up\n"),
        ("Enter a value", "details\n"),
        ("Enter a value", "yes\n"),
    ];
    on_a_terminal(&stack, "up --color never", &dialogue).exits(0).says("~ note: 1 => 2").never_says("made-up");
    assert_eq!([stack.cloud().values("it", "/note"), stack.cloud().values("it", "/size")], [[2], [1]]);
    assert!(!stack.scratch.read("of-the-program").contains("PASSPHRASE="));
    assert!(!stack.scratch.read("cloud/environment").contains("PASSPHRASE"));
    assert_ne!(stack.run("stack --show-name").code, 0);
    on_a_terminal(&stack, "up --stack mistyped", &[]).exits(1).says("no stack named 'mistyped' found");
}
