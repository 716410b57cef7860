# All that `sluice kube --observe` needs. None of it can change anything.
apiVersion: v1
kind: Namespace
metadata:
  name: sluicegate
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluicegate-bridge
  namespace: sluicegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluicegate-observe
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - admissionchecks
      - clusterqueues
      - cohorts
      - localqueues
      - resourceflavors
      - workloadpriorityclasses
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluicegate-observe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluicegate-observe}
subjects:
  - {kind: ServiceAccount, name: sluicegate-bridge, namespace: sluicegate}
