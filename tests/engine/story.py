"""A cluster to tell stories about. Each step returns its decisions as short lines."""

import json

from streams.engine import Engine, Tables
from streams.engine.tables import decode_row, encode_row
from streams.events.decode import decode
from streams.events.outputs import encode_output


def brief(output):
    subject = output.get("gang") or output.get("uid") or ""
    verb = {
        "gang.admitted": "admit",
        "gang.reserved": "reserve",
        "gang.waiting": "wait",
        "gang.rejected": "reject",
        "evict.gang": "evict",
        "evict.pod": "evict",
    }.get(output["type"], output["type"])
    marks = ["dry"] * output.get("dryRun", 0) + [f"retry={n}" for n in [output.get("retry")] if n]
    return " ".join(filter(None, [verb, subject, output.get("reason"), *marks]))


class Story:
    """The engine is rebuilt from its stored rows after every step, so each story tests that too."""

    def __init__(self):
        self.engine = Engine("default")
        self.outputs = []

    @property
    def last(self):
        return self.outputs[-1]

    def send(self, type_, **fields):
        outputs = self.engine.apply(decode(json.dumps({"type": type_, **fields}).encode()))
        self.outputs = [json.loads(encode_output(output)) for output in outputs]
        self.engine = Engine("default", Tables.of(self._stored))
        return [brief(output) for output in self.outputs]

    def _stored(self, table):
        rows = reversed(getattr(self.engine.tables, table).items())
        return {key: decode_row(table, encode_row(table, row)) for key, row in rows}

    def apply(self, kind, name, spec=None, namespace=None, labels=None, **rest):
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        manifest = {"kind": kind, "metadata": metadata, "spec": spec, **rest}
        return self.send("config.applied", object=manifest)

    def delete(self, kind, name):
        return self.send("config.deleted", object={"kind": kind, "metadata": {"name": name}})

    def settings(self, **spec):
        return self.apply("Settings", "settings", spec)

    def pool(self, path, spec=None, **resources):
        return self.apply("ResourcePool", path, {"resources": resources, **(spec or {})})

    def queue(self, name, cpu, flavors=("std",), limits=None, **spec):
        for flavor in flavors:
            if not self.engine.view.catalog.has("ResourceFlavor", flavor):
                self.apply("ResourceFlavor", flavor)
        quota = [{"name": "cpu", "nominalQuota": cpu, **(limits or {})}]
        listed = [{"name": flavor, "resources": quota} for flavor in flavors]
        groups = [{"coveredResources": ["cpu"], "flavors": listed}]
        return self.apply(
            "ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups, **spec}
        )

    def node(self, name, cpu, **fields):
        return self.send("node.updated", name=name, allocatable={"cpu": cpu}, **fields)

    def pod(self, uid, node, cpu, **fields):
        return self.send("pod.updated", uid=uid, node=node, requests={"cpu": cpu}, **fields)

    def submit(self, gang, cpu, count=1, task=None, **fields):
        tasks = [{"count": count, "requests": {"cpu": cpu}, **(task or {})}]
        return self.send("gang.submitted", gang=gang, tasks=tasks, **fields)

    def start(self, gang, **fields):
        return self.send("gang.started", gang=gang, **fields)

    def stop(self, gang, **fields):
        return self.send("gang.stopped", gang=gang, **fields)

    def finish(self, gang, **fields):
        return self.send("gang.finished", gang=gang, **fields)

    def update(self, gang, **fields):
        return self.send("gang.updated", gang=gang, **fields)

    def check(self, gang, check, state, **fields):
        return self.send("check.updated", gang=gang, check=check, state=state, **fields)

    def tick(self, time):
        return self.send("tick", time=time)

    def snapshot(self):
        self.send("snapshot.requested")
        return self.last

    def numbers(self):
        """Those of the last `gang.waiting`."""
        return tuple(self.last.get(key) for key in ("resource", "requested", "available", "limit"))
