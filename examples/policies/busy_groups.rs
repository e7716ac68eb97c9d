use diffwarden_sdk::{Action, Change, Grant, Info, Policy, Result, Value};

pub struct BusyGroups;

impl Policy for BusyGroups {
    const INFO: Info = Info::new("busy-groups", "Vetoes destroying a busy Auto Scaling group.")
        .types(&["aws_autoscaling_group"])
        .actions(&[Action::Delete])
        .grants(&[Grant::Facts("aws.autoscaling.group")])
        .settings(r#"{"properties": {"most": {"type": "integer"}}, "additionalProperties": false}"#);

    fn evaluate(change: &Change) -> Result {
        let name = change.before("name");
        let arguments = Value::map([("name", name.clone()), ("region", change.before("region"))]);
        let count = match change.fact("aws.autoscaling.group", &arguments) {
            Some(live @ Value::Map(_)) => live.get("desired_capacity").as_i64(),
            _ => change.before("desired_capacity").as_i64(),
        };
        if count.is_none_or(|count| count > change.setting("most").as_i64().unwrap_or(0)) {
            change.veto_at("desired_capacity", "it may still run too many instances");
        }
        for attachment in change.lookup("aws_autoscaling_attachment", "autoscaling_group_name", &name) {
            if attachment.action() != Action::Delete {
                change.warn(&format!("{} still sends it traffic", attachment.address()));
            }
        }
        Ok(())
    }
}
