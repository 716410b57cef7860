"""Short ways to write the events of a small case."""


def applied(kind, name, **spec):
    manifest = {"kind": kind, "metadata": {"name": name}, "spec": spec}
    return {"type": "config.applied", "object": manifest}


def node(name, **allocatable):
    return {"type": "node.updated", "name": name, "allocatable": allocatable}


def queue(name, *groups, **spec):
    """Each group gives each of its flavors' nominal quota by resource."""
    listed = [*map(_group, groups)]
    return applied("ClusterQueue", name, resourceGroups=listed, namespaceSelector={}, **spec)


def _group(flavors):
    listed = [
        {"name": flavor, "resources": [{"name": r, "nominalQuota": n} for r, n in quotas.items()]}
        for flavor, quotas in flavors.items()
    ]
    return {"coveredResources": list(next(iter(flavors.values()))), "flavors": listed}


def submitted(gang, requests, **fields):
    tasks = [{"name": "main", "count": 1, "requests": requests}]
    return {"type": "gang.submitted", "gang": gang, "tasks": tasks, **fields}


def about(gang, kind, **fields):
    return {"type": kind, "gang": gang, **fields}
