apiVersion: v2
name: zoneroller
description: Replaces outdated nodes of Auto Scaling groups and Karpenter NodePools without stranding a pod
type: application
version: 0.3.0
appVersion: "0.3.0"
# The first with admission policies, which confine what RBAC cannot. The "-0" admits versions such as v1.34.1-eks-1234567.
kubeVersion: ">=1.30.0-0"
