//! Perpetual diffs through real providers. Three kinds share a configuration, since each run of the AWS provider is slow.

use serde_json::{Value as Json, json};

use super::{AWS, Project, kubernetes_provider};
use crate::rig::{aws, kubernetes, open_endpoint};

const CODE: &str = r#"
resource "aws_cloudfront_public_key" "signer" {
  name        = "noise"
  encoded_key = "-----BEGIN PUBLIC KEY-----\nbWFkZSB1cA==\n-----END PUBLIC KEY-----"
}

resource "aws_security_group" "web" {
  name = "noise"
  tags = { team = "web" }
  ingress {
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = ["10.1.0.0/16"]
  }
}
resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.web.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.2.0.0/16"
}
resource "aws_ec2_tag" "audit" {
  resource_id = aws_security_group.web.id
  key         = "audit"
  value       = "yes"
}
"#;

fn sorted(list: &Json, entry: fn(&Json) -> String) -> Vec<String> {
    let mut entries: Vec<String> = list.as_array().unwrap().iter().map(entry).collect();
    entries.sort();
    entries
}

#[test]
fn a_spelling_a_separate_rule_and_a_separate_tag_stay_while_real_edits_are_applied() {
    let code = format!("{AWS}{CODE}");
    let project = Project::new("terraform", &code);
    project.apply();
    let key = project.instances("signer")[0]["id"].clone();

    project.plain("plan -no-color").exits(0).says("1 to add, 1 to change, 1 to destroy");
    project
        .apply()
        .says("No changes.")
        .says("the same PEM blocks")
        .says("belong to aws_vpc_security_group_ingress_rule.https")
        .says("aws_ec2_tag.audit owns it");

    project.edit(&code.replace(r#"team = "web""#, r#"team = "shop""#).replace("= 22", "= 2222"));
    project.apply().says("0 added, 1 changed, 0 destroyed");
    let groups = aws("ec2", "describe_security_groups", json!({"GroupIds": [project.instances("web")[0]["id"]]}));
    let group = &groups["SecurityGroups"][0];
    assert_eq!(sorted(&group["IpPermissions"], |rule| rule["ToPort"].to_string()), ["2222", "443"]);
    assert_eq!(sorted(&group["Tags"], |tag| tag["Value"].as_str().unwrap().to_owned()), ["shop", "yes"]);
    assert_eq!(project.instances("signer")[0]["id"], key);
}

const DEPLOYMENT: &str = r#"
resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false
  metadata { name = "noise-NAME" }
  spec {
    replicas = 8
    selector { match_labels = { app = "noise" } }
    template {
      metadata { labels = { app = "noise" } }
      spec {
        container {
          name  = "web"
          image = "acme/web:1"
        }
      }
    }
  }
}
resource "kubernetes_horizontal_pod_autoscaler_v1" "web" {
  metadata { name = "noise-NAME" }
  spec {
    max_replicas = 20
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "noise-NAME"
    }
  }
}
"#;

on_one_engine!(tofu: a_new_image_rolls_out_at_the_autoscalers_count);

fn a_new_image_rolls_out_at_the_autoscalers_count(engine: &'static str) {
    let provider = kubernetes_provider(&format!("{:?}", open_endpoint(&format!("noise-{engine}"))));
    let code = format!("{provider}{DEPLOYMENT}").replace("replicas = 8", "replicas = 2");
    let project = Project::new(engine, &code);
    project.plain("apply -auto-approve").exits(0);
    let scale = project.named("/apis/apps/v1/namespaces/default/deployments/noise-NAME/scale");
    crate::rig::call("kube", serde_json::json!([scale, {"spec": {"replicas": 8}}]));
    let code = code.replace("web:1", "web:2");
    let spec = || kubernetes(&project.named("deployments/noise-NAME"))["spec"].clone();

    project.edit(&code);
    project.apply().says("kubernetes_horizontal_pod_autoscaler_v1.web owns it");
    assert_eq!(spec()["replicas"], 8);
    assert_eq!(spec()["template"]["spec"]["containers"][0]["image"], "acme/web:2");
    project.assert_clean();

    project.edit(&code.replace("replicas = 2\n", "replicas = 3\n"));
    project.run("plan -detailed-exitcode").exits(0).says("your code has changed it too");
    project.edit(&code.replace("max_replicas = 20", "max_replicas = 5"));
    project.apply();
    assert_eq!(spec()["replicas"], 5, "the new maximum");

    project.edit(&code.replace("replicas = 2\n", "replicas = 5\n"));
    project.apply();
    project.edit(&code.replace("replicas = 2\n", "replicas = 1\n"));
    project.apply();
    assert_eq!(spec()["replicas"], 1, "a cut on purpose");
}
