//! An Auto Scaling group's inline lists against its separate attachments.

use diffwarden_sdk::{Action, Change, Grant, Info, Policy, Result, Value};

use crate::neighbours::{in_same_place, stays};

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
        let changed: Vec<_> = LISTS.into_iter().filter(|(list, _)| change.changed(list)).collect();
        if changed.is_empty() {
            return Ok(());
        }
        for (owner, attached) in owned_entries(change) {
            for (list, field) in &changed {
                let entry = format!("{list}[{field}={attached}]");
                if change.after(&entry) == Value::Absent {
                    change.ignore(&entry, &format!("{owner} owns this entry"));
                }
            }
        }
        Ok(())
    }
}

/// What the attachments of this group will have attached after the run, each with its owner's address.
fn owned_entries(change: &Change) -> Vec<(String, Value)> {
    let group = change.before("name");
    let mut entries = Vec::new();
    for (owner_type, attributes) in OWNERS {
        for owner in change.lookup(owner_type, "autoscaling_group_name", &group) {
            if stays(&owner) && owner.after("autoscaling_group_name") == group && in_same_place(change, &owner) {
                let attached = attributes.iter().map(|attribute| owner.after(attribute));
                entries.extend(attached.filter(|name| name.as_str().is_some()).map(|name| (owner.address(), name)));
            }
        }
    }
    entries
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
