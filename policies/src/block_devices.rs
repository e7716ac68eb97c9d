//! An instance that is replaced over block devices that did not change.

use diffwarden_sdk::{Action, Answer, Change, DifferenceKind, Grant, Info, Policy, Result, Value};

use crate::neighbours::find_owner;

pub struct BlockDevices;

impl Policy for BlockDevices {
    const INFO: Info = Info::new(
        "block-devices",
        "An instance is not replaced over block devices that did not change: fields that the provider lost, or a volume that a separate attachment owns.",
    )
    .types(&["aws_instance", "aws_spot_instance_request"])
    .actions(&[Action::Update, Action::Replace])
    .grants(&[Grant::Ignore]);

    fn evaluate(change: &Change) -> Result {
        let cleared = ["ebs_block_device", "root_block_device"].map(|list| hold_unchanged_devices(change, list));
        // The provider never drops this block from an existing instance; it only leaves it out of a new one.
        let credits = "credit_specification";
        if cleared.contains(&true) && change.after(credits).is_empty() && change.configured(credits) == Answer::No {
            change.ignore(credits, "it is not configured, so only a new instance would lose it");
        }
        Ok(())
    }
}

/// Returns whether the whole list was held.
fn hold_unchanged_devices(change: &Change, list: &str) -> bool {
    let differences = change.differences(list);
    if differences.is_empty() || matches!(change.after(list), Value::Unknown | Value::Secret) {
        return false;
    }
    let attached = if list == "ebs_block_device" { attached_devices(change) } else { Vec::new() };
    let mut reasons: Vec<String> = attached.iter().map(|(_, reason)| reason.clone()).collect();
    let mut lost = Vec::new();
    let mut all_explained = true;
    for difference in differences.iter().filter(|difference| !attached.iter().any(|(path, _)| *path == difference.path))
    {
        let new = change.after(&difference.path);
        if is_lost_field(change, &difference.path, &new) {
            lost.push(difference.path.rsplit('.').next().unwrap_or_default());
        } else if difference.kind == DifferenceKind::Reordered {
            reasons.push("the devices are only listed in another order".to_owned());
        } else {
            all_explained &= is_providers_own(change, &difference.path, &new);
        }
    }
    if !lost.is_empty() {
        reasons.push(format!("the provider lost {}, which the configuration has not changed", lost.join(", ")));
    }
    if all_explained && !reasons.is_empty() {
        change.ignore(list, &reasons.join("; "));
        return true;
    }
    attached.iter().for_each(|(path, reason)| change.ignore(path, reason));
    false
}

/// The devices that leave the list only because a separate attachment put them there, each with a reason.
fn attached_devices(change: &Change) -> Vec<(String, String)> {
    let instance = change.property("id");
    let attached = |path: String| {
        let device = |field: &str| change.before(&format!("{path}.{field}"));
        let (name, volume) = (device("device_name"), device("volume_id"));
        let owner = find_owner(change, "aws_volume_attachment", ("instance_id", &instance), |attachment| {
            let is_here = attachment.before("instance_id") == instance && attachment.before("device_name") == name;
            (is_here && (volume.is_empty() || volume == attachment.before("volume_id"))).then(|| attachment.address())
        })?;
        let reason = format!("{} belongs to {owner}", name.as_str()?);
        // A lone device is paired with a lone new one whatever their names, so it is the name that must be gone.
        let by_name = change.find(&format!("ebs_block_device[device_name={name}]")).into_iter().next()?;
        (change.after(&by_name) == Value::Absent).then_some((by_name, reason))
    };
    let leaving =
        change.find("ebs_block_device[*]").into_iter().filter(|path| change.changed(&format!("{path}.device_name")));
    leaving.filter_map(attached).collect()
}

/// A field that was applied with today's value, and that the state no longer has.
fn is_lost_field(change: &Change, path: &str, new: &Value) -> bool {
    let is_blank = |old: Value| old.is_empty() || old.as_i64() == Some(0);
    let is_scalar = matches!(new, Value::Bool(_) | Value::Number(_) | Value::Text(_));
    // A missing tag is real drift, which an update repairs.
    is_scalar && !path.contains(".tags") && is_blank(change.before(path)) && change.last_applied(path) == *new
}

/// A field that the provider would fill in, or leave empty, for any new instance.
fn is_providers_own(change: &Change, path: &str, new: &Value) -> bool {
    match new {
        // Users cannot give these, so the configuration need not be known.
        Value::Unknown => {
            path.ends_with(".volume_id") || path.ends_with(".tags_all") || change.configured(path) == Answer::No
        }
        _ => new.is_empty() && change.before(path).is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use diffwarden_sdk::testing::Case;

    use super::*;

    const INLINE: &str = r#"{"device_name": "/dev/sdf", "kms_key_id": "", "volume_size": 10}"#;

    fn devices(list: &str) -> String {
        format!(r#"{{"id": "i-1", "ebs_block_device": [{list}]}}"#)
    }

    fn with_attached_volume(new_device: &str) -> Case {
        let attachment = r#"{"instance_id": "i-1", "device_name": "/dev/sdg", "volume_id": "vol-2"}"#;
        Case::new("aws_instance")
            .before(&devices(&format!(r#"{{"device_name": "/dev/sdg", "volume_id": "vol-2"}}, {INLINE}"#)))
            .after(&devices(new_device))
            .replaced_over("ebs_block_device")
            .beside(Case::new("aws_volume_attachment").unchanged(attachment))
    }

    fn action(case: Case) -> Action {
        case.run::<BlockDevices>().unwrap().action
    }

    #[test]
    fn an_attached_volume_replaces_nothing() {
        assert_eq!(action(with_attached_volume(INLINE)), Action::NoOp);
    }

    #[test]
    fn a_real_device_change_still_replaces() {
        assert_eq!(action(with_attached_volume(&INLINE.replace("10", "11"))), Action::Replace);
        assert_eq!(action(with_attached_volume("")), Action::Replace);
    }

    #[test]
    fn an_unknown_counts_as_a_change_unless_it_is_the_providers() {
        let case = with_attached_volume(&INLINE.replace(r#""""#, r#"{"$unknown": true}"#));
        assert_eq!(action(case.clone()), Action::Replace);
        assert_eq!(action(case.computed("**.kms_key_id")), Action::NoOp);
    }

    #[test]
    fn a_lost_field_is_held_only_if_it_was_applied_with_that_value() {
        let case = Case::new("aws_instance").before(&devices(r#"{"device_name": "/dev/sdf"}"#)).after(&devices(INLINE));
        let case = case.replaced_over("ebs_block_device");
        assert_eq!(action(case.clone().last_applied(&devices(INLINE))), Action::NoOp);
        assert_eq!(action(case.last_applied(&devices(&INLINE.replace("10", "8")))), Action::Replace);
    }
}
