"""Shards of every format, against the formats' own libraries."""

import gzip
import json
import os
import random
import tarfile
import time
from pathlib import Path

import h5py
import numpy
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from program import LIGHT, errors, findings, stallmap, summary
from pytorch import table
from shards import WRITERS, checked_samples, pipeline


def found(data, *words):
    return summary("run", "--data", data, "--dry-run", *words)


@pytest.mark.parametrize("kind", WRITERS)
def test_python_gets_the_samples_that_the_formats_own_reader_gives(kind):
    expected = WRITERS[kind](Path("set"))
    assert checked_samples("set", expected) == len(expected)


@pytest.mark.parametrize(
    "kind, words",
    [("parquet images", []), ("tar.gz", []), ("hdf5 of images", []), ("arrow stream", ["--workers", 2])],
)
def test_the_pipeline_decodes_the_images_of_a_shard(kind, words):
    WRITERS[kind](Path("set"))
    result = pipeline("set", *words)
    assert (result["workload"]["prep"], result["workload"]["samples"]) == ("image", 103)
    assert result["samples_per_s"]["end_to_end"] > 0
    assert all(finding["severity"] == "info" for finding in findings(result, "skipped_files"))


def unpacked(path):
    return pa.input_stream(str(path), compression="detect")


READERS = {
    "parquet": lambda path: [row["data"] for row in pq.read_table(path).to_pylist()],
    "arrow": lambda path: pa.ipc.open_stream(str(path)).read_all()["data"].to_pylist(),
    "hdf5": lambda path: [row.tobytes() for row in h5py.File(path)["records"]],
    "npy": lambda path: [row.tobytes() for row in numpy.load(path)],
    "npz": lambda path: [row.tobytes() for row in numpy.load(path)["x"]],
    "tokens": lambda path: [row.tobytes() for row in numpy.fromfile(path, "u2").reshape(-1, 1024)],
    "jsonl.zst": lambda path: [json.loads(line)["text"] for line in unpacked(path).read().splitlines()],
    "tar.gz": lambda path: [file.extractfile(one).read() for file in [tarfile.open(path)] for one in file],
}


@pytest.mark.parametrize("name", READERS)
def test_the_formats_own_reader_opens_what_dataset_writes(name):
    summary(
        "dataset",
        "--format",
        name,
        "--files",
        3,
        "--samples-per-file",
        1100,
        "--sample-size",
        "2K",
        "--data",
        "set",
    )
    samples = [sample for path in Path("set").glob("0*") for sample in READERS[name](path)]
    assert (len(set(samples)), set(map(len, samples))) == (3300, {2048})
    Path("set/.stallmap-dataset").unlink()
    workload = found("set", "--format", name, "--sample-size", "2K")["workload"]
    assert (workload["format"], workload["samples"]) == (name, 3300)


def test_a_tfrecord_is_the_same_under_gzip_and_python_gets_the_record():
    for name in ("tfrecord", "tfrecord.gz"):
        summary("dataset", "--format", name, "--files", 1, "--samples-per-file", 9, "--data", name)
    assert (
        gzip.open("tfrecord.gz/00000000.tfrecord.gz").read() == Path("tfrecord/00000000.tfrecord").read_bytes()
    )
    Path("own.py").write_text(
        "def f(s):\n    assert s[:2] == b'\\xff\\xd8' and s in s.record != s\n    return s\n"
    )
    summary("prep", "--data", "tfrecord.gz", "--prep", "python:own:f", "--time", "1s")


def test_rows_are_read_one_by_one_and_f_counts_what_that_takes():
    Path("set").mkdir()
    numpy.zeros(4 << 20, "u2").tofile("set/train.bin")
    result = pipeline("set", "--sequence-length", 3000, "--output", "r.h5")
    reads = table("probes/fetch/ranks", "r.h5")
    assert result["workload"]["samples"] == (4 << 20) // 3000 and not findings(result, "guessed_samples")
    assert (reads["bytes"] / reads["files"]).item() == pytest.approx(6000 + os.sysconf("SC_PAGESIZE"), rel=0.1)
    assert result["samples_per_s"]["fetch"] == pytest.approx(
        (reads["files"] / reads["seconds"]).item(), rel=0.1
    )


