# One replica leads and the other stands by. To observe, add --observe and run one replica.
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
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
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
          command: [sluice, kube, --cluster, default]
          env:
            - {name: SLUICE_BROKERS, value: "kafka:9092"}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
