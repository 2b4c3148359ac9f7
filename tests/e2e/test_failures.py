"""A job that goes wrong ends on every rank, and leaves a file that says how."""

import os
import shutil
import signal

import pytest
from program import (
    LIGHT,
    command,
    errors,
    finish,
    on_each_rank,
    rank_pid,
    rank_statuses,
    start,
    summary,
    wait_for,
)
from results_file import attributes, probe_status, tables

RUN = ["run", *LIGHT, "--time", "30s", "--output", "r.h5"]


def wait_for_probe(name):
    wait_for(lambda: probe_status("r.h5", name) not in (None, "not_tested"))


@pytest.mark.parametrize("broken", [0, 1])
def test_read_error_on_one_rank_ends_all_with_status_3(photos, broken):
    shutil.copytree(photos, "copy")
    ranks = [
        ["run", *LIGHT, "--time", "8s", "--output", "r.h5", "--data", "copy" if rank == broken else photos]
        for rank in range(2)
    ]
    with start(on_each_rank(*ranks)) as job:
        wait_for_probe("gpu")
        shutil.rmtree("copy")
        done = finish(job)
    assert rank_statuses(done) == [3, 3]
    assert len(errors(done)) == 1
    assert f"(rank {broken}): cannot read copy/" in errors(done)[0]
    assert attributes("r.h5")["status"] == "failed"
    assert "failed" in (probe_status("r.h5", "fetch"), probe_status("r.h5", "pipeline"))
    assert len(tables("r.h5")["probes/prep/ranks"]) == 2
    result = summary("report", "r.h5")
    assert result["verdict"]["limiter"] == "inconclusive"
    assert result["samples_per_s"]["end_to_end"] is None


def test_signal_saves_the_results_and_removes_the_scratch_data(tmp_path):
    with start(command(*RUN), env=os.environ | {"TMPDIR": str(tmp_path)}) as job:
        wait_for_probe("prep")
        assert list(tmp_path.glob("stallmap-*"))
        job.terminate()
        assert finish(job).returncode == 4
    assert attributes("r.h5")["status"] == "interrupted"
    assert probe_status("r.h5", "gpu") == "passed"
    assert not list(tmp_path.glob("stallmap-*"))


def test_killed_job_leaves_a_file_that_says_where(photos):
    with start(command(*RUN, "--data", photos)) as job:
        wait_for_probe("prep")
        job.kill()
    assert summary("report", "r.h5")["status"] == "running"
    assert "running" in [probe_status("r.h5", name) for name in ("prep", "fetch")]


def test_frozen_rank_is_named_and_the_job_ends(photos):
    with start(command(*RUN, "--data", photos, "--timeout", "3s", ranks=2)) as job:
        wait_for_probe("gpu")
        os.kill(rank_pid(job, 1), signal.SIGSTOP)
        done = finish(job, timeout=60)
    assert done.returncode == 3
    assert "(rank 1): stopped answering" in errors(done)[0]
    assert attributes("r.h5")["status"] == "failed"
