import subprocess
from pathlib import Path

from streams.dev.broker import _java_command
from streams.kafka.topics import partition_of
from tests.support.broker import wait_for
from tests.support.wire import read_outputs, read_topic


def test_java_records_are_decided_with_each_compression_unless_aborted(served, cluster):
    source = Path(__file__).with_name("Producer.java")
    arguments = [served.brokers, served.topic("tasks"), cluster]
    subprocess.run([*_java_command(), source, *arguments], check=True, timeout=180)

    def decided():
        gangs = [output["gang"] for output in read_outputs(served) if output["cluster"] == cluster]
        return gangs if "zstd-committed-2" in gangs else None

    assert wait_for(decided, "the last gang") == [
        f"{codec}-{way}-{n}"
        for codec in ("none", "gzip", "snappy", "lz4", "zstd")
        for way in ("plain", "committed")
        for n in range(3)
    ]
    records = [record for record in read_topic(served, "tasks") if record.key == cluster.encode()]
    assert {record.partition for record in records} == {partition_of(cluster, 2)}
