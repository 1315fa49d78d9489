// Package karpenter reads NodePools, and creates and deletes their NodeClaims. It never edits a NodePool.
//
// A replacement is a claim from the pool's template, with Karpenter's hash, so that the next change drifts it. Its name
// comes from the launch token, so a repeat creates nothing. It has the pool's requirements without minValues, narrowed
// to one zone and by the pods' selectors, and requests that cover the pods and DaemonSets. It keeps the old node's
// architecture and values of custom keys. On-Demand stays On-Demand, and reserved becomes reserved or On-Demand. For
// Spot, Karpenter chooses, unless a pod is spread over capacity types. A refill without a surge is like the claim that
// has gone from its zone, or after a restart like a neighbour.
//
// A pool may have no type that holds all of a node's pods. When Karpenter deletes a claim for a node of another group
// or of a dropped type, or any three in a zone, the next asks for a half, a quarter and then an eighth of the requests,
// and never for less than the largest pod. A shortage looks the same, so after the eighth, or an hour without a loss,
// the whole is tried again. A claim for an unjudged pod is never split.
//
// Karpenter does not check a pool's limits for claims that others create, so this package does, and on AWS caps
// instance-cpu and instance-memory at what they leave. For any other provider, the claim lists the types in use that
// fit, since kwok picks none by itself. A real API server accepts the claims under the AWS provider's CRDs of 1.0.8 and
// 1.15.3.
//
// The right to read NodeClasses gives the zones that have subnets, and lets a halted roll resume when the image
// changes. That to update nodepools/finalizers is for a claim's owner reference.
package karpenter
