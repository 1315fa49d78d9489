# A managed node group in a cluster that exists.

terraform {
  required_version = ">= 1.5.7"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

provider "aws" {
  region = var.region
}

variable "region" { type = string }
variable "cluster_name" { type = string }
variable "node_role_arn" { type = string }

variable "subnet_ids" {
  description = "One in each zone that has a volume."
  type        = list(string)
}

variable "release_version" {
  description = "The release of the EKS image, such as 1.34.1-20251217. To upgrade, change it and apply."
  type        = string
}

data "aws_eks_cluster" "this" {
  name = var.cluster_name
}

resource "aws_launch_template" "general" {
  name_prefix = "general-"

  metadata_options {
    http_tokens = "required"
  }
}

locals {
  # EKS would roll the nodes in place for a change to any of these. As part of its name, they replace the group.
  nodes = {
    kubernetes_version = regex("^[0-9]+\\.[0-9]+", var.release_version)
    release_version    = var.release_version
    template_version   = aws_launch_template.general.latest_version
  }
}

resource "aws_eks_node_group" "general" {
  cluster_name           = var.cluster_name
  node_group_name_prefix = "general-${substr(sha1(jsonencode(local.nodes)), 0, 8)}-"
  node_role_arn          = var.node_role_arn
  subnet_ids             = var.subnet_ids
  ami_type               = "AL2023_x86_64_STANDARD"
  instance_types         = ["m6i.xlarge"]
  version                = local.nodes.kubernetes_version
  release_version        = local.nodes.release_version

  # Pods select on this, since eks.amazonaws.com/nodegroup changes with each group.
  labels = { pool = "general" }

  launch_template {
    id      = aws_launch_template.general.id
    version = local.nodes.template_version
  }

  # A new group starts with the desired size, and has to be able to grow to the old one's.
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 12
  }

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [scaling_config[0].desired_size]
  }
}

module "handover" {
  source = "../.."

  autoscaling_group_name = aws_eks_node_group.general.resources[0].autoscaling_groups[0].name
  lineage                = "general"
  kube_context           = data.aws_eks_cluster.this.arn
  environment            = { AWS_REGION = var.region }

  depends_on = [aws_iam_role_policy.handover, aws_iam_role_policy.node_groups, aws_eks_access_policy_association.runner]
}
