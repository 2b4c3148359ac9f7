"""Data sets as each format's own library writes them. A writer returns the samples that it reads."""

import gzip
import inspect
import io
import json
import pickle
import struct
import sys
import tarfile
from functools import partial
from pathlib import Path

import h5py
import numpy
import pyarrow as pa
import pyarrow.parquet as pq
from photos import picture
from program import LIGHT, findings, summary

CHANCE = numpy.random.default_rng(0)
WRITERS = {}
# It runs in stallmap's workers, which share nothing with the test but these files.
CHECKER = """
import pickle, numpy
KNOWN = pickle.load(open("known", "rb"))
def check(sample):
    number = KNOWN[canonical(sample)]
    with open("seen", "a") as seen:
        print(number, file=seen)
    return b"x"
"""


def canonical(sample):
    if hasattr(sample, "fields"):
        return canonical(sample.fields)
    if isinstance(sample, dict):
        return tuple((key, canonical(value)) for key, value in sorted(sample.items()))
    if isinstance(sample, (numpy.ndarray, numpy.generic)):
        return sample.dtype.str, sample.shape, sample.tobytes()
    return tuple(map(canonical, sample)) if isinstance(sample, (list, tuple)) else sample


def checked_samples(data, expected, *words):
    """Runs prep with a function that raises unless a sample is one of those. Returns stallmap's count."""
    known = {canonical(sample): number for number, sample in enumerate(expected)}
    Path("known").write_bytes(pickle.dumps(known))
    Path("checker.py").write_text(CHECKER + inspect.getsource(canonical))
    stage = ["--prep", "python:checker:check", "--python", sys.executable, "--prep-threads", 2]
    result = summary("prep", "--data", data, *stage, "--time", "1.5s", *words)
    assert result["workload"]["samples_counted"]
    assert all(finding["severity"] == "info" for finding in findings(result, "skipped_files"))
    assert len(set(Path("seen").read_text().split())) > 1
    return result["workload"]["samples"]


def pipeline(data, *words):
    return summary("run", *LIGHT, "--data", data, "--time", "3s", *words)


def jpeg(number):
    picture(number, (64, 48)).save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


