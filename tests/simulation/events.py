"""Short ways to write the events of a small case."""


def applied(kind, name, **spec):
    manifest = {"kind": kind, "metadata": {"name": name}, "spec": spec}
    return {"type": "config.applied", "object": manifest}


def node(name, **allocatable):
    return {"type": "node.updated", "name": name, "allocatable": allocatable}


def queue(name, flavors, **spec):
    """`flavors` gives each flavor's nominal quota by resource."""
    listed = [
        {"name": flavor, "resources": [{"name": r, "nominalQuota": n} for r, n in quotas.items()]}
        for flavor, quotas in flavors.items()
    ]
    group = {"coveredResources": list(next(iter(flavors.values()))), "flavors": listed}
    return applied("ClusterQueue", name, resourceGroups=[group], namespaceSelector={}, **spec)


def submitted(gang, requests, **fields):
    tasks = [{"name": "main", "count": 1, "requests": requests}]
    return {"type": "gang.submitted", "gang": gang, "tasks": tasks, **fields}


def about(gang, kind, **fields):
    return {"type": kind, "gang": gang, **fields}
