# Shards move between workers, so these rules drop `instance` wherever it would restart a `for`.
groups:
  - name: sluicegate-workers
    rules:
      - alert: SluicegateDown
        expr: absent(sluice_shard_ready{job="sluicegate"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker has a shard, so nothing is being decided.
          description: Read the workers' logs, and run `sluice doctor`.

      - alert: SluicegateWorkerDown
        expr: up{job="sluicegate"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer."
          description: The other workers take over its shards. Read its log, and start it again.

      - alert: SluicegateShardUnserved
        expr: |
          max by (job, shard) (max_over_time(sluice_shard_ready[6h]))
            unless on (job, shard) sluice_shard_ready == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker has restored shard {{ $labels.shard }}, so its clusters wait."
          description: Read the workers' logs, and run `sluice doctor`.

      - alert: SluicegateShardFlapping
        expr: sum by (job, shard) (increase(sluice_restores_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} is restored again and again."
          description: Each "shard lost" in the worker's log gives the error from Kafka.

      - alert: SluicegateClusterHalted
        expr: max by (job, shard) (sluice_halted_clusters) > 0
        labels: {severity: critical}
        annotations:
          summary: "A cluster on shard {{ $labels.shard }} has halted, and decides nothing."
          description: "`sluice doctor` names it and the cause; `sluice resume` lets it go on."

      - alert: SluicegateShardStalled
        expr: |
          sum by (job, shard) (sluice_lag_records) > 0
            and sum by (job, shard) (rate(sluice_commit_duration_seconds_count[2m])) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.shard }} has input waiting, and commits nothing."
          description: Look for a producer with an open transaction, and run `sluice doctor`.

      - alert: SluicegateLagging
        expr: sum by (job, shard) (sluice_lag_records) > 50000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} is {{ $value | humanize }} records behind."
          description: Give its worker a whole core, or add workers if it holds several shards.

      - alert: SluicegateSlowCommits
        expr: |
          histogram_quantile(0.99,
            sum by (job, shard, le) (rate(sluice_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits of shard {{ $labels.shard }} take over a second."
          description: Every decision waits for one. Check the brokers' disks and replication.

      - alert: SluicegateSeriesOmitted
        expr: max by (job, shard) (sluice_omitted_series) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Shard {{ $labels.shard }} has more series than its metrics may show."
          description: The dashboard lacks some clusters, queues or pools. The console has them all.

  - name: sluicegate-clusters
    rules:
      - alert: SluicegateEventsRejected
        expr: sum by (job, shard) (increase(sluice_rejected_events_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} has rejected events."
          description: The console's feed and the rejects topic say what was wrong with each.

      - alert: SluicegateEvictionsOverdue
        expr: sum by (job, cluster, kind) (sluice_overdue_evictions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "In {{ $labels.cluster }}, a {{ $labels.kind }} that was told to leave is still there."
          description: Check the bridge or your executor, and any PodDisruptionBudget.

      - alert: SluicegateEvictionsHeldBack
        expr: sum by (job, cluster) (sluice_held_back_evictions) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "In {{ $labels.cluster }}, maxPerMinute keeps holding evictions back."
          description: Find out what causes so many before you raise it.

      - alert: SluicegateGangsMisconfigured
        expr: |
          sum by (job, cluster) (sluice_pending_workloads{reason=~"Misconfigured|PoolNotFound"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "In {{ $labels.cluster }}, gangs wait for a queue or pool that is missing or broken."
          description: The console's list of waiting gangs says what to apply or mend.
