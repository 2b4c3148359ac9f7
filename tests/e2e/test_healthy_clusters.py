"""Clusters that are sound, though unusual, pass. One with a fault fails in that part alone."""

import subprocess
import sys
from pathlib import Path

import pytest
from port_faults import failures, run
from program import MPIRUN, PROGRAM, findings, launch
from results_file import tables

LENIENT = ["--fail-loss=25%", "--warn-loss=20%", "--cpu-loss=95%", "--path-loss=50%"]

# Prints how many IPv4 packets on the node's loopback were for that address, when its input ends.
SNIFFER = """
import select, socket, sys
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x800))
tap.bind(("lo", 0))
print("listening", flush=True)
count = 0
while sys.stdin not in select.select([tap, sys.stdin], [], [])[0]:
    count += tap.recv(64)[16:20] == socket.inet_aton(sys.argv[1])
print(count)
"""


def validate(cluster, *words, **options):
    return run(cluster, "validate", *LENIENT, *words, **options)


def on(cluster, node, script):
    subprocess.run(cluster.on_node(node, "sh", "-ec", script), check=True)


def topology(cluster):
    Path("topology.conf").write_text(cluster.fabric.topology())
    return "--topology=topology.conf"


@pytest.mark.alone
@pytest.mark.long
def test_two_nics_in_one_subnet_are_each_tested_with_stock_arp_settings(make_cluster):
    cluster = make_cluster(3, rails=3, link_mbit=100)
    cluster.fabric.join_rails(1, 2)
    cluster.mpi_extras = {"btl_tcp_if_include": "eth0"}
    result = validate(cluster)
    assert (result["exit"], result["signoff"]["exclude"]) == (0, None), result["printed"]
    assert {row["part"]: row["passed"] for row in result["coverage"]}["link"] == 9
    assert findings(result, "shared_subnet")
    cluster.fabric.limit_link(1, 40, "receive", rail=2)
    assert [(f["hosts"], f["device"]) for f in failures(validate(cluster))] == [(["node1"], "eth2")]


@pytest.mark.alone
@pytest.mark.long
def test_a_full_table_of_neighbours_makes_no_path_dead(make_machines):
    # Each node has two neighbours on each of four networks, and the head. Its table holds fewer.
    machines = make_machines(3, rails=3, link_mbit=40)
    for node in range(3):
        limits = (
            f"echo {size} > /proc/sys/net/ipv4/neigh/default/gc_thresh{level}"
            for level, size in enumerate((1, 4, 7), 1)
        )
        machines.shell(node, "; ".join(["for rail in 0 1 2; do rdma link delete rxe$rail; done", *limits]))
    result = validate(machines, "--nics=eth1")
    assert machines.shell(0, "dmesg | grep -c 'neighbor table overflow'") != "0\n"
    assert len(tables("r.h5")["probes/reach/silent"]) == 0
    # MPI's own connections can fail in a full table, and its launcher then gives a status of its own.
    assert (result["signoff"]["result"], result["signoff"]["exclude"]) == ("pass", None), result["printed"]


@pytest.mark.alone
@pytest.mark.long
def test_hash_collisions_on_equal_uplinks_are_no_slow_uplink(make_cluster):
    cluster = make_cluster(9, nodes_per_leaf=3, link_mbit=50)
    for leaf in range(3):
        cluster.fabric.hash_over_uplinks(leaf, 4, 50)
    for _ in range(3):
        result = validate(cluster, topology(cluster), "--time=15s")
        assert result["exit"] == 0, result["printed"]
        # Three flows on one connection each collide five times in eight, and then carry half or less.
        assert min(row["bytes_per_s"] / row["demand_bytes_per_s"] for row in result["uplinks"]) > 0.65


