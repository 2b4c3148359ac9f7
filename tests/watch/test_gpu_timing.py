"""A wait counts only if the device waited. The GPU here is a stand-in whose host runs ahead."""

import json
import os
import sys

import pytest
from gpus import WITH_GPUS, needs_stand_in
from program import PROGRAM, findings, launch, summary
from pytorch import JOBS, python, table, watched

sys.path.append(str(JOBS))
from gpu_job import CASES, STEPS, problems

QUICK = ("hidden_loader", "exposed_loader")


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=pytest.mark.alone if case in QUICK else pytest.mark.long) for case in CASES],
)
def test_a_known_stall(case):
    done, result = watched(python(), JOBS / "gpu_job.py", case, "--stand-in")
    assert problems(case, result) is None
    assert len(table("probes/pipeline/steps")) == STEPS
    # Seven for each step in flight, used again and again.
    assert 0 < json.loads(done.stdout)["events"] < 3 * STEPS


def test_the_check_of_a_summary_can_fail():
    healthy = {"findings": [], "device": "cuda", "verdict": {"limiter": "gpu"}, "time_share": {"busy": 0.99}}
    assert [case for case in CASES if problems(case, healthy) is None] == [
        "hidden_loader",
        "hidden_logging",
        "hidden_midway_logging",
        "graph_capture",
    ]


@pytest.mark.long
@needs_stand_in("nvidia-ml")
def test_the_gpus_telemetry_is_read_and_its_faults_are_told():
    line = [
        WITH_GPUS,
        1,
        PROGRAM,
        "watch",
        "--output",
        "w.h5",
        "--",
        python(),
        JOBS / "gpu_job.py",
        "hidden_logging",
        "--stand-in",
    ]
    assert launch(line, env=os.environ | {"STALLMAP_SIM_FAULTS": "throttle=0.5"}).returncode == 0
    telemetry = table("probes/pipeline/telemetry")
    assert telemetry["samples"][0] > 0 and telemetry["power_limit_w"][0] > 0
    assert findings(summary("report", "w.h5"), "gpu_throttled")
