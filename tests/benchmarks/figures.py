"""What a benchmark reports, and the costs of a process."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Figure:
    """One row of the results. Its ratio is `value` over `baseline`, or `value` if it has none."""

    what: str
    value: float
    unit: str
    baseline: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    gave_up: bool = False  # The work was not done when `value` was reached.
    cpu_s: float | None = None
    peak_mib: float | None = None
    details: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    profile: dict[str, int] = field(default_factory=dict)  # Samples, by source file.

    @property
    def ratio(self):
        return self.value / self.baseline if self.baseline else self.value


@dataclass(frozen=True)
class Reading:
    """A process at one moment. The difference of two has the later one's memory."""

    wall_s: float
    cpu_s: float
    resident_mib: float
    peak_mib: float

    @classmethod
    def of(cls, pid):
        process = psutil.Process(pid)
        # Not ru_maxrss, which starts from the size of the parent.
        peak_kib = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        cpu_s, resident = sum(process.cpu_times()[:2]), process.memory_info().rss
        return cls(time.perf_counter(), cpu_s, resident / 2**20, int(peak_kib) / 1024)

    def __sub__(self, earlier):
        wall_s, cpu_s = self.wall_s - earlier.wall_s, self.cpu_s - earlier.cpu_s
        cpu_s = max(cpu_s, 0.01)  # The kernel counts in hundredths.
        return Reading(wall_s, cpu_s, self.resident_mib, self.peak_mib)

    @property
    def costs(self):
        return {"cpu_s": self.cpu_s, "peak_mib": self.peak_mib}
