"""`stallmap links` on the test cluster, with wide margins. tests/bench/link_wire.py has the accuracy."""

import json

import pytest
from cluster import faults
from gpus import WITH_GPUS, needs_stand_in
from program import PROGRAM, errors, findings, launch, stallmap, summary
from results_file import tables, undocumented


def links(cluster, *words, status=0, gpus=0, **placement):
    program = [WITH_GPUS, gpus, PROGRAM, "links"] if gpus else [PROGRAM, "links", "--memory", "host"]
    done = launch(cluster.mpirun(*program, *words, "--output", "r.h5", "--force", "--json", "-", **placement))
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) | {"printed": done.stderr}


def failures(result):
    return [
        (f["kind"], f["hosts"], f["device"], f["direction"])
        for f in result["findings"]
        if f["severity"] == "fail"
    ]


def rails(result):
    return [(rail["memory"], rail["nic"], rail["path"], rail["status"]) for rail in result["rails"]]


@pytest.mark.alone
def test_a_slow_direction_is_named_and_drawn(make_cluster):
    cluster = make_cluster(5, link_mbit=200)
    faults.plant(cluster, None, "receive=60@3")
    result = links(cluster, status=1, ranks_per_node=[2, 1, 1, 1, 1])
    assert failures(result) == [("slow_link", ["node3"], "eth0", "receive")]
    assert rails(result) == [("host", "eth0", "mpi", "tested")]
    assert len(result["pairs"]) == 20
    assert result["rails"][0]["bytes_per_s"] == pytest.approx(24e6, rel=0.2)
    assert all(0 < pair["latency_seconds"] <= pair["latency_p99_seconds"] for pair in result["pairs"])
    row = next(line for line in result["printed"].splitlines() if line.startswith("  node4  4"))
    assert row.split()[-1] == "#"
    ports = tables("r.h5")["probes/host_rail0/ports"]
    assert (ports.counted_sent_bytes >= ports.sent_bytes).all()
    assert not undocumented("r.h5")
    assert failures(summary("report", "r.h5")) == failures(result)


@pytest.mark.long
def test_each_ethernet_rail_is_tested_alone_and_a_dead_path_does_not_hang(make_cluster):
    cluster = make_cluster(4, rails=3, link_mbit=200)
    cluster.fabric.limit_link(1, 60, "send", rail=1)
    cluster.fabric.cut_path(0, 2, rail=2)
    cluster.fabric.cut_link(3, rail=2)
    cluster.mpi_extras = {"btl_tcp_if_include": "eth0"}
    result = links(cluster, status=1)
    assert rails(result) == [("host", f"eth{rail}", "tcp", "tested") for rail in range(3)]
    assert failures(result) == [
        ("slow_link", ["node1"], "eth1", "send"),
        ("unreachable", ["node3"], "eth2", None),
        ("unreachable", ["node0", "node2"], "eth2", None),
    ]


def test_ports_that_verbs_cannot_open_are_not_tested(make_cluster):
    cluster = make_cluster(2, rails=2, link_mbit=200)
    faults.plant(cluster, None, "rdma=0.2")
    result = links(cluster, ranks_per_node=2)
    assert rails(result) == [("host", f"mlx5_{rail}:1", "verbs", "not_tested") for rail in range(2)]
    assert "verbs cannot open it" in result["rails"][0]["reason"]
    assert result["text"] == "No link was tested."


@needs_stand_in("nccl")
@pytest.mark.long
def test_nccl_is_pinned_to_each_rail_that_has_a_rank(make_cluster):
    cluster = make_cluster(3, rails=2, link_mbit=200)
    cluster.fabric.limit_link(2, 60, "both", rail=1)
    result = links(cluster, "--memory", "gpu", status=1, gpus=2, ranks_per_node=2)
    assert rails(result) == [("gpu", f"eth{rail}", "nccl", "tested") for rail in range(2)]
    assert failures(result) == [("slow_link", ["node2"], "eth1", "both")]
    assert {row["between_nodes"] for row in result["transport"]} == {"Socket"}
    result = links(cluster, "--memory", "gpu", "--size", "256K", gpus=1)
    assert [rail["status"] for rail in result["rails"]] == ["tested", "not_tested"]
    assert "start 2 ranks on each node" in findings(result, "not_tested")[0]["text"]


@pytest.mark.parametrize(
    "memory", ["host", pytest.param("gpu", marks=[needs_stand_in("nccl"), pytest.mark.long])]
)
@pytest.mark.alone
@pytest.mark.long
def test_load_on_a_narrow_uplink_delays_the_others(make_cluster, memory):
    cluster = make_cluster(4, nodes_per_leaf=2, link_mbit=400)
    faults.plant(cluster, None, "uplink=100@0")
    result = links(cluster, "--loaded", "--memory", memory, "--time", "14s", gpus=memory == "gpu" and 1)
    impact = {row["measure"]: row["impact"] for row in result["loaded"]}
    assert impact["latency"] > 3
    assert impact["all_reduce"] > 1
    assert findings(result, "congestion")


@pytest.mark.long
def test_a_sparse_schedule_behind_narrow_uplinks_fails_no_host(make_cluster):
    cluster = make_cluster(12, nodes_per_leaf=4, link_mbit=100)
    faults.plant(cluster, None, "uplink=100")
    result = links(cluster, "--pairs", "sparse", "--nics", "eth0")
    assert min(link["partners"] for link in result["links"]) >= 4
    assert result["rails"][0]["coverage"] < 0.6
    assert findings(result, "uneven_fabric")


def test_requests_that_cannot_be_met(make_cluster):
    assert "two nodes or more" in errors(stallmap("links", "--memory", "host", ranks=2))[0]
    cluster = make_cluster(2)
    for words, message in ((["--loaded"], "four nodes"), (["--nics", "ib7"], "no two nodes have a port ib7")):
        done = launch(cluster.mpirun(PROGRAM, "links", "--memory", "host", *words))
        assert done.returncode == 2
        assert message in errors(done)[0]
