"""`validate` and `links` on real verbs, with wide margins. tests/bench/rdma_scoreboard.py has the accuracy."""

from functools import partial
from pathlib import Path

import pytest
from checks import check, found
from gpus import WITH_GPUS, needs_stand_in
from port_faults import failures, ports_named, run
from program import PROGRAM, errors, findings, launch, summary
from results_file import tables, undocumented

pytestmark = pytest.mark.alone

# Emulated CPUs are uneven, and share the real ones.
LENIENT = ["--fail-loss=25%", "--warn-loss=20%", "--cpu-loss=95%", "--path-loss=50%"]


def validate(machines, *words, **options):
    return run(machines, "validate", *LENIENT, *words, **options)


def kinds(result):
    return sorted((f["kind"], f["hosts"], f["device"], f["direction"]) for f in failures(result))


def test_a_slow_port_and_a_dead_one_are_named_with_one_rank_for_two_ports(make_machines):
    machines = make_machines(3, rails=2, link_mbit=40)
    machines.limit(1, 0, 16, "send")
    machines.black_hole(0, 1)
    result = validate(machines, before=["env", "UCX_NET_DEVICES=eth0"])
    assert (result["exit"], result["status"]) == (1, "complete"), result["printed"]
    assert result["ports_under_test"] == ["rxe0:1", "rxe1:1"]
    assert kinds(result) == [
        ("slow_link", ["node1"], "rxe0:1", "send"),
        ("unreachable", ["node0"], "rxe1:1", None),
    ]
    assert ports_named(result) == {("node1", machines.pci_address(0)), ("node0", machines.pci_address(1))}
    assert [(rail["path"], rail["bytes_per_s"]) for rail in result["rails"]] == [
        ("verbs", pytest.approx(4.9e6, rel=0.25))
    ] * 2
    (drain,) = (action["command"] for action in result["actions"] if "'node1'" in action["command"])
    assert f"slow_link rxe0:1 {machines.pci_address(0)} send" in drain
    assert "% of usual" in drain
    assert drain.endswith(f"see {Path('r.h5').resolve()}'")
    assert set(tables("r.h5")["probes/rails/opened"].how) == {"GID 1"}
    assert summary("report", "r.h5")["findings"] == result["findings"]
    assert not undocumented("r.h5")


@pytest.mark.long
def test_a_rail_that_is_down_fails_on_the_changed_nodes_or_against_a_baseline(make_machines):
    machines = make_machines(3, rails=2, link_mbit=40)
    sound = validate(machines, output="before.h5")
    assert (sound["exit"], sound["signoff"]["result"]) == (0, "pass"), sound["printed"]
    assert sound["detail"].startswith("The median link carries 4") and "MB/s" in sound["detail"]
    for node in (1, 2):
        machines.unplug(node, 1)
    assert kinds(validate(machines, "--changed", "node[1-2]")) == [
        ("unreachable", ["node1", "node2"], "rxe1:1", None)
    ]
    machines.unplug(0, 1)
    assert kinds(validate(machines, "--baseline", "before.h5")) == [("rail_down", [], "rxe1:1", None)]
    unknown = validate(machines, output="gap.h5")
    assert (unknown["exit"], unknown["signoff"]["result"], unknown["signoff"]["exclude"]) == (
        1,
        "incomplete",
        None,
    )
    refused = launch(machines.mpirun(PROGRAM, "validate", "--baseline", "gap.h5"))
    assert refused.returncode == 2
    assert "cannot be a baseline" in errors(refused)[0]
    Path("site.conf").write_text("nics = rxe0\n")
    narrowed = validate(machines, "--config", "site.conf")
    assert (narrowed["exit"], narrowed["ports_under_test"]) == (0, ["rxe0:1"]), narrowed["printed"]


@pytest.mark.long
def test_the_missing_card_is_named_though_the_names_have_shifted(make_machines):
    machines = make_machines(3, rails=2, link_mbit=40, missing=[(0, 0)])
    result = validate(machines)
    assert ports_named(result) == {("node0", machines.pci_address(0))}
    assert "The card of rxe0:1 is missing from node0" in result["text"]
    assert ("node0", "rxe0:1", 1) in {(link["host"], link["nic"], link["rail"]) for link in result["links"]}


