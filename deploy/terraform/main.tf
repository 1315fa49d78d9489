locals {
  service_account = "zoneroller"
  irsa            = var.identity == "irsa"
  issuer          = try(regex("oidc-provider/(.+)", var.oidc_provider_arn)[0], "")

  trust = {
    irsa = {
      Effect    = "Allow"
      Principal = { Federated = var.oidc_provider_arn }
      Action    = "sts:AssumeRoleWithWebIdentity"
      Condition = {
        StringEquals = {
          "${local.issuer}:aud" = "sts.amazonaws.com"
          "${local.issuer}:sub" = "system:serviceaccount:${var.namespace}:${local.service_account}"
        }
      }
    }
    pod-identity = {
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      # Without these, an association in any cluster of the account could use the role.
      Condition = {
        StringEquals = {
          "aws:RequestTag/eks-cluster-name"           = var.cluster_name
          "aws:RequestTag/kubernetes-namespace"       = var.namespace
          "aws:RequestTag/kubernetes-service-account" = local.service_account
        }
      }
    }
  }

  # The policies in ../iam are the ones that the tests enforce, so they are not repeated here.
  shipped = jsondecode(file("${path.module}/../iam/${var.launch_instances ? "policy" : "policy-without-launch"}.json"))

  # Journals go in tags only outside Kubernetes.
  unneeded = concat(["JournalInTags"], var.can_increase_max || var.protect_new_instances || var.handovers ? [] : ["RaiseMaximum"])

  # Several clusters may share an account, and zoneroller/managed is the same in all.
  in_cluster = { Null = { "aws:ResourceTag/${coalesce(var.cluster_tag, "kubernetes.io/cluster/${var.cluster_name}")}" = "false" } }
  conditions = {
    for s in local.shipped.Statement : s.Sid => { Condition = merge(try(s.Condition, {}), local.in_cluster) }
    if anytrue([for action in s.Action : startswith(action, "autoscaling:") && !startswith(action, "autoscaling:Describe")])
  }

  resources = {
    PassTheNodeRole = { Resource = var.node_role_arns }
    ResolvePublicImageAliases = {
      Resource = concat([for s in local.shipped.Statement : s.Resource if s.Sid == "ResolvePublicImageAliases"], var.image_parameter_arns)
    }
  }
}

resource "aws_iam_role" "this" {
  name                 = coalesce(var.role_name, substr("zoneroller-${var.cluster_name}", 0, 64))
  description          = "Replaces the outdated nodes of the EKS cluster ${var.cluster_name}"
  assume_role_policy   = jsonencode({ Version = "2012-10-17", Statement = [local.trust[var.identity]] })
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags

  lifecycle {
    precondition {
      condition     = local.irsa == (var.oidc_provider_arn != null)
      error_message = "Set identity = \"irsa\" and oidc_provider_arn together, or neither."
    }
  }
}

resource "aws_iam_role_policy" "this" {
  name = "zoneroller"
  role = aws_iam_role.this.name
  policy = jsonencode({
    Version = local.shipped.Version
    Statement = [
      for s in local.shipped.Statement : merge(s, try(local.resources[s.Sid], {}), try(local.conditions[s.Sid], {}))
      if !contains(local.unneeded, s.Sid)
    ]
  })

  lifecycle {
    precondition {
      condition     = !var.launch_instances || length(var.node_role_arns) > 0
      error_message = "Name the nodes' roles in node_role_arns, or set launch_instances = false."
    }
  }
}

resource "aws_eks_pod_identity_association" "this" {
  count = local.irsa ? 0 : 1

  cluster_name    = var.cluster_name
  namespace       = var.namespace
  service_account = local.service_account
  role_arn        = aws_iam_role.this.arn
  tags            = var.tags
}
