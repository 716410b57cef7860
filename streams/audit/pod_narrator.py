"""What happens to one pod in a replay."""

from copy import copy

from streams.audit.chapters import Narrator, clause_for
from streams.engine import Engine
from streams.engine.rows import Pod
from streams.events import outputs
from streams.events.decode import Envelope
from streams.events.quantities import show_amounts


class PodNarrator(Narrator):
    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        self._last = copy(engine.tables.pods.get(name))
        if self._last:
            self._note("earlier", f"The journal begins here. {_description(self._last)}")

    def apply(self, envelope: Envelope) -> None:
        decided = self.engine.apply(envelope)
        before, pod = self._last, self.engine.tables.pods.get(self.name)
        if pod and not before:
            self._note("seen", _description(pod))
        elif pod and before and _description(pod) != _description(before):
            self._note("updated", _description(pod))
        elif before and not pod:
            self.ending = "deleted"
            self._note("deleted", "The pod is gone.")
        if pod and pod.over_since_ms != (before and before.over_since_ms) and not pod.eviction:
            self._timer_changed(pod, envelope)
        for output in decided:
            if isinstance(output, outputs.EvictPod) and output.uid == self.name:
                self._eviction(output)
        self._last = pod and copy(pod)

    def _timer_changed(self, pod: Pod, envelope: Envelope) -> None:
        if pod.over_since_ms is None:
            self._note("relieved", "Its timer is cleared.")
        else:
            [squeeze] = [each for each in self.engine.view.squeezes() if each.node == pod.node]
            tolerance = next(limit for each, limit in squeeze.pods if each is pod)
            text = (
                f"The suppression rate on {pod.node} is {squeeze.rate or 0:.2f}, above its "
                f"tolerance of {tolerance:.2f}, so its timer starts."
            )
            self._note("squeezed", text, pod.over_since_ms)
        self.chapters[-1].cause = clause_for(envelope.event)


def _description(pod: Pod) -> str:
    kind = f"{'Reclaimed pod' if pod.reclaimed else 'Pod'} {pod.namespace}/{pod.name}"
    phase = "terminating" if pod.terminating else pod.phase
    gang = f", in the gang {pod.gang}" if pod.gang else ""
    requests = show_amounts(pod.requests)
    return f"{kind} is {phase} on {pod.node or 'no node'} and requests {requests}{gang}."
