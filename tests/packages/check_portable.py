"""The wheel and the tarball: on glibc 2.28 with nothing else, and on several nodes under each MPI."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from cluster.nodes import Cluster, subnet
from cluster.slurm import Slurm
from object_store import ObjectStore
from program import BUILD, LIGHT, MPIRUN, ROOT, errors, launch
from pytorch import JOBS, PYTHON, TRAIN
from results_file import attributes, tables
from roots import Root

PACKAGES = Path(os.environ["STALLMAP_PACKAGES"])
(WHEEL,) = PACKAGES.glob("stallmap-*-manylinux_2_28_*.whl")
(TARBALL,) = PACKAGES.glob("stallmap-*.tar.gz")
OLD_PYTHON = (BUILD / "old-python").resolve()
RUN = f"stallmap run {' '.join(LIGHT)} --time 8s"


@pytest.fixture(scope="module")
def old(tmp_path_factory, photos):
    """AlmaLinux 8's C library, a shell, Python 3.9, and the wheel in a virtual environment."""
    folder = tmp_path_factory.mktemp("old")
    (system,) = (BUILD / "old-system").glob("*/sysroot/lib64")
    shutil.copytree(system, folder / "lib64", symlinks=True, ignore=shutil.ignore_patterns("*.a", "gconv"))
    for name in ("bin", "usr/bin", "etc"):
        (folder / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), folder / "bin")
    subprocess.run(["chroot", folder, "/bin/busybox", "--install", "-s", "/bin"], check=True)
    (folder / "etc/passwd").write_text("user:x:65534:65534::/home/user:/bin/sh\n")
    download = [OLD_PYTHON / "bin/python", "-m", "pip", "download", "--quiet", "--only-binary=:all:", WHEEL]
    platforms = ["--platform=manylinux_2_28_x86_64", "--platform=manylinux2014_x86_64"]
    subprocess.run([*download, *platforms, "--dest", folder / "wheels"], check=True)
    shutil.copytree(photos, folder / "photos")
    (folder / "photos").chmod(0o755)
    root = Root(folder, [OLD_PYTHON, PYTHON.resolve().parents[1], JOBS, ROOT / "tests/cases"])
    assert "version 2.28" in root.run("/lib64/libc.so.6").stdout
    root.run(f"{OLD_PYTHON}/bin/python -m venv env; pip install --no-index --find-links /wheels stallmap")
    return root


def test_one_rank_runs_with_no_mpi_and_gets_its_report_and_page(old):
    result = json.loads(old.run(f"{RUN} --data /photos --output run.h5 --json -").stdout)
    assert result["samples_per_s"]["end_to_end"] > 0
    assert attributes(old.home / "run.h5", "environment")["mpi_library"] == "none"
    assert json.loads(old.run("stallmap report run.h5 --json -").stdout)["verdict"] == result["verdict"]
    old.run("stallmap html run.h5; python -m stallmap html run.h5 --output old-way.html")
    assert "Plotly" in (old.home / "run.html").read_text()


def test_watch_judges_a_pytorch_job(old):
    job = f"{PYTHON.resolve()} {TRAIN} --data /photos --steps 40 --step 0.02 --transform 0.05"
    old.run(f"stallmap watch --output watched.h5 -- {job}")
    assert json.loads(old.run("stallmap report watched.h5 --json -").stdout)["verdict"]["limiter"] == "cpu"


def test_check_and_import_work(old):
    assert old.run("stallmap check").stdout.startswith("PASS")
    done = old.run(f"stallmap import nccl-tests {ROOT}/tests/cases/nccl-cputime-a.log --json -")
    assert json.loads(done.stdout)["rows"]


@pytest.mark.parametrize("form", ["parquet", "hdf5", "npz"])
def test_it_has_the_optional_formats(old, form):
    old.run(f"stallmap dataset --data {form} --format {form} --files 8 --samples-per-file 8 --sample-size 4K")
    result = json.loads(old.run(f"{RUN} --data {form} --json -").stdout)
    assert result["workload"]["format"] == form
    assert result["samples_per_s"]["fetch"] > 0


def test_several_ranks_with_no_mpi_are_told_what_to_do(old):
    done = old.run(f"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 PMIX_RANK=0 {RUN}", status=2)
    assert "load the site's Open MPI or MPICH module" in errors(done)[0]


def test_pip_can_put_it_in_any_folder_and_take_it_away(old):
    pip = f"{OLD_PYTHON}/bin/python -m pip"
    for option, program in (("--user", ".local/bin/stallmap"), ("--target there", "there/bin/stallmap")):
        old.run(f"{pip} install --no-deps {option} /wheels/{WHEEL.name}")
        old.run(f"{program} dataset --data p-$$ --format parquet --files 1 --sample-size 4K")
    old.run(f"{pip} uninstall --yes stallmap")
    assert [path for path in (old.home / ".local").rglob("*") if path.is_file()] == []


