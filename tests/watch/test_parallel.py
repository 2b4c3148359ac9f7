"""Real pipelines, tensor groups and experts, watched and traced."""

from pathlib import Path

import pytest
from program import launch, summary
from pytorch import JOBS, python, torchrun, watched

PIPELINE = ["--stages", 2, "--micro-batches", 12, "--step", 0.3, "--batch", 12]
CASES = {
    "slow stage": ([*PIPELINE, "--slow", "1.8@3"], ("gpu", None, [3])),
    "slow loader": ([*PIPELINE, "--sleep", "0.2@2"], ("loader", None, [2])),
    "long stage": ([*PIPELINE, "--long-stage", "1.5@1"], ("imbalance", "stage", [])),
    "bubble": (["--stages", 4, "--micro-batches", 4], ("imbalance", "bubble", [])),
    "slow in a tensor group": (["--tensor", 2, "--slow", "1.8@2"], ("gpu", None, [2])),
    "hot expert": (["--experts", "--hot-expert", 2], ("imbalance", "batches", [0])),
}


def said(result):
    return tuple(result["verdict"][key] for key in ("limiter", "property", "ranks"))


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_a_slow_host_is_told_from_uneven_work(name):
    words, expected = CASES[name]
    _, result = watched(*torchrun(python(), 4), JOBS / "parallel.py", *words)
    assert said(result) == expected
    planned = summary("run", "--from", "w.h5", "--dry-run", "--device", "emulated", ranks=4)["workload"]
    assert planned["collectives"]
    if name == "bubble":
        assert planned["bubble_ratio"] == pytest.approx(3 / 4, rel=0.3)


@pytest.mark.long
def test_the_profilers_own_traces_name_the_slow_rank():
    words = ["--tensor", 2, "--slow", "2@1", "--steps", 8, "--trace", "traces"]
    done = launch([*torchrun(python(), 2), JOBS / "parallel.py", *words])
    assert done.returncode == 0 and len(list(Path("traces").iterdir())) == 2
    result = summary("import", "trace", "traces", "--batch-size", 8)
    assert said(result) == ("gpu", None, [1])
