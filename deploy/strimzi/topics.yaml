# Sluicegate's topics, in place of `sluice topics create`. The number of partitions is the number
# of shards: it must be the same for all, and cannot be changed later.
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.config
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.config
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    message.timestamp.type: "LogAppendTime"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.nodes
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.nodes
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    message.timestamp.type: "LogAppendTime"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.pods
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.pods
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    message.timestamp.type: "LogAppendTime"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.tasks
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.tasks
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    message.timestamp.type: "LogAppendTime"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.decisions
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.decisions
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.evictions
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.evictions
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.rejects
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.rejects
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.journal
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.journal
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    retention.bytes: "-1"
    retention.ms: "-1"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.checkpoints
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.checkpoints
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    retention.bytes: "-1"
    retention.ms: "-1"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.checkpoint-index
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.checkpoint-index
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    retention.bytes: "-1"
    retention.ms: "-1"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.held
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.held
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "delete"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    retention.bytes: "-1"
    retention.ms: "-1"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.table.state
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.table.state
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "compact"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    segment.bytes: "33554432"
    segment.ms: "3600000"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.table.pool-allocation
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.table.pool_allocation
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "compact"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    segment.bytes: "33554432"
    segment.ms: "3600000"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.table.queue-usage
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.table.queue_usage
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "compact"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    segment.bytes: "33554432"
    segment.ms: "3600000"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.layout
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.layout
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "compact"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    segment.bytes: "33554432"
    segment.ms: "3600000"
    unclean.leader.election.enable: "false"
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata:
  name: sluice.kube
  labels: {strimzi.io/cluster: kafka}
spec:
  topicName: sluice.kube
  partitions: 4
  replicas: 3
  config:
    cleanup.policy: "compact"
    max.message.bytes: "8388608"
    min.insync.replicas: "2"
    segment.bytes: "33554432"
    segment.ms: "3600000"
    unclean.leader.election.enable: "false"
