# Written as public modules are: switches, nested modules and dynamic blocks. moto creates all of it at once.
terraform {
  required_providers {
    aws    = { source = "hashicorp/aws" }
    random = { source = "hashicorp/random" }
  }
}

provider "aws" {
  default_tags {
    tags = { Stack = "shop" }
  }
}

# The benchmark makes the stack larger with this.
variable "more_services" {
  default = 0
}

locals {
  tags          = { Team = "checkout" }
  more_services = { for number in range(var.more_services) : "more-${number}" => ["logs:PutLogEvents"] }
}

resource "random_pet" "stage" {}

resource "random_password" "database" {
  length = 20
}

module "service" {
  source   = "./modules/service"
  for_each = merge(local.more_services, { orders = ["logs:PutLogEvents", "logs:CreateLogStream"], search = [] })

  name        = "${each.key}-${random_pet.stage.id}"
  actions     = each.value
  create_role = length(each.value) > 0
  tags        = local.tags
}

module "switched_off" {
  source = "./modules/service"

  create = false
  name   = "unused"
}

module "parameters" {
  source = "./modules/parameters"

  values = { role = module.service["orders"].role_arn, logs = module.service["search"].log_group }
  secret = random_password.database.result
  tags   = local.tags
}

module "no_parameters" {
  source = "./modules/parameters"
  count  = 0

  values = {}
  secret = "unused"
}

output "roles" {
  value = { for name, service in module.service : name => service.role_arn }
}

output "topic" {
  value = module.switched_off.topic_arn
}
