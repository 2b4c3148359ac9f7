#!/usr/bin/python3
"""`stallmap import trace` beside Holistic Trace Analysis (HTA): the breakdown, the time and the memory.

FOLDER is the samples' kineto folder. HTA loads the traces and gives its temporal breakdown. Our time is the
whole command's. Memory is the peak of the largest process.
"""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from program import PROGRAM

HTA = """
import sys, time
from hta.trace_analysis import TraceAnalysis
began = time.monotonic()
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
table = analysis.get_temporal_breakdown(visualize=False)
print('{"seconds": %f, "rows": %s}' % (time.monotonic() - began, table.to_json(orient="records")))
"""
ONE_RANK = "ddp-a100-rank-0-of-2.json.gz"


def measured(line, times=3):
    """Its JSON, its median seconds, and its bytes."""
    seconds = []
    for _ in range(times):
        with tempfile.NamedTemporaryFile("r") as peak:
            began = time.monotonic()
            timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, line)]
            output = subprocess.run(timed, capture_output=True, text=True, check=True).stdout
            seconds.append(time.monotonic() - began)
            memory = 1024 * int(peak.read())
    return json.loads(output[output.index("{") :]), statistics.median(seconds), memory


def ours(folder):
    return measured([PROGRAM, "import", "trace", folder, "--output", f"{folder}.h5", "--force", "--json", "-"])


def copies(trace, ranks, folder):
    """One real rank's trace, as that of each rank of a job."""
    folder.mkdir()
    content = json.loads(gzip.decompress(trace.read_bytes()))
    events = gzip.compress(f', "traceEvents": {json.dumps(content.pop("traceEvents"))}}}'.encode())
    for rank in range(ranks):
        content["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": ranks}
        (folder / f"rank-{rank}.json.gz").write_bytes(gzip.compress(json.dumps(content)[:-1].encode()) + events)
    return folder


def beside_hta(folder, python):
    result, seconds, memory = ours(folder)
    theirs, their_seconds, their_memory = measured([python, "-c", HTA, folder])
    gaps = []
    for own, row in zip(result["traces"], sorted(theirs["rows"], key=lambda row: row["rank"]), strict=True):
        span, busy, compute = (1e6 * own[f"{part}_seconds"] for part in ("span", "busy", "compute"))
        parts = {"kernel": span, "compute": compute, "non_compute": busy - compute, "idle": span - busy}
        gaps += [abs(value - row[f"{part}_time(us)"]) / span for part, value in parts.items()]
    cells = [
        folder.name,
        f"{max(gaps):.2%}",
        f"{seconds:.3f} s",
        f"{their_seconds / seconds:.0f}",
        f"{theirs['seconds'] / seconds:.1f}",
    ]
    print("| " + " | ".join([*cells, f"{memory / 2**20:.0f} MiB", f"{memory / their_memory:.2f}"]) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has HTA")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        shutil.copytree(options.folder / "two-of-128", "two-of-128")
        for trace in options.folder.glob("ddp*.gz"):
            Path("ddp-a100").mkdir()
            shutil.copy(trace, "ddp-a100")
        sizes = {
            ranks: copies(options.folder / ONE_RANK, ranks, Path(f"{ranks}-copies")) for ranks in (8, 80, 800)
        }
        print("| Traces | Largest gap | Time | Speed ratio | Without HTA's imports | Memory | Ratio |")
        print("|---" * 7 + "|")
        for folder in (Path("two-of-128"), Path("ddp-a100"), sizes[8]):
            beside_hta(folder.resolve(), options.python)
        print("\n| Ranks | Time | Memory |\n|---|---|---|")
        for ranks, folder in sizes.items():
            _, seconds, memory = ours(folder)
            print(f"| {ranks} | {seconds:.2f} s | {memory / 2**20:.0f} MiB |")


if __name__ == "__main__":
    main()
