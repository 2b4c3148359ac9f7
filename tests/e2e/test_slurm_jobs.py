"""The sbatch scripts of jobs/, each submitted to a real Slurm."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from answers import metrics
from cluster.nodes import Cluster
from cluster.slurm import Slurm
from gpus import WITH_GPUS, needs_stand_in
from program import BUILD, HAS_PMIX, LIGHT, PROGRAM, ROOT, SANITIZED, launch, summary, wait_for
from results_file import attributes, probe_status, tables

JOBS = ROOT / "jobs"

# Neither container runtime is needed: each mock notes its arguments, and goes on without the container.
APPTAINER = """#!/bin/bash
printf '%s\\n' "$@" > "apptainer-$SLURM_PROCID"
until [[ $1 == *.sif ]]; do shift; done
NCCL_DEBUG=from-image exec "${@:2}"
"""
PYXIS = """#!/bin/bash
for word; do
    if [[ $word == --container-* ]]; then echo "$word" >> pyxis; else rest+=("$word"); fi
done
PATH=${PATH#*:} exec srun "${rest[@]}"
"""


@pytest.fixture(scope="module")
def slurm():
    with Cluster(3, nodes_per_leaf=2) as cluster:
        yield Slurm(cluster, gpus_per_node=2)


@pytest.fixture
def submit(slurm):
    """Submits a script with the example's settings, and `site` over them."""
    submitted = []

    def submit(script, *words, site="", sbatch=(), around=()):
        example = (JOBS / "site.example.sh").read_text()
        Path("site.sh").write_text(f"{example}\nprogram={PROGRAM}\ngpus_per_node=0\n{site}\n")
        line = ["env", "STALLMAP_SITE=site.sh", *around, "sbatch", "--parsable", *sbatch, JOBS / script, *words]
        done = launch(slurm.command(*line))
        assert done.returncode == 0, done.stderr
        submitted.append(Job(slurm, done.stdout.strip()))
        return submitted[-1]

    yield submit
    for job in submitted:
        slurm.output("scancel", job.id)


class Job:
    def __init__(self, slurm, number):
        self._slurm, self.id = slurm, number

    def field(self, name):
        return self._slurm.job(self.id)[name]

    def log(self):
        return Path(self.field("StdOut").replace("%x", self.field("JobName"))).read_text()

    def expect(self, status):
        self._slurm.wait(self.id)
        assert self.field("ExitCode") == f"{status}:0", self.log()

    def results_file(self):
        return next(Path().glob(f"stallmap-*-{self.id}.h5"), Path("not yet"))


def mock(name, text):
    """Returns the site's line that puts it on the PATH."""
    path = Path("mocks", name).resolve()
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return f"PATH={path.parent}:$PATH"


def table(job):
    text = Path(f"stallmap-sweep-{job.id}/table.txt").read_text()
    assert text in job.log()
    head, *rows = (line.split() for line in text.strip().splitlines())
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_diagnosis_records_the_job_its_nodes_and_their_switches(submit, photos):
    Path("my photos").symlink_to(photos)
    words = [*LIGHT, "--data", "my photos", "--time", "4s"]
    job = submit("diagnose.sbatch", *words, site="variables=(NCCL_IB_HCA=mlx5_3)", sbatch=["-N3"])
    job.expect(0)
    assert job.field("OverSubscribe") == "NO"
    assert attributes(job.results_file())["status"] == "complete"
    environment = attributes(job.results_file(), "environment")
    assert environment["SLURM_JOB_ID"] == job.id
    assert environment["SLURM_JOB_NODELIST"] == "node[0-2]"
    assert environment["SLURM_CPUS_PER_TASK"] == "4"
    assert environment["NCCL_IB_HCA"] == "mlx5_3"
    nodes = tables(job.results_file())["nodes"]
    assert dict(zip(nodes.host, nodes.switch_path, strict=True)) == {
        "node0": "spine.leaf0.node0",
        "node1": "spine.leaf0.node1",
        "node2": "spine.leaf1.node2",
    }


@needs_stand_in("nccl")
def test_each_gpu_gets_a_rank_that_sees_all_of_its_node(submit, photos):
    words = [*LIGHT[2:], "--device", "cuda", "--data", photos, "--time", "4s"]
    around = [f"STALLMAP_BUILD={BUILD}", WITH_GPUS, 2]
    # A site's default binding must not hide the node's other GPUs from a rank.
    site = "gpus_per_node=2; export SLURM_GPU_BIND=single:1"
    job = submit("diagnose.sbatch", *words, site=site, around=around)
    job.expect(0)
    result = summary("report", job.results_file())
    assert (result["device"], result["nodes"], result["ranks"]) == ("simulated", 2, 4)
    environment = attributes(job.results_file(), "environment")
    assert environment["SLURM_GPUS_ON_NODE"] == "2"
    # With --gpu-bind=none, Slurm 22.05 sets no mask at all.
    assert environment.get("CUDA_VISIBLE_DEVICES", "0,1") == "0,1"
    assert environment["SLURM_CPUS_PER_TASK"] == "2"


def test_sweep_has_a_file_and_a_row_for_each_count(submit, photos):
    job = submit("sweep.sbatch", *LIGHT, "--data", photos, "--time", "6s", sbatch=["-N3"])
    job.expect(0)
    rows = table(job)
    assert [row["nodes"] for row in rows] == ["1", "2", "3"]
    results = [summary("report", f"stallmap-sweep-{job.id}/nodes-{row['nodes']}.h5") for row in rows]
    for row, result in zip(rows, results, strict=True):
        rate = result["samples_per_s"]["end_to_end"]
        scaling = rate / result["nodes"] / results[0]["samples_per_s"]["end_to_end"]
        assert result["nodes"] == int(row["nodes"])
        assert float(row["samples/s"]) == pytest.approx(rate, abs=0.1)
        assert float(row["scaling"].removesuffix("%")) == pytest.approx(100 * scaling, abs=1)
        assert row["limiter"] == result["verdict"]["limiter"]


@pytest.mark.parametrize(("status", "statuses"), [(3, ["3", "0"]), (2, ["2"])])
def test_sweep_goes_on_after_a_failed_measurement_only(submit, status, statuses):
    mock("program", f"#!/bin/bash\nexit $((SLURM_STEP_NUM_NODES == 2 ? {status} : 0))\n")
    job = submit(
        "sweep.sbatch", site="program=mocks/program", sbatch=["-N3"], around=["STALLMAP_NODE_COUNTS=3,2"]
    )
    job.expect(status)
    assert [row["status"] for row in table(job)] == statuses


def test_apptainer_starts_each_rank_and_the_site_overrides_the_image(submit):
    mock_path = mock("apptainer", APPTAINER)
    Path("program").write_text('#!/bin/bash\necho "rank has $NCCL_DEBUG and $*"\n')
    Path("program").chmod(0o755)
    site = "container=apptainer image=/a.sif mounts=(/d:/d:ro) gpus_per_node=2 variables=(NCCL_DEBUG=WARN)"
    job = submit("diagnose.sbatch", "--dry-run", site=f"{mock_path} {site} program=program")
    job.expect(0)
    here = os.getcwd()
    mounts = f"{here}:{here},/d:/d:ro,{here}/program:{here}/program:ro"
    words = Path("apptainer-3").read_text().splitlines()
    assert words[:7] == ["exec", "--bind", mounts, "--pwd", here, "--nv", "/a.sif"]
    assert job.log().count("rank has WARN and run --dry-run") == 4


def test_pyxis_gets_the_image_and_the_mounts(submit):
    site = f"{mock('srun', PYXIS)} container=pyxis image=/a.sqsh mounts=(/d:/d:ro)"
    submit("diagnose.sbatch", *LIGHT, "--dry-run", site=site).expect(0)
    here, program = os.getcwd(), os.path.realpath(PROGRAM)
    assert Path("pyxis").read_text().splitlines() == [
        "--container-image=/a.sqsh",
        f"--container-mounts={here}:{here},/d:/d:ro,{program}:{program}:ro",
        f"--container-workdir={here}",
    ]


def test_site_file_is_found_beside_a_copy_of_the_scripts(slurm):
    shutil.copytree(JOBS, "my jobs")
    Path("my jobs/site.sh").write_text("program=echo gpus_per_node=0")
    job = Job(slurm, slurm.output("sbatch", "--parsable", "my jobs/diagnose.sbatch", "--data", "/a/b").strip())
    job.expect(0)
    assert job.log().splitlines().count("run --data /a/b") == 2


def test_bad_settings_end_the_job_before_any_step(submit):
    cases = [
        ("diagnose.sbatch", [], ["STALLMAP_SITE=absent.sh"], "there is no absent.sh"),
        ("sweep.sbatch", [], ["STALLMAP_NODE_COUNTS=1 2"], "STALLMAP_NODE_COUNTS has 2"),
        ("sweep.sbatch", ["--output=r.h5"], [], "leave out --output"),
    ]
    for number, (line, message) in enumerate(
        [("container=docker", "pyxis or apptainer"), ("gpus_per_node=8", "too few"), ("program=/no", "no /no")]
    ):
        Path(f"{number}.sh").write_text(f"program={PROGRAM} gpus_per_node=0\n{line}")
        cases.append(("diagnose.sbatch", [], [f"STALLMAP_SITE={number}.sh"], message))
    jobs = [submit(script, *words, sbatch=["-N1"], around=around) for script, words, around, _ in cases]
    for job, (*_, message) in zip(jobs, cases, strict=True):
        job.expect(2)
        assert message in job.log()
        assert "srun" not in job.log()


def test_scancel_saves_the_results_and_ends_the_sweep(slurm, submit, photos):
    words = [*LIGHT, "--data", photos, "--time", "30s"]
    job = submit("sweep.sbatch", *words, sbatch=["-N3"], around=["STALLMAP_NODE_COUNTS=2 3"])
    file = f"stallmap-sweep-{job.id}/nodes-2.h5"
    wait_for(lambda: probe_status(file, "gpu") == "passed")
    slurm.output("scancel", job.id)
    job.expect(4)
    assert "the step ended with status 4" in job.log()
    assert attributes(file)["status"] == "interrupted"
    assert probe_status(file, "gpu") == "passed"
    assert [(row["nodes"], row["status"]) for row in table(job)] == [("2", "4")]


def test_signal_before_the_program_can_catch_it_still_gives_status_4(slurm, submit):
    mock("program", "#!/bin/bash\ntouch started\nexec sleep 60\n")
    job = submit("diagnose.sbatch", site="program=mocks/program", sbatch=["-N1"])
    wait_for(Path("started").exists)
    slurm.output("scancel", "--batch", "--signal=USR1", job.id)
    job.expect(4)


# Slurm checks time limits every 30 s from its start. This test is last, so that the others use up the wait.
def test_run_saves_before_the_time_limit(slurm, submit, photos):
    job = submit("diagnose.sbatch", *LIGHT, "--data", photos, "--time", "5m")
    wait_for(lambda: probe_status(job.results_file(), "gpu"))
    slurm.output("scontrol", "update", f"JobId={job.id}", "TimeLimit=2")
    job.expect(4)
    assert "the step ended with status 4" in job.log()
    assert attributes(job.results_file())["status"] == "interrupted"
    assert "SIGUSR1" in summary("report", job.results_file())["error"]


@pytest.mark.alone
@pytest.mark.long
def test_nightly_check_builds_its_baseline_and_signoff_soaks(slurm, submit):
    # These links have no limit, so their rates are the CPU's, and vary.
    words = [
        "--time",
        "18s" if SANITIZED else "10s",
        *(f"--{name}-loss=95%" for name in ("fail", "warn", "path", "uplink", "cpu")),
    ]
    submit("signoff.sbatch", *words, "--soak", "2s", sbatch=["--nodes=3"]).expect(0)
    (first,) = Path().glob("stallmap-*.h5")
    assert probe_status(first, "heat") == "passed"
    assert attributes(first, "probes/reach")["beside_mpi"] == HAS_PMIX
    assert {row["leaf"] for row in summary("report", first)["uplinks"]} == {"leaf0", "leaf1"}
    Path("stallmap-nightly").mkdir()
    first.rename("stallmap-nightly/first.h5")
    job = submit("nightly.sbatch", *words, sbatch=["--nodes=3"])
    job.expect(0)
    (second,) = Path("stallmap-nightly").glob(f"*-{job.id}.h5")
    assert summary("report", second)["changes"]


@pytest.mark.alone
@pytest.mark.long
def test_nightly_checks_take_the_nodes_in_turn_and_publish_however_they_end(slurm):
    def night(status, site=""):
        Path("site.sh").write_text(f"program={PROGRAM} gpus_per_node=0 python={sys.executable}\n{site}\n")
        losses = [f"--{name}-loss=95%" for name in ("fail", "warn", "path", "uplink", "cpu")]
        line = ["env", "STALLMAP_SITE=site.sh", JOBS / "nightly", "--nodes", 2, "--", "--time=12s", *losses]
        job = Job(slurm, launch(slurm.command(*line)).stdout.strip())
        job.expect(status)
        gauges = metrics(Path("stallmap-nightly/stallmap.prom").read_text())
        statuses = {row["host"]: row["="] for row in gauges["stallmap_nightly_run_status"]}
        faulty = [row["host"] for row in gauges["stallmap_nightly_faults"] if row["="]]
        return job.field("NodeList"), statuses, faulty, Path("stallmap-nightly/page.html").read_text()

    *seen, page = night(0)
    assert seen == ["node[0-1]", {"node0": 0, "node1": 0}, []]
    assert "All that was tested passed" in page
    Path("nodes.conf").write_text("[big]\nhosts = node2\ngpus = 8\n[small]\nhosts = node[0-1]\ngpus = 0\n")
    Path("expect.conf").write_text("expect = nodes.conf\n")
    wrapper = Path("wrapper")
    wrapper.write_text(
        f'#!/bin/bash\n[[ $1 != validate ]] || set -- "$@" --config expect.conf\nexec {PROGRAM} "$@"\n'
    )
    wrapper.chmod(0o755)
    *seen, page = night(1, "program=wrapper")
    assert seen == ["node[0,2]", {"node0": 1, "node1": 0, "node2": 1}, ["node2"]]
    assert "Missing hardware: node2" in page
    slurm.output("scontrol", "update", "NodeName=node0", "State=DRAIN", "Reason=repair")
    try:
        *seen, page = night(2, "program=/absent")
    finally:
        slurm.output("scontrol", "update", "NodeName=node0", "State=RESUME")
    assert seen == ["node[1-2]", {"node0": 1, "node1": 2, "node2": 2}, ["node2"]]
    assert "ended with status 2" in page