def test_decompression_is_charged_to_prep_and_not_to_fetch():
    costs = {}
    for name in ("jsonl", "jsonl.gz"):
        words = ["--files", 8, "--samples-per-file", 20, "--sample-size", "200K", "--data", name]
        summary("dataset", "--format", name, *words)
        pipeline(name, "--output", "r.h5", "--force")
        prep, fetch = table("probes/prep/ranks", "r.h5"), table("probes/fetch/ranks", "r.h5")
        costs[name] = (
            (prep["cpu_seconds"] / prep["samples"]).item(),
            (fetch["cpu_seconds"] / fetch["files"]).item(),
        )
    assert costs["jsonl.gz"][0] > 5 * costs["jsonl"][0] and costs["jsonl.gz"][0] > 3 * costs["jsonl.gz"][1]


@pytest.mark.alone
def test_a_healthy_job_on_parquet_is_told_to_buy_nothing():
    summary(
        "dataset",
        "--format",
        "parquet",
        "--files",
        4,
        "--samples-per-file",
        2000,
        "--sample-size",
        "8K",
        "--data",
        "set",
    )
    result = pipeline("set", "--batch-size", 32, "--step-time", "50ms", "--time", "5s")
    assert (result["verdict"]["limiter"], result["remedies"][0]["cost"]) == ("gpu", "none")


@pytest.mark.alone
def test_a_guess_that_decides_the_verdict_comes_first():
    Path("set").mkdir()
    for number in range(4):
        Path(f"set/{number}.mds").write_bytes(os.urandom(1 << 16))
    words = ["run", *LIGHT, "--data", "set", "--time", "3s", "--prep-threads", 1]
    limited, healthy = summary(*words, "--prep", "cost:30ms"), summary(*words)
    assert limited["verdict"]["text"].endswith("That rests on a guess.")
    assert limited["next_step"].startswith("First check the guess that each file is one sample.")
    assert [findings(result, "guessed_samples")[0]["severity"] for result in (limited, healthy)] == [
        "warn",
        "info",
    ]
    assert "guess" not in healthy["verdict"]["text"]
    assert not findings(found("set", "--samples-per-file", 1), "guessed_samples")


def test_an_array_of_unclear_shape_is_a_guess_that_the_user_can_settle():
    Path("set").mkdir()
    numpy.save("set/0.npy", numpy.zeros((100, 30, 30), "f4"))
    result = found("set")
    assert (
        result["workload"]["samples"] == 1 and "--format npy" in findings(result, "guessed_samples")[0]["text"]
    )
    result = found("set", "--format", "npy")
    assert result["workload"]["samples"] == 100 and not findings(result, "guessed_samples")


def test_a_filter_that_cannot_be_undone_is_named():
    Path("set").mkdir()
    with h5py.File("set/0.h5", "w") as file:
        file.create_dataset("x", data=numpy.zeros((300, 4, 4, 3)), compression="lzf")
    assert "(lzf)" in errors(stallmap("prep", "--data", "set"))[0]


