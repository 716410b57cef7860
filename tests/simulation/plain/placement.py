"""Kubernetes' matching of pods to nodes and flavors, one at a time."""

from collections import Counter

from tests.simulation.plain.amounts import amounts

ONE_POD = 1000


def footprint(task):
    """What one pod, or one task of a set, takes of a node."""
    return amounts(task.get("requests", {})) + Counter(pods=ONE_POD)


def meets(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement.get("values", ())
    return {
        "In": lambda: value in values,
        "NotIn": lambda: value not in values,
        "Exists": lambda: value is not None,
        "DoesNotExist": lambda: value is None,
        "Gt": lambda: value is not None and int(value) > int(values[0]),
        "Lt": lambda: value is not None and int(value) < int(values[0]),
    }[requirement["operator"]]()


def tolerated(taints, tolerations):
    def tolerates(toleration, taint):
        return toleration.get("key", taint["key"]) == taint["key"] and (
            toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value")
        )

    return all(
        taint["effect"] == "PreferNoSchedule" or any(tolerates(t, taint) for t in tolerations)
        for taint in taints
    )


def terms_of(task):
    required = task.get("affinity", {}).get("nodeAffinity", {})
    required = required.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    return required.get("nodeSelectorTerms", ())


def node_suits(node, selector, terms, tolerations):
    labels, fields = node.get("labels", {}), {"metadata.name": node["name"]}
    affine = not terms or any(
        all(meets(r, labels) for r in term.get("matchExpressions", ()))
        and all(meets(r, fields) for r in term.get("matchFields", ()))
        for term in terms
    )
    selected = selector.items() <= labels.items()
    return selected and affine and tolerated(node.get("taints", ()), tolerations)


def flavor_suits(spec, task):
    """Only the keys among the flavor's own labels count."""
    labels, terms = spec.get("nodeLabels", {}), terms_of(task)
    affine = not terms or any(
        all(meets(r, labels) for r in term.get("matchExpressions", ()) if r["key"] in labels)
        for term in terms
    )
    selected = all(labels.get(k, v) == v for k, v in task.get("nodeSelector", {}).items())
    tolerations = [*task.get("tolerations", ()), *spec.get("tolerations", ())]
    return selected and affine and tolerated(spec.get("nodeTaints", ()), tolerations)


def suited_nodes(nodes, task, flavor_specs):
    """The names of the schedulable nodes that the task may use, given its flavors."""
    selector, tolerations = dict(task.get("nodeSelector", {})), list(task.get("tolerations", ()))
    for spec in flavor_specs:
        selector |= spec.get("nodeLabels", {})
        tolerations += spec.get("tolerations", ())
    return [
        name
        for name, node in sorted(nodes.items())
        if node.get("schedulable", True) and node_suits(node, selector, terms_of(task), tolerations)
    ]


def empty_room(node):
    room = amounts(node["allocatable"])
    room.setdefault("pods", 10**9)
    return room


def pods_that_fit(room, task):
    return max(min(room[resource] // each for resource, each in footprint(task).items()), 0)
