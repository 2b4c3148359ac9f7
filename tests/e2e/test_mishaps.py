"""Some cases of tests/bench/mishap_matrix.py, and jobs that meet in one folder."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest
from mishaps import Mishap
from program import HAS_PMIX, LIGHT, PROGRAM, command, errors, finish, stallmap, start, summary, wait_for
from results_file import probe_status

LONG_AND_SHORT = {
    "io": (["io", "-b4m", "-t64k", "-o", "data/test"], ".test.stallmap"),
    "meta": (["meta", "-n200", "-d", "data"], "test-dir.*/*/*"),
}


@pytest.mark.parametrize(
    "case",
    [
        ("run", "cut", 0),
        ("collective", "full_disk", 0),
        ("io", "usr1", 1),
        pytest.param(
            ("prep", "freeze", 1), marks=pytest.mark.skipif(not HAS_PMIX, reason="the build had no pmix.h")
        ),
    ],
    ids=str,
)
def test_the_job_ends_as_promised(case, photos):
    outcome = Mishap(*case, photos, grace=30, per_node=2).play(again=False)
    assert not outcome.broken, outcome


def test_two_jobs_share_a_data_folder_and_an_output_folder(photos):
    jobs = [start(command("run", *LIGHT, "--data", photos, "--time=5s")) for _ in range(2)]
    assert [finish(job).returncode for job in jobs] == [0, 0]
    assert [summary("report", path)["status"] for path in Path().iterdir()] == ["complete"] * 2


@pytest.mark.parametrize("name", LONG_AND_SHORT)
def test_a_live_jobs_data_is_kept_and_a_killed_jobs_is_not_in_the_way(name):
    words, trace = LONG_AND_SHORT[name]
    Path("data").mkdir()
    slow = ["-d30", "-w", "-r"] if name == "io" else ["-n10000000", "-F"]
    with start(command(*words, *slow)) as job:
        try:
            wait_for(lambda: any(Path("data").glob(trace)))
            refused = stallmap(*words, "--force")
        finally:
            job.kill()
    assert refused.returncode == 2
    assert "another job" in errors(refused)[0]
    done = stallmap(*words)
    assert done.returncode == 0, done.stderr
    shutil.rmtree("data")


def test_a_users_file_in_place_of_a_killed_jobs_is_kept():
    with start(command("io", "-w", "-r", "-d30", "-o", "test")) as job:
        wait_for(Path(".test.stallmap").exists)
        job.kill()
    image = bytes(32768) + b"an image"
    Path("test").write_bytes(image)
    assert stallmap("io", "-w", "-o", "test").returncode == 2
    assert Path("test").read_bytes() == image


@pytest.mark.long
def test_losing_only_udp_ends_no_job(make_cluster, photos):
    cluster = make_cluster(2)
    words = ["prep", "--data", photos, "--time=10s", "--timeout=3s", "--output=r.h5"]
    with start(cluster.mpirun(PROGRAM, *words)) as job:
        wait_for(lambda: probe_status("r.h5", "prep_sweep"))
        time.sleep(0.5)
        subprocess.run(cluster.on_node(1, "ip", "rule", "add", "ipproto", "udp", "blackhole"), check=True)
        done = finish(job)
    assert done.returncode == 0, done.stderr
