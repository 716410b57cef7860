"""`sluice size`."""

from typing import Annotated

import typer

from streams.cli import size_view
from streams.cli.display import progress, show_json
from streams.cli.terminal import OutputOption, wants_json
from streams.errors import SluiceError, UsageError
from streams.events.files import read_events
from streams.sizing.demand import Demand, LivePods, summed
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
    cluster: Annotated[str | None, typer.Option(help="Only this cluster's events.")] = None,
    output: OutputOption = None,
) -> None:
    """Find the cheapest pool of equal nodes that holds the pods."""
    prices = Prices(vcpu_price, gib_price)
    if not all(0 <= price < 1e12 for price in prices):
        raise UsageError("--vcpu-price and --gib-price take a number from 0 to 1e12")
    demand = _live_pods(files, cluster)
    catalogue = Catalogue(summed(demand.daemon_sets.values()), max_pods)
    with progress("Packing") as advance:
        pool = cheapest_pool(demand, catalogue, prices, min_nodes, advance)
    if wants_json(output):
        show_json(size_view.as_json(pool, demand))
    else:
        size_view.show_pool(pool, demand)


def _live_pods(files: list[str], cluster: str | None) -> Demand:
    pods = LivePods()
    for path in files:
        for line, envelope in read_events(path, cluster=cluster):
            if envelope.error:
                raise SluiceError(f"{path}:{line}: {envelope.error}")
            if cluster in (None, envelope.cluster):
                pods.apply(envelope)
    return pods.demand()
