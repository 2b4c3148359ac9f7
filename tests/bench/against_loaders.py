#!/usr/bin/python3
"""Prep against Pillow, the pipeline against DLIO, and the memory for a million files, in FOLDER."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "support")]

import pillow_loader
from photos import write_photos
from program import command, launch, summary

ONE_CORE = {"preexec_fn": lambda: os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})}


def against_pillow(runs, photographs):
    summary("dataset", "--files", 64, "--data", "grainy")
    summary("dataset", "--files", 16, "--sample-size", "1500K", "--prep", "image", "--data", "large")
    write_photos(Path("smooth"))
    print("| JPEGs | Pillow, samples/s | `image` | `image-fast` | `python:` |\n|---|---|---|---|---|")
    for folder in ("grainy", "smooth", "large", *photographs):
        files = [path.read_bytes() for path in Path(folder).rglob("*") if path.suffix in (".jpg", ".JPEG")]
        turns = []
        for _ in range(runs):
            theirs = pillow_loader.rate(files, 1)
            turns.append([theirs])
            for stage in ("image", "image-fast", f"python:{pillow_loader.__file__}:transform"):
                words = ["--data", folder, "--prep", stage, "--python", sys.executable, "--prep-threads", 1]
                turns[-1].append(
                    summary("prep", *words, "--time", "2s", **ONE_CORE)["samples_per_s"]["prep"] / theirs
                )
        theirs, *ratios = map(statistics.median, zip(*turns))
        print(f"| {folder} | {theirs:.0f} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |")


def dlio(program, *settings):
    common = ["framework=pytorch", "reader.data_loader=pytorch", "reader.batch_size=64", "dataset.format=npy"]
    common += ["dataset.data_folder=small", "dataset.num_files_train=1024", "dataset.record_length=4096"]
    common += ["dataset.num_files_eval=0", "workflow.evaluation=False", "workflow.checkpoint=False"]
    common += ["dataset.num_subfolders_train=0", "dataset.num_subfolders_eval=0", "output.folder=out"]
    common += ["train.computation_time=0", "train.epochs=2", "workflow.profiling=False"]
    done = launch([program, *(f"++workload.{setting}" for setting in (*common, *settings))], 60, **ONE_CORE)
    assert done.returncode == 0, done.stderr[-3000:]


def against_dlio(program, runs):
    dlio(program, "workflow.generate_data=True", "workflow.train=False")
    turns = []
    for _ in range(runs):
        their_rates = []
        for workers in (0, 1):
            dlio(
                program, "workflow.generate_data=False", "workflow.train=True", f"reader.read_threads={workers}"
            )
            their_rates += json.loads(Path("out/summary.json").read_text())["metric"][
                "train_throughput_samples_per_second"
            ]
        words = [
            "--data",
            "small/train",
            "--prep",
            "none",
            "--batch-size",
            64,
            "--step-time",
            "1us",
            "--read-threads",
            1,
        ]
        result = summary(
            "run", *words, "--read-method", "cached", "--device", "emulated", "--time", "5s", **ONE_CORE
        )
        turns.append((max(their_rates), result["samples_per_s"]["end_to_end"]))
    theirs, ours = map(statistics.median, zip(*turns))
    print(f"On one core, DLIO: {theirs:,.0f} samples/s. stallmap: {ours:,.0f}, {ours / theirs:.1f} times that.")


def million_files():
    for folder in range(1000):
        path = Path(f"million/train/n{folder:08}")
        path.mkdir(parents=True)
        (path / "first.bin").write_bytes(os.urandom(4096))
        for file in range(999):
            os.link(path / "first.bin", path / f"n{folder:08}_{file:06}.bin")
    with subprocess.Popen(
        command("run", "--data", "million", "--device", "emulated", "--time", "10s"), stdout=subprocess.DEVNULL
    ) as job:
        _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    print(f"A million files: rank 0 took {usage.ru_maxrss * 1024 / 1e6:.0f} MB at most, in all.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="+", choices=("pillow", "dlio", "listing"))
    parser.add_argument("--dlio", default="dlio_benchmark", help="its program")
    parser.add_argument("--photographs", nargs="*", default=[], type=os.path.abspath, help="more folders")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        os.chdir(folder)
        if "pillow" in options.parts:
            against_pillow(options.runs, options.photographs)
        if "dlio" in options.parts:
            against_dlio(options.dlio, options.runs)
        if "listing" in options.parts:
            million_files()


if __name__ == "__main__":
    main()
