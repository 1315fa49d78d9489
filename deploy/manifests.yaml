# Generated from the chart by deploy/generate.sh, for Kubernetes 1.30 and later.
# Before applying, replace REPLACE_WITH_IMAGE_REPOSITORY, REPLACE_WITH_CLUSTER_NAME and the account 000000000000.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zoneroller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: zoneroller
      app.kubernetes.io/component: roller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: zoneroller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::000000000000:role/zoneroller
    helm.sh/resource-policy: keep
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoneroller
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes, services]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  # How many pods an operator's resource wants. The subresource shows nothing else of it.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # The check that a node is drained asks whether each pod's DaemonSet exists.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  # Starting a successor first takes a label off the old pod. The admission policy allows no more.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  # On nodes, and on the workloads that are moved or block one, in their own namespaces.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoneroller-operator
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  # Orders look their nodes up.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zoneroller-planner
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes, services]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  # How many pods an operator's resource wants. The subresource shows nothing else of it.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [get]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zoneroller
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zoneroller
subjects:
  - kind: ServiceAccount
    name: zoneroller
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoneroller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  # RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zoneroller]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-orders]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-history, zoneroller-settings]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    # The names of the journals are unknown. This covers every ConfigMap of the namespace,
    # and only the admission policy narrows it.
    verbs: [get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoneroller-operator
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zoneroller]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-history, zoneroller-orders, zoneroller-settings]
    verbs: [get]
  # The first order creates its ConfigMap by a server-side apply, which RBAC can limit by name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-orders]
    verbs: [create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoneroller-planner
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zoneroller]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-history, zoneroller-orders, zoneroller-settings]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zoneroller-viewer
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zoneroller]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zoneroller-history, zoneroller-orders, zoneroller-settings]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zoneroller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zoneroller
subjects:
  - kind: ServiceAccount
    name: zoneroller
    namespace: kube-system
---
apiVersion: v1
kind: Service
metadata:
  name: zoneroller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/component: roller
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zoneroller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: zoneroller
      app.kubernetes.io/component: roller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: roller
        app.kubernetes.io/name: zoneroller
    spec:
      serviceAccountName: zoneroller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      # A preference, so that the roller's own pods never block a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zoneroller
              app.kubernetes.io/component: roller
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zoneroller
              app.kubernetes.io/component: roller
      containers:
        - name: zoneroller
          image: "REPLACE_WITH_IMAGE_REPOSITORY:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 192Mi
          env:
            - name: ROLLER_ASG_TAGS
              value: "zoneroller/managed=true,kubernetes.io/cluster/REPLACE_WITH_CLUSTER_NAME"
            - name: ROLLER_HTTP_ADDR
              value: ":8080"
            - name: ROLLER_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zoneroller
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: roller
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:zoneroller'
  # Whoever can write or create aws-auth in kube-system owns the cluster, and RBAC knows no name prefixes.
  validations:
    - expression: "(oldObject == null ? object : oldObject).metadata.name.startsWith('zoneroller-')"
      message: zoneroller may write only ConfigMaps whose names start with zoneroller-
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zoneroller.pods
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
  matchConditions:
    - name: roller
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:zoneroller'
  # Whoever can patch a pod can change its image. Starting a successor first takes one label and three annotations.
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: old_labels
      expression: "oldObject.metadata.?labels.orValue({})"
    - name: annotations
      expression: "object.metadata.?annotations.orValue({})"
    - name: old_annotations
      expression: "oldObject.metadata.?annotations.orValue({})"
  validations:
    - expression: >-
        object.spec == oldObject.spec
        && object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
        && object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
      message: zoneroller may not change the spec, the owners or the finalizers of a pod
    - expression: >-
        [variables.annotations, variables.old_annotations].all(side, side.all(key,
        key in ["zoneroller/released","argocd.argoproj.io/sync-options","argocd.argoproj.io/compare-options"]
        || key in variables.annotations && key in variables.old_annotations && variables.annotations[key] == variables.old_annotations[key]))
      message: "zoneroller may change only these annotations of a pod: zoneroller/released, argocd.argoproj.io/sync-options, argocd.argoproj.io/compare-options"
    - expression: >-
        [variables.labels, variables.old_labels].all(side, side.all(key,
        key in ["pod-template-hash"]
        || key in variables.labels && key in variables.old_labels && variables.labels[key] == variables.old_labels[key]))
      message: "zoneroller may change only these labels of a pod: pod-template-hash"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zoneroller
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: zoneroller
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zoneroller.pods
  labels:
    app.kubernetes.io/name: zoneroller
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: zoneroller.pods
  validationActions: [Deny]
