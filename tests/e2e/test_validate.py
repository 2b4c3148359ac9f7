"""`validate`, `compare` and `import`, with wide margins. tests/bench/signoff_scoreboard.py has the accuracy."""

import json
import subprocess
from pathlib import Path

import pytest
from cluster import faults
from cluster.storage import Storage
from gpus import WITH_GPUS, needs_stand_in, summary_on_gpus
from program import HAS_PMIX, PROGRAM, findings, launch, stallmap, summary
from results_file import attributes, tables, undocumented

# A loss of 8% is within the noise of a machine that runs other work.
LENIENT = ["--fail-loss", "25%", "--warn-loss", "20%", "--cpu-loss", "60%", "--path-loss", "50%"]


def validate(cluster, *words, status, before=(), output="r.h5"):
    done = launch(
        cluster.mpirun(*before, PROGRAM, "validate", *LENIENT, *words, "--output", output, "--json", "-")
    )
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def failures(result):
    return sorted(
        (f["kind"], sorted(f["hosts"]), f["direction"] or "")
        for f in result["findings"]
        if f["severity"] == "fail"
    )


@pytest.mark.skipif(not HAS_PMIX, reason="the build had no pmix.h")
@pytest.mark.alone
@pytest.mark.long
def test_three_dead_paths_are_named_and_the_rest_is_tested(make_cluster):
    cluster = make_cluster(8, nodes_per_leaf=4, link_mbit=100)
    for pair in ((0, 5), (1, 2), (3, 5)):
        cluster.fabric.cut_path(*pair)
    faults.plant(cluster, None, "receive=50@6")
    Path("topology.conf").write_text(cluster.fabric.topology())
    result = validate(cluster, "--topology", "topology.conf", "--time", "30s", status=1)
    assert failures(result) == [
        ("slow_link", ["node6"], "receive"),
        *(("unreachable", [f"node{one}", f"node{other}"], "") for one, other in ((0, 5), (1, 2), (3, 5))),
    ]
    assert result["signoff"]["exclude"] == "node[1,5-6]"
    assert result["signoff"]["pair_coverage"] == 50 / 56
    assert [action["command"].split()[2] for action in result["actions"]] == ["NodeName='node6'"]
    collectives = {part["device"]: part["status"] for part in result["parts"] if part["part"] == "collective"}
    assert [collectives[name] for name in ("alltoall", "leaf0 alltoall", "leaf1 alltoall")] == [
        "not_tested",
        "not_tested",
        "pass",
    ]
    assert summary("report", "r.h5") == result
    assert not undocumented("r.h5")


@pytest.mark.long
def test_a_moved_cable_and_a_slow_disk_are_named(make_cluster, photos):
    cluster = make_cluster(8, nodes_per_leaf=4, link_mbit=100)
    storage = Storage(cluster, photos)
    for fault in ("uplink=100", "disk=8e6", "disk=1e6@2"):
        faults.plant(cluster, storage, fault)
    cluster.fabric.move_cable(1, 1)
    Path("topology.conf").write_text(cluster.fabric.topology())
    words = ["--topology", "topology.conf", "--data", storage.path, "--storage-loss", "60%", "--time", "18s"]
    assert failures(validate(cluster, *words, status=1)) == [
        ("miscabled", ["node1"], ""),
        ("slow_storage", ["node2"], ""),
    ]


@pytest.mark.long
def test_a_dump_shows_a_moved_cable_on_a_non_blocking_fabric(make_cluster):
    cluster = make_cluster(4, nodes_per_leaf=2, link_mbit=100)
    Path("topology.conf").write_text(cluster.fabric.topology())

    def with_leaves(*leaves, **expected):
        Path("dump").write_text(
            "".join(
                f'Ca\t1 "H-a{node}"\t# "node{node} mlx5_0"\n'
                f'[1](a{node}) \t"S-c{leaf}"[{node + 1}]\t# lid 1 lmc 0 "leaf{leaf}" lid 2 4xNDR\n\n'
                for node, leaf in enumerate(leaves)
            )
        )
        return validate(cluster, "--topology=topology.conf", "--cabling=dump", "--time=4s", **expected)

    with_leaves(0, 0, 1, 1, status=0, output="before.h5")
    moved = [("miscabled", ["node1"], "")]
    assert failures(with_leaves(0, 1, 1, 1, status=1, output="after.h5")) == moved
    changes = findings(summary("compare", "before.h5", "after.h5", status=1), "miscabled")
    assert [finding["hosts"] for finding in changes] == [["node1"]]


@pytest.mark.alone
def test_a_fleet_that_falls_together_fails_only_against_a_baseline(make_cluster):
    cluster = make_cluster(3, link_mbit=100)
    validate(cluster, "--time", "8s", status=0, output="before.h5")
    faults.plant(cluster, None, "link=50")
    result = validate(cluster, "--time", "8s", "--baseline", "before.h5", status=1, output="after.h5")
    assert failures(result) == [("fleet_fell", [], "")]
    assert findings(summary("compare", "before.h5", "after.h5", status=1), "fleet_fell")
    assert not undocumented("after.h5")


