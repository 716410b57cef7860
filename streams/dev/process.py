"""Child processes that cannot outlive their parent."""

import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    """A port that the kernel gives to nobody else for a minute, while its server starts.

    The connection is closed from the port's side, which leaves it in TIME_WAIT. Only a server
    that asks for it by number, with SO_REUSEADDR as servers do, can bind it then.
    """
    with socket.create_server((LOOPBACK, 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address):
            server.accept()[0].close()
        return int(address[1])


class Child:
    """A process that writes to `log`. Ctrl-C does not reach it, so its parent picks the order."""

    def __init__(
        self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )
        # The pipe closes when this process ends, even by `kill -9`, and the shell then acts.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -9 {self.process.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def running(self) -> bool:
        if self.process.poll() is None:
            return True
        self._dismiss_watchdog()
        return False

    def stop(self, grace_s: float = 20) -> int:
        """Ask it to end, insist after `grace_s`, and return its exit status."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace_s)
        return self.kill()

    def kill(self) -> int:
        self.process.kill()
        status = self.process.wait()
        self._dismiss_watchdog()
        return status

    def _dismiss_watchdog(self) -> None:
        """The child's pid is free for reuse now, so nothing may signal it any more."""
        if self._watchdog.returncode is None:
            self._watchdog.kill()
            self._watchdog.communicate()
