"""Workers forked from a server that has done their imports, which are most of a start's cost."""

import multiprocessing
import os
import sys
import threading

from streams.dev.process import Child
from tests.worker import faulty

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["__main__", __name__, "streams.worker.main"])


def _become_worker(arguments, log, env):
    def end_with_parent():
        multiprocessing.parent_process().join()
        os._exit(1)

    os.setsid()
    threading.Thread(target=end_with_parent, daemon=True).start()
    with log.open("ab") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    os.environ.update(env)
    sys.argv = ["sluice", *arguments]
    faulty.run()


class _Forked(Child):
    def __init__(self, command, log, env):
        self.log = log
        log.touch()
        arguments = command[command.index("worker") :]
        self.process = _CONTEXT.Process(target=_become_worker, args=(arguments, log, env))
        self.process.daemon = True
        self.process.start()

    @property
    def running(self):
        return self.process.is_alive()

    def stop(self, grace_s=60):
        self.process.terminate()
        self.process.join(grace_s)
        return self.kill()

    def kill(self):
        self.process.kill()
        self.process.join()
        return self.process.exitcode


class ForkedWorker(faulty.FaultyWorker, _Forked):
    pass
