# The files root, which all nodes share.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gridnode-files
  labels: {app.kubernetes.io/name: gridnode}
spec:
  # Add a storageClassName if the default class cannot be mounted on several machines.
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 20Gi}}
