variable "cluster_name" {
  description = "The EKS cluster."
  type        = string
}

variable "cluster_tag" {
  description = "The key of a tag that only this cluster's Auto Scaling groups have. The role may change no other group. By default it is kubernetes.io/cluster/ and the cluster's name."
  type        = string
  default     = null
}

variable "namespace" {
  description = "Where the chart is installed."
  type        = string
  default     = "kube-system"

  validation {
    condition     = can(regex("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", var.namespace))
    error_message = "It must be the name of one namespace."
  }
}

variable "identity" {
  description = "How the pod gets the role: pod-identity or irsa."
  type        = string
  default     = "pod-identity"

  validation {
    condition     = contains(["pod-identity", "irsa"], var.identity)
    error_message = "It must be pod-identity or irsa."
  }
}

variable "oidc_provider_arn" {
  description = "The cluster's IAM OIDC provider. Needed with irsa."
  type        = string
  default     = null

  validation {
    condition     = var.oidc_provider_arn == null || can(regex("^arn:[^:]+:iam::[0-9]{12}:oidc-provider/.+", var.oidc_provider_arn))
    error_message = "It must be the provider's ARN, not the issuer's URL."
  }
}

variable "launch_instances" {
  description = "Grant the rights to launch into a chosen zone. With false, also set ROLLER_LAUNCH_INSTANCES=false."
  type        = bool
  default     = true
}

variable "node_role_arns" {
  description = "The roles in the groups' instance profiles, which a launch passes to EC2. Needed with launch_instances."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for arn in var.node_role_arns : can(regex("^arn:[^:]+:iam::[0-9]{12}:role/.+", arn))])
    error_message = "Each must be the ARN of a role, not its name or its instance profile."
  }
}

variable "protect_new_instances" {
  description = "Grant UpdateAutoScalingGroup, so that a rolling group protects its instances at launch. IAM cannot limit it to that. With false, rolls go on with a warning."
  type        = bool
  default     = true
}

variable "can_increase_max" {
  description = "Grant UpdateAutoScalingGroup, for ROLLER_CAN_INCREASE_MAX=true, even without protect_new_instances."
  type        = bool
  default     = false
}

variable "handovers" {
  description = "Grant UpdateAutoScalingGroup, with which a handover lowers the old group's minimum, even without protect_new_instances."
  type        = bool
  default     = false
}

variable "image_parameter_arns" {
  description = "Your own SSM parameters that launch templates name in resolve:ssm: images. AWS's public ones are always allowed."
  type        = list(string)
  default     = []
}

variable "role_name" {
  description = "The role's name. By default it is zoneroller- and the cluster's name, cut to 64 characters."
  type        = string
  default     = null
}

variable "permissions_boundary_arn" {
  description = "A permissions boundary for the role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the role and the Pod Identity association."
  type        = map(string)
  default     = {}
}
