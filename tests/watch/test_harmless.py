"""The job comes first: its output, status and signals are its own, and it outlives any trouble of watch's."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from program import PROGRAM, command, errors, findings, finish, launch, stallmap, start, summary, wait_for
from pytorch import JOBS, MARKED, python, table, watched

# As the manual has it.
PRINT_MARKS = [sys.executable, "-c", "import stallmap_marks as m; print(open(m.__file__).read())"]
COUNT_SIGNALS = """
import os, signal, sys, time
for number in (signal.SIGUSR1, signal.SIGINT):
    signal.signal(number, lambda number, _: print(number, flush=True))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print(os.getpid(), flush=True)
while True:
    time.sleep(0.01)
"""


def children(pid):
    return {
        Path(f"/proc/{child}/comm").read_text().strip(): int(child)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    }


def sampler_of(job):
    wait_for(lambda: "watch-sampler" in children(job.pid))
    return children(job.pid)["watch-sampler"]


def test_a_command_that_is_not_pytorch_runs_as_usual():
    words = [
        "sh",
        "-c",
        'cat; printf "[%s]" "$@"; echo oops >&2; exit 5',
        "sh",
        "--help",
        "--json",
        "-",
        "a b",
        "--",
        "",
    ]
    done = subprocess.run(
        command("watch", "--", *words), input="in", capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (5, "in[--help][--json][-][a b][--][]")
    own, told = done.stderr.splitlines()
    assert own == "oops" and told.startswith("stallmap: no steps were seen. The command ended with status 5")
    assert os.listdir() == []


def test_files_that_are_asked_for_are_written_even_with_no_steps():
    _, result = watched("true")
    assert (result["status"], result["verdict"]["limiter"], result["time_share"]) == (
        "complete",
        "inconclusive",
        None,
    )
    assert summary("report", "w.h5")["verdict"] == result["verdict"]
    assert "no steps were seen" in errors(stallmap("whatif", "w.h5"))[0]


@pytest.mark.parametrize(("word", "status"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_has_the_shells_status(word, status):
    done = stallmap("watch", "--", word)
    assert done.returncode == status and f"cannot run {word}" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["touch", "ran"], "needs -- and then the command"),
        (["--"], "needs -- and then the command"),
        (["--json", "-", "--", "touch", "ran"], "standard output is the job's"),
        (["--every", "5", "--", "touch", "ran"], "--every"),
        (["--ouptut", "x", "--", "touch", "ran"], "did you mean --output"),
    ],
)
def test_bad_usage_is_refused_before_the_job_starts(words, cause):
    done = stallmap("watch", *words)
    assert done.returncode == 2 and cause in errors(done)[0] and os.listdir() == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_death_by_a_signal_passes_through(number):
    assert stallmap("watch", "--", "sh", "-c", f"ulimit -c 0; kill -{number.value} $$").returncode == -number


@pytest.mark.parametrize("ignored", ["", "trap '' HUP PIPE CHLD;"])
def test_the_job_inherits_the_signals_descriptors_and_environment_that_it_would(ignored):
    look = [
        "sh",
        "-c",
        "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; "
        "env | grep -v -e ^PYTHONPATH= -e ^_= | sort",
    ]
    outer = ["bash", "-c", f'{ignored} exec 9</dev/null; exec "$@"', "bash"]
    plain, under = launch([*outer, *look]), launch([*outer, PROGRAM, "watch", "--", *look])
    assert under.returncode == 0 and under.stdout == plain.stdout


def test_a_signal_arrives_once_whoever_it_is_sent_to():
    with start(command("watch", "--", sys.executable, "-c", COUNT_SIGNALS), start_new_session=True) as job:
        job.stdout.readline()
        sampler_of(job)
        for send, number in ((os.kill, signal.SIGUSR1), (os.killpg, signal.SIGINT), (os.kill, signal.SIGUSR1)):
            send(job.pid, number)
            assert job.stdout.readline() == f"{number.value}\n"
        job.terminate()
        done = finish(job)
    assert (done.returncode, done.stdout) == (7, "")


def test_a_job_that_leaves_the_process_group_still_gets_its_signals():
    script = "import os; os.setpgrp()" + COUNT_SIGNALS
    with start(command("watch", "--", sys.executable, "-c", script), start_new_session=True) as job:
        job.stdout.readline()
        sampler_of(job)
        os.killpg(job.pid, signal.SIGTERM)
        assert finish(job, 20).returncode == 7


def test_the_wrapper_stops_only_if_the_job_does():
    script = "import signal, sys, time; signal.signal(signal.SIGTSTP, lambda *_: sys.exit(9)); "
    script += "print(flush=True); time.sleep(60)"
    with start(command("watch", "--", sys.executable, "-c", script)) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGTSTP)
        assert finish(job, 20).returncode == 9
    with start(command("watch", "--", sys.executable, "-c", COUNT_SIGNALS), process_group=0) as job:
        job.stdout.readline()
        sampler_of(job)
        os.killpg(job.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        os.killpg(job.pid, signal.SIGCONT)
        job.terminate()
        assert finish(job, 20).returncode == 7


def test_an_interrupt_during_a_garbage_collection_is_not_lost():
    script = """
import gc, signal, time
from stallmap_recorder import counters
counters.time_collections()
signal.signal(signal.SIGALRM, signal.default_int_handler)
heap = [[number] for number in range(1_000_000)]
counters.collection_seconds()
began = time.monotonic()
try:
    signal.setitimer(signal.ITIMER_REAL, 0.002)
    gc.collect()
    time.sleep(10)
