#!/usr/bin/python3
"""Reads of `stallmap io` against fio and IOR, in turns,  on a file in FOLDER. Rates are medians."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from cluster import faults
from cluster.nodes import Cluster
from cluster.storage import Storage
from program import MPIRUN, PROGRAM, launch, summary

SIZE = "512m"
SECONDS = 1
# The transfer, whether it is random and direct, and io_uring's depth.
CASES = {
    "Cached 1 MiB": ("1m", False, False, 0),
    "Cached 4 KiB random": ("4k", True, False, 0),
    "Direct 4 KiB random": ("4k", True, True, 0),
    "The same, io_uring at depth 32": ("4k", True, True, 32),
}


def ior_flags(file, transfer, random, direct):
    words = [
        "-r",
        "-k",
        "-o",
        file,
        "-b",
        SIZE,
        "-t",
        transfer,
        "-D",
        SECONDS,
        "-O",
        f"minTimeDuration={SECONDS}",
    ]
    return words + ["-z"] * random + ["--posix.odirect"] * direct


def ours(file, transfer, random, direct, depth):
    words = ior_flags(file, transfer, random, direct) + ["--cache", "warm"] * (not direct)
    words += ["-a", "URING", "--queue-depth", depth] * bool(depth)
    return summary("io", *words, "--output", file.with_suffix(".h5"), "--force")["read"]["bytes_per_s"]


def fio(program, file, transfer, random, direct, depth):
    settings = {
        "name": "read",
        "filename": file,
        "size": SIZE,
        "bs": transfer,
        "direct": int(direct),
        "runtime": SECONDS,
        "time_based": 1,
    }
    settings |= {
        "rw": "randread" if random else "read",
        "ioengine": "io_uring" if depth else "psync",
        "iodepth": depth or 1,
    }
    settings |= {"invalidate": 0, "fadvise_hint": 0, "iomem_align": 4096, "output-format": "json"}
    return json.loads(launch([program, *(f"--{name}={value}" for name, value in settings.items())]).stdout)[
        "jobs"
    ][0]["read"]["bw_bytes"]


def ior(program, file, transfer, random, direct, depth):
    if depth:
        return float("nan")
    done = launch([*MPIRUN, "-np", 1, program, *ior_flags(file, transfer, random, direct)])
    return float(next(line for line in done.stdout.splitlines() if line.startswith("read ")).split()[1]) * 2**20


def of_throttle(folder, rate, *words):
    with Cluster(1) as cluster:
        storage = Storage(cluster, folder)
        faults.plant(cluster, storage, f"disk={rate}")
        words = [
            "io",
            "-r",
            "-o",
            storage.path / "f",
            *words,
            "--output",
            folder / "r.h5",
            "--force",
            "--json",
            "-",
        ]
        return json.loads(launch(cluster.mpirun(PROGRAM, *words)).stdout)["read"]["bytes_per_s"] / rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("ior", help="its path")
    parser.add_argument("--fio", default="fio", help="its path")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        file = Path(name) / "f"
        summary("io", "-w", "-k", "-e", "-b", SIZE, "-o", file, "--output", file.with_suffix(".h5"))
        print("| Reads | stallmap, MiB/s | Over fio | Over IOR |\n|---|---|---|---|")
        for title, case in CASES.items():
            runs = [
                (ours(file, *case), fio(options.fio, file, *case), ior(options.ior, file, *case))
                for _ in range(options.runs)
            ]
            own, *others = map(statistics.median, zip(*runs, strict=True))
            print(
                f"| {title} | {own / 2**20:,.0f} | "
                + " | ".join(f"{own / other:.2f}" for other in others).replace("nan", "")
                + " |",
                flush=True,
            )
        if os.geteuid() == 0:
            os.truncate(file, 128 << 20)
            for words in ([], ["--posix.odirect"], ["--posix.odirect", "-a", "URING"]):
                print("Of a throttle of 25 MB/s:", *words, f"{of_throttle(Path(name), 25e6, *words):.3f}")


if __name__ == "__main__":
    main()
