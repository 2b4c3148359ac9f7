"""The ways in which srun can start the program."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from cluster.nodes import Cluster
from cluster.slurm import Slurm
from program import HAS_PMIX, LIGHT, MPICH, MPIEXEC, NOTE_STATUS, PROGRAM, errors, launch
from results_file import attributes, tables


@pytest.fixture(scope="module")
def slurm():
    with Cluster(2, nodes_per_leaf=1) as cluster:
        yield Slurm(cluster)


def test_pmix_joins_the_nodes_and_the_job_is_recorded(slurm, photos):
    words = ["run", *LIGHT, "--data", photos, "--time", "4s", "--json", "-"]
    done = launch(slurm.command("srun", "--mpi=pmix", "-N2", PROGRAM, *words))
    assert done.returncode == 0, done.stderr
    file = json.loads(done.stdout)["results_file"]
    environment = attributes(file, "environment")
    assert file.endswith(f"-{environment['SLURM_JOB_ID']}.h5")
    assert environment["SLURM_JOB_NODELIST"] == "node[0-1]"
    nodes = tables(file)["nodes"]
    assert dict(zip(nodes.host, nodes.switch_path, strict=True)) == {
        "node0": "spine.leaf0.node0",
        "node1": "spine.leaf1.node1",
    }


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_tasks_that_mpi_cannot_join_are_refused(slurm, plugin):
    task = ["env", "STALLMAP_MPI=openmpi", PROGRAM, "run", "--dry-run"]
    done = launch(slurm.command("srun", f"--mpi={plugin}", "-N2", *task))
    assert done.returncode == 2, done.stderr
    assert len(errors(done)) == 1
    assert "--mpi=pmix" in errors(done)[0]


@pytest.mark.skipif(not MPICH, reason="the build has no second part, for MPICH")
def test_pmi2_joins_the_nodes_through_mpich(slurm):
    done = launch(slurm.command("srun", "--mpi=pmi2", "-N2", PROGRAM, "meta", "-n", 10, "--json", "-"))
    assert done.returncode == 0, done.stderr
    file = json.loads(done.stdout)["results_file"]
    assert attributes(file, "environment")["mpi_library"].startswith("MPICH")
    assert list(tables(file)["nodes"].host) == ["node0", "node1"]


@pytest.mark.skipif(not MPIEXEC, reason="the build has no second part, for MPICH")
def test_mpichs_launcher_is_not_taken_for_the_srun_that_it_calls(slurm):
    launcher = ["env", "SLURM_MPI_TYPE=pmix", MPIEXEC, "-n", 4, *NOTE_STATUS]
    done = launch(slurm.command("salloc", "-N2", *launcher, PROGRAM, "meta", "-n", 10, "--output=hydra.h5"))
    # On a crowded machine the launcher itself can fail as the ranks end, and lose the others' last lines.
    statuses = {line for line in done.stderr.splitlines() if line.startswith("rank-status")}
    assert statuses == {"rank-status 0"}, done.stderr
    assert attributes("hydra.h5", "environment")["mpi_library"].startswith("MPICH")
    assert sorted(tables("hydra.h5")["ranks"].host) == ["node0", "node0", "node1", "node1"]


@pytest.mark.long
@pytest.mark.skipif(not MPIEXEC, reason="the build has no second part, for MPICH")
def test_mpich_ends_although_ranks_leave_at_different_times(slurm):
    """With no pause before MPI_Finalize, about one such job in four hangs there."""
    line = slurm.command("salloc", "-N2", MPIEXEC, "-n", 4, PROGRAM, "meta", "-n", 10)
    with ExitStack() as stack:
        for _ in range(3):
            spinner = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(spinner.kill)
        # The watchdog ends a hang after 30 s.
        for _ in range(12):
            assert "File creation" in launch(line, timeout=25).stdout


@pytest.mark.parametrize("plugin", ["none", "pmi2", "pmix"])
def test_one_task_needs_no_plugin(slurm, plugin):
    done = launch(
        slurm.command("srun", f"--mpi={plugin}", "-n1", PROGRAM, "run", "--dry-run", "--device", "emulated")
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not HAS_PMIX, reason="the build had no pmix.h")
def test_a_task_that_freezes_before_mpi_starts_ends_the_step(slurm):
    task = f"((SLURM_PROCID == 0)) || kill -STOP $$; exec {PROGRAM} run --dry-run --timeout=1s"
    done = launch(slurm.command("srun", "--mpi=pmix", "--kill-on-bad-exit=0", "-N2", "bash", "-c", task))
    assert done.returncode == 3, done.stderr
    assert "while starting MPI" in done.stderr


@pytest.mark.skipif(not HAS_PMIX, reason="the build had no pmix.h")
def test_no_rank_sends_to_one_that_is_still_starting_mpi(slurm, tmp_path):
    shim = tmp_path / "slow_fence.so"
    source = Path(__file__).parents[1] / "support/slow_fence.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-pthread", source, "-o", shim], check=True)
    task = f"((SLURM_PROCID == 0)) && export LD_PRELOAD={shim}; exec {PROGRAM} run --dry-run --device=emulated"
    done = launch(slurm.command("srun", "--mpi=pmix", "--kill-on-bad-exit=1", "-N2", "bash", "-c", task))
    assert "the first fence is held with status 0" in done.stderr
    assert done.returncode == 0, done.stderr


def test_batch_script_can_run_one_rank_without_srun(slurm):
    done = launch(
        slurm.command("sbatch", "--wait", "-N2", "--wrap", f"{PROGRAM} run --dry-run --device emulated")
    )
    assert done.returncode == 0, [log.read_text() for log in Path().glob("slurm-*.out")]
