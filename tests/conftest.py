"""Fixtures for the tests that drive the built program."""

import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from cluster.machines import Machines
from cluster.nodes import Cluster
from cluster.sandbox import Unavailable
from photos import write_photos
from recordings import record

# Started last, one of these would keep the others waiting.
LONGEST_FILES = ["test_page", "test_slurm_jobs", "test_mishaps", "test_slurm_launch"]


def pytest_collection_modifyitems(items):
    if "PYTEST_XDIST_WORKER" in os.environ:
        items.sort(key=lambda item: item.path.stem not in LONGEST_FILES)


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


@pytest.fixture
def make_machines():
    with ExitStack() as stack:
        yield lambda *nodes, **options: stack.enter_context(Machines(*nodes, **options))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)


@pytest.fixture(autouse=True)
def prompt_mpirun(monkeypatch):
    # After a status other than 0, mpirun would wait two seconds for ranks that have already ended.
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")


@pytest.fixture(scope="session", autouse=True)
def own_mpi_folder():
    """A job that ends removes Open MPI's folder, and one that is starting in another worker then fails."""
    with tempfile.TemporaryDirectory(
        prefix="mpi-", dir="/tmp"
    ) as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o1777)
        patch.setenv("OMPI_MCA_orte_tmpdir_base", folder)
        yield


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The results file of a job in recordings.py, by its name. tests/run has its stages share them."""
    return partial(record, Path(os.environ.get("STALLMAP_RECORDINGS") or tmp_path_factory.mktemp("recorded")))
