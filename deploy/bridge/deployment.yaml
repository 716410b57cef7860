# One replica leads and the other stands by. To observe, add --observe and run one replica.
# The Kafka settings are those of deploy/strimzi.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-bridge
  namespace: sluicegate
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sluicegate-bridge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluicegate-bridge}
    spec:
      serviceAccountName: sluicegate-bridge
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sluicegate-bridge}
      containers:
        - name: bridge
          image: sluicegate
          imagePullPolicy: IfNotPresent
          args: [kube, --cluster, default]
          env:
            - {name: SLUICE_BROKERS, value: "kafka-kafka-bootstrap:9093"}
            - {name: SLUICE_TLS_CA_FILE, value: /etc/sluicegate/kafka/ca.crt}
            - {name: SLUICE_TLS_CERT_FILE, value: /etc/sluicegate/kafka/user.crt}
            - {name: SLUICE_TLS_KEY_FILE, value: /etc/sluicegate/kafka/user.key}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kafka, mountPath: /etc/sluicegate/kafka, readOnly: true}
      volumes:
        - name: kafka
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: kafka-cluster-ca-cert
                  items: [{key: ca.crt, path: ca.crt}]
              - secret:
                  name: sluice-bridge
                  items: [{key: user.crt, path: user.crt}, {key: user.key, path: user.key}]
