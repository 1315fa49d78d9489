// Package asg reads and changes EC2 Auto Scaling groups.
//
// An instance is outdated when it has another launch configuration or template version than its group, with $Latest and
// $Default resolved and per override of a mixed instances policy, or another image than a resolve:ssm alias gives.
// Instances on standby or in a warm pool are left alone. Sizes that count vCPUs or memory are kept in those units.
//
// LaunchInstances takes a zone and a token, which is journalled first, so that a repeat launches nothing. It calls EC2
// with the caller's rights. A subnet without addresses gives way to the zone's others. Where the call is unsupported or
// denied, desired capacity is raised until an instance lands in the zone. AWS fills the emptiest zone first, so a
// balanced group of three zones may need three raises, which may exceed the surge. The other instances serve other
// steps, or are returned.
//
// Reads of EKS, CloudFormation and zonal shifts are optional: a denial, or no answer in five seconds, is a warning.
// Without cloudformation:DescribeStackResource, any update of a stack holds its groups. A shift of the whole cluster is
// asked about by the group's tag eks:cluster-name or kubernetes.io/cluster/NAME.
//
// Scheduled events are read for the region in one paged call, beside the passes, at most every five minutes. Completed
// and cancelled ones are passed over, and an instance's earliest NotBefore counts. A denial is one warning, and another
// failure keeps the last answer. MaxInstanceLifetime counts from EC2's launch time, which is read once an instance.
package asg
