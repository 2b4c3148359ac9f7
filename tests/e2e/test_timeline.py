"""`whatif` and `plan` on files that `run` did not write."""

import shutil

import h5py
import pytest
from answers import FOLDER
from program import errors, stallmap, summary


def steps_alone(name):
    """A released run as another command would have recorded it: the steps, and no ladder."""
    shutil.copyfile(FOLDER / name, "steps.h5")
    with h5py.File("steps.h5", "r+") as file:
        file.attrs["command"] = "recorder"
        del file["diagnosis"]
        for probe in set(file["probes"]) - {"pipeline"}:
            del file["probes"][probe]
    return "steps.h5"


@pytest.mark.parametrize("name", ["schema-1-run.h5", "schema-1-run-two-nodes.h5"])
def test_the_steps_alone_give_the_ladders_verdict(name):
    with_ladder = summary("whatif", FOLDER / name)
    without = summary("whatif", steps_alone(name))
    for key in ("limiter", "hosts"):
        assert without["verdict"][key] == with_ladder["verdict"][key]
    assert without["samples_per_s"]["fetch"] is None
    for own, other in zip(without["what_if"], with_ladder["what_if"], strict=True):
        assert own["low"] <= other["high"]
        assert other["low"] <= own["high"]


def test_time_that_no_column_explains_gives_no_verdict():
    # In half of its steps, a rank with a sound GPU came last, for no recorded reason.
    done = stallmap("whatif", steps_alone("schema-1-run-slow-gpu.h5"))
    assert done.returncode == 2
    assert "no recorded cause" in errors(done)[0]


def test_a_plan_from_the_steps_alone():
    result = summary("plan", steps_alone("schema-1-run.h5"), "--samples", "1M")
    rate = summary("report", FOLDER / "schema-1-run.h5")["samples_per_s"]["end_to_end"]
    wall = next(row for row in result["plan"] if row["quantity"] == "wall_seconds")
    assert wall["value"] == pytest.approx(1e6 / rate)
    assert "the fault of node1" in result["next_step"]


def test_a_file_with_no_steps_is_refused():
    done = stallmap("whatif", FOLDER / "schema-1-io.h5")
    assert done.returncode == 2
    assert "needs a timeline of training steps" in errors(done)[0]
