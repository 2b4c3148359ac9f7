#!/usr/bin/python3
"""Puts the production traces of StragglerAnalysis (Lin et al., OSDI 2025) through `stallmap import trace`.

FOLDER holds AR.parquet, ST.parquet and SE.parquet, and pandas needs pyarrow to read them. Each worker's
operations are written as the kernels of a PyTorch trace, on a clock of its own. Nothing says which worker is of
which stage.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from made_traces import TraceWriter
from program import summary

AUTHORS = {"AR": 1.973, "ST": 1.179, "SE": 1.537}
COLLECTIVES = {
    "params-all-gather": ("_allgather_base", "data"),
    "grads-reduce-scatter": ("_reduce_scatter_base", "data"),
    "embedding-grads-all-reduce": ("allreduce", "ends"),
    "optimizer-clip-main-grad": ("allreduce", "all"),
}
NEIGHBOURS = {"forward-send": 1, "forward-recv": -1, "backward-send": -1, "backward-recv": 1}


def write_traces(table, folder):
    """A worker's rank is its stage, plus its data rank times the stages."""
    table = table.astype({"start_ts": float, "duration": float, "optype": str, "stage": int, "dp_rank": int})
    stages, replicas = int(table["stage"].max()) + 1, int(table["dp_rank"].max()) + 1
    table["start_ts"] -= table.groupby("step")["start_ts"].transform("min")
    lengths = (table["start_ts"] + table["duration"]).groupby(table["step"]).max()
    starts = lengths.cumsum() - lengths
    for (replica, stage), own in table.groupby(["dp_rank", "stage"]):
        first, rank = int(replica) * stages, int(replica * stages + stage)
        groups = {
            "all": ("0", list(range(stages * replicas))),
            "data": (f"data{stage}", list(range(stage, stages * replicas, stages))),
            "ends": (f"ends{replica}", [first, first + stages - 1]),
            "pipeline": (f"pipeline{replica}", list(range(first, first + stages))),
        }
        writer = TraceWriter(rank, stages * replicas, f"worker-{replica}-{stage}", random.Random(rank).random())
        for number, step in enumerate(lengths.index):
            writer.step(number + 1, starts[step], lengths[step])
        start = 0.0
        for row in own.sort_values(["step", "start_ts"]).itertuples():
            start = max(starts[row.step] + row.start_ts, start + 1e-7)  # one thread launches them in turn
            if row.optype in NEIGHBOURS:
                peer = rank + NEIGHBOURS[row.optype]
                writer.call(row.optype[-4:], groups["pipeline"], start, row.duration, peer)
            elif row.optype in COLLECTIVES:
                operation, group = COLLECTIVES[row.optype]
                writer.call(operation, groups[group], start, row.duration)
            elif row.optype != "gc":
                writer.kernel(row.optype, start, row.duration)
        writer.save(folder / f"{rank}.json")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the traces and the results")
    options = parser.parse_args()
    print(
        "| Trace | Limiter | Hosts named | Long stage | Slowdown | The authors' | Error |\n" + "|---" * 7 + "|"
    )
    for name, theirs in AUTHORS.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = (options.keep or Path(temporary)) / name
            folder.mkdir(parents=True, exist_ok=True)
            write_traces(pd.read_parquet(options.folder / f"{name}.parquet"), folder)
            result = summary("import", "trace", folder, "--output", folder.with_suffix(".h5"), "--force")
        verdict, ours = result["verdict"], result["parallelism"]["slowdown"]
        named = {host for entry in (verdict, *verdict["also"], *result["findings"]) for host in entry["hosts"]}
        long = [
            f"{each['figures']['stage']:.0f}" for each in result["findings"] if each["kind"] == "long_stage"
        ]
        cells = [name, ", ".join(filter(None, (verdict["limiter"], verdict["property"])))]
        cells += [", ".join(sorted(named)) or "none", "".join(long) or "none"]
        print("| " + " | ".join([*cells, f"{ours:.3f}", str(theirs), f"{ours / theirs - 1:+.1%}"]) + " |")


if __name__ == "__main__":
    main()
