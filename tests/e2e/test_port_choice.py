"""Which ports `--dry-run` chooses, on nodes whose sysfs is that of a real model."""

import json

import made_sysfs
import pytest
from program import PROGRAM, launch


def dry_run(cluster, command, *variables):
    done = launch(cluster.mpirun("env", *variables, PROGRAM, command, "--dry-run", "--json", "-"))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"printed": done.stderr}


@pytest.fixture
def node_like(make_cluster, tmp_path):
    def make(model, **options):
        cluster, tree = make_cluster(1), made_sysfs.Sysfs(tmp_path / "sys")
        compute = model(tree, **options)
        tree.mount(cluster, 0)
        return cluster, compute

    return make


@pytest.mark.parametrize("with_gpus", [True, pytest.param(False, marks=pytest.mark.long)])
@pytest.mark.parametrize("model", [made_sysfs.h100, made_sysfs.b200, made_sysfs.oci_h100, made_sysfs.p5])
def test_the_compute_ports_are_chosen_by_whichever_signs_are_there(node_like, model, with_gpus):
    cluster, compute = node_like(model, with_gpus=with_gpus)
    result = dry_run(cluster, "validate", "UCX_NET_DEVICES=eth0")
    assert result["ports_under_test"] == compute
    assert result["settings"]["rails"] == (8 if with_gpus and model is made_sysfs.p5 else len(compute))
    if with_gpus:
        gpus = [pair.split(" with ")[1] for pair in result["settings"]["ports_and_gpus"].split(", ")]
        assert (len(set(gpus)), gpus) == (8, sorted(gpus))
    if model is not made_sysfs.p5:
        assert ("on no GPU's PCIe switch" if with_gpus else "on another fabric") in result["printed"]


@pytest.mark.parametrize(
    ("listed", "numbers"),
    [
        ("=mlx5_1,mlx5_7:1", [1, 7]),
        pytest.param("mlx5_1,mlx5_3", [1, 3, 10, 11], marks=pytest.mark.long),
        pytest.param("^=mlx5_0", [3, 4, 5, 6, 9, 10, 11], marks=pytest.mark.long),
        pytest.param("mlx5", [0, 3, 4, 5, 6, 9, 10, 11], marks=pytest.mark.long),
    ],
)
def test_the_sites_list_is_read_as_nccl_reads_it(node_like, listed, numbers):
    cluster, _ = node_like(made_sysfs.h100)
    result = dry_run(cluster, "links", f"NCCL_IB_HCA={listed}")
    assert result["ports_under_test"] == [f"mlx5_{number}:1" for number in numbers]
