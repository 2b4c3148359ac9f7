"""Real DDP jobs on several nodes, under each launcher."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from cluster import faults
from cluster.fabric import address
from cluster.slurm import Slurm
from cluster.storage import Storage
from program import BUILD, PROGRAM, findings, finish, launch, start, summary, wait_for
from pytorch import MARKED, TRAIN, python, table, use_own_links, watched


@pytest.fixture
def nodes(make_cluster):
    def make(count):
        cluster = make_cluster(count)
        use_own_links(cluster)
        return cluster

    return make


def train(data, *more):
    return [python(), TRAIN, "--data", data, "--meet", Path("meet").resolve(), "--result", "rate", *more]


def named(result):
    return {host for entry in (result["verdict"], *result["findings"]) for host in entry["hosts"]}


@pytest.mark.alone
def test_slow_opens_on_one_node_are_named_under_mpirun(nodes, photos):
    cluster = nodes(3)
    storage = Storage(cluster, photos)
    faults.plant(cluster, storage, "metadata=0.1@1")
    done = launch(cluster.mpirun(PROGRAM, "watch", "--", *train(storage.path, "--steps", 24)))
    assert done.returncode == 0 and done.stderr.count("limits this job") == 1
    (file,) = Path().glob("stallmap-watch-*")
    result = summary("report", file)
    verdict = result["verdict"]
    assert (verdict["limiter"], verdict["ranks"], verdict["property"], named(result)) == (
        "storage",
        [1],
        "metadata",
        {"node1"},
    )
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(
        json.loads(Path("rate").read_text())["samples_per_s"], rel=0.2
    )
    assert {"num_workers", "--exclude"} <= {remedy["setting"] for remedy in result["remedies"]}
    assert result["workload"]["data"] == str(storage.path)
    sizes = [path.stat().st_size for path in photos.rglob("*.jpg")]
    assert result["workload"]["sample_bytes"] == pytest.approx(sum(sizes) / len(sizes), rel=0.2)


@pytest.mark.long
@pytest.mark.parametrize(
    ("count", "slow", "hosts"),
    [(3, "link=80@2", {"node2"}), (4, "link=80@2", {"node2"}), (4, "link=80", set())],
)
def test_a_slow_link_is_named_from_the_jobs_own_traffic(nodes, photos, count, slow, hosts):
    cluster = nodes(count)
    for fault in ("link=800", slow):
        faults.plant(cluster, None, fault)
    launch(
        cluster.mpirun(
            PROGRAM, "watch", "--output", "w.h5", "--", *train(photos, "--steps", 30, "--gradient", 1 << 20)
        )
    )
    result = summary("report", "w.h5")
    assert (result["verdict"]["limiter"], named(result)) == ("network", hosts)


@pytest.mark.long
def test_gradients_that_trickle_from_a_slow_rank_make_no_link_look_slow(nodes, photos):
    cluster = nodes(4)
    faults.plant(cluster, None, "link=150")
    words = train(photos, "--steps", 30, "--step", 0.1, "--gradient", 1 << 20, "--buckets", "--slow", "2@1")
    launch(cluster.mpirun(PROGRAM, "watch", "--output", "w.h5", "--", *words))
    result = summary("report", "w.h5")
    assert (result["verdict"]["limiter"], named(result)) == ("gpu", {"node1"})


@pytest.mark.long
def test_a_change_is_dated(nodes, photos):
    words = train(photos, "--steps", 90, "--step", 0.05, "--slow", "2@1", "--from-step", 50)
    launch(nodes(2).mpirun(PROGRAM, "watch", "--output", "w.h5", "--", *words))
    result = summary("report", "w.h5")
    assert [(row["step"], row["cause"], row["hosts"]) for row in result["changes"]] == [(50, "gpu", "node1")]
    assert result["judged"]["first_step"] == 50 and result["verdict"]["hosts"] == ["node1"]


@pytest.mark.long
def test_torchrun_by_hand_with_no_shared_folder_is_joined_later(nodes, photos):
    cluster = nodes(2)
    jobs = []
    for node in range(2):
        Path(f"own{node}").mkdir()
        run = [
            python(),
            "-m",
            "torch.distributed.run",
            "--nnodes",
            2,
            "--node_rank",
            node,
            "--master_addr",
            address(0),
        ]
        words = [
            PROGRAM,
            "watch",
            "--timeout",
            "1s",
            "--",
            *run,
            TRAIN,
            "--data",
            photos,
            "--steps",
            10,
            "--step",
            0.01,
        ]
        jobs.append(start(cluster.on_node(node, "env", "-C", Path(f"own{node}").resolve(), *words)))
    assert [finish(job).returncode for job in jobs] == [0, 0]
    (file,) = Path("own0").glob("*.h5")
    alone = summary("report", file)
    assert (
        "rank 1 did not arrive" in findings(alone, "missing_ranks")[0]["text"]
        and alone["time_share"]["network"] == 0
    )
    shutil.copytree("own1", "own0", dirs_exist_ok=True)
    joined = summary("report", file)
    assert (joined["nodes"], findings(joined, "missing_ranks")) == (2, [])


def test_a_requeued_job_gets_its_signals_once_and_continues_its_file(nodes, photos):
    slurm = Slurm(nodes(2))
    job = Path("job.py")
    job.write_text(
        "import os, runpy, signal, sys\n"
        "signal.signal(signal.SIGUSR1, lambda *_: print('signalled', flush=True))\n"
        "again = 'SLURM_RESTART_COUNT' in os.environ\n"
        f"sys.argv += ['--meet', os.path.abspath(f'meet{{again}}'), '--steps', '10' if again else '100000']\n"
        f"sys.path.insert(0, {str(TRAIN.parent)!r})\n"
        f"runpy.run_path({str(TRAIN)!r}, run_name='__main__')\n"
    )
    line = f"srun {PROGRAM} watch --every 300ms -- {python()} job.py --data {photos} --workers 0 --step 0.02"
    number = slurm.output(
        "sbatch", "--parsable", "-N", 2, "--requeue", "--open-mode=append", "-o", "log", "--wrap", line
    ).strip()
    file = Path(f"stallmap-watch-{number}.0.h5")
    wait_for(lambda: file.exists() and summary("report", file)["nodes"] == 2, 120)
    slurm.output("scancel", "--signal=USR1", f"{number}.0")
    wait_for(lambda: Path("log").read_text().count("signalled") >= 2)
    slurm.output("scontrol", "requeue", number)
    wait_for(lambda: slurm.job(number)["JobState"] == "PENDING", 90)
    # Slurm refuses a start in the second in which it revoked the job's credential.
    time.sleep(2)
    slurm.output("scontrol", "update", f"JobId={number}", "StartTime=now")
    wait_for(lambda: slurm.job(number)["JobState"] in ("COMPLETED", "FAILED"), 180)
    assert slurm.job(number)["JobState"] == "COMPLETED", slurm.job(number)
    assert Path("log").read_text().count("signalled") == 2
    assert list(Path().glob("stallmap-*")) == [file]
    assert table("probes/job/attempts", file)["steps"].tolist()[1:] == [15]
    assert summary("report", file)["status"] == "complete"


def test_a_job_in_namespaces_of_its_own_is_seen():
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*inside, "true"], check=False).returncode != 0:
        pytest.skip("the test cluster needs root")
    watched(*inside, *MARKED, 60, 0.03)
    assert table("probes/pipeline/steps")["looks_elsewhere"].sum() > 0


@pytest.mark.long
@pytest.mark.parametrize("place", ["around", "inside"])
def test_apptainer(place, tmp_path, photos):
    apptainer = BUILD / "apptainer/bin/apptainer"
    if not apptainer.exists():
        pytest.skip("apptainer is not installed")
    # An image with nothing in it, which borrows this machine's programs.
    image = tmp_path / "image"
    image.mkdir()
    borrowed = [path for path in map(Path, ("/usr", "/bin", "/lib", "/lib64", "/etc")) if path.exists()]
    borrowed += [BUILD, python().parents[1].resolve(), TRAIN.parent]
    for path in (*borrowed, "/tmp", "/proc", "/sys", "/dev", "/var/tmp"):
        (image / Path(path).relative_to("/")).mkdir(parents=True, exist_ok=True)
    (image / "bin/sh").symlink_to("/usr/bin/sh")
    container = [
        apptainer,
        "exec",
        "--userns",
        "--pid",
        "--no-home",
        "--bind",
        ",".join(map(str, borrowed)),
        image,
    ]
    watch = [PROGRAM, "watch", "--output", "w.h5", "--"]
    job = [python(), TRAIN, "--data", photos, "--steps", 20, "--sleep", 0.1]
    done = launch([*watch, *container, *job] if place == "around" else [*container, *watch, *job])
    assert done.returncode == 0, done.stderr
    assert summary("report", "w.h5")["verdict"]["limiter"] == "loader"
    assert table("probes/pipeline/steps")["looks_elsewhere"].sum() > 0
