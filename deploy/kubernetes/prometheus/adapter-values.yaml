# Values for prometheus-adapter's Helm chart, which give the autoscaler its two metrics.
prometheus:
  url: http://prometheus-operated.monitoring.svc
  port: 9090
rules:
  custom:
    - seriesQuery: '{__name__=~"gridnode_jobs_runnable|gridnode_jobs_running",namespace!="",pod!=""}'
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      metricsQuery: sum by (<<.GroupBy>>) (avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]))
