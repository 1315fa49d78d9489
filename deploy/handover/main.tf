locals {
  tags = merge(var.tags, { "zoneroller/lineage" = var.lineage, "zoneroller/managed" = "true" })

  # A provisioner adds its command to these as one more argument, so no shell reads any value.
  handover = concat(
    [var.binary, "handover", "--timeout=${var.timeout}", "--namespace=${var.namespace}"],
    var.kubeconfig == null ? [] : ["--kubeconfig=${var.kubeconfig}"],
    var.kube_context == null ? [] : ["--context=${var.kube_context}"],
    ["--"],
  )
}

# The old group has to keep its tags until its pods have left.
resource "aws_autoscaling_group_tag" "this" {
  for_each = local.tags

  autoscaling_group_name = var.autoscaling_group_name
  tag {
    key                 = each.key
    value               = each.value
    propagate_at_launch = false
  }

  lifecycle {
    create_before_destroy = true
  }
}

# The old group is deleted only after this has been created, and this fails unless that group is empty.
resource "terraform_data" "handover" {
  triggers_replace = var.autoscaling_group_name
  depends_on       = [aws_autoscaling_group_tag.this]

  provisioner "local-exec" {
    interpreter = local.handover
    command     = var.autoscaling_group_name
    environment = var.environment
  }

  lifecycle {
    create_before_destroy = true
  }
}

# Terraform can save a resource as created while its provisioner still runs. If the runner is then killed, the next
# apply would skip the handover and delete the old group. This one has not begun by then, so it takes the handover up.
resource "terraform_data" "confirmation" {
  triggers_replace = terraform_data.handover.id

  provisioner "local-exec" {
    interpreter = local.handover
    command     = var.autoscaling_group_name
    environment = var.environment
  }

  lifecycle {
    create_before_destroy = true
  }
}
