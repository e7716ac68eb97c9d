variable "values" { type = map(string) }
variable "secret" { sensitive = true }
variable "create_key" { default = false }
variable "tags" { default = {} }

resource "aws_kms_key" "this" {
  count = var.create_key ? 1 : 0
}

resource "aws_ssm_parameter" "this" {
  for_each = var.values

  name           = "/shop/${each.key}"
  type           = "String"
  insecure_value = each.value
  tags           = var.tags
}

resource "aws_ssm_parameter" "secret" {
  name   = "/shop/secret"
  type   = "SecureString"
  value  = var.secret
  key_id = try(aws_kms_key.this[0].id, null)
  tags   = var.tags
}
