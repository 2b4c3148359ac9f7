"""Fixtures for the tests that drive the built program."""

from contextlib import ExitStack
from functools import partial

import pytest
from cluster.nodes import Cluster
from cluster.sandbox import Unavailable
from photos import write_photos
from recordings import record


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """What the test cluster cannot have here is a skip, with the reason."""
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))


@pytest.fixture
def make_cluster():
    with ExitStack() as stack:
        yield lambda *nodes, **options: stack.enter_context(Cluster(*nodes, **options))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)


@pytest.fixture(autouse=True)
def prompt_mpirun(monkeypatch):
    # After a status other than 0, mpirun would wait two seconds for ranks that have already ended.
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The results file of a job in recordings.py, by its name."""
    return partial(record, tmp_path_factory.mktemp("recorded"))