except KeyboardInterrupt:
    print(0.002 < counters.collection_seconds() < time.monotonic() - began)
"""
    assert watched(sys.executable, "-c", script)[0].stdout == "True\n"


def test_the_job_outlives_a_killed_sampler_and_still_gets_signals():
    with start(command("watch", "--", sys.executable, "-c", COUNT_SIGNALS)) as job:
        job.stdout.readline()
        os.kill(sampler_of(job), signal.SIGKILL)
        assert "the job goes on" in job.stderr.readline()
        job.terminate()
        assert finish(job).returncode == 7


def test_a_killed_wrapper_leaves_the_job_its_results_and_nothing_else(tmp_path):
    with start(command("watch", "--output", "w.h5", "--scratch", tmp_path, "--", *MARKED, 0, 0.01)) as job:
        assert job.stdout.readline() == "ready\n"
        sampler_of(job)
        job.kill()
        Path("stop").touch()
        assert finish(job).stdout == "done\n"
    assert summary("report", "w.h5")["judged"]["steps_taken"] > 10
    assert not list(tmp_path.glob("stallmap-watch-*"))


def on_small_disk(options, size, *words):
    if os.geteuid() != 0:
        pytest.skip("the test cluster needs root")
    Path("disk").mkdir()
    return launch(
        [
            "unshare",
            "--mount",
            "sh",
            "-c",
            f'mount -t tmpfs -o size={size},{options} none disk && exec "$@"',
            "sh",
            *words,
        ]
    )


@pytest.mark.parametrize(("options", "cause"), [("ro", "Read-only file system"), ("rw", "No space left")])
def test_a_full_or_read_only_output_costs_only_the_file(options, cause):
    done = on_small_disk(
        options, "8k", *command("watch", "--output", "disk/w.h5", "--every", "100ms", "--", *MARKED, 40, 0.02)
    )
    assert (done.returncode, done.stdout) == (0, "ready\ndone\n")
    assert done.stderr.count(cause) == 1 and re.search("limits this job|This job is healthy", done.stderr)


@pytest.mark.parametrize(
    ("size", "told"), [("8k", "The job runs unwatched"), ("400k", "the recorder has stopped")]
)
def test_a_full_scratch_folder_does_not_stop_the_job(size, told):
    Path("stallmap_marks.py").write_text(stallmap("watch", "--", *PRINT_MARKS).stdout)
    done = on_small_disk(
        "rw", size, "env", "PYTHONPATH=.", *command("watch", "--scratch", "disk", "--", *MARKED, 20)
    )
    assert (done.returncode, done.stdout) == (0, "ready\ndone\n") and done.stderr.count(told) == 1


def test_a_fault_in_the_recorder_is_told_once_and_changes_no_loss():
    script = f"""
import sys
sys.path.insert(0, {str(JOBS)!r})
import styles, torch
from stallmap_recorder import ledger
def losses(break_at):
    torch.manual_seed(0)
    for step, loss in enumerate(styles.forked_workers()):
        if step == break_at:
            ledger._charge = None
        yield loss.item()
assert list(losses(-1)) == list(losses(3))
"""
    done, result = watched(python(), "-c", script)
    assert done.stderr.count("the recorder has stopped, and the job goes on") == 1
    assert "TypeError" in findings(result, "recorder_stopped")[0]["text"]


def test_an_error_from_the_jobs_signal_handler_reaches_the_job():
    script = """
import signal, stallmap_marks as marks
def alarm(*_):
    raise TimeoutError
signal.signal(signal.SIGALRM, alarm)
marks.step(1)
for _ in range(20):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.005)
        while True:
            marks.step(1)
    except TimeoutError:
        pass
"""
    done, _ = watched(sys.executable, "-c", script, timeout=60)
    assert "the recorder has stopped" not in done.stderr


def test_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 'mine'")
    script = "import sitecustomize, sys; print(sitecustomize.MINE, 'stallmap_recorder' in sys.modules)"
    done, _ = watched(sys.executable, "-c", script, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.stdout == "mine True\n"


def test_no_secret_is_stored():
    secrets = {"HF_TOKEN": "sesame", "NCCL_SECRET": "sesame", "AWS_X": "sesame", "NCCL_ALGO": "Ring"}
    watched(*MARKED, 20, 0.001, 0, "--password", "sesame", "sesame.py", env=os.environ | secrets)
    stored = Path("w.h5").read_bytes() + Path("w.json").read_bytes()
    assert b"sesame" not in stored and b"Ring" in stored
    assert json.loads(Path("w.json").read_text())["workload"]["name"].endswith(" marked.py")


def test_an_existing_file_is_kept_and_the_job_still_runs():
    Path("w.h5").write_text("precious")
    done = stallmap("watch", "--output", "w.h5", "--", *MARKED, 20, 0.001)
    assert done.returncode == 0 and Path("w.h5").read_text() == "precious"
    assert "the results go to w-2.h5" in done.stderr and len(table("probes/pipeline/steps", "w-2.h5")) == 20


def test_marks_do_nothing_in_a_job_that_is_not_watched():
    Path("stallmap_marks.py").write_text(stallmap("watch", "--", *PRINT_MARKS).stdout)
    done = launch([*MARKED, 20], env=os.environ | {"PYTHONPATH": "."})
    assert (done.returncode, done.stdout, done.stderr) == (0, "ready\ndone\n", "")
