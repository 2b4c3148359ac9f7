"""`run --workers`, and the workload that it can write."""

import re
from pathlib import Path

import pytest
from program import LIGHT, errors, findings, stallmap, summary
from results_file import undocumented

JOB = [
    "run",
    "--device",
    "emulated",
    "--batch-size",
    4,
    "--step-time",
    "40ms",
    "--prep",
    "none",
    "--time",
    "3s",
]


@pytest.mark.alone
def test_no_workers_stall_a_job_that_two_feed_and_whatif_says_so(photos):
    words = [*JOB, "--data", photos, "--sample-cpu", "5ms", "--epoch-steps", 0]
    none = summary(*words, "--workers", 0, "--output", "none.h5")
    assert (none["verdict"]["limiter"], none["workload"]["loader"]) == ("cpu", "workers")
    assert none["samples_per_s"]["end_to_end"] == pytest.approx(4 / 0.06, rel=0.15)
    assert none["remedies"][0]["setting"] == "num_workers"
    assert none["fetch"]["method"] == "buffered"
    assert not undocumented("none.h5")

    assert "own code were not tested" in stallmap("report", "none.h5").stdout
    assert "own code were not tested" not in stallmap("report", "none.h5", "--observed-rate", 66).stdout

    two = summary(*words, "--workers", 2, "--output", "two.h5")
    assert two["samples_per_s"]["end_to_end"] == pytest.approx(4 / 0.042, rel=0.15)
    for file, workers, other in (("none.h5", 2, two), ("two.h5", 0, none)):
        (row,) = summary("whatif", file, "--workers", workers)["what_if"]
        assert row["samples_per_s"] == pytest.approx(other["samples_per_s"]["end_to_end"], rel=0.15)


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "limiter", "step"),
    [
        (["--epoch-steps", 5, "--epoch-cpu", "200ms"], "cpu", 0.083),
        (["--epoch-steps", 500, "--epoch-cpu", "0", "--epoch-pause", "0.1s"], "gpu", 0.042),
        (["--epoch-steps", 5, "--epoch-cpu", "200ms", "--persistent-workers", "on"], "gpu", 0.043),
        (["--host-time", "40ms"], "host", 0.082),
        (["--sample-wait", "40ms"], "loader", 0.08),
        (["--checkpoint-pause", "40s", "--checkpoint-every", 1000], "checkpoint", 0.082),
        (["--unseen-time", "40ms"], "inconclusive", 0.082),
    ],
)
def test_each_part_of_the_loop_costs_its_time_and_has_its_cause(photos, options, limiter, step):
    epochs = [] if "--epoch-steps" in options else ["--epoch-steps", 0]
    result = summary(*JOB[:-1], "5s", "--data", photos, "--workers", 2, *epochs, *options)
    assert result["verdict"]["limiter"] == limiter
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(4 / step, rel=0.15)


def test_the_written_workload_names_no_folder_and_reads_back_the_same(photos):
    words = ["--workers", 3, "--host-time", "1ms,9ms@2-3", "--collectives", "all_gather:1M:all:on:4"]
    first = summary("run", *LIGHT, *words, "--data", photos, "--dry-run", "--write-workload", "w.yaml")
    text = Path("w.yaml").read_text()
    assert str(photos) not in text and re.search(r"^host-time: .?1ms,9ms@2-3", text, re.MULTILINE)
    again = summary("run", "--device", "emulated", "--workload", "w.yaml", "--dry-run")
    for key in ("batch_size", "step_seconds", "num_workers", "collectives", "sample_bytes", "files", "prep"):
        assert again["workload"][key] == first["workload"][key], key
    assert not findings(again, "cannot_run")
    assert "--replace" in stallmap("run", "--dry-run", "--write-workload", "w.yaml").stderr


def test_a_python_stage_is_written_without_its_folder(tmp_path):
    stage = tmp_path / "secret" / "stage.py"
    stage.parent.mkdir()
    stage.write_text("def prep(sample):\n    return sample\n")
    summary("run", *LIGHT, "--prep", f"python:{stage}:prep", "--dry-run", "--write-workload", "w.yaml")
    assert re.search(r"^prep: .?python:stage.py:prep", Path("w.yaml").read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--host-time", "5ms"], "--host-time needs --workers"),
        (["--workers", 2, "--read-threads", 4], "each worker both reads and prepares"),
        (["--workers", -1], "from 0 to 512"),
        (["--workers", 2, "--host-time", "1ms,2ms@5-3"], "--host-time: '3' is not a whole number from 5"),
        (["--workers", 2, "--cached-share", 2], "over the whole"),
        (["--workers", 2, "--read-engine", "uring"], "needs --read-method direct or evict"),
        (["--num-workers", 2], "did you mean --workers"),
        (["--from", "job.yaml"], "give a YAML file to --workload"),
        (["--workload", "w.h5"], "to run --from"),
        (["--from", "absent.h5"], "absent.h5"),
        (["--from", "w.h5", "--output", "w.h5", "--force", "--workload", "llm"], "leave one out"),
    ],
)
def test_bad_options_are_refused(words, expected):
    done = stallmap("run", "--dry-run", *words)
    assert done.returncode == 2 and expected in errors(done)[0]


def test_other_results_are_no_watched_job_and_have_no_workers(recorded):
    assert "has those of run" in errors(stallmap("run", "--dry-run", "--from", recorded("run")))[0]
    assert "run --workers" in errors(stallmap("whatif", recorded("run"), "--workers", 4))[0]
    assert "For PyTorch's DataLoader, give --workers" in stallmap("report", recorded("run")).stdout
