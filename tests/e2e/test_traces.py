"""`import trace` on real GPUs' traces, and on made ones whose truth is known."""

import gzip
import json
import sys
from pathlib import Path

import pytest
from made_traces import TraceWriter
from program import errors, findings, launch, stallmap, summary
from pytorch import table
from samples import sample

STEPS = 6


def imported(path, *options):
    return summary("import", "trace", path, "--output", "t.h5", "--force", *options)


def write_ddp(compute, kernel="ncclDevKernel_AllReduce", ranks=None, blocks=(100,) * 4):
    """Each rank computes for its seconds, and then all spend 10 ms in an all-reduce."""
    Path("traces").mkdir(exist_ok=True)
    length, world = max(compute) + 0.01, ("0", list(range(ranks or len(compute))))
    for rank, seconds in enumerate(compute):
        writer = TraceWriter(rank, len(world[1]), f"gpu{rank}", clock=rank * 7.0)
        for step in range(STEPS):
            writer.step(step, step * length, length)
            writer.kernel("gemm", step * length, seconds, grid=[blocks[rank], 1, 1])
            writer.call("allreduce", world, step * length + seconds, length - seconds, None, 1 << 20, kernel)
        writer.save(f"traces/{rank}.json")
    return "traces"


def write_pipelines(seconds_of, micro_batches, stages=4, copies=2):
    """GPipe. `seconds_of(copy, stage, step)` is a forward pass, and a backward one takes twice that."""
    Path("traces").mkdir()
    ranks = range(stages * copies)
    writers = [TraceWriter(rank, len(ranks), f"gpu{rank}", clock=rank * 3.0) for rank in ranks]
    began = 0.0
    for step in range(STEPS):
        now = [began] * len(ranks)
        for factor, order in ((1, list(range(stages))), (2, list(range(stages))[::-1])):
            for copy, _ in ((copy, micro) for copy in range(copies) for micro in range(micro_batches)):
                group, sender = (f"pipeline{copy}", list(ranks[copy * stages :][:stages])), None
                for stage in order:
                    rank = group[1][stage]
                    if sender is not None:
                        sent, now[sender] = now[sender], now[sender] + 1e-5
                        arrived = max(sent, now[rank]) + 1e-4
                        writers[sender].call("send", group, sent, 1e-5, rank)
                        writers[rank].call("recv", group, now[rank], arrived - now[rank], sender)
                        now[rank] = arrived
                    writers[rank].kernel("gemm", now[rank], seconds := factor * seconds_of(copy, stage, step))
                    now[rank], sender = now[rank] + seconds, rank
        ended = max(now) + 1e-3
        for rank in ranks:
            writers[rank].call("allreduce", ("0", list(ranks)), now[rank], ended - now[rank])
            writers[rank].step(step, began, ended - began)
        began = ended
    for rank in ranks:
        writers[rank].save(f"traces/{rank}.json")
    return "traces"


def test_an_old_trace_gives_tensorboards_figures_and_run_takes_them():
    result = imported(sample("kineto/resnet50-v100-0-workers.json.gz"))
    (row,) = result["breakdown"]
    figures = [1000 * row[f"{part}_seconds"] for part in ("step", "compute", "loader")]
    assert figures == pytest.approx([177.6, 98.6, 59.3], abs=0.2)
    assert result["verdict"]["limiter"] == "loader" and findings(result, "few_steps")
    assert "num_workers" in {remedy["setting"] for remedy in result["remedies"]}
    asked = summary("whatif", "t.h5", "--storage", 10)
    assert asked["what_if"][0]["samples_per_s"] is None and asked["what_if"][0]["high"] > 240
    assert {row["resource"] for row in asked["least"]} == {"network", "host", "loader", "gpu"}
    workload = summary("run", "--from", "t.h5", "--dry-run", "--device", "emulated")["workload"]
    assert (workload["batch_size"], workload["step_seconds"]) == (32, pytest.approx(0.0986, abs=2e-4))
    assert imported(sample("kineto/resnet50-v100-4-workers.json.gz"))["time_share"]["loader"] < 0.02


