# The demo's cluster: 16 GPUs shared through queues, and 128 cores shared through pools.
apiVersion: sluicegate/v1
kind: Settings
metadata: {name: settings}
spec:
  # Both are 5m by default, which nobody would sit through.
  pools: {overEntitlementFor: 4s}
  suppression: {minDuration: 4s}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: research
  namespaceSelector: {}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [gpu]
      flavors: [{name: a100, resources: [{name: gpu, nominalQuota: 8}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: speech}
spec:
  cohortName: research
  namespaceSelector: {}
  preemption: {reclaimWithinCohort: Any, withinClusterQueue: LowerPriority}
  resourceGroups:
    - coveredResources: [gpu]
      flavors: [{name: a100, resources: [{name: gpu, nominalQuota: 8}]}]
---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {name: /data}
spec:
  resources: {cpu: {reservation: 80}}
---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {name: /data/etl}
spec:
  resources: {cpu: {reservation: 48, share: 2}}
---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {name: /data/reports}
spec:
  resources: {cpu: {reservation: 32, limit: 64}}
---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {name: /ci}
spec:
  resources: {cpu: {reservation: 48}}
