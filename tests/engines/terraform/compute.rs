//! Diffs that the real AWS provider shows for ever.

use serde_json::json;

use super::{AWS, Project};
use crate::rig::aws;

on_one_engine!(terraform: an_attachment_stays_and_an_instance_is_not_replaced);

const CODE: &str = r#"
provider "aws" {
  alias                       = "other"
  region                      = "eu-west-1"
  skip_metadata_api_check     = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
resource "aws_vpc" "v" { cidr_block = "10.0.0.0/16" }
resource "aws_lb_target_group" "group" {
  for_each = toset(["inline", "attached", "later"])
  name     = "${each.key}-NAME"
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.v.id
}
resource "aws_launch_template" "web" {
  name          = "web-NAME"
  image_id      = "ami-03cf127a"
  instance_type = "t3.micro"
}
resource "aws_autoscaling_group" "web" {
  name                      = "web-NAME"
  min_size                  = 0
  max_size                  = 3
  availability_zones        = ["us-east-1a"]
  target_group_arns         = [aws_lb_target_group.group["inline"].arn]
  wait_for_capacity_timeout = "0"
  launch_template { id = aws_launch_template.web.id }
}
resource "aws_autoscaling_attachment" "extra" {
  autoscaling_group_name = aws_autoscaling_group.web.name
  lb_target_group_arn    = aws_lb_target_group.group["attached"].arn
}

resource "aws_instance" "app" {
  ami               = "ami-03cf127a"
  instance_type     = "t3.micro"
  availability_zone = "us-east-1a"
  ebs_block_device {
    device_name = "/dev/sdf"
    volume_size = 10
  }
  lifecycle { prevent_destroy = false }
}
resource "aws_ebs_volume" "data" {
  availability_zone = "us-east-1a"
  size              = 20
}
resource "aws_volume_attachment" "data" {
  device_name = "/dev/sdg"
  volume_id   = aws_ebs_volume.data.id
  instance_id = aws_instance.app.id
}
locals { instance = aws_instance.app.id }
resource "aws_ssm_parameter" "id" {
  provider = aws.other
  name     = "/NAME/instance-id"
  type     = "String"
  value    = local.instance
}
"#;

fn an_attachment_stays_and_an_instance_is_not_replaced(engine: &'static str) {
    let project = Project::new(engine, &format!("{AWS}{CODE}"));
    let attached = || {
        let groups = aws(
            "autoscaling",
            "describe_auto_scaling_groups",
            json!({"AutoScalingGroupNames": [project.named("web-NAME")]}),
        );
        let arns = groups["AutoScalingGroups"][0]["TargetGroupARNs"].to_string();
        ["inline", "attached", "later"].map(|name| arns.contains(name))
    };
    project.apply();
    let instance = project.instances("app")[0]["id"].clone();
    assert_eq!(project.instances("id")[0]["region"], "eu-west-1");

    project.apply().says("No changes.").says("aws_instance.app will not change (as written: replaced)");
    assert_eq!(attached(), [true, true, false]);

    let protected = format!("{AWS}{CODE}").replace("prevent_destroy = false", "prevent_destroy = true");
    project.edit(&protected);
    project
        .apply()
        .says("No changes.")
        .says("aws_autoscaling_attachment.extra owns this entry")
        .never_says("prevent_destroy");
    assert_eq!(attached(), [true, true, false]);

    // Real edits of the same list and of the same instance go through. A dynamic block hides from the plan what is configured.
    let edited = protected.replace(r#"group["inline"]"#, r#"group["later"]"#).replace(
        "  ebs_block_device {\n",
        "  tags = { a = \"b\" }\n  dynamic \"ebs_block_device\" {\n for_each = [1]\n content {\n",
    );
    let edited = edited.replace("volume_size = 10\n", "volume_size = 10\n}\n");
    project.edit(&edited);
    project.apply().says("0 added, 2 changed, 0 destroyed");
    assert_eq!(attached(), [false, true, true]);
    let live = &aws("ec2", "describe_instances", json!({"InstanceIds": [instance]}))["Reservations"][0]["Instances"][0];
    assert_eq!((&live["State"]["Name"], &live["Tags"][0]["Value"]), (&json!("running"), &json!("b")));
    project.assert_clean();

    project.edit(&edited.replace("volume_size = 10", "volume_size = 11"));
    project.run("plan -no-color").exits(1).says("prevent_destroy");
    project.edit(&format!("{AWS}{CODE}"));
}
