"""The program starts with neither MPI nor CUDA, and says why when it cannot load a part for them."""

import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import pytest
from cluster.sandbox import Unavailable
from gpus import WITH_GPUS, needs_stand_in
from program import BUILD, LIGHT, MPIEXEC, MPIRUN, PROGRAM, ROOT, errors, launch

RELEASED = ROOT / "tests/released"
PREP = ["prep", "--dry-run"]
# A node is taken for a GPU node if it has this file.
WITH_DRIVER = (
    'mount -t tmpfs none /proc/driver; mkdir /proc/driver/nvidia; : >/proc/driver/nvidia/version; exec "$@"'
)


def needed(file):
    return re.findall(r"\(NEEDED\).*\[(.*)]", subprocess.check_output(["readelf", "-d", file], text=True))


def environment_of(path):
    with h5py.File(path) as file:
        return dict(file["environment"].attrs)


def refusal(done):
    assert done.returncode == 2, done.stderr
    (error,) = errors(done)
    return error


def on_gpu_node(*words, **options):
    if launch(["unshare", "--mount", "sh", "-ec", WITH_DRIVER, "sh", "true"]).returncode != 0:
        raise Unavailable("posing as a GPU node needs a mount namespace")
    return launch(["unshare", "--mount", "sh", "-ec", WITH_DRIVER, "sh", *words], **options)


@pytest.fixture
def no_mpi_or_cuda(tmp_path):
    """An environment in which the loader meets an empty file for each library of MPI and CUDA."""
    folder = tmp_path / "hidden"
    folder.mkdir()
    for part in (BUILD / "parts").glob("*.so"):
        for name in needed(part):
            if name.startswith(("libmpi", "libcudart")):
                (folder / name).touch()
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture
def installed(tmp_path):
    """A tree that was installed and then moved."""
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "old"], check=True, capture_output=True)
    return (tmp_path / "old").rename(tmp_path / "new")


def test_the_program_is_linked_to_neither():
    assert [name for name in needed(PROGRAM) if re.search("mpi|pmix|cuda|nccl|nvidia", name)] == []


@pytest.mark.parametrize(
    "words",
    [
        ["--version"],
        ["--help"],
        ["run", "--help"],
        ["report", RELEASED / "schema-1-validate.h5"],
        ["compare", RELEASED / "schema-1-gpu.h5", RELEASED / "schema-1-gpu.h5"],
        ["whatif", RELEASED / "schema-1-run.h5"],
        ["topology", RELEASED / "tree.conf"],
    ],
    ids=lambda words: words[0],
)
def test_offline_commands_need_neither(no_mpi_or_cuda, words):
    done = launch([PROGRAM, *words], env=no_mpi_or_cuda)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_several_ranks_name_the_library_that_they_cannot_load(no_mpi_or_cuda):
    done = launch([PROGRAM, *PREP], env=no_mpi_or_cuda | {"OMPI_COMM_WORLD_SIZE": "2"})
    assert re.search(r"cannot load .*/hidden/libmpi.*needs MPI", refusal(done))


@pytest.mark.parametrize(
    "words", [["run", *LIGHT, "--time=3s"], ["io", "-b", "1M", "-t", "256K"]], ids=lambda words: words[0]
)
def test_one_rank_measures_without_mpi(no_mpi_or_cuda, words):
    done = launch([PROGRAM, *words, "--output=alone.h5", "--json=-"], env=no_mpi_or_cuda)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["status"] == "complete"
    assert environment_of("alone.h5")["mpi_library"] == "none"


@pytest.mark.parametrize(
    ("words", "variables"),
    [
        (["io", "-a", "MPIIO", "-b", "1M", "-t", "256K"], {}),
        (["collective", "all_reduce", "--device=emulated"], {}),
        (PREP, {"STALLMAP_MPI": "openmpi"}),
        # This may be the first of several.
        (PREP, {"PMIX_RANK": "0"}),
        (PREP, {"PALS_RANKID": "0"}),
    ],
)
def test_one_rank_that_needs_mpi_is_refused(no_mpi_or_cuda, words, variables):
    assert "needs MPI" in refusal(launch([PROGRAM, *words], env=no_mpi_or_cuda | variables))


@needs_stand_in("nccl")
@pytest.mark.parametrize(
    "words",
    [["collective", "all_reduce", "-g", 2, "-b", "4K", "-e", "4K", "-n", 2], ["peer", "--time=6s"]],
    ids=lambda words: words[0],
)
def test_one_process_measures_its_gpus_without_mpi(no_mpi_or_cuda, words):
    for cudart in Path(no_mpi_or_cuda["LD_LIBRARY_PATH"]).glob("libcudart*"):
        cudart.unlink()
    line = [WITH_GPUS, 2, PROGRAM, *words, "--output=alone.h5", "--json=-"]
    done = launch(line, env=no_mpi_or_cuda | {"STALLMAP_BUILD": str(BUILD)})
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["status"], result["device"]) == ("complete", "simulated")
    assert environment_of("alone.h5")["mpi_library"] == "none"


