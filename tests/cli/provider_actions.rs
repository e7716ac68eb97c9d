//! Terraform's provider actions, as `check` reads them.

use serde_json::{Value as Json, json};

use crate::support::Scratch;
use crate::support::secrets::{MARK, REPORTS, assert_no_mark};

const INVOKED: &str = "action.local_command.run";
const TRIGGERED: &str = r#"action.local_command.run.after_update["t.a"]"#;

/// An update of `t.a`, and one invocation of the same action for each event. An empty event stands for `-invoke`.
fn plan(events: &[&str]) -> Json {
    let invocation = |event: &&str| {
        let (key, trigger) = match *event {
            "" => ("invoke_action_trigger", json!({})),
            _ => (
                "lifecycle_action_trigger",
                json!({"triggering_resource_address": "t.a", "action_trigger_event": event}),
            ),
        };
        json!({"address": INVOKED, "type": "local_command", key: trigger,
            "config_values": {"command": "rm", "stdin": MARK, "folder": null},
            "config_sensitive": {"stdin": true}, "config_unknown": {"target": true}})
    };
    let change = json!({"actions": ["update"], "before": {"size": 1}, "after": {"size": 2}});
    json!({"format_version": "1.2", "resource_changes": [{"address": "t.a", "type": "t", "change": change}],
        "action_invocations": Json::from_iter(events.iter().map(invocation))})
}

#[test]
fn a_freeze_stops_each_invocation_and_shows_no_secret() {
    let scratch = Scratch::with_config("[[veto]]\nreason = 'frozen: ${after}'");
    let run = scratch.check_plan(&plan(&["", "AfterUpdate", "AfterUpdate"]), &["--report", REPORTS]);
    let run = assert_no_mark(&scratch, run).exits(1);
    for address in [INVOKED, TRIGGERED, &format!("{TRIGGERED}.2")] {
        let row = run.resource(address);
        assert_eq!([&row["action"], &row["decisions"][0]["kind"]], ["create", "veto"]);
    }
    let trigger = json!({"action": INVOKED, "event": "after_update", "resource": "t.a"});
    assert_eq!(run.resource(TRIGGERED)["trigger"], trigger);
    let text = scratch.read("out/a");
    assert!(text.contains("run will be invoked") && text.contains("1 to update, 3 to invoke."), "{text}");
}

#[test]
fn rules_select_an_action_by_its_type_address_and_configuration() {
    for (rule, code) in [
        ("", 0),
        ("[[protect]]\ntypes = ['local_*']", 0),
        ("[[veto]]\naddresses = ['action.local_command.run']", 1),
        ("[[veto]]\ntypes = ['local_command']\nif = \"after.command == 'rm'\"", 1),
        ("[[veto]]\ntypes = ['local_command']\nif = \"after.command == 'ls'\"", 0),
        ("[[veto]]\nattributes.target = 'prod'", 1),
        ("[[limit]]\nmax = 1\naddresses = ['action']", 1),
        ("[[limit]]\nmax = 2\naddresses = ['action']", 0),
    ] {
        let run = Scratch::with_config(rule).check_plan(&plan(&["BeforeUpdate", "AfterUpdate"]), &[]);
        assert_eq!(run.code, code, "{rule}: {}", run.all_output());
    }
}

#[test]
fn an_action_is_not_steered() {
    let check = |path: &str, value: &str| {
        let rule = format!("[[set]]\ntypes = ['local_command']\npath = '{path}'\nvalue = \"'{value}'\"");
        Scratch::with_config(&rule).check_plan(&plan(&[""]), &[])
    };
    check("command", "ls").exits(1).says("a provider action cannot be steered");
    check("folder", "tmp").exits(1);
    check("command", "rm").exits(0);
    check("tags.owner", "me").exits(0).says("the action has no such argument");
}

#[test]
fn an_action_goes_away_with_the_change_that_triggers_it() {
    let scratch = Scratch::with_config("[[ignore]]\npaths = ['size']\n[[veto]]\naddresses = ['action']");
    let run = scratch.check_plan(&plan(&["AfterUpdate"]), &[]).exits(3);
    let row = run.resource(TRIGGERED);
    assert_eq!(
        [&row["action"], &row["follows"], &row["vetoed_as_written"]],
        [&json!("no-op"), &json!(["t.a"]), &json!(true)]
    );
    scratch.check_plan(&plan(&[""]), &[]).exits(1);
}