@pytest.fixture(scope="module")
def program():
    """The tarball's."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        subprocess.run(["tar", "-xf", TARBALL, "-C", folder], check=True)
        yield next(Path(folder).glob("*/bin/stallmap"))


def test_the_tarball_needs_only_the_c_library(old, program):
    old.shown.append(program.parents[1])
    assert json.loads(old.run(f"{program.parent}/{RUN} --json -").stdout)["status"] == "complete"
    parts = program.parents[1] / "libexec/stallmap"
    for library in [*parts.glob("libstallmap-[ac]*.so"), *parts.glob("gpu/*")]:
        old.run(f"/lib64/ld-linux-x86-64.so.2 --library-path {parts} --list {library}")


def test_older_libraries_of_a_sites_modules_do_not_count(program, tmp_path):
    for name in ("libstdc++.so.6", "libz.so.1", "libhwloc.so.15"):
        (tmp_path / name).touch()
    words = [program, "dataset", "--data=d", "--format=parquet", "--files=1", "--sample-size=4K"]
    done = launch(words, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert done.returncode == 0, done.stderr


def test_https_goes_by_the_systems_certificates(program, photos):
    with ObjectStore() as store:
        store.put_folder(photos, "photos")
        environment = os.environ | store.environment() | {"AWS_ENDPOINT_URL": store.secure_endpoint}
        environment = {name: value for name, value in environment.items() if "_CA_" not in name}
        words = [program, "prep", "--data=s3://data/photos", "--time=2s"]
        assert "not trusted" in launch(words, env=environment).stderr
        trusting = f'mount --bind {store.certificate} /etc/ssl/certs/ca-certificates.crt; exec "$@"'
        done = launch(["unshare", "--mount", "sh", "-ec", trusting, "sh", *words], env=environment)
        assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def cluster():
    with Cluster(3, link_mbit=400) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def slurm(cluster):
    return Slurm(cluster)


def launcher(name, request):
    """The words before the program, and how the library's version begins."""
    cluster = request.getfixturevalue("cluster")
    hosts = ",".join(cluster.hosts)
    tcp = [
        f"OMPI_MCA_btl_tcp_if_include={subnet()}",
        "OMPI_MCA_pml=ob1",
        "UCX_TLS=tcp,self",
        "UCX_NET_DEVICES=eth0",
    ]
    hydra = ["-launcher", "rsh", "-launcher-exec", cluster.agent, "-hosts", hosts, "-n", 3]
    if name == "open-mpi-4":
        return cluster.mpirun(), "Open MPI v4"
    if name == "open-mpi-5":
        words = [BUILD / "openmpi-5/bin/mpirun", *MPIRUN[1:], "--prtemca", "plm_ssh_agent", cluster.agent]
        words += ["--prtemca", "plm_ssh_no_tree_spawn", 1, "--host", hosts, "-np", 3]
        return cluster.sandbox.command("env", *tcp, *words), "Open MPI v5"
    if name == "mpich-4":
        return cluster.sandbox.command("env", *tcp, "mpiexec.hydra", *hydra), "MPICH Version: 4"
    if name == "mpich-5":
        return cluster.sandbox.command("env", *tcp, BUILD / "mpich-5/bin/mpiexec", *hydra), "MPICH Version: 5"
    slurm = request.getfixturevalue("slurm")
    path = f"PATH={BUILD}/openmpi-5/bin:{os.environ['PATH']}"
    return {
        "srun-open-mpi-4": (slurm.command("srun", "--mpi=pmix", "-N3"), "Open MPI v4"),
        "srun-open-mpi-5": (slurm.command(path, "srun", "--mpi=pmix", "-N3"), "Open MPI v5"),
        "srun-mpich-4": (slurm.command(*tcp, "srun", "--mpi=pmi2", "-N3"), "MPICH Version: 4"),
    }[name]


@pytest.mark.parametrize(
    "words",
    [
        ["run", *LIGHT, "--time=8s"],
        ["validate", "--device=emulated", "--time=20s", "--fail-loss=60%", "--cpu-loss=90%", "--path-loss=80%"],
        ["links", "--time=6s"],
        ["collective", "all_reduce", "--device=emulated", "-b", "1K", "-e", "4K", "-f", 4, "-n", 3],
        ["io", "-a", "MPIIO", "-b", "1M", "-t", "256K"],
        ["meta", "-n", 10],
    ],
    ids=lambda words: words[0],
)
@pytest.mark.parametrize(
    "mpi",
    ["open-mpi-4", "open-mpi-5", "mpich-4", "mpich-5", "srun-open-mpi-4", "srun-open-mpi-5", "srun-mpich-4"],
)
def test_the_multi_node_commands_run_under_each_mpi(program, request, mpi, words):
    before, version = launcher(mpi, request)
    done = launch([*before, program, *words, "--output=out.h5"], timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    loaded = attributes("out.h5", "environment")
    assert " ".join(loaded["mpi_library"].split()).startswith(version)
    assert attributes("out.h5", "/")["status"] == "complete"
    assert list(tables("out.h5")["nodes"].host) == ["node0", "node1", "node2"]


@pytest.mark.parametrize("mpi", ["open-mpi-4", "open-mpi-5", "mpich-5"])
def test_validate_names_a_slow_link_under_each_mpi(program, request, cluster, mpi):
    cluster.fabric.limit_link(1, 100)
    try:
        launch([*launcher(mpi, request)[0], program, "validate", "--device=emulated", "--json=out.json"], 200)
    finally:
        cluster.fabric.limit_link(1, 400)
    found = json.loads(Path("out.json").read_text())["findings"]
    assert {tuple(one["hosts"]) for one in found if one["kind"] == "slow_link"} == {("node1",)}


def test_the_package_in_the_wheel_is_the_whole_analysis_package():
    listed = subprocess.check_output([sys.executable, "-m", "zipfile", "--list", WHEEL], text=True).split()
    tracked = subprocess.check_output(["git", "-C", ROOT / "analysis", "ls-files", "stallmap"], text=True)
    assert set(tracked.split()) <= set(listed)
