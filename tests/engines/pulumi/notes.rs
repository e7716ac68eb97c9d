//! Notes harm no stack, and can be taken out again.

use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::{Stack, config_map, on_kubernetes, thing, with_options};

const SECRET_SIGN: [&str; 2] = ["4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270"];

fn form(stack: &Stack, name: &str) -> &'static str {
    let outputs = stack.resource(name)["outputs"].take();
    match (outputs["__diffwarden"]["ciphertext"].is_string(), outputs["__diffwarden_clear"].is_string()) {
        (true, false) => "secret",
        (false, true) => "clear",
        _ if outputs.to_string().contains("__diffwarden") => panic!("{outputs}"),
        _ => "none",
    }
}

/// Makes each note a secret, as the first release stored them.
fn make_notes_secret(stack: &Stack) {
    let mut state = stack.plain("stack export").exits(0).json();
    for resource in state["deployment"]["resources"].as_array_mut().unwrap() {
        if let Some(note) = resource["outputs"].as_object_mut().and_then(|outputs| outputs.remove("__diffwarden_clear"))
        {
            resource["outputs"]["__diffwarden"] =
                json!({SECRET_SIGN[0]: SECRET_SIGN[1], "plaintext": note.to_string()});
        }
    }
    stack.scratch.write("edited", state.to_string());
    stack.plain("stack import --file edited").exits(0);
}

#[test]
fn a_stack_without_secrets_gets_none_and_an_old_secret_note_is_mended() {
    for file in ["cloud/takes-secrets", "cloud/takes-no-secrets"] {
        let stack = Stack::of_things(&json!({"it": thing("it", json!({"zone": "asked"}))}));
        stack.scratch.write(file, "");
        stack.scratch.write("cloud/lies-it", r#"{"zone": "given"}"#);
        stack.up();
        assert_eq!(form(&stack, "it"), "clear");
        stack.cloud().take_journal();
        for line in ["up --yes", "up --yes --refresh", "refresh --yes"] {
            make_notes_secret(&stack);
            assert_eq!(form(&stack, "it"), "secret");
            stack.run(line).exits(0);
            assert!(form(&stack, "it") == "clear" && !stack.state().contains("ciphertext"), "{file}: {line}");
        }
        stack.up().says("the provider does not take this value").never_says("Rewriting");
        assert_eq!(stack.cloud().take_journal(), [""; 0]);
    }
}

#[test]
fn no_digest_of_a_secret_is_in_the_clear() {
    let (source, derived) = (thing("source", json!({})), thing("derived", json!({"note": "of ${source.id}"})));
    let linked = thing("linked", json!({"link": "${source.id}"}));
    let stack = Stack::of_things(&json!({"source": source, "derived": derived, "linked": linked}));
    stack.scratch.write("cloud/takes-no-secrets", "");
    stack.up();
    // Nothing tells whether the program has made a secret of what it derived.
    assert_eq!(["source", "linked", "derived"].map(|name| form(&stack, name)), ["clear", "clear", "none"]);

    let by_option = with_options(thing("option", json!({"note": "pin"})), json!({"additionalSecretOutputs": ["note"]}));
    for (name, resource) in [("option", by_option), ("input", thing("input", json!({"note": {"fn::secret": "pin"}})))] {
        stack.edit(&json!({name: resource}));
        for line in ["up --yes", "refresh --yes", "up --yes --refresh"] {
            stack.run(line).exits(0);
            assert_eq!(form(&stack, name), "secret", "{line}");
        }
    }
}

#[test]
fn turning_notes_off_takes_them_out_and_asks_no_provider() {
    let program =
        |size: u8| json!({"same": thing("same", json!({})), "edited": thing("edited", json!({"size": size}))});
    let stack = Stack::of_things(&program(1));
    stack.up();
    assert_eq!(["same", "edited"].map(|name| form(&stack, name)), ["clear"; 2]);
    stack.cloud().take_journal();
    stack.cloud().drift("same", "/name", "drifted");
    stack.scratch.write("cloud/notes-reads", "");
    stack.configure("notes = false");
    stack.edit(&program(2));
    stack.up();
    assert_eq!(stack.cloud().take_journal(), ["update edited"]);
    assert!(!stack.state().contains("__diffwarden"));
    assert_eq!(stack.resource("same")["outputs"], json!({"__meta": "{}", "name": "same"}));
}

#[test]
fn the_engine_gets_its_reply_when_the_read_back_hangs() {
    let stack = Stack::of_things(&json!({"it": thing("it", json!({}))}));
    stack.scratch.write("cloud/reads-hang", "");
    let running = stack.command("up --yes").spawn().unwrap();
    crate::rig::wait_until("it is created", || !stack.scratch.read("cloud/journal").is_empty());
    let created = Instant::now();
    assert!(running.wait_with_output().unwrap().status.success());
    assert!(created.elapsed() < Duration::from_secs(15) && form(&stack, "it") == "clear");
}

#[test]
fn kubernetes_passes_over_a_note_and_the_state_needs_no_passphrase() {
    let program = |label: &str| {
        let mut map = config_map("noted-by-pulumi", json!({"a": "b"}));
        map["properties"]["metadata"]["labels"] = json!({"n": label});
        json!({"map": map})
    };
    let mut stack = on_kubernetes("noted", &program("first"));
    stack.use_a_passphrase();
    stack.up();
    let outputs = || -> Json { stack.resource("map")["outputs"].take() };
    let before = outputs();
    make_notes_secret(&stack);
    stack.up().says("Rewriting");
    assert_eq!((form(&stack, "map"), outputs()), ("clear", before));
    stack.plain("preview --expect-no-changes").exits(0);
    stack.scratch.set("PULUMI_CONFIG_PASSPHRASE", "lost");
    stack.plain("state unprotect --all --yes").exits(0);
    stack.scratch.set("PULUMI_CONFIG_PASSPHRASE", "made-up");
    stack.edit(&program("second"));
    stack.plain("up --yes --skip-preview").exits(0);
}
