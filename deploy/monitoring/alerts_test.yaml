# For `promtool test rules`. Each check lists all the alerts that fire at its time.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a node is down
    interval: 1m
    input_series:
      - {series: 'up{job="gridnode",instance="a"}', values: "1 1 0x20"}
      - {series: 'up{job="gridnode",instance="b"}', values: "1x22"}
    promql_expr_test:
      - eval_time: 1m
        expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeDown"}', value: 1}
  - name: partitions stall
    interval: 1m
    input_series:
      - {series: 'gridnode_partitions_stalled{job="gridnode",instance="a"}', values: "0 0 40x20"}
      - {series: 'gridnode_partitions{job="gridnode",instance="a"}', values: "128x22"}
      - {series: 'gridnode_partitions_stalled{job="gridnode",instance="b"}', values: "0x22"}
      - {series: 'gridnode_partitions{job="gridnode",instance="b"}', values: "0x22"}
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples: []
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodePartitionsStalled"}', value: 1}
  - name: one node is cut off from a cluster that serves
    interval: 1m
    input_series:
      - {series: 'gridnode_partitions_stalled{job="gridnode",instance="a"}', values: "128x20"}
      - {series: 'gridnode_partitions{job="gridnode",instance="a"}', values: "128x20"}
      - {series: 'gridnode_ready{job="gridnode",instance="a"}', values: "0x20"}
      - {series: 'gridnode_partitions_stalled{job="gridnode",instance="b"}', values: "0x20"}
      - {series: 'gridnode_partitions{job="gridnode",instance="b"}', values: "128x20"}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeNotReady"}', value: 1}
  - name: a node fails, and its copies are rebuilt
    interval: 1m
    input_series:
      - {series: 'gridnode_nodes{job="gridnode",instance="a",state="failed"}', values: "0 1x120"}
      - {series: 'gridnode_partitions_under_replicated{job="gridnode",instance="a"}', values: "0 30x30 0x90"}
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeNodeFailed"}', value: 1}
          - {labels: '{alertname="GridnodeUnderReplicated"}', value: 1}
      - eval_time: 90m
        expr: *firing
        exp_samples: []
  - name: owners keep changing
    interval: 1m
    input_series:
      - {series: 'gridnode_elections_total{job="gridnode",instance="a"}', values: "0+9x50"}
    promql_expr_test:
      - eval_time: 20m
        expr: *firing
        exp_samples: []
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeOwnersUnsteady"}', value: 1}
  - name: a hand-over is no alert
    interval: 1m
    input_series:
      - {series: 'gridnode_elections_total{job="gridnode",instance="a"}', values: "0 64x50"}
    promql_expr_test:
      - eval_time: 40m
        expr: *firing
        exp_samples: []
  - name: the disk fills and slows down
    interval: 1m
    input_series:
      - {series: 'gridnode_disk_free_bytes{job="gridnode",instance="a"}', values: "50x9 5x20"}
      - {series: 'gridnode_disk_size_bytes{job="gridnode",instance="a"}', values: "100x30"}
      - {series: 'gridnode_disk_low{job="gridnode",instance="a"}', values: "0x20 1x10"}
      - {series: 'gridnode_log_sync_duration_seconds_bucket{job="gridnode",instance="a",le="0.5"}', values: "0+9x9 81x20"}
      - {series: 'gridnode_log_sync_duration_seconds_bucket{job="gridnode",instance="a",le="1"}', values: "0+9x30"}
      - {series: 'gridnode_log_sync_duration_seconds_bucket{job="gridnode",instance="a",le="+Inf"}', values: "0+9x30"}
    promql_expr_test:
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 28m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeDiskLow"}', value: 1}
          - {labels: '{alertname="GridnodeDiskFull"}', value: 1}
          - {labels: '{alertname="GridnodeDiskSlow"}', value: 1}
  - name: work piles up
    interval: 1m
    input_series:
      - {series: 'gridnode_jobs_runnable{job="gridnode",instance="a"}', values: "9000x40"}
      - {series: 'gridnode_workers{job="gridnode",instance="a"}', values: "256x40"}
      - {series: 'gridnode_http_throttled_total{job="gridnode",instance="a"}', values: "0+5x40"}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeBacklog"}', value: 1}
          - {labels: '{alertname="GridnodeThrottling"}', value: 1}
  - name: requests fail
    interval: 1m
    input_series:
      - {series: 'gridnode_http_requests_total{job="gridnode",instance="a",route="/readyz",status="503"}', values: "0+9x30"}
      - {series: 'gridnode_http_requests_total{job="gridnode",instance="a",route="/v1/jobs",status="503"}', values: "0x14 0+9x16"}
    promql_expr_test:
      - eval_time: 14m
        expr: *firing
        exp_samples: []
      - eval_time: 29m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeServerErrors"}', value: 1}
  - name: a job fails
    interval: 1m
    input_series:
      - {series: 'gridnode_job_failures_total{job="gridnode",instance="a",kind="http"}', values: "0x5 1x40"}
      - {series: 'gridnode_job_failures_total{job="gridnode",instance="a",kind="feed"}', values: "0+1x45"}
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeJobsFailed"}', value: 1}
      - eval_time: 40m
        expr: *firing
        exp_samples: []
  - name: a feed fails for the first time, and again
    interval: 1m
    input_series:
      - {series: 'gridnode_feeds_ended_total{job="gridnode",instance="a",pipeline="p",state="failed"}', values: "_x5 1x39 2x9"}
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeFeedFailed"}', value: 1}
      - eval_time: 40m
        expr: *firing
        exp_samples: []
      - eval_time: 50m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeFeedFailed"}', value: 1}
  - name: a target is down
    interval: 1m
    input_series:
      - {series: 'gridnode_target_failures_total{job="gridnode",instance="a",pipeline="p",target="sql"}', values: "0+2x30"}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodeTargetFailing"}', value: 1}
  - name: a pipeline is late, and its partition moves meanwhile
    interval: 1m
    input_series:
      - {series: 'gridnode_pipeline_due_timestamp_seconds{job="gridnode",instance="a",pipeline="p"}', values: "600x72 stale"}
      - {series: 'gridnode_pipeline_last_success_timestamp_seconds{job="gridnode",instance="a",pipeline="p"}', values: "60x72 stale"}
      - {series: 'gridnode_pipeline_due_timestamp_seconds{job="gridnode",instance="b",pipeline="p"}', values: "_x73 600x20"}
      - {series: 'gridnode_pipeline_last_success_timestamp_seconds{job="gridnode",instance="b",pipeline="p"}', values: "_x73 60x20"}
    promql_expr_test:
      - eval_time: 65m
        expr: *firing
        exp_samples: []
      - eval_time: 77m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodePipelineOverdue"}', value: 1}
  - name: a pipeline has never succeeded
    interval: 1m
    input_series:
      - {series: 'gridnode_pipeline_due_timestamp_seconds{job="gridnode",instance="a",pipeline="p"}', values: "600x90"}
      - {series: 'gridnode_pipeline_last_success_timestamp_seconds{job="gridnode",instance="a",pipeline="p"}', values: "0x90"}
      - {series: 'gridnode_pipeline_last_success_timestamp_seconds{job="gridnode",instance="a",pipeline="unscheduled"}', values: "0x90"}
    promql_expr_test:
      - eval_time: 65m
        expr: *firing
        exp_samples: []
      - eval_time: 80m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="GridnodePipelineNeverSucceeded"}', value: 1}
