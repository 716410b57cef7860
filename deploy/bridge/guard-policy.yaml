# Lets only the bridge start work that opts in. This needs no feature gate: without
# hold-policy.yaml, it tells people to suspend or gate their work themselves.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluicegate-guard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
    - name: is-not-the-bridge
      expression: request.userInfo.username != 'system:serviceaccount:sluicegate:sluicegate-bridge'
    - name: opts-in
      expression: >-
        object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
        object.metadata.?annotations[?'sluicegate/pool'].orValue('') != ''
    - name: is-a-job-or-bare
      expression: >-
        request.kind.kind == 'Job' ||
        !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false))
  validations:
    - expression: >-
        request.kind.kind != 'Job' || object.spec.suspend ||
        (oldObject != null && !oldObject.spec.suspend)
      message: "Sluicegate starts this Job when it is admitted; keep spec.suspend: true"
    - expression: >-
        request.kind.kind != 'Pod' ||
        object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'sluicegate/admission') ||
        (oldObject != null &&
         !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'sluicegate/admission'))
      message: Sluicegate starts this Pod when it is admitted; keep the scheduling gate sluicegate/admission
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluicegate-guard
spec:
  policyName: sluicegate-guard
  validationActions: [Deny]
