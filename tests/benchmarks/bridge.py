"""Jobs from creation to resumption, through the bridge and by plain creates and patches.

python -m tests.benchmarks.bridge [--jobs 2000] [--runs 3] [--no-controllers]
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from streams.kube.api import Request
from streams.kube.credentials import open_api
from tests.kube import manifests
from tests.kube.harness import Site, install
from tests.support.broker import new_topics, running_kafka, wait_for
from tests.support.kubernetes import Refused, running_control_plane
from tests.support.workers import WorkerProcess

CLIENTS = 16  # As many requests at a time as the bridge sends.
PLACED = {"nodeSelector": {"tier": "spot"}, "tolerations": [manifests.SPOT_TOLERATION]}
RESUMED = {"spec": {"suspend": False, "template": {"spec": PLACED}}}


async def create_and_await(site, count, *, patch):
    """Seconds from the first creation until a watch has seen every Job resumed."""
    jobs, numbers = site.collection(manifests.job()), iter(range(count))

    async def client(api):
        for number in numbers:
            await api.send(Request("POST", jobs, manifests.job(f"j{number}")))
            if patch:
                await api.send(Request("PATCH", f"{jobs}/j{number}", RESUMED))

    async def await_all(api, version):
        resumed = set()
        while True:
            async for change, job in api.watch(jobs, version):
                version = job["metadata"]["resourceVersion"]
                if change != "BOOKMARK" and not job["spec"]["suspend"]:
                    assert PLACED.items() <= job["spec"]["template"]["spec"].items()
                    resumed.add(job["metadata"]["name"])
                    if len(resumed) == count:
                        return

    async with open_api(site.plane.kubeconfig, None) as api:
        version = (await api.send(Request("GET", jobs)))["metadata"]["resourceVersion"]
        began = time.perf_counter()
        await asyncio.gather(await_all(api, version), *(client(api) for _ in range(CLIENTS)))
        return time.perf_counter() - began


def cpu_seconds(processes):
    return {name: sum(psutil.Process(pid).cpu_times()[:2]) for name, pid in processes.items()}


def measure(site, count, processes, *, patch):
    before = cpu_seconds(processes)
    wall_s = asyncio.run(create_and_await(site, count, patch=patch))
    used = {f"{name} cpu s": s - before[name] for name, s in cpu_seconds(processes).items()}
    return {"wall s": wall_s, "all cpu s": sum(used.values())} | used


def peak_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def plain(site, count, processes):
    return measure(site, count, processes, patch=True)


def bridged(site, count, processes):
    site.create(manifests.spot_flavor(), *manifests.queues("q", count))
    pid = site.start_bridge(lease_s=120).process.pid
    figures = measure(site, count, processes | {"bridge": pid}, patch=False)
    assert site.usage() == site.recount() == {"q": count}
    return figures | {"bridge peak MiB": peak_mib(pid)}


def clear(site):
    """Leave the API server as it was, and the controllers with nothing to do."""
    while site.bridges:
        site.bridges.pop().stop()
    jobs = site.collection(manifests.job())

    def all_gone():
        with suppress(Refused, OSError):  # Deleting thousands can outlast one request.
            site.plane.request("DELETE", jobs, {"propagationPolicy": "Background"})
        return not site.items("batch/v1", "Job") and not site.pods()

    wait_for(all_gone, "the Jobs and their pods to go", timeout_s=900)
    site.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-controllers", action="store_true", help="nothing creates pods")
    options = parser.parse_args()
    results = {plain: [], bridged: []}
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sluice-")))
        plane = stack.enter_context(running_control_plane())
        if options.no_controllers:
            plane.children.pop("kube-controller-manager").kill()
        kubeconfig = install(plane)
        kafka = stack.enter_context(running_kafka())
        connection = new_topics(kafka.address, partitions=1)
        worker = WorkerProcess(connection, directory / "worker.log")
        stack.callback(worker.kill)
        worker.wait_until_ready()
        children = plane.children | {"worker": worker}
        processes = {name: child.process.pid for name, child in children.items()}
        driver = psutil.Process()
        (java,) = (child for child in driver.children() if child.name() == "java")
        processes |= {"kafka": java.pid, "driver": driver.pid}
        site = None
        for run in range(options.runs):
            for side, figures in results.items():
                if site:
                    clear(site)
                site = Site(plane, kubeconfig, connection, Path(tempfile.mkdtemp(dir=directory)))
                figures.append(side(site, options.jobs, processes))
                print(f"run {run + 1}, {side.__name__}: {figures[-1]['wall s']:.1f} s", flush=True)
        site.bridges.pop().stop()
    report(results[plain], results[bridged])


def report(plain_runs, bridged_runs):
    def median(runs, name):
        return (
            f"{statistics.median(run[name] for run in runs):9.1f}" if name in runs[0] else " " * 9
        )

    print(f"\n{'median':32}{'plain':>9}{'bridged':>9}")
    for name in bridged_runs[0]:
        print(f"{name:32}{median(plain_runs, name)}{median(bridged_runs, name)}")
    for name in ("wall s", "all cpu s"):
        ratios = [b[name] / p[name] for p, b in zip(plain_runs, bridged_runs, strict=True)]
        print(f"ratio of {name}: {statistics.median(ratios):.2f}", [round(r, 2) for r in ratios])


if __name__ == "__main__":
    main()
