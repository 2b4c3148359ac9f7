"""The results file of a watched job: while it runs, however long, and in the other commands."""

import os
import signal
import sys
from pathlib import Path

import h5py
import pytest
from program import command, errors, findings, finish, stallmap, start, summary, wait_for
from pytorch import MARKED, python, table, watched

NCCL_LOG = """
import os, ctypes, torch, torch.distributed as dist, stallmap_marks as marks
dist.init_process_group("gloo", "file://" + os.path.abspath("meet"), rank=0, world_size=1)
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(getenv(b"NCCL_DEBUG"), os.environ.get("NCCL_DEBUG"))
if path := getenv(b"NCCL_DEBUG_FILE"):
    path = path.decode().replace("%p", str(os.getpid())).replace("%h", os.uname().nodename.partition(".")[0])
    own = f"{os.uname().nodename.partition('.')[0]}:{os.getpid()}:2"
    open(path, "w").write(own + os.environ["LOG"] + "other:1:2" + os.environ["LOG"].replace("IB", "Socket"))
for _ in range(10):
    marks.step(1)
"""
STAGED = " [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0\n"


def test_every_reader_works_while_the_job_runs_and_after_a_kill():
    with start(
        command("watch", "--output", "w.h5", "--every", "200ms", "--", *MARKED, 0, 0.01, 0.01),
        start_new_session=True,
    ) as job:
        wait_for(lambda: Path("w.h5").exists() and summary("report", "w.h5")["what_if"])
        first = summary("report", "w.h5")
        assert first["status"] == "running"
        wait_for(lambda: summary("report", "w.h5")["judged"]["steps_taken"] > first["judged"]["steps_taken"])
        assert summary("whatif", "w.h5", "--cpu", 2)["what_if"][0]["samples_per_s"] > 0
        assert findings(summary("plan", "w.h5", "--samples", "1M"), "partial_run")
        assert (
            'stallmap_step_share_ratio{command="watch"'
            in stallmap("report", "w.h5", "--prometheus", "-").stdout
        )
        assert '"wait for data"' in stallmap("report", "w.h5", "--trace", "-").stdout
        assert table("diagnosis/shares")["share"].sum() == pytest.approx(1)
        workplace = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[0]
        workplace = (
            Path(f"/proc/{workplace}/environ")
            .read_text()
            .partition("PYTHONPATH=")[2]
            .split("\0")[0]
            .split(":")[0]
        )
        os.killpg(job.pid, signal.SIGKILL)
        finish(job)
    assert summary("report", "w.h5")["status"] == "running"
    # Nothing that was killed so can tidy up, and the next wrapper on the node does.
    assert Path(workplace).exists()
    os.utime(workplace, (0, 0))
    stallmap("watch", "--", "true")
    assert not Path(workplace).exists()


@pytest.mark.long
def test_the_file_does_not_grow_with_the_steps():
    sizes = []
    for steps in (5_000, 80_000):
        _, result = watched(*MARKED, steps)
        trainer = table("probes/job/trainers").iloc[0]
        assert trainer["steps"] == steps == table("probes/pipeline/history")["steps"].sum() + trainer["dropped"]
        assert table("probes/pipeline/steps")["step"].iloc[-1] == steps - 1 == result["judged"]["last_step"]
        sizes.append(Path("w.h5").stat().st_size)
    assert sizes[1] < 1.3 * sizes[0] < 2 << 20


def test_a_second_training_process_is_another_attempt():
    twice = '"$@" 30 0.002 && sleep 0.5 && "$@" 20 0.002; exit 3'
    _, result = watched("sh", "-c", twice, "sh", *MARKED, status=3)
    assert list(table("probes/job/attempts")["steps"]) == [30, 20]
    assert (result["status"], result["judged"]["steps_taken"]) == ("failed", 20) and findings(
        result, "restarted"
    )


def test_processes_with_no_group_get_a_rate_and_no_verdict():
    _, result = watched("sh", "-c", '"$@" & "$@"; wait', "sh", *MARKED, 100, 0.01)
    assert result["ranks"] == 2 and "share no torch.distributed process group" in result["verdict"]["text"]
    assert 0 < result["samples_per_s"]["end_to_end"] < 2 * 8 / 0.01
    assert "cannot support a what-if" in errors(stallmap("whatif", "w.h5"))[0]


