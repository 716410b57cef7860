# For `promtool test rules`. Each case lists the alerts that fire, so all others must be silent.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a shard that moves to another worker, with some lag and quick commits, raises nothing
    interval: 1m
    input_series:
      - &up {series: 'up{job="sluicegate", instance="a"}', values: 1x70}
      - {series: 'sluice_shard_ready{job="sluicegate", instance="a", shard="0"}', values: 1x9 stale}
      - {series: 'sluice_shard_ready{job="sluicegate", instance="b", shard="0"}', values: _x10 0 1x60}
      - {series: 'sluice_restores_total{job="sluicegate", instance="b", shard="0"}', values: _x10 0 1x60}
      - {series: 'sluice_lag_records{job="sluicegate", shard="0"}', values: 90000x5 200x65}
      - {series: 'sluice_commit_duration_seconds_count{job="sluicegate", shard="0"}', values: 0+600x70}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluicegate", shard="0", le="0.1"}', values: 0+600x70}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluicegate", shard="0", le="+Inf"}', values: 0+600x70}
      - {series: 'sluice_rejected_events_total{job="sluicegate", shard="0"}', values: 7x70}
      - {series: 'sluice_halted_clusters{job="sluicegate", shard="0"}', values: 0x70}
      - {series: 'sluice_omitted_series{job="sluicegate", shard="0"}', values: 0x70}
      - {series: 'sluice_overdue_evictions{job="sluicegate", cluster="prod", kind="pod"}', values: 0 1 1 0x67}
      - {series: 'sluice_held_back_evictions{job="sluicegate", cluster="prod"}', values: 5x5 0x65}
      - {series: 'sluice_pending_workloads{job="sluicegate", cluster="prod", reason="WaitingForQuota"}', values: 900x70}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[70m])', eval_time: 70m, exp_samples: []}

  - name: the only worker dies
    interval: 1m
    input_series:
      - {series: 'up{job="sluicegate", instance="a"}', values: 1 1 0x10}
      - {series: 'sluice_shard_ready{job="sluicegate", instance="a", shard="0"}', values: 1 1 stale}
    promql_expr_test:
      - expr: &firing 'count by (alertname, shard, cluster) (ALERTS{alertstate="firing"})'
        eval_time: 4m
        exp_samples: [{labels: '{alertname="SluicegateDown"}', value: 1}]
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="SluicegateDown"}', value: 1}
          - {labels: '{alertname="SluicegateWorkerDown"}', value: 1}
          - {labels: '{alertname="SluicegateShardUnserved", shard="0"}', value: 1}

  - name: each shard has a trouble of its own
    interval: 1m
    input_series:
      - *up
      - &ready {series: 'sluice_shard_ready{job="sluicegate", shard="0"}', values: 1x70}
      - {series: 'sluice_shard_ready{job="sluicegate", shard="1"}', values: 0x70}
      - {series: 'sluice_restores_total{job="sluicegate", shard="2"}', values: 0+1x70}
      - {series: 'sluice_halted_clusters{job="sluicegate", shard="3"}', values: 1x70}
      - {series: 'sluice_lag_records{job="sluicegate", shard="4"}', values: 12x70}
      - {series: 'sluice_commit_duration_seconds_count{job="sluicegate", shard="4"}', values: 80x70}
      - {series: 'sluice_lag_records{job="sluicegate", shard="5", topic="pods"}', values: 30000x70}
      - {series: 'sluice_lag_records{job="sluicegate", shard="5", topic="tasks"}', values: 30000x70}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluicegate", shard="6", le="1.0"}', values: 0+90x70}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluicegate", shard="6", le="2.5"}', values: 0+100x70}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluicegate", shard="6", le="+Inf"}', values: 0+100x70}
      - {series: 'sluice_omitted_series{job="sluicegate", shard="7"}', values: 3x70}
      - {series: 'sluice_rejected_events_total{job="sluicegate", shard="8"}', values: 0x60 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="SluicegateShardUnserved", shard="1"}', value: 1}
          - {labels: '{alertname="SluicegateShardFlapping", shard="2"}', value: 1}
          - {labels: '{alertname="SluicegateClusterHalted", shard="3"}', value: 1}
          - {labels: '{alertname="SluicegateShardStalled", shard="4"}', value: 1}
          - {labels: '{alertname="SluicegateLagging", shard="5"}', value: 1}
          - {labels: '{alertname="SluicegateSlowCommits", shard="6"}', value: 1}
          - {labels: '{alertname="SluicegateSeriesOmitted", shard="7"}', value: 1}
          - {labels: '{alertname="SluicegateEventsRejected", shard="8"}', value: 1}
    alert_rule_test:
      - alertname: SluicegateLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: sluicegate, shard: "5", severity: warning}
            exp_annotations:
              summary: Shard 5 is 60k records behind.
              description: Give its worker a whole core, or add workers if it holds several shards.

  - name: each cluster has a trouble of its own, which a move of its shard does not hide
    interval: 1m
    input_series:
      - *ready
      - {series: 'sluice_overdue_evictions{job="sluicegate", instance="a", cluster="x", kind="gang"}', values: 1x17 stale}
      - {series: 'sluice_overdue_evictions{job="sluicegate", instance="b", cluster="x", kind="gang"}', values: _x18 1x5}
      - {series: 'sluice_held_back_evictions{job="sluicegate", cluster="y"}', values: 2x20}
      - {series: 'sluice_pending_workloads{job="sluicegate", cluster="z", reason="PoolNotFound"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SluicegateEvictionsOverdue", cluster="x"}', value: 1}
          - {labels: '{alertname="SluicegateEvictionsHeldBack", cluster="y"}', value: 1}
          - {labels: '{alertname="SluicegateGangsMisconfigured", cluster="z"}', value: 1}
