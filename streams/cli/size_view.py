"""A node pool, for people and as JSON."""

from typing import Any

from rich.table import Table
from rich.text import Text

from streams.cli.display import add_row, show, table, text
from streams.engine.nodes.model import cpu_deductions, memory_deductions
from streams.events.quantities import CPU, MEMORY, MILLI, show_amount, to_number
from streams.sizing.demand import Demand, summed
from streams.sizing.search import NodePool
from streams.sizing.shapes import Load

_HOURS_PER_MONTH = 730
_NODES_SHOWN = 20
_PODS_NAMED = 3


def as_json(pool: NodePool, demand: Demand) -> dict[str, Any]:
    return {
        "vcpus": pool.shape.vcpus,
        "memoryGiB": pool.shape.memory_gib,
        "nodes": len(pool.placement),
        "hourlyCost": pool.hourly_cost,
        "hourlyCostFloor": pool.cost_floor,
        "requests": _numbers(demand.total),
        "largest": _numbers(demand.peak),
        "deductions": {name: _numbers(load) for name, load in _deductions(pool, demand).items()},
        "roomPerNode": _numbers(pool.room),
        "systemPodsLeftOut": demand.system_pods,
        "resourcesNotSized": sorted(demand.unsized),
        "placement": [[pod.uid for pod in node] for node in pool.placement],
    }


def show_pool(pool: NodePool, demand: Demand) -> None:
    show(_headline(pool), _deduction_table(pool, demand), _placement_table(pool), *_notes(demand))


def _deductions(pool: NodePool, demand: Demand) -> dict[str, Load]:
    cpu = cpu_deductions(pool.shape.vcpus * MILLI)
    memory = memory_deductions(pool.shape.memory_bytes)
    model = {name: Load(cpu.get(name, 0), memory.get(name, 0)) for name in memory | cpu}
    return model | {f"DaemonSet {name}": load for name, load in sorted(demand.daemon_sets.items())}


def _numbers(load: Load) -> dict[str, int | float]:
    return {CPU: to_number(CPU, load.millicores), MEMORY: load.memory_bytes, "pods": load.pods}


def _cells(load: Load) -> list[str]:
    return [show_amount(CPU, load.millicores), show_amount(MEMORY, load.memory_bytes)]


def _headline(pool: NodePool) -> Text:
    shape, cost = pool.shape, pool.hourly_cost
    line = text(f"{len(pool.placement)} × ({shape.vcpus} vCPUs, {shape.memory_gib:g} GiB)", "bold")
    line.append(f" for {cost:,.4f} an hour, {cost * _HOURS_PER_MONTH:,.2f} a month\n", "not bold")
    if pool.cost_floor < cost:
        return line.append(f"No pool can cost less than {pool.cost_floor:,.4f}.", "not bold dim")
    return line.append("No pool can cost less.", "not bold dim")


def _deduction_table(pool: NodePool, demand: Demand) -> Table:
    rows = table("Each node", ">cpu", ">memory")
    add_row(rows, "machine", *_cells(Load(pool.shape.vcpus * MILLI, pool.shape.memory_bytes)))
    for name, load in _deductions(pool, demand).items():
        add_row(rows, f"  {name}", *("" if cell == "0" else f"-{cell}" for cell in _cells(load)))
    add_row(rows, *(text(cell, "bold") for cell in ["left for pods", *_cells(pool.room)]))
    add_row(rows, "largest request or limit", *_cells(demand.peak))
    return rows


def _placement_table(pool: NodePool) -> Table:
    rows = table("Node", ">cpu", ">memory", ">pods", "")
    for number, pods in enumerate(pool.placement[:_NODES_SHOWN], 1):
        names = [pod.name for pod in pods[:_PODS_NAMED]] + ["…"] * (len(pods) > _PODS_NAMED)
        add_row(rows, number, *_cells(summed(p.request for p in pods)), len(pods), ", ".join(names))
    if (more := len(pool.placement) - _NODES_SHOWN) > 0:
        add_row(rows, "…", "", "", "", text(f"{more} more nodes; --output json lists all", "dim"))
    total = summed(pod.request for pods in pool.placement for pod in pods)
    add_row(rows, *(text(cell, "bold") for cell in ["all", *_cells(total), total.pods]))
    return rows


def _notes(demand: Demand) -> list[Text]:
    notes = [
        f"Only cpu and memory are sized. Pods that request {resource}: {count}."
        for resource, count in sorted(demand.unsized.items())
    ]
    if count := demand.system_pods:
        notes.append(f"Pods of kube-system, for which 'system pods' stands: {count} left out.")
    return [text(note, "yellow") for note in notes]
