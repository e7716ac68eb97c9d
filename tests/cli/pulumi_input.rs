//! The corners of Pulumi's previews and event logs.

use serde_json::{Value as Json, json};

use crate::support::Scratch;

const URN: &str = "urn:pulumi:dev::p::pkg:mod/thing:Thing::a";

fn update(old_inputs: Json, outputs: Json, new_inputs: Json, reasons: &[&str]) -> Json {
    let (old, new) = (json!({"id": "1", "inputs": old_inputs, "outputs": outputs}), json!({"inputs": new_inputs}));
    json!({"steps": [{"op": "update", "urn": URN, "oldState": old, "newState": new, "diffReasons": reasons}]})
}

#[test]
fn an_event_log_is_read_in_each_framing() {
    let event = |op: &str, id: &str| {
        let state = json!({"custom": true, "id": id, "inputs": {}});
        json!({"resourcePreEvent": {"metadata": {"op": op, "urn": URN, "old": state, "new": state, "keys": ["x"]}}})
    };
    let steps = [
        event("delete-replaced", "left-over"),
        event("delete-replaced", "1"),
        event("replace", "1"),
        event("create-replacement", "1"),
    ];
    let events = [&steps[..], &[json!({"summaryEvent": {}}), json!({"cancelEvent": {}})]].concat();
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    let pretty: String = events.iter().map(|event| format!("{event:#}\n")).collect();
    for log in [lines, pretty, json!({"events": events}).to_string()] {
        let listed = &Scratch::new().pipe(&["check", "-o", "json"], log).exits(0).json()["resources"];
        assert_eq!(
            [&listed[0]["deposed"], &listed[1]["action"], &listed[1]["replace_order"]],
            ["left-over", "replace", "delete-first"]
        );
        assert_eq!(listed.as_array().unwrap().len(), 2);
    }
}

#[test]
fn an_output_that_was_never_an_input_is_not_being_removed() {
    let outputs = json!({"arn": "made-up", "__meta": "m", "block": {"size": 1, "computed": 7}});
    let preview = update(json!({"block": {"size": 1}}), outputs, json!({"block": {"size": 2}}), &["block"]);
    Scratch::new()
        .pipe(&["check"], preview.to_string())
        .says("block.size = 1 -> 2")
        .never_says("made-up")
        .never_says("computed");
}

#[test]
fn a_difference_that_only_the_provider_sees_outlives_an_ignore() {
    let scratch = Scratch::with_config("[[ignore]]\npaths = ['a']");
    let preview =
        |reasons| update(json!({"a": 1, "b": "[secret]"}), json!({}), json!({"a": 2, "b": "[secret]"}), reasons);
    assert_eq!(scratch.check_plan(&preview(&["a"]), &[]).action("::a"), "no-op");
    for reasons in [&["a", "b"][..], &["a", "__provider"], &[]] {
        assert_eq!(scratch.check_plan(&preview(reasons), &[]).action("::a"), "update", "{reasons:?}");
    }
}

#[test]
fn a_shown_secret_stays_secret_in_its_plain_output_too() {
    let secret =
        |text: &str| json!({"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": text});
    let preview =
        update(json!({"a": secret("hunter2")}), json!({"a": "hunter2"}), json!({"a": secret("hunter3")}), &["a"]);
    Scratch::new().pipe(&["check"], preview.to_string()).says("a = (sensitive value)").never_says("hunter");
}

#[test]
fn the_engines_own_retain_is_no_loss_of_data() {
    let bucket = |retain: bool| {
        let old = json!({"id": "b", "retainOnDelete": retain});
        json!({"steps": [{"op": "delete", "urn": "urn:pulumi:dev::p::aws:s3/bucket:Bucket::b", "oldState": old}]})
    };
    assert_eq!(Scratch::new().check_plan(&bucket(true), &[]).exits(0).action("::b"), "forget");
    assert_eq!(Scratch::new().check_plan(&bucket(false), &[]).exits(1).action("::b"), "delete");
}

#[test]
fn an_import_or_a_refresh_and_the_step_after_it_are_one_change() {
    let state = |size: u8| json!({"id": "1", "inputs": {"size": size}, "outputs": {"size": size}});
    let updated = json!({"op": "update", "urn": URN, "oldState": state(1), "newState": state(2)});
    let created = json!({"op": "create", "urn": URN, "newState": state(2)});
    for (first, then) in [("import", &updated), ("update", &updated), ("delete", &created)] {
        let earlier = json!({"op": first, "urn": URN, "oldState": state(0), "newState": state(1)});
        let report = Scratch::new().check_plan(&json!({"steps": [earlier, then]}), &[]).exits(0).json();
        let [only] = &report["resources"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_eq!((&only["action"], only["imported"] == true), (&then["op"], first == "import"));
    }
}
