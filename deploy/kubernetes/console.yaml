apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-console
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sluicegate-console}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluicegate-console}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: sluicegate
          args: [console, --http-host, 0.0.0.0, --http-port, "8080"]
          envFrom:
            - configMapRef: {name: sluicegate-kafka}
          env:
            - name: SLUICE_CONSOLE_TOKEN
              valueFrom:
                secretKeyRef: {name: sluicegate-console, key: token}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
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
                  name: sluice-auditor
                  items: [{key: user.crt, path: user.crt}, {key: user.key, path: user.key}]
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: sluicegate-console
spec:
  selector: {app.kubernetes.io/name: sluicegate-console}
  ports:
    - {name: http, port: 8080}
