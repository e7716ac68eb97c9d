//! An Auto Scaling group's inline lists against its separate attachments.

use diffwarden_sdk::{Action, Change, Grant, Info, Policy, Result, Value};

use crate::neighbours::{find_owner, in_same_place, stays};

pub struct AsgAttachments;

/// Each attachment type, with the attributes that name what it attaches.
const OWNERS: [(&str, &[&str]); 2] = [
    ("aws_autoscaling_attachment", &["lb_target_group_arn", "alb_target_group_arn", "elb"]),
    ("aws_autoscaling_traffic_source_attachment", &["traffic_source.identifier"]),
];

/// Each inline list, with the field that identifies an entry.
const LISTS: [(&str, &str); 3] = [("target_group_arns", ""), ("load_balancers", ""), ("traffic_source", "identifier")];

impl Policy for AsgAttachments {
    const INFO: Info = Info::new(
        "asg-attachments",
        "Target groups and load balancers that a separate attachment owns stay attached to their Auto Scaling group.",
    )
    .types(&["aws_autoscaling_group"])
    .actions(&[Action::Update, Action::Replace])
    .grants(&[Grant::Ignore]);

    fn evaluate(change: &Change) -> Result {
        for (list, field) in LISTS.into_iter().filter(|(list, _)| change.changed(list)) {
            for element in change.before(list).items() {
                let attached = if field.is_empty() { element } else { element.get(field) };
                let entry = format!("{list}[{field}={attached}]");
                let leaves = attached.as_str().is_some() && change.after(&entry) == Value::Absent;
                if let Some(owner) = leaves.then(|| owner(change, attached)).flatten() {
                    change.ignore(&entry, &format!("{owner} owns this entry"));
                }
            }
        }
        Ok(())
    }
}

/// The address of the attachment that will have this attached to the group after the run.
fn owner(change: &Change, attached: &Value) -> Option<String> {
    let group = change.before("name");
    OWNERS.into_iter().find_map(|(owner_type, attributes)| {
        find_owner(change, owner_type, ("autoscaling_group_name", &group), |owner| {
            let attaches_it = attributes.iter().any(|attribute| owner.after(attribute) == *attached);
            let lasts = attaches_it && stays(owner) && owner.after("autoscaling_group_name") == group;
            (lasts && in_same_place(change, owner)).then(|| owner.address())
        })
    })
}

#[cfg(test)]
mod tests {
    use diffwarden_sdk::testing::{Case, Outcome};

    use super::*;

    const ATTACHMENT: &str = r#"{"autoscaling_group_name": "web", "lb_target_group_arn": "attached"}"#;

    fn judge(new_list: &str, attachment: Case) -> Outcome {
        let case = Case::new("aws_autoscaling_group")
            .before(r#"{"name": "web", "target_group_arns": ["attached", "inline"]}"#);
        let case = case.after(&format!(r#"{{"name": "web", "target_group_arns": {new_list}}}"#));
        case.beside(attachment).run::<AsgAttachments>().unwrap()
    }

    fn attachment() -> Case {
        Case::new("aws_autoscaling_attachment")
    }

    #[test]
    fn an_attached_entry_stays() {
        assert_eq!(judge(r#"["inline"]"#, attachment().unchanged(ATTACHMENT)).action, Action::NoOp);
    }

    #[test]
    fn real_edits_of_the_same_list_go_through() {
        let outcome = judge(r#"["other"]"#, attachment().unchanged(ATTACHMENT));
        assert_eq!(outcome.after.get("target_group_arns").to_string(), r#"["attached","other"]"#);
    }

    #[test]
    fn without_a_lasting_owner_or_a_known_list_nothing_is_held() {
        assert!(judge(r#"["inline"]"#, attachment().before(ATTACHMENT)).decisions.is_empty());
        assert!(judge(r#"["inline"]"#, attachment().unchanged(&ATTACHMENT.replace("web", "api"))).decisions.is_empty());
        assert!(judge(r#"{"$unknown": true}"#, attachment().unchanged(ATTACHMENT)).decisions.is_empty());
    }
}
