"""`stallmap prep`, and the user's own code as a stage."""

import json
import os
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from program import LIGHT, command, errors, finish, launch, stallmap, start, summary, wait_for
from results_file import undocumented

LOADER = """
import io, os, subprocess, sys, tempfile, time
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

def sleeps(data):
    time.sleep(0.01)
    return data

def slow_at_first(data):
    global calls
    calls += 1
    time.sleep(4 if calls == 1 else 0)
    return data

SERVER = '''import sys, time
for line in sys.stdin:
    until = time.process_time() + 0.02
    while time.process_time() < until: pass
    print(flush=True)
'''
server = None

def served(data):
    global server
    server = server or subprocess.Popen([sys.executable, "-c", SERVER], stdin=-1, stdout=-1, bufsize=0)
    server.stdin.write(b"\\n")
    server.stdout.readline()
    return data

def litter():
    child = subprocess.Popen(["sleep", "1000"])
    open("children", "a").write(f"{child.pid}\\n")
    tempfile.mkdtemp()
    time.sleep(1000)

def mounts(data):
    if not os.listdir(tempfile.gettempdir()):
        subprocess.run(["mount", "--bind", "kept", tempfile.mkdtemp()], check=True)
    return data

litters = later(litter)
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
    assert not undocumented("r.h5")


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


def is_alive(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_hung_workers_leave_no_child_and_no_folder(python_stage, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    done = stallmap("run", *LIGHT, *python_stage("litters")[2:], "--prep-threads", 3, "--timeout", "6s")
    assert done.returncode == 3 and "hung" in errors(done)[0]
    children = Path("children").read_text().split()
    assert children
    wait_for(lambda: not any(map(is_alive, children)), 10)
    wait_for(lambda: not list((tmp_path / "temporary").glob("stallmap*")), 10)
    assert not list((tmp_path / "temporary").glob("tmp*"))


def test_what_a_stage_has_mounted_in_its_temporary_folder_is_kept(python_stage, tmp_path):
    Path("kept").mkdir()
    Path("kept/file").touch()
    words = command("prep", *python_stage("mounts"), "--prep-threads", 1, "--time", "1s")
    launch(["unshare", "--map-root-user", "--mount", *words], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert list(tmp_path.glob("stallmap-prep-*/*")) and Path("kept/file").exists()


@pytest.mark.long
def test_a_child_that_stays_counts_too(python_stage):
    result = summary("prep", *python_stage("served"), "--prep-threads", 1, "--time", "3s")
    assert result["sweep"][0]["cpu_seconds_per_sample"] == pytest.approx(0.021, rel=0.25)


@pytest.mark.long
def test_a_slow_first_call_is_no_samples_cost_and_takes_none_of_the_time(python_stage):
    result = summary("run", *LIGHT, *python_stage("slow_at_first"), "--prep-threads", 2, "--time", "4s")
    assert result["verdict"]["limiter"] == "gpu" and result["samples_per_s"]["prep"] > 500


@pytest.mark.long
def test_a_stage_that_sleeps_needs_threads_and_no_cores(python_stage):
    words = ["--device", "emulated", "--batch-size", 8, "--step-time", "20ms", "--prep-threads", 1]
    result = summary("run", *words, *python_stage("sleeps"), "--time", "10s")
    assert result["verdict"]["property"] == "waits"
    assert [remedy["cost"] for remedy in result["remedies"]] == ["free", "none"]
    assert result["remedies"][0]["samples_per_s"] <= result["samples_per_s"]["gpu"]
    assert result["what_if"][1]["samples_per_s"] < 1.15 * result["samples_per_s"]["end_to_end"]


@pytest.mark.long
@pytest.mark.parametrize("loader", [["--prep-threads", 1], ["--workers", 1, "--epoch-steps", 0]])
def test_a_node_that_others_keep_busy_needs_no_cores(photos, loader):
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    words = ["run", *LIGHT, "--data", photos, "--prep", "cost:8ms", *loader, "--time", "8s", "--json", "-"]
    with ExitStack() as stack:
        for _ in range(3):
            stack.callback(stack.enter_context(start([*pinned, "sh", "-c", "while :; do :; done"])).kill)
        result = json.loads(launch([*pinned, *command(*words)]).stdout)
    assert (result["verdict"]["limiter"], result["verdict"]["property"]) == ("cpu", "other_work")
    assert "buy" not in [remedy["cost"] for remedy in result["remedies"]]