@pytest.mark.parametrize(
    "kind", ["parquet text", "arrow file", "hdf5 gzip", "npy", "npz", "jsonl.zst", "tar.gz"]
)
def test_a_shard_that_is_cut_off_or_damaged_is_skipped_with_a_warning(kind):
    WRITERS[kind](Path("set"))
    shard = max(Path("set").iterdir(), key=lambda path: path.stat().st_size)
    content = bytearray(shard.read_bytes())
    shard.with_name(f"cut-{shard.name}").write_bytes(content[: len(content) // 2])
    chance = random.Random(1)
    for _ in range(20):
        content[chance.randrange(len(content) // 2, len(content))] ^= 0xFF
    shard.with_name(f"damaged-{shard.name}").write_bytes(content)
    (skipped,) = findings(pipeline("set"), "skipped_files")
    assert skipped["severity"] == "warn" and "cut-" in skipped["text"]


@pytest.mark.parametrize("name", ["npy", "npz"])
def test_dlio_stacks_its_samples_along_the_last_axis(name):
    Path("set/train").mkdir(parents=True)
    values = numpy.zeros((32, 32, 16, 4), "u1")
    numpy.save("set/train/0", values) if name == "npy" else numpy.savez("set/train/0", x=values, y=[0] * 4)
    Path("w.yaml").write_text(f"dataset: {{format: {name}, num_samples_per_file: 4, record_length: 16384}}")
    for words in ([], ["--format", name]):
        result = found("set", "--workload", "w.yaml", *words)
        assert result["workload"]["samples"] == 4 and not findings(result, "unlike_workload")


def test_an_hdf5_dataset_that_cannot_be_opened_does_not_leave_the_labels_to_stand_for_it():
    Path("set").mkdir()
    with h5py.File("set/0.h5", "w") as file:
        file["labels"], file["nowhere"] = numpy.zeros(8), h5py.SoftLink("/absent")
        header = h5py.h5o.get_info(file.create_dataset("records", data=numpy.zeros((8, 99))).id).addr
    assert found("set")["workload"]["samples"] == 8
    with open("set/0.h5", "r+b") as file:
        os.pwrite(file.fileno(), b"\x09", header)
    assert "/records" in errors(stallmap("prep", "--data", "set"))[0]


def test_a_file_with_thousands_of_datasets_has_a_sample_in_each():
    Path("set").mkdir()
    with h5py.File("set/0.h5", "w") as file:
        for number in range(5000):
            file[str(number)] = numpy.zeros(1024, "u1")
    assert found("set")["workload"]["samples"] == 5000


def test_samples_larger_than_a_piece_of_the_stream_pass_the_shortest_queue():
    summary(
        "dataset",
        "--format",
        "tar.zst",
        "--files",
        2,
        "--samples-per-file",
        9,
        "--sample-size",
        "430K",
        "--data",
        "set",
    )
    assert (
        pipeline("set", "--batch-size", 1, "--prefetch", 1, "--prep-threads", 1)["samples_per_s"]["end_to_end"]
        > 0
    )


@pytest.mark.parametrize("text", ['{"a": 1}\r{"a": 2}\r', '# notes\n{"a": 1}\n', '[\n{"a": 1}\n]\n'])
def test_a_jsonl_file_that_is_not_lines_of_json_is_refused(text):
    Path("set").mkdir()
    Path("set/0.jsonl").write_bytes(text.encode())
    assert "0.jsonl is damaged" in errors(stallmap("prep", "--data", "set"))[0]


def test_what_hugging_face_has_derived_from_its_shards_is_no_sample():
    WRITERS["arrow stream"](Path("set"))
    indices = pa.table({"indices": range(103)})
    for name in ("a", "b"):
        with pa.ipc.new_stream(f"set/cache-{name}.arrow", indices.schema) as file:
            file.write_table(indices)
    workload = found("set")["workload"]
    assert (workload["samples"], workload["prep"]) == (103, "image")


def test_rows_that_only_name_their_pictures_get_no_plain_all_clear():
    Path("set").mkdir()
    rows = pa.table({"image": [{"bytes": None, "path": f"/photos/{number}.JPEG"} for number in range(50)]})
    pq.write_table(rows, "set/0.parquet")
    answer, advice = stallmap("prep", "--data", "set", "--time", "1s").stdout.splitlines()[:2]
    assert answer.endswith("That rests on a guess.") and "that the job reads only these rows" in advice


@pytest.mark.alone
def test_a_short_probe_does_not_charge_a_whole_row_group_to_its_first_rows():
    Path("set").mkdir()
    values = numpy.random.default_rng(0).random((200, 40_000), "f4")
    pq.write_table(
        pa.table(list(values), names=list(map(str, range(200)))), "set/0.parquet", compression="gzip"
    )
    began = time.process_time()
    pq.read_table("set/0.parquet", use_threads=False)
    theirs = (time.process_time() - began) / 40_000
    pipeline("set", "--output", "r.h5", "--prep-threads", 1)
    prep = table("probes/prep/ranks", "r.h5")
    assert theirs / 5 < (prep["cpu_seconds"] / prep["samples"]).item() < 5 * theirs
