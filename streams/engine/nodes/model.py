"""The node model: what a machine of a given size leaves for pods, after GKE's deductions."""

from streams.events.quantities import CPU, MEMORY, Amounts

MIB = 2**20
GIB = 2**30

# Each tier is (where it ends, the part of it that is reserved in hundredths of a percent).
_CPU_TIERS = ((1000, 600), (2000, 100), (4000, 50), (None, 25))
_MEMORY_TIERS = ((4 * GIB, 2500), (8 * GIB, 2000), (16 * GIB, 1000), (128 * GIB, 600), (None, 200))
_WHOLE = 10_000


def _by_tier(size: int, tiers: tuple[tuple[int | None, int], ...]) -> list[int]:
    """What each tier reserves, times `_WHOLE`."""
    parts, start = [], 0
    for limit, rate in tiers:
        end = size if limit is None else min(size, limit)
        parts.append((end - start) * rate)
        start = end
    return parts


def cpu_deductions(millicores: int) -> dict[str, int]:
    """In millicores. Half a reserved millicore rounds up."""
    reserved = (sum(_by_tier(millicores, _CPU_TIERS)) + _WHOLE // 2) // _WHOLE
    return {"reserved": reserved, "system pods": 1000}


def memory_deductions(size: int) -> dict[str, int]:
    """In bytes. Each tier is truncated by itself."""
    tiered = sum(part // _WHOLE for part in _by_tier(size, _MEMORY_TIERS))
    return {
        "kernel": size // 20,
        "reserved": 255 * MIB if size < GIB else tiered,
        "eviction threshold": 100 * MIB,
        "system pods": 900 * MIB,
    }


def allocatable_of(capacity: Amounts) -> Amounts:
    """Cpu and memory less their deductions, never below zero. Other resources pass through."""
    allocatable = dict(capacity)
    for resource, deductions in ((CPU, cpu_deductions), (MEMORY, memory_deductions)):
        if (size := capacity.get(resource)) is not None:
            allocatable[resource] = max(0, size - sum(deductions(size).values()))
    return allocatable
