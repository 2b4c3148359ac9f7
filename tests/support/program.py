"""Starts the built program, alone or on several ranks."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STALLMAP_BUILD", ROOT / "build")).resolve()
PROGRAM = str(BUILD / "stallmap")
_CACHE = (BUILD / "CMakeCache.txt").read_text() if (BUILD / "CMakeCache.txt").exists() else ""
SANITIZED = bool(re.search(r"^STALLMAP_SANITIZE:STRING=.", _CACHE, re.MULTILINE))
HAS_PMIX = "PMIX_INCLUDE_DIR-NOTFOUND" not in _CACHE
# Where MPICH is installed, if the build has a part for it beside Open MPI's.
MPICH = next(map(Path, re.findall(r"^MPICH_LIBRARY:FILEPATH=(/.*)/lib.*/", _CACHE, re.MULTILINE)), None)
MPIEXEC = MPICH and next(MPICH.glob("bin/mpiexec.hydra"), None)
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]

# A light job, so that any machine takes many steps in a few seconds.
LIGHT = ["--device", "emulated", "--batch-size", "2", "--step-time", "20ms", "--gradient-size", "64K"]

# Notes each rank's exit status, and hides it from mpirun, which would kill the others.
NOTE_STATUS = ["sh", "-c", '"$@"; echo "rank-status $?" >&2', "sh"]


def command(*words, ranks=None):
    return [*([*MPIRUN, "-np", str(ranks)] if ranks else []), PROGRAM, *map(str, words)]


def launch(words, timeout=120, **options):
    """Like subprocess.run, but a job that hangs gets SIGTERM, so that mpirun ends its ranks."""
    with start(words, **options) as job:
        return finish(job, timeout)


def start(words, **options):
    return subprocess.Popen(
        list(map(str, words)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(job, timeout=120):
    try:
        out, err = job.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        job.terminate()
        out, err = job.communicate()
        raise AssertionError(f"{job.args} hung:\n{out}\n{err}") from None
    return subprocess.CompletedProcess(job.args, job.returncode, out, err)


def stallmap(*words, ranks=None, **options):
    return launch(command(*words, ranks=ranks), **options)


def summary(*words, status=0, **options):
    done = stallmap(*words, "--json", "-", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def on_each_rank(*rank_words):
    """The mpirun line that gives each rank its own arguments, for rank_statuses()."""
    line = list(MPIRUN)
    for words in rank_words:
        line += ["-np", "1", *NOTE_STATUS, *command(*words), ":"]
    return line[:-1]


def rank_statuses(done):
    return [int(line.split()[1]) for line in done.stderr.splitlines() if line.startswith("rank-status ")]


def errors(done):
    return [line for line in done.stderr.splitlines() if line.startswith("stallmap: error: ")]


def findings(result, kind):
    return [finding for finding in result["findings"] if finding["kind"] == kind]


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def rank_pid(mpirun, rank):
    """The process of one rank of a job on this node."""
    children = [
        pid for path in Path(f"/proc/{mpirun.pid}/task").glob("*/children") for pid in path.read_text().split()
    ]
    mark = f"OMPI_COMM_WORLD_RANK={rank}\0".encode()
    (found,) = (pid for pid in children if mark in Path(f"/proc/{pid}/environ").read_bytes())
    return int(found)
