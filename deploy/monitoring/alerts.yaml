# Prometheus alert rules for gridnode. Each scrape job is taken to be one cluster,
# and GridnodeDown expects the name of that job to contain "gridnode".
groups:
  - name: gridnode-cluster
    rules:
      - alert: GridnodeDown
        expr: up{job=~".*gridnode.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          action: Check that the process runs, and that the scrape sends a token with the read role.
      - alert: GridnodePartitionsStalled
        expr: min by (job) (gridnode_partitions_stalled and gridnode_partitions > 0) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no owner, so their jobs and feeds stand still."
          action: Start the nodes that `gridnode status` says they wait for. Only if those are gone for good, run `gridnode recover`.
      - alert: GridnodeNotReady
        expr: gridnode_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs but cannot serve."
          action: Its /readyz says what it waits for. If the other nodes are ready, check its --join and its way to their gossip and peer ports.
      - alert: GridnodeNodeFailed
        expr: max by (job) (gridnode_nodes{state="failed"}) > max by (job) (gridnode_nodes{state="failed"} offset 1h or gridnode_nodes{state="failed"} * 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node went away in the last hour without handing over.
          action: Find it with `gridnode status`, and restart or replace it. Its copies are rebuilt elsewhere after --repair-after.
      - alert: GridnodeUnderReplicated
        expr: sum by (job) (gridnode_partitions_under_replicated) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions lack a copy, and one more failure may stall them."
          action: Bring back the failed node or add one, and remove no node meanwhile. If copying is stuck, check the disk of the receiver that `gridnode status` names.
      - alert: GridnodeOwnersUnsteady
        expr: sum by (job) (increase(gridnode_elections_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Partitions have kept changing owner for half an hour.
          action: Look for a node that restarts, lacks CPU or loses packets. If an autoscaler is the cause, lengthen its stabilization window.
      - alert: GridnodeDiskLow
        expr: gridnode_disk_free_bytes / gridnode_disk_size_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."
          action: Grow the disk, add nodes or shorten --retention, before free space falls under --disk-floor.
      - alert: GridnodeDiskFull
        expr: gridnode_disk_low == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is under --disk-floor, so the partitions that it stores refuse new work with 507."
          action: Grow the disk or free space on it, by cancelling stuck feeds or deleting rows. The node then takes work again by itself.
      - alert: GridnodeDiskSlow
        expr: histogram_quantile(0.99, rate(gridnode_log_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizeDuration }} to sync its log, and writes wait for that."
          action: Check whether the disk is throttled or shared, and move --data-dir to a faster one.
  - name: gridnode-work
    rules:
      - alert: GridnodeBacklog
        expr: sum by (job) (gridnode_jobs_runnable) > sum by (job) (gridnode_workers)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} jobs wait for a worker."
          action: Add nodes or raise --workers. If attempts have become slower, look at what they call first.
      - alert: GridnodeThrottling
        expr: sum by (job) (rate(gridnode_http_throttled_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API turns callers away with 429.
          action: The reply says what is full. Retry or cancel a failed job that holds its code, add nodes, or slow the callers down.
      - alert: GridnodeServerErrors
        expr: sum by (job) (rate(gridnode_http_requests_total{status=~"5..",route!="/readyz"}[5m])) / sum by (job) (rate(gridnode_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail with a 5xx."
          action: For 503, look for stalled partitions with `gridnode status`. For 507, free disk space. For 500, the node's log has the cause.
      - alert: GridnodeJobsFailed
        expr: sum by (job, kind) (increase(gridnode_job_failures_total{kind!~"feed|feed.distribution"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs of kind {{ $labels.kind }} have failed for good."
          action: Read the reasons with `gridnode jobs --state failed`, remove the cause, then run `gridnode retry`.
      # A pipeline's series begins with its first failure on a node, which increase() cannot see.
      - alert: GridnodeFeedFailed
        expr: |
          count by (job, pipeline) (
            increase(gridnode_feeds_ended_total{state="failed"}[15m]) > 0
            or (gridnode_feeds_ended_total{state="failed"} unless gridnode_feeds_ended_total{state="failed"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "A feed of {{ $labels.pipeline }} has failed."
          action: Read the reason with `gridnode feeds --state failed`, remove the cause, then run `gridnode retry`, which goes on from the last page.
      - alert: GridnodeTargetFailing
        expr: sum by (job, pipeline, target) (increase(gridnode_target_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.target }} target of {{ $labels.pipeline }} keeps failing."
          action: Bring the destination back; the log line "a target is failing" has the error. The records are kept, and the feed fails after an hour.
      - alert: GridnodePipelineOverdue
        expr: |
          time() - max by (job, pipeline) (gridnode_pipeline_due_timestamp_seconds) > 3600
          and max by (job, pipeline) (gridnode_pipeline_last_success_timestamp_seconds) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} was due {{ $value | humanizeDuration }} ago and has not succeeded since."
          action: Use `gridnode feeds` to see whether its feed is failed, slow or behind its code. Raise the 3600 here if its feeds take longer than that.
      - alert: GridnodePipelineNeverSucceeded
        expr: |
          time() - max by (job, pipeline) (gridnode_pipeline_due_timestamp_seconds) > 3600
          and max by (job, pipeline) (gridnode_pipeline_last_success_timestamp_seconds) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} has a schedule, but no feed of it has ever succeeded."
          action: Start one with `gridnode submit --wait` and read its error. Check that every node has its secrets.
