#!/usr/bin/python3
"""The emulated device's all-reduce against iperf3, on the test cluster's rate-limited links. Needs root."""

import json
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from cluster.nodes import Cluster
from program import PROGRAM, launch

GRADIENT = 8 << 20


def iperf3_rate(cluster):
    cluster.sandbox.serve(*cluster.inside(1, "iperf3", "--server", "--one-off"))
    time.sleep(0.5)
    done = launch(cluster.on_node(0, "iperf3", "--client", "node1", "--time", "3", "--omit", "1", "--json"))
    return json.loads(done.stdout)["end"]["sum_received"]["bits_per_second"] / 8


def ring_rate(cluster, folder):
    words = ["--device", "emulated", "--batch-size", 1, "--gradient-size", GRADIENT, "--time", "30s"]
    done = launch(
        cluster.mpirun(PROGRAM, "run", *words, "--output", f"{folder}/r.h5", "--force", "--json", "-")
    )
    ranks = len(cluster.hosts)
    seconds = ranks / json.loads(done.stdout)["samples_per_s"]["network"]
    return 2 * (ranks - 1) / ranks * GRADIENT / seconds


def main():
    print("nodes  link Mbit/s  iperf3 MB/s  ring MB/s  ratio")
    for nodes, mbit in ((2, 400), (4, 400), (8, 200)):
        with Cluster(nodes, link_mbit=mbit) as cluster, tempfile.TemporaryDirectory() as folder:
            wire, ring = iperf3_rate(cluster), ring_rate(cluster, folder)
        print(f"{nodes:5}  {mbit:11}  {wire / 1e6:11.1f}  {ring / 1e6:9.1f}  {ring / wire:5.2f}", flush=True)


if __name__ == "__main__":
    main()
