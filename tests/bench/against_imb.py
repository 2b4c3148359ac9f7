#!/usr/bin/python3
"""`stallmap collective` against the Intel MPI Benchmarks on this node, in alternating runs.

Both time back-to-back calls. A cell is our time over IMB's, each the mean of the faster half of the runs,
since a virtual machine's cores are now near each other and now far apart.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / "support")]

from program import PROGRAM, launch

# IMB's name, and whether its size is one rank's part of ours.
IMB_NAMES = {
    "all_reduce": ("Allreduce", False),
    "alltoall": ("Alltoall", True),
    "all_gather": ("Allgather", True),
    "reduce_scatter": ("Reduce_scatter_block", True),
    "broadcast": ("Bcast", False),
    "sendrecv": ("Sendrecv", False),
}
SIZES = {"8 B": 8, "1 KiB": 1 << 10, "32 KiB": 32 << 10, "1 MiB": 1 << 20, "64 MiB": 64 << 20}


def iterations(size):
    """Enough for the first milliseconds, which are slower in both programs, to count little."""
    return 4 if size > 8 << 20 else min(100_000, (1 << 30) // size)


def run(ranks, *words):
    done = launch(["mpirun", "--allow-run-as-root", "--bind-to", "core", "-np", ranks, *words])
    assert done.returncode == 0, done.stderr
    return done.stdout


def our_seconds(op, size, ranks, folder):
    words = ["-b", size, "-e", size, "-n", iterations(size), "-w", 2, "-c", 0, "--device", "emulated"]
    rows = json.loads(
        run(ranks, PROGRAM, "collective", op, *words, "--output", folder / "r.h5", "--force", "--json", "-")
    )["rows"]
    # MPI_Bcast has one buffer.
    return rows[op == "broadcast"]["seconds"]


def imb_seconds(imb, op, size, ranks):
    name, divided = IMB_NAMES[op]
    power = (size // ranks if divided else size).bit_length() - 1
    words = ["-npmin", ranks, "-msglog", f"{power}:{power}", "-iter", iterations(size), "-iter_policy", "off"]
    lines = [line.split() for line in run(ranks, imb, name, *words, "-sync", 0, "-mem", 4).splitlines()]
    heading = next(line for line in lines if "t_avg[usec]" in line)
    (row,) = (line for line in lines if line[:2] == [str(1 << power), str(iterations(size))])
    return float(row[heading.index("t_avg[usec]")]) / 1e6


def faster_half(times):
    return statistics.mean(sorted(times)[: (len(times) + 1) // 2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imb", help="the path of IMB-MPI1, built with the same MPI")
    parser.add_argument("--ranks", type=int, default=2, help="a power of two")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--ops", nargs="*", default=list(IMB_NAMES))
    parser.add_argument("--sizes", nargs="*", default=list(SIZES), choices=list(SIZES))
    options = parser.parse_args()
    print("| Collective | " + " | ".join(options.sizes) + " |\n" + "|---" * (len(options.sizes) + 1) + "|")
    with tempfile.TemporaryDirectory() as name:
        for op in options.ops:
            cells = []
            for asked in map(SIZES.get, options.sizes):
                # A rank's part is at least 16 bytes.
                case = op, max(asked, 16 * options.ranks if IMB_NAMES[op][1] else 0), options.ranks
                ours, theirs = zip(
                    *(
                        (our_seconds(*case, Path(name)), imb_seconds(options.imb, *case))
                        for _ in range(options.runs)
                    ),
                    strict=True,
                )
                print(
                    case[:2],
                    *(f"{a * 1e6:.2f}/{b * 1e6:.2f}" for a, b in zip(ours, theirs, strict=True)),
                    file=sys.stderr,
                )
                cells.append(f"{faster_half(ours) / faster_half(theirs):.2f}")
            print(f"| {op} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
