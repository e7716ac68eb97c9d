from diffwarden_sdk import Change, policy


@policy(
    "busy-groups",
    types=["aws_autoscaling_group"],
    actions=["delete"],
    grants=["facts:aws.autoscaling.group"],
    settings={"properties": {"most": {"type": "integer"}}, "additionalProperties": False},
)
def busy_groups(change: Change) -> None:
    """Vetoes destroying a busy Auto Scaling group."""
    name, most = change.before("name"), change.setting("most")
    live = change.fact("aws.autoscaling.group", {"name": name, "region": change.before("region")})
    count = live["desired_capacity"] if isinstance(live, dict) else change.before("desired_capacity")
    if not isinstance(count, int) or count > (most if isinstance(most, int) else 0):
        change.veto("it may still run too many instances", at="desired_capacity")
    for attachment in change.lookup("aws_autoscaling_attachment", "autoscaling_group_name", name):
        if attachment.action != "delete":
            change.warn(f"{attachment.address} still sends it traffic")
