//! A secret in each place that a program can put one, against everything that a run prints or reports.

use serde_json::json;

use super::{config_map, on_kubernetes};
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
