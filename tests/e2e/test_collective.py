"""`stallmap collective` on MPI with host memory. test_collective_on_gpus.py has NCCL."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from log_parsers import azure, google, superbench
from program import (
    PROGRAM,
    command,
    errors,
    findings,
    finish,
    launch,
    rank_pid,
    stallmap,
    start,
    summary,
    wait_for,
)
from results_file import attributes, probe_status, tables, undocumented

OPS = ["all_reduce", "alltoall", "all_gather", "reduce_scatter", "broadcast", "sendrecv"]
ON_HOST = ["--device", "emulated"]


def sweep(*words, ranks=2, **options):
    return summary("collective", *words, *ON_HOST, ranks=ranks, **options)


@pytest.mark.long
def test_a_long_sweep_stops_storing_loops_and_says_so():
    words = ["all_reduce", "-b8", "-e8", "-n1", "-w0", "-c0", "-N50010", *ON_HOST, "--output=r.h5"]
    done = stallmap("collective", *words)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("only the first 100000 loops are stored") == 1
    assert len(tables("r.h5")["probes/sweep/cases"]) == 100_000


def test_the_table_is_read_by_all_three_parsers_and_printed_again_by_report():
    done = stallmap(
        "collective", "all_reduce", "-b8", "-e", "2M", "-f", 8, *ON_HOST, "--output", "r.h5", ranks=2
    )
    assert done.returncode == 0, done.stderr
    result = summary("report", "r.h5")
    sizes = [8 * 8**power for power in range(7)]
    in_place = [row for row in result["rows"] if row["in_place"] is True]
    for log in (done.stdout, done.stderr + done.stdout, stallmap("report", "r.h5").stdout):
        assert list(superbench(log)) == sizes
        assert google(log) == {
            row["bytes"]: pytest.approx(row["busbw_bytes_per_s"] / 1e9, abs=0.006) for row in in_place
        }
        assert azure(log) == pytest.approx(
            sum(row["busbw_bytes_per_s"] for row in result["rows"]) / 14e9, rel=1e-4
        )
    assert all(line.startswith("#") or len(line.split()) == 13 for line in done.stdout.splitlines())
    for row in result["rows"]:
        assert row["busbw_bytes_per_s"] == pytest.approx(row["bytes"] / row["seconds"])
        assert row["wrong"] == 0
        assert 0 < row["median_seconds"] <= row["p99_seconds"]
    assert tables("r.h5")["probes/sweep/samples"].groupby(["case", "rank"]).size().tolist() == [20] * 28
    assert not undocumented("r.h5")


@pytest.mark.parametrize("op", OPS)
def test_every_type_and_reduction_is_right_on_three_ranks(op):
    result = sweep(
        op, "-b", "140K", "-e", "140K", "-d", "all", "-o", "all", "-r", -1, "-n", 1, "-w", 0, ranks=3
    )
    series = {"all_reduce": 6, "reduce_scatter": 6, "broadcast": 3}.get(op, 1)
    assert [row["wrong"] for row in result["rows"]] == [0] * 12 * series * 2


def test_defaults_and_one_rank():
    result = sweep("all_reduce", ranks=None)
    assert [(row["bytes"], row["count"], row["type"], row["busbw_bytes_per_s"]) for row in result["rows"]] == [
        (32 << 20, 8 << 20, "float", 0)
    ] * 2
    assert findings(result, "one_rank")


@pytest.mark.parametrize("blocking", [1, 2, 3])
def test_loop_flags(blocking):
    words = [
        "-b",
        "1K",
        "-e",
        "3K",
        "-i",
        "1K",
        "-N",
        2,
        "-m",
        3,
        "--iters",
        4,
        "--warmup_iters",
        2,
        "-c",
        0,
        "-a",
        3,
        "-z",
        blocking,
    ]
    result = sweep("sendrecv", *words, "-g", 1, "-t", 1, "-G", 0, "-T", 30, "--output", "r.h5")
    assert [(row["bytes"], row["wrong"]) for row in result["rows"][::2]] == [
        (1024, None),
        (2048, None),
        (3072, None),
    ] * 2
    stored = tables("r.h5")
    assert [row["seconds"] for row in result["rows"]] == stored["probes/sweep/times"].groupby(
        "case"
    ).seconds.max().tolist()
    assert len(stored["probes/sweep/samples"]) == 12 * 2 * 4
    assert result["settings"]["timeout_seconds"] == 30


def test_groups_of_unequal_size_are_reported_apart():
    result = sweep(
        "all_gather", "-b", 1000, "-e", 1000, "-n", 2, ranks=5, env=os.environ | {"NCCL_TESTS_SPLIT": "MOD 2"}
    )
    assert [(row["group"], row["bytes"], row["wrong"]) for row in result["groups"][:2]] == [
        (0, 960, 0),
        (1, 992, 0),
    ]
    assert result["groups"][1]["busbw_bytes_per_s"] == pytest.approx(
        result["groups"][1]["algbw_bytes_per_s"] / 2
    )


def test_a_floor_that_is_missed_fails():
    done = stallmap(
        "collective",
        "all_reduce",
        "-b",
        "1K",
        "-e",
        "1K",
        *ON_HOST,
        ranks=2,
        env=os.environ | {"NCCL_TESTS_MIN_BW": "5000"},
    )
    assert done.returncode == 1
    assert azure(done.stdout) is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["all_reduce", "-g", 2, "-t", 4], "mpirun -np 8"),
        (["all_reduce", "-G", 4], "-G and -R need GPUs"),
        (["all_reduce", "-u", 4], "-u 4 (--unalign) cannot be honoured"),
        (["all_reduce", "-d", "flot"], "-d: 'flot' is none of"),
        (["all_reduce", "-b", "64M"], "-b 64 MiB is above -e 32 MiB"),
        (["all_reduce", "-b", 0], "-b: it must be above 0"),
        (["all_reduce", "-b", "9000G", "-e", "9000G"], "does not fit into host memory"),
        (["broadcast", "-r", 1], "-r 1 is not a rank"),
        (["barrier"], "none of all_reduce"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(words, message):
    done = stallmap("collective", *words, *ON_HOST)
    assert done.returncode == 2
    assert message in errors(done)[0]
    assert not os.listdir()


def test_a_last_size_that_does_not_fit_is_lowered_with_a_notice():
    result = sweep("all_reduce", "-b", 8, "-e", "9000G", "-f", 2, "--dry-run")
    assert "-e is lowered from" in findings(result, "size_lowered")[0]["text"]
    assert result["needs"]["memory_bytes_per_rank"] == 2 * result["settings"]["max_bytes"] < 1 << 42


@pytest.mark.long
@pytest.mark.parametrize("op", OPS)
def test_counts_beyond_an_int(op):
    size = (1 << 31) + 64
    if sweep(op, "-b", 8, "-e", size, "--dry-run")["settings"]["max_bytes"] < size:
        pytest.skip("this machine has too little memory")
    result = sweep(op, "-b", size, "-e", size, "-d", "int8", "-n", 1, "-w", 0)
    assert [(row["bytes"], row["wrong"]) for row in result["rows"]] == [(size, 0)] * 2


ENDLESS = ["collective", "all_reduce", *ON_HOST, "-b", "1M", "-e", "1M", "--output", "r.h5"]


@pytest.mark.parametrize("frozen", [0, 2])
def test_a_rank_that_freezes_inside_a_blocking_call_is_named(frozen):
    with start(command(*ENDLESS, "-n", 10**8, "-T", 2, ranks=3)) as job:
        wait_for(lambda: probe_status("r.h5", "sweep") == "running")
        time.sleep(1)
        os.kill(rank_pid(job, frozen), signal.SIGSTOP)
        done = finish(job, timeout=40)
    assert done.returncode == 3
    (error,) = errors(done)
    assert f"(rank {frozen}): stopped answering while timing all_reduce" in error
    assert attributes("r.h5")["status"] == ("failed" if frozen else "running")
    assert "Out of bounds" not in done.stdout


@pytest.mark.parametrize("loop", [["-N", 0], ["-n", 10**8]])
@pytest.mark.alone
def test_a_signal_to_one_rank_ends_an_endless_sweep(loop):
    with start(command(*ENDLESS, *loop, ranks=2)) as job:
        wait_for(lambda: probe_status("r.h5", "sweep") == "running")
        time.sleep(1.5)
        os.kill(rank_pid(job, 1), signal.SIGTERM)
        done = finish(job, timeout=30)
    assert done.returncode == 4
    result = summary("report", "r.h5")
    assert result["status"] == "interrupted"
    assert bool(result["rows"]) == ("Out of bounds values : 0 OK" in done.stdout) == ("-N" in loop)


@pytest.mark.alone
def test_time_ends_an_endless_sweep():
    result = sweep("sendrecv", "-b", "1K", "-e", "1K", "-N", 0, "--time", "2s")
    assert result["rows"][-1]["cycle"] > 1
    assert not findings(result, "out_of_time")


@pytest.mark.alone
def test_unequal_nodes_and_the_wire_rate(make_cluster):
    cluster = make_cluster(2, link_mbit=200)
    words = ["collective", "sendrecv", *ON_HOST, "-b", "1M", "-e", "1M", "-n", 5, "-a", 3, "--json", "-"]
    done = launch(cluster.mpirun(PROGRAM, *words, ranks_per_node=[2, 1]))
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    row = result["rows"][0]
    assert row["wrong"] == 0
    assert 5e6 < row["wire_bytes_per_s"] < 1.2 * 25e6
    assert row["ceiling_bytes_per_s"] == 1.25e9  # a veth states 10 Gbit/s
    assert [(nic["host"], nic["sent_bytes_per_s"]) for nic in result["nics"]] == [
        (host, pytest.approx(row["wire_bytes_per_s"], rel=0.2)) for host in cluster.hosts
    ]


def test_a_node_whose_link_is_cut_inside_a_blocking_call_is_named(make_cluster):
    cluster = make_cluster(3)
    with start(cluster.mpirun(PROGRAM, *ENDLESS, "-n", 10**8, "-T", 2)) as job:
        wait_for(lambda: probe_status("r.h5", "sweep") == "running")
        time.sleep(1)
        cluster.fabric.cut_link(2)
        wait_for(lambda: attributes("r.h5")["status"] == "failed", timeout=30)
        job.kill()
    assert attributes(Path("r.h5"))["error"].startswith("node2: stopped answering")
