"""Files that earlier releases wrote open whole, and get the answers that they got then."""

import pandas as pd
import pytest
from answers import FOLDER, answer, differences, recorded_answers
from program import stallmap, summary
from results_file import attributes, tables

FILES = sorted(FOLDER.glob("*.h5"))
ANSWERS = recorded_answers()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_measured_value_comes_through(path):
    assert stallmap("report", path, "--output", "again.h5").returncode == 0
    again = tables("again.h5")
    for name, table in tables(path).items():
        if not name.startswith("diagnosis/"):
            pd.testing.assert_frame_equal(again[name][table.columns], table)
    assert attributes(path, "settings").items() <= attributes("again.h5", "settings").items()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_package_loads_it(path):
    package = pytest.importorskip("stallmap")
    assert set(package.load(path).tables) == {
        name for name, table in tables(path).items() if len(table.columns)
    }


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_page_finds_the_headline_figures_that_the_program_lists(path):
    package = pytest.importorskip("stallmap")
    migration = pytest.importorskip("stallmap.page.migration")
    assert stallmap("report", path, "--output", "again.h5").returncode == 0
    migrated = migration.headlines(package.load(path))
    listed = package.load("again.h5")["headlines"]
    assert len(migrated) > 0 or "dataset" in path.name
    keys = ["subject", "name", "bytes", "units"]
    assert migrated.set_index(keys)["value"].to_dict() == pytest.approx(
        listed.set_index(keys)["value"].to_dict()
    )


def test_the_planted_faults_are_still_named():
    verdict = summary("report", FOLDER / "schema-1-run.h5")["verdict"]
    assert (verdict["limiter"], verdict["hosts"]) == ("storage", ["node1"])
    found = summary("report", FOLDER / "schema-1-validate.h5")["findings"]
    assert [(f["kind"], f["hosts"]) for f in found if f["severity"] == "fail"] == [("slow_link", ["node2"])]


@pytest.mark.parametrize("line", ANSWERS)
def test_the_answer_is_as_recorded(line):
    assert differences(ANSWERS[line], answer(line)) == []


def test_every_file_has_a_recorded_answer():
    assert {f"report {path.name}" for path in FILES} <= set(ANSWERS)


def test_a_changed_answer_is_noticed_and_an_added_key_is_not():
    line = "report schema-1-run.h5"
    found = answer(line)
    found["added"] = found["findings"][0]["added"] = 1
    found["findings"].reverse()
    assert differences(ANSWERS[line], found) == []
    found["samples_per_s"]["fetch"] *= 1.001
    found["verdict"]["hosts"] = ["node2"]
    found["findings"][0]["severity"] = "fail"
    del found["time_share"]["cpu"]
    assert sorted(text.split()[0] for text in differences(ANSWERS[line], found)) == [
        *(".findings", ".findings", ".samples_per_s.fetch", ".time_share.cpu", ".verdict.hosts[0]"),
    ]
