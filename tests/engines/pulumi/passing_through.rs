//! Only the commands that are known to be harmless reach the engine in silence.

use serde_json::{Value as Json, json};

use super::{Stack, thing};

#[test]
fn no_spelling_of_a_destroy_gets_past_a_veto() {
    let stack = Stack::deployed(&json!({"it": thing("it", json!({}))}));
    stack.configure("[[protect]]");
    for line in ["-s dev dn -y", "--color never --non-interactive down -f", "-ys destroy dev", "-h --help=0 destroy -y"]
    {
        stack.run(line).exits(1).says("vetoed by protect");
    }
    for line in [" destroy -y", "- destroy -y", "--yes destroy", "--yes version destroy", "-- destroy"] {
        assert_ne!(stack.run(line).code, 0, "{line}");
    }
    assert_eq!(stack.cloud().take_journal(), [""; 0]);
}

/// A new command of the engine fails this test until it is put on one of the lists.
#[test]
fn each_command_of_the_engine_is_judged_harmless_or_announced() {
    let mut stack = Stack::new(&json!({}));
    let specification = stack.plain("generate-cli-spec").exits(0).json();
    stack.write_script("engine", "echo reached");
    stack.scratch.set("DIFFWARDEN_PULUMI", "./engine");
    stack.configure("[[protect]]\nlevel = 'mandatory'");
    let names = |command: &Json| command["commands"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let mut refused = names(&specification);
    refused.retain(|name| !["destroy", "preview", "refresh", "up"].contains(&name.as_str()));
    refused.retain(|name| stack.run(name).all_output() != "reached\n");
    assert_eq!(refused, ["api", "delivery", "do", "neo"]);

    for line in ["watch", "deployment run destroy", "env run prod -- true", "stack schedule new", "plugin run a"] {
        stack.configure("[[protect]]\nlevel = 'mandatory'");
        stack.run(line).exits(1).says("the mandatory protect cannot judge it").never_says("reached");
        stack.configure("[[protect]]");
        stack.run(line).exits(0).says("diffwarden does not judge `pulumi ").says("reached");
    }
}
