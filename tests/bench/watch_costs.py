#!/usr/bin/python3
"""What `stallmap watch` costs: time in a step, CPU beside the job, memory, file size, and a large join."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "support")]

from program import BUILD, PROGRAM, command, finish, launch, start, wait_for
from pytorch import JOBS, MARKED, PYTHON, TRAIN, table, torchrun
from watch_scenarios import write_data

WATCH = command("watch", "--output", "w.h5", "--force", "--")


def overhead():
    """Watched and unwatched in turn. Each run gives the median of its blocks of steps."""
    for style, launcher in (("no_workers", [PYTHON]), ("workers", [PYTHON]), ("ddp", torchrun(PYTHON, 1))):
        line = [*launcher, JOBS / "empty_steps.py", style]
        pairs = [[1e6 * float(launch([*watch, *line]).stdout) for watch in ([], WATCH)] for _ in range(3)]
        plain, watched = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(f"{style}: an empty step takes {plain:.0f} us, and {watched - plain:.0f} us more when watched")


def own_processes(job):
    def children():
        return Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()

    wait_for(lambda: len(children()) == 2)
    return [job.pid, children()[1]]


def cpu_seconds(pids):
    return (
        sum(
            int(path.read_text().split()[0])
            for pid in pids
            for path in Path(f"/proc/{pid}/task").glob("*/schedstat")
        )
        / 1e9
    )


def wrapper_cpu(seconds=45):
    """Its first minute, when it looks and writes most often."""
    write_data(Path("data"))
    words = [
        TRAIN,
        "--data",
        "data",
        "--steps",
        10 * seconds + 100,
        "--step",
        0.1,
        "--sleep",
        0.03,
        "--result",
        "rate",
    ]
    with start([*WATCH, *torchrun(PYTHON, 4), *words]) as job:
        pids = own_processes(job)
        wait_for(Path("rate.ready").exists)
        before = cpu_seconds(pids)
        time.sleep(seconds)
        share = (cpu_seconds(pids) - before) / seconds
        print(f"the wrapper and its sampler, around 4 ranks with 2 workers each: {share:.2%} of one core")
        job.terminate()
        finish(job)


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def growth():
    for steps in (100_000, 10_000_000):
        script = f"import runpy, sys; sys.argv = ['', '{steps}']; runpy.run_path({str(MARKED[1])!r})"
        with subprocess.Popen(
            [*WATCH, sys.executable, "-c", script + "; sys.stdout.flush(); input()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as job:
            while job.stdout.readline() not in ("done\n", ""):
                pass
            pids = [job.pid, *Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()]
            memory = ", ".join(
                f"{name} {resident_mib(pid):.1f}"
                for name, pid in zip(("wrapper", "job", "sampler"), pids, strict=True)
            )
            job.communicate("\n")
        trainer = table("probes/job/trainers").iloc[0]
        print(f"{trainer['steps']:,} steps, {trainer['dropped']:,} dropped: peak MiB: {memory}", end="; ")
        print(f"a file of {Path('w.h5').stat().st_size >> 10} KiB")


def large_join():
    for nodes, each in ((2048, 8), (16384, 1)):
        name = f"large{each}.h5"
        subprocess.run([BUILD / "tests/watch_large_job", name, str(nodes), str(each)], check=True)
        began = time.monotonic()
        job = subprocess.Popen(
            [PROGRAM, "report", name, "--output", f"whole{each}.h5", "--json", "large.json", "--force"],
            stdout=subprocess.DEVNULL,
        )
        usage = os.wait4(job.pid, 0)[2]
        seconds, result = time.monotonic() - began, json.loads(Path("large.json").read_text())
        said = result["verdict"]["limiter"], result["verdict"]["hosts"]
        print(
            f"{result['ranks']:,} ranks in {nodes:,} parts are joined, judged {said} and written "
            f"in {seconds:.1f} s and {usage.ru_maxrss * 1024 / 1e9:.2f} GB; "
            f"the file has {Path(f'whole{each}.h5').stat().st_size >> 20} MiB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (overhead, wrapper_cpu, growth, large_join)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    chosen = parser.parse_args().parts or parts
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in chosen:
            parts[part]()