@pytest.mark.alone
def test_compare_sees_a_job_slow_down_and_a_sleep_is_not_storage():
    for name, seconds in (("old.h5", 0.01), ("new.h5", 0.04)):
        _, result = watched(*MARKED, 40, seconds, 0.02)
        Path("w.h5").rename(name)
    assert result["verdict"]["limiter"] == "loader" and result["time_share"]["storage"] == 0
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(8 / 0.06, rel=0.25)
    (fall,) = findings(summary("compare", "old.h5", "new.h5", status=1), "rate_fell")
    assert "marked.py on 1 rank" in fall["text"]
    risen = stallmap("compare", "new.h5", "old.h5").stdout
    assert "has risen by" in risen.splitlines()[0] and risen.count("has risen by") == 1
    with h5py.File("old.h5", "r+") as file:
        file["settings"].attrs["batch_size"] = 16.0
    (change,) = findings(summary("compare", "new.h5", "old.h5"), "setting_changed")
    assert change["text"] == "batch_size changed from 8 to 16."


@pytest.mark.alone
def test_a_wait_on_a_socket_is_storage():
    script = """
import socket, threading, time, stallmap_marks as marks
server = socket.create_server(("127.0.0.1", 0))
def serve():
    peer, _ = server.accept()
    while peer.recv(1):
        time.sleep(0.04)
        peer.send(b"x")
threading.Thread(target=serve, daemon=True).start()
client = socket.create_connection(server.getsockname(), timeout=10)
for _ in range(40):
    with marks.data():
        client.send(b"?")
        client.recv(1)
    time.sleep(0.01)
    marks.step(1)
"""
    assert watched(sys.executable, "-c", script)[1]["verdict"]["limiter"] == "storage"


@pytest.mark.parametrize(
    ("settings", "seen", "read"),
    [
        ({}, "b'INFO' None", True),
        pytest.param({"NCCL_DEBUG": "WARN"}, "b'WARN' WARN", False, marks=pytest.mark.long),
        pytest.param(
            {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": "own.%p"}, "b'INFO' INFO", True, marks=pytest.mark.long
        ),
    ],
)
def test_nccls_log_is_read_and_the_users_settings_stand(settings, seen, read):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NCCL_")}
    done, result = watched(
        python(), "-c", NCCL_LOG, env=environment | settings | {"LOG": STAGED, "GLOO_SOCKET_IFNAME": "lo"}
    )
    assert done.stdout.strip() == seen and bool(findings(result, "gpudirect_off")) == read
    assert [row["between_nodes"] or row["within_node"] for row in result.get("transport", [])] == ["IB"] * read


def test_a_failure_comes_first_in_every_reader():
    done, _ = watched("sh", "-c", '"$@" > /dev/null; exit 3', "sh", *MARKED, 20, 0, 0.001, status=3)
    for text in (done.stderr.lstrip(), stallmap("report", "w.h5").stdout):
        assert text.startswith("The job failed after 20 steps") and "\nUntil then: " in text
    assert "**The job failed" in stallmap("report", "w.h5", "--markdown", "-").stdout


def test_a_crash_by_a_signal_leads_the_page():
    main = pytest.importorskip("stallmap.__main__").main
    watched("sh", "-c", '"$@" > /dev/null; kill -KILL $$', "sh", *MARKED, 20, 0, 0.001, status=-9)
    assert main(["html", "w.h5", "--output", "page.html"]) == 0
    page = Path("page.html").read_text()
    assert '<span class="word">Fail</span>' in page and "The job failed after 20 steps" in page


def test_a_script_without_its_interpreter_is_told_how_to_start():
    Path("train.py").touch()
    done = stallmap("watch", "--", "train.py")
    assert done.returncode == 127 and "python train.py" in done.stderr and "longer" not in done.stderr


def test_a_short_job_is_told_how_many_steps_will_do():
    assert watched(*MARKED, 7)[1]["next_step"] == "Let the job run for at least 8 steps."
    assert "too few" not in watched(*MARKED, 8)[1]["verdict"]["text"]


def test_the_recorders_own_files_do_not_hide_the_data_folder():
    script = """
import os
from stallmap_recorder import fetches, shared_files
os.mkdir("set")
opens = fetches.Opens()
for path in ("set/sample", shared_files.FOLDER + "/worker.ask"):
    open(path, "w").close()
print(opens.folder(None))
"""
    assert stallmap("watch", "--", sys.executable, "-c", script).stdout == f"{Path('set').absolute()}\n"


def test_what_was_not_seen_is_written_as_assumed_and_the_file_warns_of_it():
    watched(*MARKED, 20, 0, 0.002)
    done = stallmap(
        "run", "--from", "w.h5", "--device", "emulated", "--dry-run", "--write-workload", "job.yaml"
    )
    answer, advice = done.stdout.splitlines()[:2]
    assert "written to job.yaml" in answer and advice.endswith("--workload job.yaml")
    again = ["run", "--workload", "job.yaml", "--device", "emulated", "--dry-run"]
    (assumed,) = findings(summary(*again), "assumed_values")
    assert "--gradient-size" in assumed["text"]
    assert not findings(summary(*again, "--gradient-size", "1M"), "assumed_values")
