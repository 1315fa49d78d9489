mock_provider "aws" {
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/zoneroller-prod" }
  }
}

variables {
  cluster_name   = "prod"
  node_role_arns = ["arn:aws:iam::111122223333:role/node"]
}

run "pod_identity_with_launch" {
  command = plan

  assert {
    condition     = aws_eks_pod_identity_association.this[0].service_account == "zoneroller"
    error_message = "The chart's ServiceAccount does not get the role."
  }
  assert {
    condition     = jsondecode(aws_iam_role.this.assume_role_policy).Statement[0].Principal.Service == "pods.eks.amazonaws.com"
    error_message = "Pod Identity is not trusted."
  }
  assert {
    condition = [
      for s in jsondecode(aws_iam_role_policy.this.policy).Statement : s.Resource if contains(s.Action, "iam:PassRole")
    ] == [["arn:aws:iam::111122223333:role/node"]]
    error_message = "Exactly the nodes' role may be passed."
  }
  assert {
    condition     = strcontains(aws_iam_role_policy.this.policy, "UpdateAutoScalingGroup")
    error_message = "It cannot have new instances protected."
  }
}

run "writes_stay_in_the_cluster" {
  command = plan

  assert {
    condition = [
      for s in jsondecode(aws_iam_role_policy.this.policy).Statement : s.Sid
      if try(s.Condition.Null["aws:ResourceTag/kubernetes.io/cluster/prod"] == "false" && s.Condition.StringEquals["aws:ResourceTag/zoneroller/managed"] == "true", false)
    ] == ["RollManagedGroups", "RaiseMaximum", "LaunchInAZone"]
    error_message = "Each write to a group needs both the cluster's tag and zoneroller/managed, and nothing else does."
  }
}

run "another_cluster_tag" {
  command = plan

  variables {
    cluster_tag = "k8s.io/cluster-autoscaler/prod"
  }

  assert {
    condition     = strcontains(aws_iam_role_policy.this.policy, "aws:ResourceTag/k8s.io/cluster-autoscaler/prod") && !strcontains(aws_iam_role_policy.this.policy, "kubernetes.io/cluster")
    error_message = "The given tag does not replace the usual one."
  }
}

run "without_group_updates" {
  command = plan

  variables {
    protect_new_instances = false
  }

  assert {
    condition     = !can(regex("UpdateAutoScalingGroup|CreateOrUpdateTags", aws_iam_role_policy.this.policy))
    error_message = "It grants a right that nobody asked for."
  }
}

run "handovers_and_events" {
  command = plan

  variables {
    protect_new_instances = false
    handovers             = true
  }

  assert {
    condition     = alltrue([for action in ["UpdateAutoScalingGroup", "DescribeInstanceStatus"] : strcontains(aws_iam_role_policy.this.policy, action)])
    error_message = "It cannot lower a minimum, or see scheduled events."
  }
}

run "irsa_without_launch" {
  command = plan

  variables {
    identity             = "irsa"
    oidc_provider_arn    = "arn:aws-us-gov:iam::111122223333:oidc-provider/issuer.example/id/1"
    namespace            = "ops"
    launch_instances     = false
    node_role_arns       = []
    can_increase_max     = true
    image_parameter_arns = ["arn:aws-us-gov:ssm:us-gov-west-1:111122223333:parameter/golden"]
  }

  assert {
    condition = jsondecode(aws_iam_role.this.assume_role_policy).Statement[0].Condition.StringEquals == {
      "issuer.example/id/1:aud" = "sts.amazonaws.com"
      "issuer.example/id/1:sub" = "system:serviceaccount:ops:zoneroller"
    }
    error_message = "Exactly the chart's ServiceAccount is trusted."
  }
  assert {
    condition     = length(aws_eks_pod_identity_association.this) == 0
    error_message = "IRSA needs no association."
  }
  assert {
    condition     = !can(regex("RunInstances|CreateFleet|PassRole", aws_iam_role_policy.this.policy))
    error_message = "It may launch."
  }
  assert {
    condition     = alltrue([for part in ["UpdateAutoScalingGroup", "parameter/golden", "parameter/aws/service/"] : strcontains(aws_iam_role_policy.this.policy, part)])
    error_message = "It lacks a right that was asked for."
  }
}

run "launch_needs_a_node_role" {
  command = plan

  variables {
    node_role_arns = []
  }

  expect_failures = [aws_iam_role_policy.this]
}

run "irsa_needs_a_provider" {
  command = plan

  variables {
    identity = "irsa"
  }

  expect_failures = [aws_iam_role.this]
}

run "an_issuer_is_no_provider" {
  command = plan

  variables {
    identity          = "irsa"
    oidc_provider_arn = "https://issuer.example/id/1"
  }

  expect_failures = [var.oidc_provider_arn]
}
