output "autoscaling_group_name" {
  description = "The group that has the pods. Whatever refers to this waits for the handover."
  value       = var.autoscaling_group_name
  depends_on  = [terraform_data.confirmation]
}
