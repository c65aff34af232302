# Values for prometheus-adapter's Helm chart, which give the autoscaler its two metrics.
prometheus:
  url: http://prometheus-operated.monitoring.svc
  port: 9090
rules:
  custom:
    - seriesQuery: gridnode_jobs_runnable{namespace!="",pod!=""}
      resources: &pods
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^gridnode_jobs_runnable$, as: gridnode_jobs_runnable}
      metricsQuery: sum by (<<.GroupBy>>) (avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]))
    # A node without jobs has no gridnode_jobs, and a missing value would hold the autoscaler back.
    - seriesQuery: gridnode_workers{namespace!="",pod!=""}
      resources: *pods
      name: {matches: ^gridnode_workers$, as: gridnode_jobs_running}
      metricsQuery: >-
        sum by (<<.GroupBy>>) (avg_over_time(gridnode_jobs{state="running",<<.LabelMatchers>>}[1m]))
        or 0 * sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
