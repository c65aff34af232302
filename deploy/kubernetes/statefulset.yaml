apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gridnode
  labels: {app.kubernetes.io/name: gridnode}
spec:
  # There is no `replicas`: the autoscaler owns it, and each apply would set it back.
  serviceName: gridnode-peers
  # A node is ready only once a majority runs, so starting one at a time would never end.
  podManagementPolicy: Parallel
  minReadySeconds: 15
  # A pod that was killed before its hand-over ended, or the last one, holds data that no other has.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: gridnode}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gridnode}
    spec:
      # Running jobs get 20 s, and then the node waits until the others hold its data.
      terminationGracePeriodSeconds: 600
      # Service links are variables that begin GRIDNODE_, as settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gridnode}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gridnode}
      containers:
        - name: gridnode
          image: gridnode
          imagePullPolicy: IfNotPresent
          # The repair waits for a pod's volume to move to another machine.
          args: [serve, --join=gridnode-peers, --repair-after=2m, --secrets-dir=/secrets, --log-json]
          env:
            - name: GRIDNODE_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: GRIDNODE_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Empty, unless the cluster copies its machines' topology labels to pods.
            - name: GRIDNODE_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            - name: GRIDNODE_TOKEN
              valueFrom: {secretKeyRef: {name: gridnode, key: token}}
            - name: GRIDNODE_READ_TOKEN
              valueFrom: {secretKeyRef: {name: gridnode, key: read-token}}
            - name: GRIDNODE_SUBMIT_TOKEN
              valueFrom: {secretKeyRef: {name: gridnode, key: submit-token, optional: true}}
            - name: GRIDNODE_CLUSTER_KEY
              valueFrom: {secretKeyRef: {name: gridnode, key: cluster-key}}
          ports:
            - {name: http, containerPort: 8420}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: peer, containerPort: 7947}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          # Never /readyz: a restart brings no majority back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Three failures outlast an election, during which every node is unready.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          lifecycle:
            # A hand-over can be over before the Service has stopped sending requests here.
            preStop: {sleep: {seconds: 5}}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: files, mountPath: /files}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: files
          persistentVolumeClaim: {claimName: gridnode-files}
        - name: tmp
          emptyDir: {}
        # Each key is a secret that pipelines can name.
        - name: secrets
          secret: {secretName: gridnode-pipeline-secrets, optional: true}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        # Up to three nodes, each holds everything.
        resources: {requests: {storage: 20Gi}}
