#!/usr/bin/python3
"""Links and all-reduces against iperf3, in turns, on the test cluster's rate-limited links. Needs root."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from cluster.nodes import Cluster
from program import PROGRAM, launch

SIZE = 8 << 20
# By default Open MPI's TCP waits for a go-ahead that queues behind the data coming the other way, and its ranks
# spin on the cores that all nodes share here.
TUNED = {
    "btl_tcp_eager_limit": 2 * SIZE,
    "coll_tuned_use_dynamic_rules": 1,
    "coll_tuned_allreduce_algorithm": 4,
    "mpi_yield_when_idle": 1,
}


def iperf3_rate(cluster, iperf3):
    cluster.sandbox.serve(*cluster.inside(1, iperf3, "--server", "--one-off"))
    time.sleep(0.5)
    done = launch(cluster.on_node(0, iperf3, "--client", "node1", "--time", "2", "--omit", "1", "--json"))
    return json.loads(done.stdout)["end"]["sum_received"]["bits_per_second"] / 8


def measure(cluster, *words):
    with tempfile.TemporaryDirectory() as folder:
        line = cluster.mpirun(
            PROGRAM, *words, "--device", "emulated", "--output", f"{folder}/r.h5", "--json", "-"
        )
        return json.loads(launch(line).stdout)


def link_rates(cluster):
    """The median pair's and the slowest pair's."""
    rail = measure(cluster, "links")["rails"][0]
    return rail["bytes_per_s"], rail["least_bytes_per_s"]


def collective_rate(cluster, **settings):
    cluster.mpi_extras = settings
    result = measure(cluster, "collective", "all_reduce", "-b", SIZE, "-e", SIZE, "-n", 3, "-c", 0)
    cluster.mpi_extras = {}
    return result["rows"][0]["wire_bytes_per_s"]


def ring_rate(cluster):
    ranks = len(cluster.hosts)
    result = measure(cluster, "run", "--batch-size", 1, "--gradient-size", SIZE, "--time", "15s")
    return 2 * (ranks - 1) / ranks * SIZE * result["samples_per_s"]["network"] / ranks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("iperf3", nargs="?", default="iperf3", help="its path")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| Nodes | Link, Mbit/s | iperf3, MB/s | `links` | Slowest | `collective` | Tuned | `run` |")
    print("|---" * 8 + "|")
    for nodes, mbit in ((2, 400), (4, 400), (8, 200)):
        with Cluster(nodes, link_mbit=mbit) as cluster:
            runs = [
                (
                    iperf3_rate(cluster, options.iperf3),
                    *link_rates(cluster),
                    collective_rate(cluster),
                    collective_rate(cluster, **TUNED),
                    ring_rate(cluster),
                )
                for _ in range(options.runs)
            ]
        wire, *ours = map(statistics.median, zip(*runs, strict=True))
        print(
            f"| {nodes} | {mbit} | {wire / 1e6:.1f} | "
            + " | ".join(f"{rate / wire:.2f}" for rate in ours)
            + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