def test_two_ranks_of_128_name_no_culprit():
    result = imported(sample("kineto/two-of-128"))
    covered = [
        1000 * row[f"{part}_seconds"] for row in result["traces"] for part in ("compute", "communication")
    ]
    assert covered == pytest.approx([210.3, 396.2, 272.0, 379.1], abs=0.2)
    assert not any(entry["ranks"] for entry in (result["verdict"], *result["findings"]))
    assert "2 of 128" in findings(result, "missing_ranks")[0]["text"] and not findings(result, "late_rank")


@pytest.mark.parametrize("kernel", ["ncclDevKernel_AllReduce", "a_library_of_next_year"])
def test_the_late_rank_is_named_whatever_the_kernel_is_called(kernel):
    result = imported(write_ddp([0.1, 0.1, 0.15, 0.1], kernel), "--batch-size", 8)
    assert (result["verdict"]["limiter"], result["verdict"]["hosts"]) == ("gpu", ["gpu2"])
    exposed = [row["exposed_communication_seconds"] for row in result["breakdown"]]
    assert exposed == pytest.approx([0.06, 0.06, 0.01, 0.06], abs=1e-4)
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(4 * 8 / 0.16, rel=0.01)
    assert result["remedies"][0]["samples_per_s"] == pytest.approx(4 * 8 / 0.11, rel=0.02)
    assert findings(result, "late_rank")[0]["figures"]["rank"] == 2
    assert summary("report", "t.h5")["verdict"] == result["verdict"]


def test_a_calls_bytes_are_those_of_its_type_and_not_of_a_list():
    Path("traces").mkdir()
    for rank in range(2):
        writer = TraceWriter(rank, 2)
        writer.step(1, 0, 0.1)
        writer.kernel("gemm", 0, 0.05)
        listed = {"Input type": ["TensorList"], "Input Dims": [[[1000]]]}
        writer.add("cpu_op", "c10d::allreduce_", 0.049, 0.002, **listed)
        writer.add(
            "cpu_op",
            "record_param_comms",
            0.0495,
            0.001,
            dtype="BFloat16",
            **listed,
            **{"Collective name": "allreduce"},
        )
        writer.kernel("ncclDevKernel", 0.05, 0.05)
        writer.save(f"traces/{rank}.json")
    imported("traces")
    assert set(table("probes/job/collectives", "t.h5")["bytes"]) == {2000}


def test_a_wait_for_ranks_that_were_not_traced_is_not_the_networks():
    result = imported(write_ddp([0.01, 0.01], ranks=64))
    assert result["verdict"]["limiter"] == "inconclusive" and result["remedies"] == []


def test_a_rank_with_more_work_is_no_slow_gpu():
    result = imported(write_ddp([0.1, 0.1, 0.15, 0.1], blocks=[100, 100, 150, 100]))
    assert result["verdict"]["limiter"] == "imbalance"
    assert "--exclude" not in {remedy["setting"] for remedy in result["remedies"]}


@pytest.mark.parametrize(
    "seconds_of, micro_batches, expected",
    [
        (lambda copy, stage, step: 0.01, 64, ("gpu", None, [])),
        (lambda copy, stage, step: 0.01, 4, ("imbalance", "bubble", [])),
        (lambda copy, stage, step: 0.02 if stage == 3 else 0.01, 32, ("imbalance", "stage", [])),
        (lambda copy, stage, step: 0.02 if (copy, stage) == (1, 2) else 0.01, 32, ("gpu", None, ["gpu6"])),
        (lambda copy, stage, step: 0.02 if copy == step % 2 else 0.01, 32, ("imbalance", "batches", [])),
    ],
    ids=["healthy", "bubble", "long stage", "slow host", "uneven batches"],
)
def test_a_pipelines_losses_are_told_apart(seconds_of, micro_batches, expected):
    result = imported(write_pipelines(seconds_of, micro_batches))
    verdict = result["verdict"]
    assert (verdict["limiter"], verdict["property"], verdict["hosts"]) == expected
    assert {host for finding in result["findings"] for host in finding["hosts"]} <= set(expected[2])
    assert len(result["stages"]) == 4
    if expected[1] == "bubble":
        assert result["time_share"]["imbalance"] == pytest.approx(3 / 7, abs=0.02)


