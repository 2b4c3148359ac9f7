"""The pages in docs/reference say what the code does."""

import re
import runpy
import shutil

import h5py
import pytest
from answers import FOLDER
from given_kinds import given_kinds, kinds_in
from made_traces import TraceWriter
from program import PROGRAM, ROOT, stallmap, summary
from pytorch import MARKED, watched
from recordings import JOBS, TIMED
from results_file import attributes, undocumented

GENERATOR = runpy.run_path(str(ROOT / "docs/reference/generate.py"))


@pytest.fixture(scope="module")
def commands():
    return {command.name: command for command in GENERATOR["read_commands"](PROGRAM)}


def test_the_pages_are_up_to_date():
    stale = [path.name for path, text in GENERATOR["pages"](PROGRAM).items() if path.read_text() != text]
    assert not stale, "run python3 docs/reference/generate.py"


def test_the_listed_kinds_are_those_that_the_code_gives(commands):
    listed = {kind[0] for command in commands.values() for kind in command.kinds}
    given = given_kinds()
    # Attribution completes it with the name of a resource.
    del given["slow_"]
    assert {kind: files for kind, files in given.items() if kind not in listed} == {}
    assert listed - set(given) == set()


@pytest.mark.parametrize(
    ("source", "kinds"),
    [
        ('findings.push_back({.kind = "one", .text = "no"});', {"one"}),
        ('Finding{.kind = name == "no" ? "one" : "two", .text = f("no")};', {"one", "two"}),
        ('void add(bool holds, const char* kind, Finding&); add(f(1, "no"), "one", "no");', {"one"}),
        ('const auto warn = [&](const char* kind) { findings; }; warn("one"); other("no");', {"one"}),
        ('throw base::GpuFault({"one", "no"}, "no");', {"one"}),
        ('return refusal("one", "no"); // .kind = "no"', {"one"}),
        ('if (finding.kind == "no") findings.clear();', set()),
    ],
)
def test_each_way_to_give_a_kind_is_noticed(source, kinds):
    assert kinds_in(source) == kinds


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.h5")), ids=lambda path: path.name)
def test_the_reference_has_all_that_a_results_file_holds(commands, path):
    result = summary("report", path, "--output", "again.h5")
    assert not undocumented("again.h5")
    listed = {
        (kind, word)
        for kind, words, *_ in commands[result["command"]].kinds
        for word in re.findall(r"\w+", words)
    }
    assert {(finding["kind"], finding["severity"]) for finding in result["findings"]} <= listed

    page = (ROOT / "docs/reference/thresholds.md").read_text()
    for name, value in attributes("again.h5", "diagnosis/thresholds").items():
        shown = re.findall(rf"^\| `{name}` \| (\S+)", page, re.MULTILINE)
        assert shown, name
        if not re.fullmatch(r"\w+_loss|link_fail|link_warn|slow_(path|uplink|rail)", name):
            assert pytest.approx(value, rel=1e-3) in [float(text.replace(",", "")) for text in shown], name


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.alone] * (name in TIMED)) for name in JOBS]
)
def test_the_reference_has_every_column_of_a_job(recorded, name):
    assert not undocumented(recorded(name))


def test_the_reference_has_every_column_of_a_watched_and_of_a_traced_job():
    watched(*MARKED, 20, 0.01, 0.01)
    assert not undocumented("w.h5")
    trace = TraceWriter()
    for step in range(6):
        trace.step(step, 0.1 * step, 0.1)
        trace.kernel("gemm", 0.1 * step + 0.001, 0.09)
    summary("import", "trace", trace.save("t.json"), "--output", "t.h5")
    assert not undocumented("t.h5")


def test_a_new_column_and_a_misplaced_table_are_noticed():
    with h5py.File(shutil.copy(FOLDER / "schema-1-meta.h5", "r.h5"), "r+") as file:
        file.copy("nodes/host", "nodes/added")
        file.copy("nodes/host", "probes/hang/ranks/host")
    assert undocumented("r.h5") == {"nodes/added", "probes/hang/ranks/host"}


def test_the_help_is_in_sentences_and_fits_a_terminal(commands):
    lines = stallmap("--help").stdout.splitlines()
    for name, command in commands.items():
        lines += stallmap(name, "--help").stdout.splitlines()
        assert [o for group in command.groups.values() for o in group if not re.search(r" .+\.$", o[3])] == []
    # The shell's completion needs the collectives on one line.
    assert [line for line in lines if len(line) > 100 and not line.startswith("OP is one of ")] == []
