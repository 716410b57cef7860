# Workers and the console, beside a Strimzi cluster named `kafka`. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluicegate
resources:
  - worker.yaml
  - console.yaml
images:
  - name: sluicegate
    newName: sluicegate  # Where you pushed the image that deploy/Dockerfile builds.
configMapGenerator:
  - name: sluicegate-kafka
    literals:
      - SLUICE_BROKERS=kafka-kafka-bootstrap:9093
      - SLUICE_TLS_CA_FILE=/etc/sluicegate/kafka/ca.crt
      - SLUICE_TLS_CERT_FILE=/etc/sluicegate/kafka/user.crt
      - SLUICE_TLS_KEY_FILE=/etc/sluicegate/kafka/user.key
