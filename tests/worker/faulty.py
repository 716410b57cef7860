"""`sluice worker`, wrapped so that a test can make it fail at a chosen step.

The product has no switch for any of this: the wrapper patches aiokafka and the engine.
"""

import asyncio
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import InvalidRequiredAcksError, RequestTimedOutError
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import EndTxnRequest

from streams.cli.main import main
from streams.engine import Engine
from streams.worker import cluster, decider
from streams.worker.worker import Worker
from tests.support.broker import wait_for
from tests.support.workers import WorkerProcess

# After step 1 of the commit; amid step 2; after step 3; amid step 4; after step 4.
COMMIT_STEPS = ("cut", "sending", "sent", "committing", "committed")
SPIN_S = 8  # Well past the session timeout.
ROOT = Path(__file__).parents[2]


class FaultyWorker(WorkerProcess):
    """With `poison`, its engine fails on any event that holds those bytes."""

    def __init__(
        self, connection, log, *arguments, poison="", fault=None, session_s=3, max_clusters=""
    ):
        self._plan = log.with_suffix(".fault")
        if fault:
            self.arm(*fault)
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        env = {
            "FAULT_FILE": str(self._plan),
            "POISON": poison,
            "PYTHONPATH": path,
            "MAX_CLUSTERS": str(max_clusters),
        }
        arguments = ("--session-timeout", str(session_s), *arguments)
        super().__init__(connection, log, *arguments, env=env, module="tests.worker.faulty")

    def arm(self, action, step):
        """At its next `step`: kill, freeze, spin, or fail the request."""
        self._plan.with_suffix(".new").write_text(f"{action} {step}")
        self._plan.with_suffix(".new").rename(self._plan)

    def disarm(self):
        """Return False if it is too late."""
        return _remove(self._plan)

    @property
    def struck(self):
        return not self._plan.exists()

    def suffer(self, action, step):
        self.arm(action, step)
        wait_for(lambda: self.struck, f"the worker to reach the step {step!r}")


def _remove(plan):
    try:
        plan.unlink()
    except FileNotFoundError:
        return False
    return True


def _reach(step):
    """Suffer the fault that is planned for this step, if any. Return True to fail the request."""
    plan = Path(os.environ["FAULT_FILE"])
    try:
        action, planned = plan.read_text().split()
    except FileNotFoundError:
        return False
    if planned != step or not _remove(plan):
        return False
    if action == "spin":
        _spin()
    elif action != "fail":
        os.kill(os.getpid(), {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[action])
    return action == "fail"


def _spin():
    """Hold the interpreter as a very long event would."""
    until = time.monotonic() + SPIN_S
    while time.monotonic() < until:
        sum(range(1000))


def _around(owner, method, before=None, after=None):
    original = getattr(owner, method)

    async def wrapped(*arguments, **options):
        before and _reach(before)
        result = await original(*arguments, **options)
        after and _reach(after)
        return result

    setattr(owner, method, wrapped)


def _patch_requests():
    send = AIOKafkaClient.send

    async def faulty_send(client, node_id, request, **options):
        if isinstance(request, ProduceRequest) and _reach("send"):
            raise InvalidRequiredAcksError  # Any error that is not retried would do.
        if isinstance(request, EndTxnRequest):
            # A millisecond on, the request has left and the answer is most likely not back.
            asyncio.get_running_loop().call_later(0.001, _reach, "committing")
        response = await send(client, node_id, request, **options)
        if isinstance(request, ProduceRequest):
            _reach("sending")
        if isinstance(request, EndTxnRequest) and _reach("answer"):
            raise RequestTimedOutError
        return response

    AIOKafkaClient.send = faulty_send


def _patch_restore():
    """`fail cancellation` stalls a restore until it is cancelled, and goes on as if it were not."""
    end_offsets = AIOKafkaConsumer.end_offsets

    async def faulty_end_offsets(consumer, partitions):
        if partitions[0].topic.endswith("table.state") and _reach("cancellation"):
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
        return await end_offsets(consumer, partitions)

    AIOKafkaConsumer.end_offsets = faulty_end_offsets


def _patch_agent():
    decide = Worker.decide

    def faulty_decide(worker, poll):
        if _reach("agent"):
            raise ZeroDivisionError("a planted bug")
        decide(worker, poll)

    Worker.decide = faulty_decide


def _poison_engine(poison):
    apply = Engine.apply

    def faulty_apply(engine, envelope):
        outputs = apply(engine, envelope)  # So the bug strikes with the rows already changed.
        if envelope.event is not None and poison in envelope.raw:
            raise ZeroDivisionError("a planted bug")
        return outputs

    Engine.apply = faulty_apply


def run():
    _around(AIOKafkaProducer, "begin_transaction", before="cut")
    _around(AIOKafkaProducer, "commit_transaction", before="sent", after="committed")
    _around(AIOKafkaConsumer, "beginning_offsets", after="restoring")
    _patch_requests()
    _patch_agent()
    _patch_restore()
    if os.environ["POISON"]:
        _poison_engine(os.environ["POISON"].encode())
    decider.MAX_CLUSTERS = int(os.environ["MAX_CLUSTERS"] or decider.MAX_CLUSTERS)
    cluster.CHECKPOINT_AFTER_S = 0.1  # So that faults meet checkpoints too.
    main()


if __name__ == "__main__":
    run()
