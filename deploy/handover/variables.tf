variable "autoscaling_group_name" {
  description = "The Auto Scaling group of the node group. Whenever it changes, the older groups' pods are handed over to it."
  type        = string
  nullable    = false
}

variable "lineage" {
  description = "A name that stays the same when the node group is replaced, and that no other node group of the cluster has."
  type        = string
  nullable    = false

  validation {
    condition     = trimspace(var.lineage) != ""
    error_message = "The lineage needs a name, such as \"general\"."
  }
}

variable "timeout" {
  description = "How long one apply waits for the handover. The next goes on where it stopped."
  type        = string
  default     = "4h"
  nullable    = false

  validation {
    condition     = can(regex("^([0-9]+(h|m|s))+$", var.timeout))
    error_message = "The timeout is written in hours, minutes and seconds, such as \"4h\" or \"1h30m\"."
  }
}

variable "binary" {
  description = "The zoneroller program: its path, or its name on the PATH."
  type        = string
  default     = "zoneroller"
  nullable    = false
}

variable "namespace" {
  description = "Where the service runs, or else where the handover keeps its records."
  type        = string
  default     = "kube-system"
  nullable    = false
}

variable "kubeconfig" {
  description = "The kubeconfig file. By default $KUBECONFIG, or ~/.kube/config."
  type        = string
  default     = null
}

variable "kube_context" {
  description = "The kubeconfig's context. `aws eks update-kubeconfig` names it after the cluster's ARN."
  type        = string
  default     = null
}

variable "environment" {
  description = "More variables for the command, such as AWS_REGION and ROLLER_ settings. It does not see the AWS provider's configuration."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "tags" {
  description = "More tags for the Auto Scaling group, such as zoneroller/max-surge."
  type        = map(string)
  default     = {}
  nullable    = false
}
