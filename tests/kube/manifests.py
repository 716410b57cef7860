"""Small builders of Kubernetes objects."""

QUEUE = "kueue.x-k8s.io/queue-name"
GATE = {"name": "sluicegate/admission"}
RECLAIMED = {"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}
SPOT_TOLERATION = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}


def container(cpu=None, name="main", **fields):
    resources = {"requests": {"cpu": cpu}} if cpu else {}
    return {"name": name, "image": "none", "resources": resources} | fields


def metadata(name, queue=None, labels=None, annotations=None):
    labels = ({QUEUE: queue} if queue else {}) | (labels or {})
    return {"name": name, "labels": labels, "annotations": annotations or {}}


def pod(name="p", cpu="1", queue=None, labels=None, annotations=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name, queue, labels, annotations),
        "spec": {"containers": [container(cpu)]} | spec,
    }


def job(name="j", queue="q", pods=1, cpu="1", labels=None, annotations=None, template=None, **spec):
    pod_spec = {"containers": [container(cpu)], "restartPolicy": "Never"} | (template or {})
    defaults = {"suspend": True, "parallelism": pods, "completions": pods}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata(name, queue, labels, annotations),
        "spec": defaults | {"template": {"spec": pod_spec}} | spec,
    }


def node(name="n", annotations=None, **allocatable):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata(name, annotations=annotations),
        "status": {"allocatable": {"cpu": "16", "memory": "64Gi"} | allocatable},
    }


def kueue(kind, name, **fields):
    version = "v1beta1" if kind == "LocalQueue" else "v1beta2"
    head = {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": {"name": name}}
    return head | fields


def spot_flavor():
    spec = {"nodeLabels": {"tier": "spot"}, "tolerations": [SPOT_TOLERATION]}
    return kueue("ResourceFlavor", "spot", spec=spec)


def queues(name, cpu, **spec):
    """A ClusterQueue on the spot flavor, and a LocalQueue of the same name."""
    flavor = {"name": "spot", "resources": [{"name": "cpu", "nominalQuota": cpu}]}
    spec |= {
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}],
    }
    return (
        kueue("ClusterQueue", name, spec=spec),
        kueue("LocalQueue", name, spec={"clusterQueue": name}),
    )


def priority_class(name, value, **fields):
    head = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    return head | {"metadata": {"name": name}, "value": value} | fields


def plural(kind):
    return kind.lower() + ("es" if kind.endswith("s") else "s")


def kueue_crd(kind):
    """Kueue's names without its schemas. LocalQueue is served as by a release before v1beta2."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = kueue(kind, "")["apiVersion"].partition("/")[2]
    served = {"name": version, "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural(kind)}.kueue.x-k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {
            "group": "kueue.x-k8s.io",
            "names": {"kind": kind, "plural": plural(kind)},
            "scope": "Namespaced" if kind == "LocalQueue" else "Cluster",
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        },
    }
