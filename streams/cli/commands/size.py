"""`sluice size`."""

from typing import Annotated, Any

import typer

from streams.audit.engines import Engines
from streams.cli import size_view
from streams.cli.display import progress, show_json
from streams.cli.sources import check_sources, read_sources
from streams.cli.terminal import OutputOption, complain, wants_json
from streams.engine import Tables
from streams.errors import SluiceError, UsageError
from streams.events.outputs import EventRejected
from streams.kube.convert import converter
from streams.sizing.demand import Roles, demand_of_pods, demand_of_waiting, summed
from streams.sizing.search import cheapest_pool
from streams.sizing.shapes import DEFAULT_MAX_PODS, MAX_NODES, Catalogue, Prices

_DEFAULT_PRICES = Prices()


def command(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Events, or `kubectl get pods -o json`. - is standard input."
        ),
    ],
    min_nodes: Annotated[int, typer.Option(min=0, max=MAX_NODES, help="The fewest nodes.")] = 1,
    max_pods: Annotated[
        int, typer.Option(min=1, help="The most pods on a node.")
    ] = DEFAULT_MAX_PODS,
    vcpu_price: Annotated[
        float, typer.Option(help="Of a vCPU for an hour.")
    ] = _DEFAULT_PRICES.vcpu,
    gib_price: Annotated[float, typer.Option(help="Of a GiB for an hour.")] = _DEFAULT_PRICES.gib,
    waiting: Annotated[
        bool, typer.Option("--waiting", help="Size for the gangs that wait, in place of the pods.")
    ] = False,
    cluster: Annotated[str | None, typer.Option(help="Only this cluster's events.")] = None,
    output: OutputOption = None,
) -> None:
    """Find the cheapest pool of equal nodes that holds the pods."""
    prices = Prices(vcpu_price, gib_price)
    if not all(0 <= price < 1e12 for price in prices):
        raise UsageError("--vcpu-price and --gib-price take a number from 0 to 1e12")
    check_sources(files, cluster)
    roles = Roles()
    with progress("Reading"):
        states, any_rejected = _read(files, cluster, roles)
    demand = demand_of_pods((pod for state in states for pod in state.pods.values()), roles)
    if waiting:
        gangs = (gang for state in states for gang in state.gangs.values())
        demand = demand_of_waiting(gangs, demand.daemon_sets)
    catalogue = Catalogue(summed(demand.daemon_sets.values()), max_pods)
    with progress("Packing") as advance:
        pool = cheapest_pool(demand, catalogue, prices, min_nodes, advance)
    if wants_json(output):
        show_json(size_view.as_json(pool, demand))
    else:
        size_view.show_pool(pool, demand)
    if any_rejected:
        raise SluiceError("the pool leaves out what the rejected events describe")


def _read(files: list[str], cluster: str | None, roles: Roles) -> tuple[list[Tables], bool]:
    """Each cluster's state after the events, and whether any was rejected."""
    engines, events_of, any_rejected = Engines(), converter(), False

    def convert(document: dict[str, Any]) -> list[dict[str, Any]]:
        events = list(events_of(document))
        if document["kind"] == "Pod":
            roles.note(document, events[-1]["uid"])
        return events

    for where, envelope in read_sources(files, cluster, convert):
        for output in engines.apply(envelope) if cluster in (None, envelope.cluster) else ():
            # What an export carries as rejected is history, and no fault in the file.
            if isinstance(output, EventRejected) and envelope.wrapper is None:
                complain("error", f"{where}: {output.message}")
                any_rejected = True
    engines.finish()
    return [engine.tables for engine in engines.by_cluster.values()], any_rejected
