//! The first preview is steered on guesses. That saves a preview, and alters no result.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value as Json, json};

use super::{Stack, aws_provider, in_aws, thing};
use crate::support::tool;

/// Returns the report's resources, and the number of previews.
fn up(stack: &mut Stack) -> (Json, usize) {
    let real = tool("pulumi/bin/pulumi");
    let script = format!("#!/bin/sh\ncase \"$*\" in *--show-sames*) echo >>previews; esac\nexec {real:?} \"$@\"\n");
    stack.scratch.write("counting", script);
    std::fs::set_permissions(stack.scratch.path("counting"), PermissionsExt::from_mode(0o755)).unwrap();
    stack.scratch.set("DIFFWARDEN_PULUMI", "./counting");
    stack.scratch.run(&["--report", "json=report", "pulumi", "up", "--yes"]).exits(0);
    let mut resources = serde_json::from_str::<Json>(&stack.scratch.read("report")).unwrap()["resources"].take();
    let all = resources.as_array_mut().unwrap();
    // Each deployment draws its own ids, and the engine's order varies.
    all.iter_mut().for_each(|resource| resource["id"] = Json::Null);
    all.sort_by_key(|resource| resource["address"].to_string());
    (resources, stack.scratch.read("previews").len())
}

#[test]
fn one_preview_gives_the_report_of_two() {
    let program = |n: u32| {
        json!({
            "kept": thing("kept", json!({"size": n, "tags": {"a": n.to_string()}})),
            "edited": thing("edited", json!({"size": n, "note": n})),
        })
    };
    // Nothing is guessed about a rule that names addresses.
    let [(guessed, one), (decided, two)] = ["", "addresses = ['kept', 'edited']"].map(|selector| {
        let mut stack = Stack::deployed(&program(1));
        stack.edit(&program(2));
        stack.configure(&format!("[[ignore]]\npaths = ['size', 'tags.a']\n{selector}"));
        let outcome = up(&mut stack);
        assert_eq!(stack.cloud().take_journal(), ["update edited"]);
        assert_eq!(stack.resource("edited")["inputs"], json!({"name": "edited", "size": 1, "note": 2}));
        outcome
    });
    assert_eq!((one, two), (1, 2));
    assert_eq!(guessed[1]["base_action"], "update");
    assert_eq!(guessed, decided);
}

#[test]
fn a_guess_that_is_not_borne_out_leaves_no_trace() {
    let for_updates = "[[ignore]]\nactions = ['update']\npaths = ['size']\n";
    for (more, options) in
        [("[[replace-on]]\npaths = ['size']", json!({})), ("", json!({"replaceOnChanges": ["size"]}))]
    {
        let program = |size: u32| {
            let mut source = thing("source", json!({"size": size}));
            source["options"] = options.clone();
            json!({"source": source, "user": thing("user", json!({"note": "${source.size}"}))})
        };
        let mut stack = Stack::deployed(&program(1));
        stack.edit(&program(2));
        stack.configure(&format!("{for_updates}{more}"));
        let (resources, _) = up(&mut stack);
        assert_eq!([&resources[0]["action"], &resources[1]["base_action"]], ["replace", "update"]);
        assert_eq!([stack.cloud().values("source", "/size"), stack.cloud().values("user", "/note")], [[2], [2]]);
    }
}

/// The bridge marks a sensitive input in Check's reply, and is sent it unmarked in Diff.
#[test]
fn a_sensitive_input_of_a_bridged_provider_costs_no_second_preview() {
    let program = |n: &str| {
        let parameter = |name: &str, description: &str| {
            let tags = json!({"steered": n});
            let name = format!("guessed-{name}");
            in_aws(
                "SsmParameter",
                json!({"name": name, "type": "String", "value": "v", "description": description, "tags": tags}),
            )
        };
        json!({"cloud": aws_provider(), "kept": parameter("kept", "1"), "edited": parameter("edited", n)})
    };
    let mut stack = Stack::new(&program("1"));
    stack.bridge_aws(&["aws_ssm_parameter"]);
    stack.up();
    stack.edit(&program("2"));
    stack.configure("[[ignore]]\npaths = ['tags.steered']");
    assert_eq!(up(&mut stack).1, 1);
    let [kept, edited] = ["kept", "edited"].map(|name| stack.resource(name)["outputs"].take());
    assert_eq!([&kept["tags"]["steered"], &edited["tags"]["steered"], &edited["description"]], ["1", "1", "2"]);
}
