# The examples' node group, as a stand-in that has the scenario create it in the modelled account.

variable "release_version" { type = string }
variable "binary" { type = string }
variable "timeout" { default = "4h" }

resource "terraform_data" "node_group" {
  triggers_replace = var.release_version

  provisioner "local-exec" {
    interpreter = ["bash", "ask"]
    command     = "create ${self.id} eks-${substr(self.id, 0, 8)} ${var.release_version}"
  }

  lifecycle {
    create_before_destroy = true
  }
}

module "handover" {
  source = "./handover"

  autoscaling_group_name = "eks-${substr(terraform_data.node_group.id, 0, 8)}"
  lineage                = "general"
  binary                 = var.binary
  timeout                = var.timeout
}
