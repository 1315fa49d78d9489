# The rights of whoever runs the apply, beyond those for the resources themselves.

variable "runner_role_name" {
  description = "The IAM role that runs the apply."
  type        = string
}

data "aws_iam_role" "runner" {
  name = var.runner_role_name
}

# With a service in the cluster, policy-read-only.json is enough in place of this.
resource "aws_iam_role_policy" "handover" {
  name   = "zoneroller-${var.cluster_name}"
  role   = var.runner_role_name
  policy = replace(file("${path.module}/../../../iam/policy.json"), "arn:*:iam::*:role/NODE_ROLE", var.node_role_arn)
}

data "aws_iam_policy_document" "node_groups" {
  statement {
    sid       = "TagTheGroups"
    actions   = ["autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags"]
    resources = ["*"]

    condition {
      test     = "StringEquals"
      variable = "aws:ResourceTag/eks:cluster-name"
      values   = [var.cluster_name]
    }
  }

  statement {
    sid       = "ReadTheTags"
    actions   = ["autoscaling:DescribeTags"]
    resources = ["*"]
  }

  # EKS launches from its own copy of a template. Without this, the new group grows by its desired capacity.
  statement {
    sid       = "LaunchFromTheTemplatesOfEKS"
    actions   = ["ec2:CreateFleet", "ec2:RunInstances"]
    resources = ["arn:*:ec2:*:*:launch-template/*"]

    condition {
      test     = "StringEquals"
      variable = "aws:ResourceTag/eks:cluster-name"
      values   = [var.cluster_name]
    }
  }
}

resource "aws_iam_role_policy" "node_groups" {
  name   = "zoneroller-${var.cluster_name}-node-groups"
  role   = var.runner_role_name
  policy = data.aws_iam_policy_document.node_groups.json
}

# By itself, the handover evicts pods and marks nodes. With a service in the cluster, it needs no more than the chart's
# rbac.planners and rbac.operators: name a group of theirs in kubernetes_groups, and leave the association out.
resource "aws_eks_access_entry" "runner" {
  cluster_name  = var.cluster_name
  principal_arn = data.aws_iam_role.runner.arn
}

resource "aws_eks_access_policy_association" "runner" {
  cluster_name  = aws_eks_access_entry.runner.cluster_name
  principal_arn = aws_eks_access_entry.runner.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"

  access_scope {
    type = "cluster"
  }
}
