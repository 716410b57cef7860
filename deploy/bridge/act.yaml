# What the bridge needs beyond observe.yaml to carry out decisions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluicegate-act
rules:
  # Suspend and resume. The status holds the start time, which freezes a Job's template.
  - apiGroups: [batch]
    resources: [jobs, jobs/status]
    verbs: [patch]
  # Lift a bare Pod's gate. Leave this out if only Jobs opt in.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluicegate-act
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluicegate-act}
subjects:
  - {kind: ServiceAccount, name: sluicegate-bridge, namespace: sluicegate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluicegate-elect
  namespace: sluicegate
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluicegate-elect
  namespace: sluicegate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluicegate-elect}
subjects:
  - {kind: ServiceAccount, name: sluicegate-bridge, namespace: sluicegate}
