apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-worker
spec:
  replicas: 2  # Up to one for each partition has work; the others stand by.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: sluicegate-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluicegate-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "6066"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sluicegate-worker}
      containers:
        - name: worker
          image: sluicegate
          args: [worker, --http-host, 0.0.0.0, --http-port, "6066"]
          envFrom:
            - configMapRef: {name: sluicegate-kafka}
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, because a restart costs a restore, and the group replaces a dead worker anyway.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            # It decides on one core. One worker must be able to hold all the shards.
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kafka, mountPath: /etc/sluicegate/kafka, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: kafka
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: kafka-cluster-ca-cert
                  items: [{key: ca.crt, path: ca.crt}]
              - secret:
                  name: sluice-worker
                  items: [{key: user.crt, path: user.crt}, {key: user.key, path: user.key}]
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluicegate-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: sluicegate-worker}
---
# For Prometheus to find each worker, even during a restore.
apiVersion: v1
kind: Service
metadata:
  name: sluicegate-worker
  labels: {app.kubernetes.io/name: sluicegate-worker}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: sluicegate-worker}
  ports:
    - {name: http, port: 6066}
