#!/usr/bin/env python3
"""Each format against its usual Python reader: the samples that both count, and their rates on one core.

The files are cached, and neither side decodes a picture. Its Python needs datasets, webdataset, tfrecord,
h5py and zstandard.
"""

import argparse
import gzip
import io
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
sys.path[:0] = [str(Path(__file__).resolve().parents[1] / "support")]

import datasets
import h5py
import numpy
import tfrecord
import webdataset
import zstandard
from program import summary


def hugging_face(kind):
    return lambda files: datasets.load_dataset(kind, data_files=files, split="train", streaming=True)


def each(reader):
    return lambda files: (sample for file in files for sample in reader(file))


def shuffled_rows(*arrays):
    for row in numpy.random.default_rng(0).permutation(len(arrays[0])).tolist():
        yield [numpy.array(array[row]) for array in arrays]


def hdf5(path):
    with h5py.File(path) as file:
        yield from shuffled_rows(file["records"], file["labels"])


def npz(path):
    with numpy.load(path) as file:
        yield from zip(map(numpy.array, file["x"]), file["y"])


def tokens(path):
    """As nanoGPT does."""
    values = numpy.memmap(path, "u2", "r")
    for start in numpy.random.default_rng(0).permutation(len(values) // 2048).tolist():
        yield values[2048 * start : 2048 * start + 2048].astype("i8")


def unpacked(path):
    opener = {".gz": gzip.open, ".zst": zstandard.open}.get(Path(path).suffix, open)
    return io.BufferedReader(opener(path, "rb"))


def tar(path):
    with unpacked(path) as stream:
        yield from webdataset.tariterators.group_by_keys(
            webdataset.tariterators.tar_file_expander([{"url": path, "stream": stream}])
        )


def records(path):
    return tfrecord.tfrecord_loader(path, None, compression_type="gzip" if path.endswith("gz") else None)


def lines(path):
    with unpacked(path) as stream:
        yield from map(json.loads, stream)


# Its reader's name, the reader, and the size of a sample.
FORMATS = {
    "parquet": ("datasets, streaming", hugging_face("parquet"), [4096, 110 << 10]),
    "arrow": ("datasets, streaming", hugging_face("arrow"), [4096, 110 << 10]),
    "hdf5": ("h5py", each(hdf5), [4096, 110 << 10]),
    "npy": ("NumPy, mapped", each(lambda path: shuffled_rows(numpy.load(path, "r"))), [4096, 110 << 10]),
    "npz": ("NumPy", each(npz), [4096, 110 << 10]),
    "tokens": ("NumPy, mapped", each(tokens), [4096]),
    "jsonl": ("json", each(lines), [4096]),
    "jsonl.gz": ("gzip and json", each(lines), [4096]),
    "jsonl.zst": ("zstandard and json", each(lines), [4096]),
    "tar.gz": ("WebDataset", each(tar), [110 << 10]),
    "tar.zst": ("WebDataset", each(tar), [110 << 10]),
    "tfrecord.gz": ("tfrecord", each(records), [110 << 10]),
}


def their_pass(reader, files):
    samples = reader(files)
    began = time.monotonic()
    count = sum(1 for _ in samples)
    return count, count / (time.monotonic() - began)


def compare(name, reader, size, runs):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        shape = ["--format", name, "--sample-size", size, "--data", folder]
        summary("dataset", *shape, "--files", 4, "--samples-per-file", (24 << 20) // size)
        # stallmap must count for itself.
        Path(folder, ".stallmap-dataset").unlink()
        files = sorted(map(str, Path(folder).iterdir()))
        words = ["--prep", "none", "--step-time", "1us", "--read-threads", 1, "--read-method", "cached"]
        words += ["--batch-size", 1024 if size < 10_000 else 64, "--device", "emulated", "--time", "3s"]
        their_pass(reader, files)
        turns = [(*their_pass(reader, files), summary("run", *shape, *words)) for _ in range(runs)]
        count = summary("run", *shape, "--dry-run")["workload"]["samples"]
    ratio = statistics.median(ours["samples_per_s"]["end_to_end"] / rate for _, rate, ours in turns)
    return turns[0][0], count, statistics.median(turn[1] for turn in turns), ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--formats", nargs="*", default=FORMATS)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    os.chdir(options.folder)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(
        "| Format | Sample | Reader | Its count | Ours | Its samples/s | Ours, over that |\n" + "|---" * 7 + "|"
    )
    for name in options.formats:
        peer, reader, sizes = FORMATS[name]
        for size in sizes:
            theirs, ours, rate, ratio = compare(name, reader, size, options.runs)
            print(
                f"| {name} | {size >> 10} KiB | {peer} | {theirs:,} | {ours:,} | {rate:,.0f} | {ratio:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
