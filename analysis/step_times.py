#!/usr/bin/env python3
"""Print where each host's steps spend their time, from the results file of `stallmap run`.

Usage: step_times.py FILE.h5
"""

import sys

import h5py
import pandas as pd


def table(group: h5py.Group) -> pd.DataFrame:
    return pd.DataFrame({name: c.asstr()[:] if c.dtype == object else c[:] for name, c in group.items()})


def main(path: str) -> None:
    with h5py.File(path) as file:
        if "probes/pipeline/steps" not in file:
            sys.exit(f"{path} holds no steps of the pipeline")
        steps = table(file["probes/pipeline/steps"]).merge(table(file["ranks"]), on="rank")
        is_input = file["settings"].attrs["gpu_rate_is_input"]
    parts = ["step", "data_wait", "copy_wait", "compute", "reduce_wait"]
    means = steps.groupby("host")[[f"{part}_seconds" for part in parts]].mean() * 1000
    print(means.set_axis([f"{part}_ms" for part in parts], axis="columns").round(2).to_string())
    if is_input:
        print("G was an input: the compute time was given, not measured.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
