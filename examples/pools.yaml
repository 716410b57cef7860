# One node, two elastic pools, and a best-effort pod. Manifests and events may share a file.
{type: node.updated, name: n1, allocatable: {cpu: 16}, reclaimPool: 2, time: "2026-03-02T09:00:00Z"}
---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {name: /batch}
spec: {resources: {cpu: {reservation: 4}}}
---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {name: /web}
spec: {resources: {cpu: {reservation: 12}}}
---
- {type: gang.submitted, gang: etl, pool: /batch, tasks: [{count: 5, requests: {cpu: 2}}]}
- {type: gang.submitted, gang: shop, pool: /web, tasks: [{requests: {cpu: 12}}], time: "2026-03-02T09:10:00Z"}
- {type: pod.updated, uid: u1, name: miner, node: n1, requests: {cpu: 6}, reclaimed: true, suppressionTolerance: 2}
- {type: tick, time: "2026-03-02T09:20:00Z"}
