"""Short jobs whose results file and JSON summary several tests read. Each runs once, on demand."""

import fcntl
import os
from pathlib import Path

import pytest
from cluster import faults
from cluster.nodes import Cluster
from cluster.storage import Storage
from gpus import needs_stand_in, on_gpus
from program import LIGHT, PROGRAM, launch, stallmap

RUN = ["run", "--device", "emulated", "--batch-size", "8", "--step-time", "25ms", "--gradient-size", "64K"]
LENIENT = ["--fail-loss=30%", "--warn-loss=25%", "--cpu-loss=90%", "--path-loss=90%", "--uplink-loss=90%"]
SWEEP = ["collective", "all_reduce", "-b", "8", "-e", "64K", "-f", "8"]
ON_HOST = ["--device", "emulated"]

# Invented figures, in the layout of nccl-tests.
NCCL_LOG = """\
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 1048576 maxBytes 2097152 step: 2(factor) warmup iters: 5 iters: 20 validation: 1
#
# Using devices
#  Rank  0 Group  0 Pid   100 on      node0 device  0 [0x1a] NVIDIA H100
#  Rank  1 Group  0 Pid   100 on      node1 device  0 [0x1a] NVIDIA H100
#
#                                               out-of-place                       in-place
#       size     count    type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B) (elements)                            (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
     1048576    262144   float     sum      -1    100.0   10.49   10.49      0    100.0   10.49   10.49      0
     2097152    524288   float     sum      -1    160.0   13.11   13.11      0    160.0   13.11   13.11      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 11.7965
"""
PAIRS = "source,target,GB/s\n" + "".join(
    f"node{one},node{other},{7.5 if 3 in (one, other) else 12.1}\n" for one in range(6) for other in range(one)
)


def on_cluster(nodes, planted, *words):
    with Cluster(nodes, nodes_per_leaf=2) as cluster:
        topology = cluster.sandbox.write("topology.conf", cluster.fabric.topology())
        storage = Storage(cluster, "files") if words[0] == "run" else None
        for fault in planted:
            faults.plant(cluster, storage, fault)
        data = ["--data", storage.path] if storage else []
        return launch(cluster.mpirun(PROGRAM, *words, *data, "--topology", topology))


def on_stand_ins(*words, **options):
    if needs_stand_in("nvidia-ml").args[0]:
        pytest.skip("the build has no stand-ins for the GPU")
    return on_gpus(*words, **options)


JOBS = {
    "run": lambda *to: stallmap("run", *LIGHT, "--data", "files", "--time", "3s", *to, ranks=2),
    "two_nodes": lambda *to: on_cluster(2, [], *RUN, "--time", "4s", *to),
    "slow_disk": lambda *to: on_cluster(3, ["disk=40e6", "disk=3e6@1"], *RUN, "--time", "8s", *to),
    "slow_link": lambda *to: on_cluster(
        4, ["link=200", "receive=50@2"], "validate", *ON_HOST, *LENIENT, "--time", "20s", *to
    ),
    "links": lambda *to: on_cluster(
        4, ["link=200", "receive=50@2"], "links", "--memory", "host", "--size", "256K", "--time", "6s", *to
    ),
    "collective": lambda *to: stallmap(*SWEEP, *ON_HOST, *to, ranks=2),
    "io": lambda *to: stallmap("io", "-w", "-r", "-b", "4M", "-t", "16K", "-o", "io", *to),
    "meta": lambda *to: stallmap("meta", "-n", "20", "-d", ".", *to),
    "prep": lambda *to: stallmap(
        "prep", "--prep", "cost:1ms", "--sample-size", "1K", "--prep-threads", 2, "--time", "1s", *to
    ),
    "dataset": lambda *to: stallmap("dataset", "--files", 8, "--data", "set", *to),
    "nccl_tests": lambda *to: stallmap("import", "nccl-tests", "all_reduce.log", *to),
    "pairs": lambda *to: stallmap("import", "pairs", "pairs.csv", *to),
    "collective_on_gpus": lambda *to: on_stand_ins(*SWEEP, "-n", 2, *to),
    "gpu": lambda *to: on_stand_ins("gpu", "--time", "5s", *to, gpus=1, ranks=1),
    "peer": lambda *to: on_stand_ins("peer", "--tests", "host,pairs,sizes", "--time", "6s", *to),
}
# What these find depends on the clock, so test_interface.py has them made while nothing else runs.
TIMED = {"run", "two_nodes", "slow_disk", "slow_link", "links", "gpu", "peer"}


def write_inputs():
    Path("files").mkdir()
    for number in range(64):
        Path(f"files/{number}.bin").write_bytes(os.urandom(32 << 10))
    Path("all_reduce.log").write_text(NCCL_LOG)
    Path("pairs.csv").write_text(PAIRS)


def record(folder, name):
    """The results file, with the summary beside it as .json. Several processes may share the folder."""
    own = folder / name
    own.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.lock").open("w") as lock, pytest.MonkeyPatch.context() as patch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        patch.chdir(own)
        if not Path("files").exists():
            write_inputs()
        if not Path("done").exists():
            done = JOBS[name]("--output", f"{name}.h5", "--json", f"{name}.json", "--force")
            assert done.returncode in (0, 1) and Path(f"{name}.json").exists(), done.stderr
            Path("done").touch()
    return own / f"{name}.h5"
