variable "create" { default = true }
variable "create_role" { default = true }
variable "create_topic" { default = false }
variable "name" { type = string }
variable "actions" { default = [] }
variable "tags" { default = {} }

resource "aws_cloudwatch_log_group" "this" {
  count = var.create ? 1 : 0

  name              = "/services/${var.name}"
  retention_in_days = 7
  tags              = merge(var.tags, { Name = var.name })
}

# No instance of this type exists anywhere in the stack.
resource "aws_sns_topic" "this" {
  count = var.create && var.create_topic ? 1 : 0

  name = var.name
  tags = var.tags
}

module "role" {
  source = "./modules/role"

  create = var.create && var.create_role
  name   = var.name
  tags   = var.tags
  statements = concat(
    [{ actions = var.actions, resources = [try(aws_cloudwatch_log_group.this[0].arn, "*")] }],
    [for topic in aws_sns_topic.this : { actions = ["sns:Publish"], resources = [topic.arn] }],
  )
}

output "log_group" { value = try(aws_cloudwatch_log_group.this[0].id, null) }
output "topic_arn" { value = try(aws_sns_topic.this[0].arn, "none") }
output "role_arn" { value = module.role.arn }
