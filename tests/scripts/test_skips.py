"""`tests/skips.py`, with the skips that CI expects."""

import sys
from pathlib import Path

import pytest
from program import ROOT, launch

NO_CLUSTER = """
from cluster.sandbox import Unavailable
def test_it():
    raise Unavailable("the test cluster needs root")
"""


def listed(*expected):
    return launch([sys.executable, ROOT / "tests/skips.py", ".", *expected])


@pytest.mark.parametrize(
    ("source", "reason"),
    [(NO_CLUSTER, "needs root"), ("import pytest; pytest.importorskip('absent')", "could not import 'absent'")],
    ids=["cluster", "module"],
)
def test_a_skip_of_pytests_fails_ci_alone(source, reason):
    Path("test_it.py").write_text(source)
    Path("conftest.py").write_text((ROOT / "tests/conftest.py").read_text())
    words = ["-c", ROOT / "tests/pytest.ini", "--basetemp=temp", "--junitxml=report.xml"]
    assert "1 skipped" in launch([sys.executable, "-m", "pytest", *words, "test_it.py"]).stdout
    for done, status in ((listed(), 0), (listed(ROOT / ".ci/expected-skips"), 1)):
        assert (done.returncode, reason in done.stdout) == (status, True)


@pytest.mark.parametrize(("reason", "status"), [("this CPU has no protection keys", 0), ("no wish to", 1)])
def test_a_skip_of_googletests_must_be_expected(reason, status):
    Path("ctest.log").write_text(f"/src/tests/a_test.cpp:14: Skipped\n{reason}\n[  SKIPPED ] 1 test.\n")
    done = listed(ROOT / ".ci/expected-skips")
    assert (done.returncode, f"a_test.cpp:14: {reason}" in done.stdout) == (status, True)
