"""`plan` on real files. tests/src/plan has its arithmetic."""

import pytest
from gpus import needs_stand_in, summary_on_gpus
from program import errors, stallmap, summary
from results_file import tables


def figures(result, case="today"):
    return {row["quantity"]: row for row in result["plan"] if row["case"] == case}


def test_a_folder_is_a_sweep(copy_of):
    for name in ("two_nodes", "slow_disk"):
        copy_of(name)
    done = stallmap("plan", ".", "--samples", "1M")
    assert "differ in data" in errors(done)[0]
    rate = summary("report", copy_of("two_nodes", "again.h5"))["samples_per_s"]["end_to_end"]
    words = [
        "plan",
        "two_nodes.h5",
        "again.h5",
        "--samples",
        "1.5M",
        "--epochs",
        "2",
        "--price",
        "3",
        "--margin",
        "10%",
    ]
    today = figures(summary(*words))
    assert today["cost"]["value"] == pytest.approx(3.3e6 / rate / 3600 * 2 * 3)
    assert today["cost"]["low"] < today["cost"]["value"] < today["cost"]["high"]
    assert today["gpu_energy_j"]["value"] is None
    assert "EXTRAPOLATED" not in stallmap(*words).stdout
    assert "EXTRAPOLATED" in stallmap(*words, "--nodes", "64").stdout.splitlines()[0]


@needs_stand_in("nvidia-ml")
def test_power_and_memory_come_from_the_gpus(photos):
    words = [
        "--data",
        photos,
        "--batch-size",
        "1",
        "--step-time",
        "30ms",
        "--gradient-size",
        "64K",
        "--time",
        "12s",
    ]
    summary_on_gpus("run", *words, "--output", "r.h5", gpus=1, ranks=1)
    result = summary("plan", "r.h5", "--samples", "1M", "--job-gpu-memory", "1T")
    peak = tables("r.h5")["probes/pipeline/telemetry"].peak_power_w[0]
    assert figures(result)["gpu_peak_power_w"]["value"] == peak > 0
    assert result["checks"][-1]["result"] == "no"
    assert result["device"] == "simulated"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs --samples"),
        (["--samples", "1M", "--budget", "5"], "--budget needs --price"),
        (["--samples", "1M", "--power-cap", "400"], "give a unit"),
        (["--samples", "1M", "--margin", "20"], "is ambiguous"),
        (["--samples", "-3"], "not a number above 0"),
        (["--samples", "1M"], "needs a timeline of training steps"),
    ],
)
def test_what_cannot_be_planned_is_refused(recorded, words, cause):
    done = stallmap("plan", recorded("io"), *words)
    assert done.returncode == 2
    assert cause in errors(done)[0]
