# A cluster and its managed node group, by terraform-aws-modules/eks.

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
variable "kubernetes_version" { type = string }
variable "vpc_id" { type = string }

variable "subnet_ids" {
  description = "One in each zone that has a volume."
  type        = list(string)
}

variable "release_version" {
  description = "The release of the EKS image, such as 1.34.1-20251217. To upgrade, change it and apply."
  type        = string
}

locals {
  # EKS would roll the nodes in place for a new version, release or launch template. As part of its name, these replace
  # the group, so every argument that goes into the launch template belongs here.
  nodes = {
    kubernetes_version             = regex("^[0-9]+\\.[0-9]+", var.release_version)
    ami_release_version            = var.release_version
    use_latest_ami_release_version = false
    ami_type                       = "AL2023_x86_64_STANDARD"
    instance_types                 = ["m6i.xlarge"]
  }
}

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "21.19.0"

  name                   = var.cluster_name
  kubernetes_version     = var.kubernetes_version
  vpc_id                 = var.vpc_id
  subnet_ids             = var.subnet_ids
  endpoint_public_access = true

  addons = {
    vpc-cni    = { before_compute = true }
    kube-proxy = {}
    coredns    = {}
  }

  eks_managed_node_groups = {
    general = merge(local.nodes, {
      name = "general-${substr(sha1(jsonencode(local.nodes)), 0, 8)}"

      # This would follow the group's name, and the role be replaced with it.
      iam_role_name = "general-nodes"

      # Pods select on this, since eks.amazonaws.com/nodegroup changes with each group.
      labels = { pool = "general" }

      # A new group starts with the desired size, and has to be able to grow to the old one's.
      min_size     = 1
      desired_size = 1
      max_size     = 12
    })
  }
}

module "handover" {
  source = "../.."

  autoscaling_group_name = module.eks.eks_managed_node_groups["general"].node_group_autoscaling_group_names[0]
  lineage                = "general"
  kube_context           = module.eks.cluster_arn
  environment            = { AWS_REGION = var.region }

  depends_on = [aws_iam_role_policy.handover, aws_iam_role_policy.node_groups, aws_eks_access_policy_association.runner]
}
