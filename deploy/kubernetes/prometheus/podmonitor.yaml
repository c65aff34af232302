# For the Prometheus Operator. Add the labels that your Prometheus selects monitors by.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gridnode
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: gridnode}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: gridnode, key: read-token}