@pytest.mark.parametrize(
    "damage, reason",
    [
        (lambda whole: whole[: len(whole) // 2], "cut"),
        (lambda whole: gzip.compress(whole)[:-200], "cut"),
        (lambda _: json.dumps({"rates": [1, 2]}).encode(), "trace"),
        (lambda _: b'{"traceEvents": [{"args": ' + b"[" * 100_000, "deep"),
        (lambda _: gzip.compress(b'{"traceEvents": [{"name": "' + b"a" * (17 << 20), 1), "16 MiB"),
        (lambda _: b"", "empty"),
    ],
)
def test_a_bad_trace_is_refused_alone_and_listed_among_others(damage, reason):
    bad = Path(write_ddp([0.1] * 4), "1.json")
    bad.write_bytes(damage(bad.read_bytes()))
    alone = stallmap("import", "trace", bad)
    assert alone.returncode == 2 and reason in errors(alone)[0] and "1.json" in errors(alone)[0]
    result = imported("traces")
    assert reason in findings(result, "unread_files")[0]["text"]
    assert "3 of 4" in findings(result, "missing_ranks")[0]["text"]


def test_two_jobs_in_one_folder_are_refused():
    first = Path(write_ddp([0.1] * 2), "0.json").read_bytes()
    Path(write_ddp([0.1] * 4), "older.json").write_bytes(first)
    assert "not of one job" in errors(stallmap("import", "trace", "traces"))[0]


def test_numbers_as_text_count_and_an_event_without_a_time_is_told():
    path = Path(write_ddp([0.1] * 2), "1.json")
    trace = json.loads(path.read_text(), parse_int=str, parse_float=str)
    trace["traceEvents"].append({"ph": "X", "ts": 1, "dur": None})
    path.write_text(json.dumps(trace))
    result = imported("traces")
    assert [row["compute_seconds"] for row in result["breakdown"]] == pytest.approx([0.1, 0.1])
    assert "1 event without a time" in findings(result, "unread_files")[0]["text"]


def test_optimizers_that_take_turns_end_one_step():
    writer = TraceWriter()
    for turn in range(12):
        writer.add("cpu_op", "autograd::engine::evaluate_function: MmBackward0", turn * 0.1, 0.05)
        writer.kernel("gemm", turn * 0.1, 0.09)
        writer.add(
            "user_annotation", f"Optimizer.step#{('SGD', 'Adam')[turn % 2]}.step", turn * 0.1 + 0.09, 0.01
        )
    assert imported(writer.save("t.json"))["judged"]["step_seconds"] == pytest.approx(0.2)


def test_a_rate_without_a_batch_size_is_not_compared():
    summary("import", "trace", write_ddp([0.1] * 2), "--batch-size", 32, "--output", "old.h5")
    imported("traces")
    assert stallmap("compare", "old.h5", "t.h5").returncode == 2


def test_the_page_takes_a_trace_and_a_hang():
    imported(sample("kineto/resnet50-v100-0-workers.json.gz"))
    stallmap(
        "import",
        "flight-recorder",
        sample("flight-recorder/lock_gil_1st"),
        "--hosts",
        "gpu[1-4]",
        "--output=f.h5",
    )
    for name, title in (("t.h5", "limits this job"), ("f.h5", "The job hangs on gpu")):
        done = launch(
            [
                sys.executable,
                "-W",
                "error::UserWarning",
                "-m",
                "stallmap",
                "html",
                name,
                "--output",
                name + "tml",
            ]
        )
        assert done.returncode == 0 and title in Path(name + "tml").read_text(), done.stderr
