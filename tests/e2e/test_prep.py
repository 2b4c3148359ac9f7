"""`stallmap prep`, and the user's own code as a stage."""

import socket
import sys
from pathlib import Path

import pytest
from program import LIGHT, command, errors, finish, stallmap, start, summary, wait_for
from results_file import undocumented

LOADER = """
import io, os, time
import numpy
from PIL import Image

calls = 0

def decode(data):
    print("noise")
    return numpy.asarray(Image.open(io.BytesIO(data)).resize((64, 64)), dtype="float32"), 7

def later(trouble):
    def function(data):
        global calls
        calls += 1
        return trouble() if calls > 12 else data
    return function

def stall():
    open("stalled", "w").write(str(os.getpid()))
    time.sleep(1000)

def shell(data):
    os.system("i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done")
    return data

raises = later(lambda: 1 / 0)
dies = later(os.abort)
hangs = later(stall)
"""


@pytest.fixture
def python_stage(photos):
    Path("loader.py").write_text(LOADER)
    return lambda name: ["--data", photos, "--python", sys.executable, "--prep", f"python:loader:{name}"]


@pytest.mark.alone
def test_a_known_cost_gives_the_cores_that_it_implies():
    words = ["--prep", "cost:4ms", "--batch-size", 100, "--step-time", "50ms", "--prep-threads", 3]
    result = summary("prep", *words, "--sample-size", "1K", "--time", "2s", "--output", "r.h5")
    assert [row["threads"] for row in result["sweep"]] == [1, 2, 3]
    assert result["need"]["cores_per_gpu"] == pytest.approx(8, rel=0.5)
    assert (result["need"]["threads"], result["need"]["extrapolated"]) == (None, True)
    assert result["samples_per_s"]["prep"] == max(row["samples_per_s"] for row in result["sweep"])
    assert summary("report", "r.h5") == result
    assert not undocumented("r.h5", "prep.md")


@pytest.mark.alone
def test_the_users_function_is_what_run_measures(python_stage):
    result = summary(
        "run", *LIGHT, *python_stage("decode"), "--batch-size", 16, "--step-time", "1ms", "--time", "5s"
    )
    assert result["workload"]["tensor_bytes"] == 64 * 64 * 3 * 4
    assert result["verdict"]["limiter"] == "cpu"


@pytest.mark.alone
def test_the_programs_that_it_runs_count_too(python_stage):
    (row,) = summary("prep", *python_stage("shell"), "--prep-threads", 1, "--time", "1s")["sweep"]
    assert row["cpu_seconds_per_sample"] * row["samples_per_s"] > 0.25


@pytest.mark.parametrize(
    ("function", "status", "expected"),
    [
        ("raises", 3, ["ZeroDivisionError", 'loader.py", line']),
        ("dies", 3, ["killed by signal 6", "in function"]),
        ("hangs", 3, ["hung", "in stall"]),
        ("absent", 2, ["while importing", "has no attribute 'absent'"]),
    ],
)
def test_a_worker_in_trouble_is_reported_with_its_traceback(python_stage, function, status, expected):
    done = stallmap("prep", *python_stage(function), "--prep-threads", 1, "--time", "2s", "--timeout", "4s")
    assert done.returncode == status, done.stderr
    assert all(text in done.stderr for text in expected), done.stderr
    assert status == 2 or socket.gethostname().split(".")[0] in errors(done)[0]


def test_no_worker_outlives_a_killed_rank(python_stage):
    with start(command("prep", *python_stage("hangs"), "--prep-threads", 1)) as job:
        wait_for(lambda: Path("stalled").exists() and Path("stalled").read_text())
        job.kill()
        finish(job)

    def gone():
        try:
            return not Path(f"/proc/{Path('stalled').read_text()}/cmdline").read_bytes()
        except OSError:
            return True

    wait_for(gone, 10)