@pytest.mark.alone
@pytest.mark.long
def test_blocks_are_not_taken_for_leaves(make_cluster):
    cluster = make_cluster(8, nodes_per_leaf=4, link_mbit=100)
    for leaf in (0, 1):
        cluster.fabric.limit_uplink(leaf, 100)
    Path("blocks.conf").write_text("BlockName=a Nodes=node[0-2,4]\nBlockName=b Nodes=node[3,5-7]\n")
    result = validate(cluster, "--topology=blocks.conf", "--time=15s")
    assert (result["exit"], result["uplinks"]) == (0, []), result["printed"]


@pytest.mark.alone
@pytest.mark.long
@pytest.mark.parametrize(("leaf", "rail"), [(0, 1), (1, 0), (2, 0)])
def test_a_slow_uplink_fails_no_other_leaf_or_rail_and_its_ports_are_named(make_cluster, leaf, rail):
    cluster = make_cluster(8, nodes_per_leaf=3, rails=2, link_mbit=100)
    words = [topology(cluster), "--time=30s"]
    assert validate(cluster, *words, output="before.h5")["exit"] == 0
    cluster.fabric.limit_uplink(leaf, 60, rail)
    hosts = [
        f'Ca\t1 "H-a{node}"\t# "node{node} nic"\n'
        f'[1]({cluster.fabric.guid(node, rail)}) "S-c{node // 3}"[{node + 1}] # "leaf{node // 3}" 4xNDR\n'
        for node in range(8)
    ]
    trunks = "".join(
        f'[{30 + port}] "S-d0"[{port}] # "spine" lid 9 {lanes}xNDR\n'
        for port, lanes in ((1, 4), (2, 1), (3, 4))
    )
    Path("dump").write_text("".join([f'Switch\t64 "S-c{leaf}"\t# "leaf{leaf}"\n{trunks}\n', *hosts]))
    result = validate(cluster, *words, "--baseline=before.h5", "--cabling=dump")
    assert [(f["kind"], f["switch"], f["device"]) for f in failures(result)] == [
        ("slow_uplink", f"leaf{leaf}", f"eth{rail}")
    ]
    assert [part["device"] for part in result["parts"] if part["status"] == "fail"] == [f"leaf{leaf} eth{rail}"]
    assert f"ports of leaf{leaf}: 32 (to port 2 of spine) at 1xNDR; 31 " in failures(result)[0]["text"]


@pytest.mark.long
def test_an_end_of_mpi_that_takes_long_is_no_failure(tmp_path):
    source = Path(__file__).parents[1] / "support/slow_finalize.c"
    subprocess.run(["mpicc", "-shared", "-fPIC", source, "-o", tmp_path / "slow.so"], check=True)
    words = ["env", f"LD_PRELOAD={tmp_path}/slow.so", PROGRAM, "validate", "--time=3s", "--device=emulated"]
    done = launch([*MPIRUN, "-np", 2, *words])
    assert done.returncode == 0, done.stderr


def test_nothing_is_sent_to_an_address_that_the_sender_has_too(make_cluster):
    cluster = make_cluster(2, link_mbit=100)
    for node in (0, 1):
        on(cluster, node, "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0")
    cluster.mpi_extras = {"btl_tcp_if_include": "eth0"}
    line = cluster.on_node(1, sys.executable, "-c", SNIFFER, "172.17.0.1")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as sniffer:
        assert sniffer.stdout.readline() == "listening\n"
        assert run(cluster, "links", "--time=2s")["status"] == "complete"
        assert sniffer.communicate()[0] == "0\n"


@pytest.mark.alone
@pytest.mark.long
def test_roce_ports_in_one_subnet_are_each_tested(make_machines):
    machines = make_machines(3, rails=2, link_mbit=40)
    for node in range(3):
        machines.sandbox.shell(f"ip link set port2-{node} master leaf1-0")
        machines.shell(node, f"ip -4 address flush dev eth2; ip address add 10.1.100.{node + 1}/16 dev eth2")
    machines.mpi_extras = {"btl_tcp_if_include": "eth0"}
    result = validate(machines)
    assert result["exit"] == 0, result["printed"]
    assert findings(result, "shared_subnet")[0]["severity"] == "warn"
