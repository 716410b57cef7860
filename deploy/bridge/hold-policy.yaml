# Suspends a Job, and gates a bare Pod, that opts in at its creation.
# On Kubernetes 1.34 the API server needs --feature-gates=MutatingAdmissionPolicy=true and
# --runtime-config=admissionregistration.k8s.io/v1beta1=true.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: sluicegate-suspend-jobs
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}
  matchConditions:
    - name: opts-in
      expression: >-
        object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
        object.metadata.?annotations[?'sluicegate/pool'].orValue('') != ''
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/spec/suspend', value: true}]"
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sluicegate-suspend-jobs
spec:
  policyName: sluicegate-suspend-jobs
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: sluicegate-gate-pods
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: opts-in
      expression: >-
        object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
        object.metadata.?annotations[?'sluicegate/pool'].orValue('') != ''
    - name: is-bare
      expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))"
    - name: has-no-gate
      expression: "!object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'sluicegate/admission')"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.schedulingGates)
          ? [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'sluicegate/admission'}}]
          : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: [{'name': 'sluicegate/admission'}]}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sluicegate-gate-pods
spec:
  policyName: sluicegate-gate-pods
