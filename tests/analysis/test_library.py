"""The Python package, on files that the program has just written."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pandas as pd
import pytest
from hostile import add_unknown_probe
from program import ROOT, errors, launch, summary
from program import stallmap as program
from results_file import tables

stallmap = pytest.importorskip("stallmap")


def example(name, path):
    done = launch([sys.executable, ROOT / "analysis/examples" / name, path])
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split() for line in done.stdout.splitlines()]


def test_a_file_has_what_the_program_reports(recorded):
    run, reported = stallmap.load(recorded("run")), summary("report", recorded("run"))
    assert (run.command, run.status, run.device) == ("run", "complete", "emulated")
    assert run.metadata["tool_version"] == stallmap.__version__
    assert run.verdict == reported["verdict"]["text"]
    assert list(run.findings.kind) == [finding["kind"] for finding in reported["findings"]]
    assert run.settings["batch_size"] == 2
    assert run["rates"].set_index("stage").samples_per_s.to_dict() == reported["samples_per_s"]
    assert set(run.tables) == set(tables(recorded("run")))
    assert run["pipeline/steps"].attrs["units"]["step_seconds"] == "s"
    assert list(run["pipeline/steps"])[:3] == ["rank", "step", "step_seconds"]
    with pytest.raises(KeyError, match="could be any of"):
        run["steps"]


def test_findings_of_a_released_file_have_the_newer_columns():
    findings = stallmap.load(ROOT / "tests/released/schema-1-links.h5").findings
    assert "slow_link" in list(findings.kind)
    assert set(findings.scope) == {""}


def test_an_unknown_probe_loads(copy_of):
    add_unknown_probe(copy_of("run"))
    run = stallmap.load("run.h5")
    assert run.probes["laser"]["colours"] == 3
    beams = run["beams"]
    assert list(beams) == ["host", "watts", "hits"]
    assert (list(beams.host), beams.attrs["units"]["watts"], beams.hits.mean()) == (["a", "é"], "W", 4)
    assert list(stallmap.load_runs(".", "laser/beams").watts) == [1.5, 2.5]


def test_a_folder_is_one_tidy_frame(copy_of):
    for name in ("run", "io", "collective"):
        copy_of(name)
    with h5py.File(copy_of("run", "killed.h5"), "r+") as file:
        del file["diagnosis"]
        file.attrs["status"] = "running"
    Path("cut.h5").write_bytes(Path("io.h5").read_bytes()[:5000])
    with pytest.warns(UserWarning, match="left out: cut.h5 is cut off"):
        frame = stallmap.load(".")
    assert frame.started.is_monotonic_increasing
    (achieved,) = frame.query("stage == 'end_to_end'").itertuples()
    assert achieved.value == summary("report", "run.h5")["samples_per_s"]["end_to_end"]
    assert (achieved.file, achieved.units, achieved.run_ranks) == ("run.h5", "samples/s", 2)
    (read,) = frame.query("table == 'read' and metric == 'bytes_per_s'").value
    assert read == summary("report", "io.h5")["read"]["bytes_per_s"]
    assert set(frame[frame.metric == "busbw_bytes_per_s"].bytes.dropna()) == {8, 64, 512, 4096, 32768}
    assert [pd.isna(value) for value in frame[frame.run_status == "running"].value] == [True]


def spoil(kind, path):
    if kind in ("foreign", "newer"):
        with h5py.File(path, "r+") as file:
            file.attrs.update({"format": "other"} if kind == "foreign" else {"schema_version": 2})
    elif kind == "ragged":
        with h5py.File(path, "r+") as file:
            file["ranks/extra"] = [1, 2, 3]
    elif kind == "missing":
        path.unlink()
    else:
        whole = path.read_bytes()
        path.write_bytes(
            {"empty": b"", "text": b"a,b\n", "cut": whole[:-1], "stub": whole[:20], "tip": whole[:6]}[kind]
        )


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("missing", "No such file"),
        ("empty", "is empty"),
        ("text", "is not an HDF5 file"),
        ("cut", "is cut off"),
        ("stub", "is cut off"),
        ("tip", "is cut off"),
        ("foreign", "not one that stallmap wrote"),
        ("newer", "has schema version 2"),
        ("ragged", "is damaged"),
    ],
)
def test_a_bad_file_gets_one_sentence_from_both(copy_of, kind, cause):
    spoil(kind, Path(copy_of("run")))
    with pytest.raises(stallmap.ResultsError, match=cause) as caught:
        stallmap.load("run.h5")
    assert "\n" not in str(caught.value)
    for words in (["report"], ["plan", "--samples", "1M"]):
        done = program(*words, "run.h5")
        assert (done.returncode, done.stderr.splitlines()) == (2, errors(done)[:1])
        assert cause in done.stderr


def test_scaling_example(copy_of):
    for name in ("two_nodes", "slow_disk"):
        copy_of(name)
    _, two, three = example("scaling.py", ".")
    assert (two[1], two[3], three[1]) == ("2", "1.00", "3")
    assert float(three[3]) < 0.8


def test_slowest_nodes_example(recorded):
    assert example("slowest_nodes.py", recorded("slow_disk"))[1][0] == "node1"


def test_fleet_trend_example(copy_of):
    copy_of("slow_link", "one.h5")
    copy_of("slow_link", "two.h5")
    assert [row[-1] for row in example("fleet_trend.py", ".")[1:]] == ["node2", "node2"]


@pytest.mark.long
def test_it_installs_from_a_git_url_and_draws_from_there(recorded):
    shutil.copytree(ROOT / "analysis", "repository/analysis", ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the package"]):
        subprocess.run([*git, *words], check=True)
    url = f"git+{Path('repository').resolve().as_uri()}#subdirectory=analysis"
    done = launch([sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", url])
    assert done.returncode == 0, done.stderr
    assert Path("site/stallmap/py.typed").exists()
    done = launch(
        [sys.executable, "-m", "stallmap", "html", recorded("io"), "--output", "page.html"], cwd="site"
    )
    assert done.returncode == 0, done.stderr
    assert "Storage latency" in Path("site/page.html").read_text()
