apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gridnode
  labels: {app.kubernetes.io/name: gridnode}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: gridnode}
  # One or two nodes survive no crash. Make this 3 where the data matters.
  minReplicas: 1
  maxReplicas: 128
  metrics:
    # Grows the cluster while jobs wait for one of a node's 256 workers.
    - type: Pods
      pods:
        metric: {name: gridnode_jobs_runnable}
        target: {type: AverageValue, averageValue: "256"}
    # Keeps it from shrinking just because it has caught up.
    - type: Pods
      pods:
        metric: {name: gridnode_jobs_running}
        target: {type: AverageValue, averageValue: "192"}
  behavior:
    # Each change of size copies data, so a short burst should cause none.
    scaleUp:
      stabilizationWindowSeconds: 60
      policies:
        - {type: Percent, value: 100, periodSeconds: 120}
        - {type: Pods, value: 2, periodSeconds: 120}
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Percent, value: 25, periodSeconds: 180}
        - {type: Pods, value: 1, periodSeconds: 180}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gridnode
  labels: {app.kubernetes.io/name: gridnode}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: gridnode}