@needs_stand_in("cublas")
@pytest.mark.parametrize(
    "folder", ["python3.12/site-packages/nvidia/cublas/lib", "python3.9/dist-packages/torch/lib", ""]
)
def test_cublas_and_nccl_are_found_among_pytorchs_packages(installed, tmp_path, folder):
    stand_ins = BUILD / "tests/simulated/lib"
    packages = installed / "lib" / folder
    packages.mkdir(parents=True, exist_ok=True)
    (installed / "conda-meta/history").mkdir(parents=True)
    (tmp_path / "rest").mkdir()
    for library in stand_ins.iterdir():
        ((packages if re.search("cublas|nccl", library.name) else tmp_path / "rest") / library.name).symlink_to(
            library
        )
    run = [installed / "bin/stallmap", "run", *LIGHT[2:], "--time=3s", "--output=run.h5"]
    done = launch([WITH_GPUS, 2, "env", f"LD_LIBRARY_PATH={tmp_path / 'rest'}", *MPIRUN, "-np", 2, *run])
    assert done.returncode == 0, done.stderr
    assert {Path(environment_of("run.h5")[name]).parent for name in ("cublas_path", "nccl_path")} == {packages}


def test_a_node_without_rank_0_speaks_for_itself(no_mpi_or_cuda):
    task = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURMD_NODENAME": "gpu2", "SLURM_PROCID": "2"}
    first = launch([PROGRAM, *PREP], env=no_mpi_or_cuda | task | {"SLURM_LOCALID": "0"})
    assert "gpu2: cannot load" in refusal(first)
    second = launch([PROGRAM, *PREP], env=no_mpi_or_cuda | task | {"SLURM_PROCID": "3", "SLURM_LOCALID": "1"})
    assert (second.returncode, second.stderr) == (2, "")


def test_a_moved_tree_uses_its_own_part_and_names_it_when_it_is_gone(installed):
    done = launch([installed / "bin/stallmap", "meta", "-n", 1, "--output=meta.h5"])
    assert done.returncode == 0, done.stderr
    loaded = environment_of("meta.h5")
    assert Path(loaded["mpi_part_path"]).is_relative_to(installed.resolve())
    assert Path(loaded["mpi_library_path"]).name.startswith("libmpi")

    part = Path(loaded["mpi_part_path"])
    part.unlink()
    assert f"{part.name} is missing" in refusal(launch([*MPIRUN, "-np", 2, installed / "bin/stallmap", *PREP]))


@needs_stand_in("cudart")
def test_auto_does_not_hide_a_broken_cuda_part_on_a_gpu_node(installed):
    run = [installed / "bin/stallmap", "run", "--dry-run", "--json=-"]
    (cudart,) = installed.glob("lib*/stallmap/libcudart.so.*")
    cudart.write_bytes(b"")
    assert re.search(f"cannot load .*{cudart.name}.*--device emulated", refusal(on_gpu_node(*run)))

    (part,) = installed.glob("lib*/stallmap/libstallmap-cuda-*")
    part.unlink()
    assert f"{part.name} is missing" in refusal(on_gpu_node(*run))
    assert f"{part.name} is missing" in refusal(launch([*run, "--device=cuda"]))
    assert on_gpu_node(*run, "--device=emulated").returncode == 0


@needs_stand_in("cudart")
def test_the_paths_of_the_cuda_part_and_its_runtime_are_recorded():
    run = [PROGRAM, "run", *LIGHT[2:], "--time=3s", "--output=run.h5"]
    done = launch([WITH_GPUS, 1, *run], env=os.environ | {"STALLMAP_BUILD": str(BUILD)})
    assert done.returncode == 0, done.stderr
    loaded = environment_of("run.h5")
    assert Path(loaded["cuda_part_path"]).parent == BUILD / "parts"
    assert Path(loaded["cuda_runtime_path"]).parent == BUILD / "tests/simulated/lib"


@pytest.mark.skipif(not MPIEXEC, reason="the build has no second part, for MPICH")
@pytest.mark.parametrize(
    "words",
    [
        ["run", *LIGHT, "--time=4s"],
        ["collective", "all_reduce", "--device=emulated", "-b", "1K", "-e", "1K", "-n", 2, "-d", "half"],
        ["io", "-a", "MPIIO", "-b", "1M", "-t", "256K"],
    ],
    ids=lambda words: words[0],
)
def test_mpichs_launcher_gets_mpichs_part(words):
    done = launch([MPIEXEC, "-n", 2, PROGRAM, *words, "--output=mpich.h5", "--json=-"])
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["status"] == "complete"
    assert environment_of("mpich.h5")["mpi_library"].startswith("MPICH")
    with h5py.File("mpich.h5") as file:
        assert len(file["ranks/host"]) == 2


@pytest.mark.skipif(not MPIEXEC, reason="the build has no second part, for MPICH")
def test_mpichs_launcher_may_use_a_port():
    done = launch([MPIEXEC, "-pmi-port", "-n", 2, PROGRAM, "meta", "-n", 10, "--output=port.h5"])
    assert done.returncode == 0, done.stderr
    with h5py.File("port.h5") as file:
        assert len(file["ranks/host"]) == 2


@pytest.mark.skipif(not MPIEXEC, reason="the build has no second part, for MPICH")
def test_a_colon_that_mpich_refuses_is_named():
    done = launch([MPIEXEC, "-n", 1, PROGRAM, "io", "-a", "MPIIO", "-b", "1M", "-t", "256K", "-o", "run-12:30"])
    assert done.returncode == 3, done.stderr
    assert "colon" in errors(done)[0]