@pytest.mark.long
def test_a_soak_sees_a_link_that_flaps_on_one_of_two_rails(make_cluster):
    cluster = make_cluster(3, rails=2, link_mbit=100)
    cluster.fabric.flap_link(2, rail=1)
    cluster.mpi_extras = {"btl_tcp_if_include": "eth0"}
    result = validate(cluster, "--time", "6s", "--soak", "4s", status=1)
    assert {(*f["hosts"], f["device"]) for f in result["findings"] if f["severity"] == "fail"} == {
        ("node2", "eth1")
    }
    assert findings(result, "link_flapped")
    assert attributes("r.h5", "probes/flows_rail0")["cycles"] >= 2


@needs_stand_in("nccl")
@pytest.mark.long
def test_a_slow_gpu_fails_its_node(make_cluster):
    before = ["env", "STALLMAP_SIM_FAULTS=slow=0.4@node1", WITH_GPUS, 1]
    result = validate(make_cluster(3, link_mbit=200), "--time", "20s", "--soak", "2s", status=1, before=before)
    assert failures(result) == [("slow_gpu", ["node1"], "")]
    coverage = {row["part"]: (row["passed"], row["failed"]) for row in result["coverage"]}
    assert (coverage["gpu"], coverage["peer"], coverage["collective"]) == ((2, 1), (3, 0), (2, 0))
    assert len(tables("r.h5")["probes/heat/steps"]) >= 3


@pytest.mark.alone
def test_one_node_passes_and_says_what_was_not_tested():
    result = summary("validate", "--time", "3s", "--device", "emulated")
    assert result["signoff"]["result"] == "pass"
    assert {row["part"]: row["reason"] for row in result["coverage"]}["link"] == "the job has one node"


def test_our_own_table_imports_as_a_log_and_runs_of_two_devices_do_not_compare():
    words = [
        "collective",
        "all_reduce",
        "-b",
        "1M",
        "-e",
        "2M",
        "-n",
        2,
        "--device",
        "emulated",
        "--output",
        "ours.h5",
    ]
    Path("log").write_text(stallmap(*words, ranks=2).stdout)
    result = summary("import", "nccl-tests", "log", "--output", "log.h5")
    assert [(row["bytes"], row["in_place"]) for row in result["rows"]] == [
        (2**20, False),
        (2**20, True),
        (2**21, False),
        (2**21, True),
    ]
    assert summary("report", "log.h5") == result
    assert findings(summary("compare", "log.h5", "ours.h5", status=2), "not_comparable")
    assert len(summary("compare", "log.h5", "log.h5")["changes"]) == 2


def test_imported_pairs_name_the_slow_host():
    rows = [
        f"n{one};n{other};{'7,5' if 3 in (one, other) else '12,1'}" for one in range(6) for other in range(one)
    ]
    Path("p.csv").write_bytes("\r\n".join(["\ufeffsource;target;GB/s", *rows]).encode())
    assert failures(summary("import", "pairs", "p.csv", status=1)) == [("slow_link", ["n3"], "")]
    assert stallmap("import", "pairs", "p.csv", "--output", "p.csv", "--force").returncode == 2


def test_topology_comes_through_a_pipe():
    done = subprocess.run(
        [PROGRAM, "topology", "/dev/stdin", "--json", "-"],
        input="SwitchName=s Nodes=n[1-3]",
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(done.stdout)["topology"] == {
        "nodes": 3,
        "leaves": 1,
        "upper_switches": 0,
        "roots": 1,
        "kind": "tree",
    }


def test_links_that_the_time_left_untested_are_no_pass_and_no_baseline(make_cluster):
    cluster = make_cluster(3, link_mbit=100)
    # MPI's start counts against --time.
    late = ["sh", "-c", 'test "$OMPI_COMM_WORLD_RANK" = 0 || sleep 2; exec "$@"', "sh"]
    Path("history").mkdir()
    result = validate(cluster, "--time=2s", status=1, before=late, output="history/gap.h5")
    assert (result["signoff"]["result"], result["actions"]) == ("incomplete", [])
    assert result["text"].startswith("INCOMPLETE: Not all the hardware was tested: link on node[0-2]")
    assert "incomplete" in stallmap("validate", "--baseline=history", "--output=next.h5").stderr
    assert validate(cluster, "--time=2s", "--waive=link", status=0, before=late)["signoff"]["result"] == "pass"
    assert "'nic' is not a part" in stallmap("validate", "--waive=nic").stderr


@needs_stand_in("nccl")
@pytest.mark.long
def test_a_gpu_without_a_rank_is_no_pass():
    result = summary_on_gpus("validate", "--time=20s", gpus=2, ranks=1, status=1)
    assert "the job used 1 of its 2 GPUs" in result["text"]


@needs_stand_in("nccl")
@pytest.mark.alone
@pytest.mark.long
def test_efa_is_tested_through_nccl(make_cluster):
    cluster = make_cluster(3, link_mbit=200)
    for node in range(3):
        cluster.pose_as_rdma(node, 0.2, "Unspecified")
    faults.plant(cluster, None, "send=60@1")
    result = validate(cluster, "--time=30s", status=1, before=[WITH_GPUS, 1])
    assert [(rail["memory"], rail["path"]) for rail in result["rails"]] == [("gpu", "nccl")]
    assert failures(result) == [("slow_link", ["node1"], "send")]
