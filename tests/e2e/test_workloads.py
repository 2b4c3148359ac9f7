"""Profiles, DLIO's files, shards, lists of collectives and checkpoints."""

import io
import json
import os
import tarfile
from pathlib import Path

import pytest
from program import LIGHT, errors, findings, stallmap, summary
from results_file import attributes, tables, undocumented


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("resnet50", (400, 114_660, 0.224)),
        ("unet3d", (7, 146_600_628, 0.323)),
        ("cosmoflow", (1, 2_828_486, 0.0035)),
        ("llm", (4, 8192, 0.16)),
        ("ensemble", (4, 16 * 2**20, 0.5)),
    ],
)
def test_profiles_have_their_figures(name, figures):
    workload = summary("run", "--workload", name, "--dry-run")["workload"]
    assert (workload["batch_size"], workload["sample_bytes"], workload["step_seconds"]) == pytest.approx(
        figures
    )


@pytest.mark.alone
def test_one_dlio_file_writes_its_data_and_runs_with_checkpoints():
    Path("toy.yaml").write_text("""
model: {name: toy, model_size_bytes: 100000000}
workflow: {checkpoint: True}
dataset: {data_folder: data, num_files_train: 4, num_samples_per_file: 500, record_length_bytes: 3000}
reader: {batch_size: 8, read_threads: 2, file_shuffle: seed}
train: {computation_time: 0.002}
checkpoint: {checkpoint_folder: saved/toy, steps_between_checkpoints: 4}
storage: {storage_options: {secret_access_key: hush}}
metric: {au: 0.1}
""")
    assert findings(summary("run", "--workload", "toy.yaml", "--dry-run"), "data_unusable")
    summary("dataset", "--workload", "toy.yaml")
    result = summary(
        "run", "--workload", "toy.yaml", "--device", "emulated", "--time", "5s", "--output", "r.h5", ranks=2
    )
    assert attributes("r.h5", "probes/data")["samples"] == 2000
    assert "reader.file_shuffle" in result["workload"]["ignored"]
    assert any(text.startswith("--gradient-size") for text in result["workload"]["assumed"])
    assert b"hush" not in Path("r.h5").read_bytes() + json.dumps(result).encode()
    assert not Path("saved").exists()

    assert (result["verdict"]["limiter"], result["verdict"]["property"]) == ("storage", "checkpoint")
    assert result["time_share"]["storage"] >= result["checkpoint"]["share"] > 0.3
    assert sum(result["time_share"].values()) == pytest.approx(1)
    step = tables("r.h5")["probes/pipeline/summary"].step_seconds.max()
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(
        16 / (step + result["checkpoint"]["pause_seconds"] / 4)
    )
    assert result["accelerator_utilisation"] == {
        "fraction": pytest.approx(0.002 / step, rel=0.05),
        "required": 0.1,
    }
    assert not undocumented("r.h5")


def test_run_reads_with_the_engine_that_it_is_given():
    summary(
        "dataset",
        "--data",
        "set",
        "--format",
        "tar",
        "--files",
        4,
        "--samples-per-file",
        8,
        "--sample-size",
        "1M",
    )
    words = ["run", *LIGHT, "--data", "set", "--prep", "none"]
    assert summary(*words, "--dry-run")["settings"]["read_engine"] == "posix"
    done = stallmap(*words, "--read-engine", "uring", "--time", "3s", "--output", "r.h5")
    if "io_uring cannot start" in done.stderr or "without liburing" in done.stderr:
        pytest.skip("no io_uring here")
    assert done.returncode == 0, done.stderr
    assert attributes("r.h5", "settings")["read_engine"] == "uring"
    for table in ("probes/fetch/ranks", "probes/pipeline/reads"):
        reads = tables("r.h5")[table]
        assert list(reads.engine) == ["uring"]
        assert reads.files.min() > 0


def test_webdataset_shards_from_pythons_tar_are_decoded(photos):
    os.mkdir("shards")
    for number, style in enumerate((tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)):
        with tarfile.open(f"shards/{number}.tar", "w", format=style) as shard:
            for path in sorted(photos.rglob("*.jpg")):
                name = "long" * 30 + f"/{path.stem}"
                label = tarfile.TarInfo(name + ".cls")
                label.size = 1
                shard.addfile(label, io.BytesIO(b"3"))
                shard.add(path, name + ".jpg")
    words = ["run", *LIGHT, "--data", "shards", "--time", "3s", "--output", "r.h5"]
    result = summary(*words, "--checkpoint-size", "1M", "--checkpoint-every", 10**6)
    assert result["workload"]["prep"] == "image"
    assert attributes("r.h5", "probes/data")["samples"] == pytest.approx(96, rel=0.1)
    assert not findings(result, "skipped_files")
    assert findings(result, "few_shards") or result["fetch"]["method"] == "memory"
    assert tables("r.h5")["probes/checkpoint/writes"].between_steps.tolist() == [0]
    os.mkdir("packed")
    with tarfile.open("packed/0.tar.xz", "w:xz") as shard:
        shard.add(photos, "photos")
    assert "compressed shard" in errors(stallmap("run", "--data", "packed"))[0]


@pytest.mark.long
def test_collectives_that_cannot_overlap_are_the_networks_stall():
    Path("experts.yaml").write_text("""
sample_size: 1K
collectives:
  - {operation: all_gather, bytes: 64K, count: 2}
  - operation: alltoall
    bytes: 8M
    group: 2
    overlap: off
    count: 16
""")
    words = [
        "run",
        "--workload",
        "experts.yaml",
        "--device",
        "emulated",
        "--batch-size",
        1,
        "--step-time",
        "10ms",
    ]
    result = summary(*words, "--time", "5s", ranks=2)
    assert result["verdict"]["limiter"] == "network"
    assert result["workload"]["collectives"] == "all_gather:65536:all:on:2,alltoall:8388608:2:off:16"
    assert "multiple of 2 ranks" in errors(stallmap(*words))[0]


@pytest.mark.parametrize(
    "name, smaller",
    [
        (
            "llm",
            [
                "--collectives",
                "all_gather:64K:all:on:48,reduce_scatter:64K:all:on:24",
                "--samples-per-file",
                256,
            ],
        ),
        ("ensemble", ["--sample-size", "256K", "--tensor-size", "64K", "--checkpoint-size", "1M"]),
    ],
)
def test_the_large_profiles_run_scaled_down(name, smaller):
    words = ["--workload", name, *smaller, "--files", 16, "--step-time", "50ms", "--device", "emulated"]
    result = summary("run", *words, "--time", "4s", "--output", "r.h5", ranks=2)
    assert result["status"] == "complete" and 0 < result["samples_per_s"]["end_to_end"] <= 2 * 4 / 0.05
    if name == "llm":
        assert result["samples_per_s"]["network"] > 0 and result["workload"]["prep"] == "none"
    else:
        assert result["checkpoint"]["pause_seconds"] > 0 and result["workload"]["prep"] == "volume"


def test_a_dry_run_tries_the_checkpoint_folder_and_leaves_nothing():
    words = ["run", "--device=emulated", "--dry-run", "--checkpoint-size=1M", "--checkpoint-every=10"]
    assert not findings(summary(*words, "--checkpoint-dir=saved", ranks=2), "cannot_run")
    assert not Path("saved").exists()

    Path("file").touch()
    (refusal,) = findings(summary(*words, "--checkpoint-dir=file/saved", ranks=2), "cannot_run")
    assert "cannot write checkpoints in file/saved" in refusal["text"]
