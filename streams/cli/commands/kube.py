"""`sluice kube`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.signals import run_until_signalled
from streams.cli.sources import check_sources
from streams.errors import SluiceError
from streams.events.inputs import DEFAULT_CLUSTER


def command(
    kubeconfig: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            show_default="as for kubectl",
            help="Where the cluster is, and who we are.",
        ),
    ] = None,
    context: Annotated[str | None, typer.Option(help="The kubeconfig's context to use.")] = None,
    cluster: Annotated[str, typer.Option(help="Its name in Sluicegate.")] = DEFAULT_CLUSTER,
    observe: Annotated[
        bool, typer.Option("--observe", help="Publish events, and change nothing in Kubernetes.")
    ] = False,
    never_evict: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY", help="Suppression spares pods with this label or annotation. Repeatable."
        ),
    ] = None,
    lease_namespace: Annotated[
        str | None,
        typer.Option(
            show_default="the context's or the pod's", help="Where replicas elect a leader."
        ),
    ] = None,
    lease_duration: Annotated[
        int,
        typer.Option(
            min=2, max=3600, metavar="SECONDS", help="A leader silent for this long is replaced."
        ),
    ] = 15,
    rebind: Annotated[
        bool,
        typer.Option("--rebind", help="Take the name from another Kubernetes cluster."),
    ] = False,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Publish a Kubernetes cluster's events, and carry out the decisions."""
    check_sources((), cluster)
    if find_spec("kubernetes_asyncio") is None:
        raise SluiceError("the bridge is an extra; run `pip install '.[kube]'` in a checkout")
    connection = connect(brokers, prefix)

    async def run() -> None:
        from streams.kube.bridge import Options, run_bridge
        from streams.kube.credentials import open_api
        from streams.worker import logs

        logs.configure("info")
        spared = tuple(never_evict or ())
        options = Options(cluster, observe, spared, lease_namespace, lease_duration, rebind)
        async with open_api(kubeconfig, context) as api:
            await run_bridge(api, connection, options)

    run_until_signalled(run())
