import { isMap, policy } from "diffwarden-sdk";

export const busyGroups = policy({
  name: "busy-groups",
  description: "Vetoes destroying a busy Auto Scaling group.",
  types: ["aws_autoscaling_group"],
  actions: ["delete"],
  grants: ["facts:aws.autoscaling.group"],
  settings: { properties: { most: { type: "integer" } }, additionalProperties: false },
  evaluate(change) {
    const name = change.before("name") ?? null;
    const live = change.fact("aws.autoscaling.group", { name, region: change.before("region") ?? null });
    const count = isMap(live) ? live.desired_capacity : change.before("desired_capacity");
    if (typeof count !== "number" || count > Number(change.setting("most") ?? 0)) {
      change.veto("it may still run too many instances", { at: "desired_capacity" });
    }
    for (const attachment of change.lookup("aws_autoscaling_attachment", "autoscaling_group_name", name)) {
      if (attachment.action !== "delete") change.warn(`${attachment.address} still sends it traffic`);
    }
  },
});