@pytest.mark.long
@pytest.mark.parametrize("step", ["testing the rail of rxe1", "loading the GPUs"])
def test_a_cable_that_is_pulled_during_the_soak_is_named_and_the_job_goes_on(make_machines, step):
    machines = make_machines(3, rails=2, link_mbit=40)
    result = validate(machines, "--soak=20s", meanwhile=(step, lambda: machines.unplug(0, 1)))
    assert (result["exit"], result["status"]) == (1, "complete"), result["printed"]
    assert kinds(result) == [("link_flapped", ["node0"], "rxe1:1", None)]


@pytest.mark.long
def test_half_of_a_rail_can_be_dead_and_a_card_that_most_lack_is_no_pass(make_machines):
    machines = make_machines(4, rails=2, link_mbit=40)
    for node in (2, 3):
        machines.black_hole(node, 1)
    assert kinds(validate(machines)) == [("unreachable", ["node2", "node3"], "rxe1:1", None)]
    machines.mend()
    for node in (1, 2, 3):
        machines.remove_card(node, 0)
    machines.mpi_extras = {"btl_tcp_if_include": "eth0"}
    assert validate(machines)["signoff"]["result"] == "incomplete"


@pytest.mark.long
def test_links_judges_latency(make_machines):
    machines = make_machines(3, rails=2, link_mbit=40)
    machines.delay(2, 0, 0.01)
    machines.black_hole(1, 1)
    result = run(machines, "links", ranks_per_node=2)
    (late,) = findings(result, "high_latency")
    assert (late["severity"], late["hosts"], late["device"]) == ("fail", ["node2"], "rxe0:1")
    assert late["figures"]["latency_seconds"] == pytest.approx(0.0055, rel=0.3)
    assert [finding["hosts"] for finding in findings(result, "unreachable")] == [["node1"]]
    assert not undocumented("r.h5")


@pytest.mark.long
def test_ports_that_verbs_cannot_open_leave_it_incomplete_unless_waived(make_machines):
    machines = make_machines(3, link_mbit=40)
    machines.shell(2, "mount -t tmpfs none /dev/infiniband")
    result = validate(machines)
    assert (result["exit"], result["signoff"]["result"], result["actions"]) == (1, "incomplete", [])
    assert (
        "/dev/infiniband"
        in {part["host"]: part["reason"] for part in result["parts"] if part["part"] == "link"}["node2"]
    )
    assert validate(machines, "--waive", "link")["exit"] == 0


@needs_stand_in("nccl")
@pytest.mark.long
def test_gpu_memory_goes_through_verbs_and_a_slow_nccl_is_explained(make_machines):
    # The stand-ins' memory is the host's, and their NCCL has only sockets, here over a slow management network.
    machines = make_machines(3, link_mbit=40, mib=2048)
    for node in range(3):
        machines.fabric.limit_link(node, 10, rail=0)
    result = run(machines, "links", "--size=512K", "--time=200s", before=[WITH_GPUS, 1])
    assert [(rail["memory"], rail["path"], rail["status"]) for rail in result["rails"]] == [
        ("host", "verbs", "tested"),
        ("gpudirect", "verbs", "tested"),
        ("gpu", "nccl", "not_tested"),
    ], result["printed"]
    assert "NCCL used TCP sockets" in findings(result, "slow_in_nccl")[0]["text"]
    assert set(tables("r.h5")["probes/rails/opened"].how) == {"GID 1", "GID 1, peer memory"}
    for node in range(3):
        machines.fabric.limit_link(node, 1000, rail=0)
    signed = validate(machines, "--waive=gpu,peer", "--time=60s", before=[WITH_GPUS, 1])
    assert {row["part"]: row["passed"] for row in signed["coverage"]}["gpudirect"] == 3, signed["printed"]


@needs_stand_in("cublas")
@pytest.mark.long
def test_check_reads_the_real_kernel_log_and_loops_each_port_back(make_machines):
    machines = make_machines(1, rails=2)
    on_node = partial(machines.on_node, 0)
    result = check("--level=2", "--time=20s", "--timeout=120s", gpus=0, around=on_node)
    assert [(port["nic"], port["bytes_per_s"] > 0) for port in result["loopback"]] == [
        ("rxe0:1", True),
        ("rxe1:1", True),
    ]
    machines.unplug(0, 1)
    line = "NVRM: Xid (PCI:0000:25:00): 79, GPU has fallen off the bus."
    assert launch(on_node("sh", "-c", f"echo '{line}' >/dev/kmsg")).returncode == 0
    result = check("--nics=rxe0,rxe1", gpus=2, around=on_node, status=1)
    assert found(result) == [("port_down", machines.pci_address(1)), ("xid", "0000:25:00.0")]
