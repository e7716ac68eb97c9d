//! A secret in each place that a program can put one, against everything that a run prints or reports.

use serde_json::json;

use super::{Stack, config_map, on_kubernetes, thing};
use crate::rig::kubernetes;
use crate::support::secrets::{MARK, REPORTS, assert_no_mark};

#[test]
fn no_output_of_a_run_shows_a_secret_and_one_can_be_carried_over() {
    let program = |age: u8| {
        let secret = json!({"fn::secret": format!("{MARK}{age}")});
        let whole =
            json!({"metadata": {"name": "hidden"}, "stringData": {"fn::secret": {"key": format!("{MARK}{age}")}}});
        // The uid is unknown in the preview, so the real run judges this replacement again.
        let mut carried = config_map("carried", json!({"token": secret, "of": "${source.metadata.uid}"}));
        carried["properties"]["metadata"]["annotations"] = json!({"note": secret});
        json!({
            "source": config_map("carried-source", json!({"age": age.to_string()})),
            "carried": carried,
            "hidden": {"type": "kubernetes:core/v1:Secret", "properties": whole},
        })
    };
    let mut stack = on_kubernetes("secrets", &program(1));
    stack.scratch.set("DIFFWARDEN_REPORT", REPORTS);
    let run = |words| assert_no_mark(&stack.scratch, stack.run(words));
    run("up --yes").exits(0);
    stack.edit(&program(2));
    stack.configure("[[protect]]\npaths = ['**']");
    run("up --yes").exits(1).says("(sensitive value)").says("vetoed by protect");
    stack.configure("[[carry-over]]\npaths = ['data.token']\naddresses = ['carried']");
    run("preview --diff").exits(0).says("set data.token = (sensitive value)");
    run("up --yes").exits(0);
    let live = kubernetes("configmaps/carried");
    assert_eq!(live["data"]["of"], kubernetes("configmaps/carried-source")["metadata"]["uid"]);
    assert_eq!(
        [&live["data"]["token"], &live["metadata"]["annotations"]["note"]],
        [&format!("{MARK}1"), &format!("{MARK}2")]
    );
}

#[test]
fn an_ignore_holds_with_a_secret_on_one_side_and_keeps_it_secret() {
    let (secret, plain) = (json!({"fn::secret": MARK}), json!("plain"));
    let program = |notes: [&serde_json::Value; 2], size: u8| {
        json!({
            "hidden": thing("hidden", json!({"note": notes[0], "tags": {"a": notes[0]}, "size": size})),
            "shown": thing("shown", json!({"note": notes[1], "tags": {"a": notes[1]}, "size": size})),
            "user": thing("user", json!({"link": "${hidden.note}"})),
        })
    };
    for file in ["cloud/takes-secrets", "cloud/takes-no-secrets"] {
        let stack = Stack::of_things(&program([&secret, &plain], 1));
        stack.scratch.write(file, "");
        stack.plain("up --yes --skip-preview").exits(0);
        let values = || ["hidden", "shown"].map(|name| ["/note", "/tags"].map(|path| stack.cloud().values(name, path)));
        let before = values();
        stack.edit(&program([&plain, &secret], 2));
        stack.configure("[[ignore]]\npaths = ['note', 'tags.a']");
        stack.up().never_says(MARK);
        assert_eq!((values(), stack.cloud().values("hidden", "/size")), (before, vec![json!(2)]));
        assert!(!stack.state().contains(MARK), "{file}");
        stack.assert_clean();
    }
}

/// The note of `it` is unknown in the preview, and its provider gets no secret marks.
fn with_a_late_unmarked_note() -> Stack {
    let stack = Stack::of_things(&json!({
        "source": thing("source", json!({})),
        "it": thing("it", json!({"note": "made of ${source.id}"})),
    }));
    stack.scratch.write("cloud/takes-no-secrets", "");
    stack
}

#[test]
fn a_late_veto_does_not_quote_what_may_be_an_unmarked_secret() {
    let stack = with_a_late_unmarked_note();
    stack.configure(
        "[[veto]]\naddresses = ['it']\nif = \"after.note.startsWith('made')\"\nreason = 'it is ${after.note}'",
    );
    stack.run("up --yes").exits(1).says("vetoed by veto: its words are withheld").never_says("it is made of");
    stack.run("preview").exits(1).says("it is made of id-");
}

#[test]
fn a_late_set_does_not_copy_what_may_be_an_unmarked_secret() {
    let stack = with_a_late_unmarked_note();
    let set = |path, value| {
        format!("[[set]]\naddresses = ['it']\nif = 'size(after.note) > 0'\npath = '{path}'\nvalue = \"{value}\"\n")
    };
    stack.configure(&(set("link", "after.note") + &set("zone", "'constant'")));
    stack.up();
    assert_eq!(
        ["/link", "/zone"].map(|path| stack.cloud().values("it", path).remove(0)),
        [json!(null), json!("constant")]
    );
}
