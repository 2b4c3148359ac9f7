"""Real jobs that hang, and ones that only pause."""

import os
from pathlib import Path

import pytest
from planted_hangs import ALARM, HANGS, PAUSES, Case, Job, said_of
from program import PROGRAM, findings, launch, summary, wait_for
from pytorch import JOBS, python, torchrun, watched


def check(case, interpreter):
    with Job(case, ".", interpreter) as job:
        result = job.answer()
        assert result and said_of(result) == case.truth(), job.said()
        assert job.said().count(ALARM) == 1 and not job.has_ended()
        if case.kind.startswith("in_another"):
            assert "in backward" in result["hang"][0]["other_stack"]
        if function := HANGS[case.kind][2]:
            assert f"in {function}" in result["hang"][0]["stack"] and f"in {function}" in job.said()


def test_a_worker_that_is_blocked_in_storage_is_named():
    check(Case("sample_reading", nodes=2, workers=1), python())


@pytest.mark.long
@pytest.mark.parametrize("kind", HANGS)
def test_each_kind_is_told(kind):
    check(Case(kind), python())


@pytest.mark.long
@pytest.mark.parametrize("version", ["oldest", "newest"])
@pytest.mark.parametrize("layout", ["ddp", "groups", "pipeline"])
def test_other_versions_follow_the_waits_through_groups(version, layout):
    check(Case("asleep", nodes=2, ranks_per_node=2, rank=2, layout=layout), python(version))


@pytest.mark.long
def test_the_flight_recorder_is_not_needed(monkeypatch):
    monkeypatch.setenv("TORCH_FR_BUFFER_SIZE", "0")
    check(Case("asleep"), python())


@pytest.mark.long
@pytest.mark.parametrize("kind", PAUSES)
def test_a_long_pause_is_no_hang(kind):
    with Job(Case(kind, nodes=2, seconds=9), ".", python()) as job:
        wait_for(job.has_ended, 120)
    assert ALARM not in job.said() and [rank.returncode for rank in job.ranks] == [0, 0]


@pytest.mark.long
def test_an_alarm_is_taken_back_when_the_job_goes_on():
    line = [*torchrun(python(), 2), JOBS / "hangs.py", "asleep", "--seconds", 9]
    done, result = watched(*line, options=["--hang-after", "4s"])
    assert done.stderr.count(ALARM) == 1 and "that was no hang" in done.stderr
    assert result["hang"] == [] and not findings(result, "hang")


@pytest.mark.long
@pytest.mark.parametrize("what", ["holding_the_lock", "stopped"])
def test_a_job_is_ended_if_that_is_asked_for(make_cluster, what):
    cluster = make_cluster(3)
    job = [python(), JOBS / "hangs.py", what, "--rank", 2, "--meet", Path("meet").resolve()]
    watch = [PROGRAM, "watch", "--output", "w.h5", "--hang-after", "4s", "--end-on-hang", "--"]
    done = launch(cluster.mpirun(*watch, *job), env=os.environ | {"GLOO_SOCKET_IFNAME": "eth0"})
    assert done.returncode != 0
    assert said_of(summary("report", "w.h5")) == ("stuck", [2], ["node2"])
