# Nodes find each other by this name, and must before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: gridnode-peers
  labels: {app.kubernetes.io/name: gridnode}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: gridnode}
  ports:
    - {name: gossip, port: 7946, targetPort: gossip}
    - {name: gossip-udp, port: 7946, targetPort: gossip-udp, protocol: UDP}
    - {name: peer, port: 7947, targetPort: peer}
---
# The API and the console.
apiVersion: v1
kind: Service
metadata:
  name: gridnode
  labels: {app.kubernetes.io/name: gridnode}
spec:
  selector: {app.kubernetes.io/name: gridnode}
  ports:
    - {name: http, port: 8420, targetPort: http}