def pack(content, codec):
    """In two members or frames, as parallel compressors write."""
    halves = content[: len(content) // 2], content[len(content) // 2 :]
    compress = {"gz": gzip.compress, "zst": partial(pa.compress, codec="zstd", asbytes=True), "": bytes}[codec]
    return b"".join(map(compress, halves))


def writer(name, /, **options):
    """The function writes shard 0 or 1 of unequal size into a folder, and returns its samples."""

    def register(function):
        def write(folder):
            folder.mkdir()
            (folder / "README.md").write_text("notes")
            return [
                sample for shard in (0, 1) for sample in function(folder, shard, 40 + 23 * shard, **options)
            ]

        WRITERS[name] = write
        return function

    return register


def rows_of(shard, count, images):
    numbers = range(1000 * shard, 1000 * shard + count)
    if images:
        return pa.table({"image": [{"bytes": jpeg(n), "path": f"{n}.jpg"} for n in numbers], "label": numbers})
    return pa.table(
        {
            "text": pa.array([f"größe {n} " * (n % 9) if n % 7 else None for n in numbers], pa.large_string()),
            "ids": pa.array([list(range(n % 5)) for n in numbers], pa.list_(pa.uint16())),
            "grid": pa.array([[[n, 0.5], [1.5, 2]] for n in numbers], pa.list_(pa.list_(pa.float32(), 2))),
            "kind": pa.array([f"kind{n % 3}" for n in numbers]).dictionary_encode(),
            "even": [n % 2 == 0 for n in numbers],
            "id": pa.array([2**63 + n for n in numbers], pa.uint64()),
        }
    )


@writer("parquet images", images=True, codec="snappy")
@writer("parquet text", images=False, codec="zstd")
def parquet(folder, shard, count, images, codec):
    path = folder / f"train-0000{shard}-of-00002.parquet"
    pq.write_table(rows_of(shard, count, images), path, row_group_size=17, compression=codec)
    return pq.read_table(path).to_pylist()


@writer("arrow stream", images=True, begin=pa.ipc.new_stream, codec=None)
@writer("arrow file", images=False, begin=pa.ipc.new_file, codec="lz4")
def arrow(folder, shard, count, images, begin, codec):
    rows = rows_of(shard, count, images)
    (folder / "state.json").write_text("{}")
    options = pa.ipc.IpcWriteOptions(compression=codec)
    with begin(str(folder / f"data-0000{shard}-of-00002.arrow"), rows.schema, options=options) as file:
        file.write_table(rows, max_chunksize=17)
    return rows.to_pylist()


@writer("hdf5")
@writer("hdf5 gzip", chunks=(7, 4, 6, 2), compression="gzip", shuffle=True, fletcher32=True)
@writer("hdf5 latest", libver="latest", chunks=(1, 9, 6, 3), maxshape=(None, 9, 6, 3))
def hdf5(folder, shard, count, libver=None, **layout):
    with h5py.File(folder / f"{shard}.h5", "w", libver=libver) as file:
        values = file.create_dataset("train/x", data=CHANCE.random((count, 9, 6, 3), "f4"), **layout)
        labels = file.create_dataset("train/y", data=numpy.arange(count))
        file["mean"] = numpy.zeros(3)
        return [{"train/x": values[row], "train/y": labels[row]} for row in range(count)]


@writer("hdf5 of images")
def hdf5_of_images(folder, shard, count):
    with h5py.File(folder / f"{shard}.hdf5", "w") as file:
        images = file.create_dataset("images", (count,), h5py.vlen_dtype("u1"))
        for row in range(count):
            images[row] = numpy.frombuffer(jpeg(1000 * shard + row), "u1")
        names = file.create_dataset("names", data=[f"name {row}" for row in range(count)])
        return [{"images": images[row], "names": names[row]} for row in range(count)]


@writer("hdf5 of groups")
def hdf5_of_groups(folder, shard, count):
    with h5py.File(folder / f"{shard}.h5", "w") as file:
        for row in range(count):
            file.create_dataset(
                f"demo{row}/pose", data=CHANCE.random((5, 7)), chunks=(2, 4), compression="gzip"
            )
            file[f"demo{row}/reward"] = row
        return [{name: values[()] for name, values in group.items()} for group in file.values()]


@writer("npy")
def npy(folder, shard, count):
    numpy.save(folder / f"x{shard}.npy", CHANCE.integers(0, 999, (10 * count, 5, 4, 3), "i2"))
    numpy.save(folder / f"y{shard}.npy", numpy.arange(10 * count))
    return list(numpy.load(folder / f"x{shard}.npy"))


@writer("npz", save=numpy.savez)
@writer("npz compressed", save=numpy.savez_compressed)
def npz(folder, shard, count, save):
    save(folder / f"{shard}.npz", images=CHANCE.random((count, 8, 8)), labels=numpy.arange(count))
    with numpy.load(folder / f"{shard}.npz") as file:
        return [{"images": image, "labels": label} for image, label in zip(file["images"], file["labels"])]


@writer("megatron")
def megatron(folder, shard, count):
    tokens = CHANCE.integers(0, 100_000, count * 2048 + 5, "i4")
    tokens.tofile(folder / f"text{shard}.bin")
    (folder / f"text{shard}.idx").write_bytes(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 4, 0, 0))
    return list(tokens[:-5].reshape(count, 2048))


@writer("jsonl", codec="", name="{}.jsonl")
@writer("json lines", codec="", name="{}.json")
@writer("jsonl.gz", codec="gz", name="c4-train.0000{}-of-00002.json.gz")
@writer("jsonl.zst", codec="zst", name="{}.jsonl.zst")
def jsonl(folder, shard, count, codec, name):
    rows = [{"text": CHANCE.bytes(200 * row).hex(), "meta": {"row": [shard, row]}} for row in range(count)]
    # As an editor on Windows would leave it.
    text = "\ufeff" + "\r\n".join(map(json.dumps, rows)) + "\r\n\r\n" * shard
    (folder / name.format(shard)).write_bytes(pack(text.encode(), codec))
    return rows


@writer("tar", codec="")
@writer("tar.gz", codec="gz")
@writer("tar.zst", codec="zst")
def tar(folder, shard, count, codec):
    samples = [
        {"__key__": f"part/{shard}-{row}", "jpg": jpeg(row), "cls": b"3", "depth.bin": CHANCE.bytes(300 * row)}
        for row in range(count)
    ]
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as file:
        for sample in samples:
            for suffix in ("jpg", "cls", "depth.bin"):
                member = tarfile.TarInfo(f"{sample['__key__']}.{suffix}")
                member.size = len(sample[suffix])
                file.addfile(member, io.BytesIO(sample[suffix]))
    (folder / f"{shard}.tar.{codec}".rstrip(".")).write_bytes(pack(content.getvalue(), codec))
    return samples
