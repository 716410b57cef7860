# `sluice worker`.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sluice-worker
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sluice., patternType: prefix}
        operations: [Read, Write, DescribeConfigs]
      - resource: {type: group, name: sluice, patternType: literal}
        operations: [Read]
      - resource: {type: transactionalId, name: sluice-, patternType: prefix}
        operations: [Write]
---
# `sluice publish`, and whatever else only sends events.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sluice-producer
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sluice.config, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.nodes, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.pods, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.tasks, patternType: literal}
        operations: [Write]
---
# A client that sends events and follows outputs under a name.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sluice-executor
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sluice.config, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.nodes, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.pods, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.tasks, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.decisions, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: sluice.evictions, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: sluice.rejects, patternType: literal}
        operations: [Read]
      - resource: {type: group, name: sluice.follower., patternType: prefix}
        operations: [Read]
---
# The console, and every other command that only reads.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sluice-auditor
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sluice., patternType: prefix}
        operations: [Read, DescribeConfigs]
      - resource: {type: group, name: sluice, patternType: literal}
        operations: [Describe]
---
# An auditor who may also run `sluice apply` and `sluice resume`.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sluice-operator
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sluice., patternType: prefix}
        operations: [Read, DescribeConfigs]
      - resource: {type: group, name: sluice, patternType: literal}
        operations: [Describe]
      - resource: {type: topic, name: sluice.config, patternType: literal}
        operations: [Write]
---
# `sluice kube`.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sluice-bridge
  labels: {strimzi.io/cluster: kafka}
spec:
  authentication: {type: tls}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sluice.config, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.nodes, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.pods, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.tasks, patternType: literal}
        operations: [Write]
      - resource: {type: topic, name: sluice.decisions, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: sluice.evictions, patternType: literal}
        operations: [Read]
      - resource: {type: topic, name: sluice.rejects, patternType: literal}
        operations: [Read]
      - resource: {type: group, name: sluice.follower., patternType: prefix}
        operations: [Read]
      - resource: {type: topic, name: sluice.kube, patternType: literal}
        operations: [Read, Write]
      - resource: {type: transactionalId, name: sluice-kube-, patternType: prefix}
        operations: [Write]
