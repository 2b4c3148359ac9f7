"""`import flight-recorder` on real dumps, and on made ones of hangs that no sample shows."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest
from program import errors, findings, finish, stallmap, start, summary
from pytorch import JOBS, python, torchrun
from samples import sample

GROUPS = {"0": [0, 1, 2, 3], "1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]}


def call(group, number, operation="all_reduce", state="scheduled", size=8):
    return {
        "process_group": (group, "undefined"),
        "pg_id": int(group),
        "collective_seq_id": number,
        "profiling_name": f"nccl:{operation}",
        "input_sizes": [[size]],
        "state": state,
        "retired": state == "completed",
        "frames": [{"filename": "job.py", "line": number, "name": "step"}],
    }


def done(group, number):
    return call(group, number, state="completed")


def write(calls, form=pickle.dumps):
    """`calls` has each rank's entries, or None if it left no dump."""
    Path("dumps").mkdir(exist_ok=True)
    for rank, entries in enumerate(calls):
        own = {name: {"name": name, "ranks": str(ranks)} for name, ranks in GROUPS.items() if rank in ranks}
        if entries is not None:
            Path(f"dumps/trace_{rank}").write_bytes(
                form({"version": "2.4", "pg_config": own, "entries": entries})
            )
    return "dumps"


def imported(folder, *options, status=1):
    return summary("import", "flight-recorder", folder, "--output", "f.h5", "--force", *options, status=status)


def origins(result):
    return [(row["cause"], row["rank"]) for row in result["hang"]]


WAITS = [done("0", 6), call("0", 7)]
ONE_IS_ABSENT = [WAITS, WAITS, [done("0", 6)], WAITS]


@pytest.mark.parametrize(
    "name, cause, ranks", [("gpu_error_1st", "gpu", [12, 14]), ("lock_gil_1st", "stuck", [9, 14])]
)
def test_both_planted_ranks_are_named_and_no_other(name, cause, ranks):
    result = imported(sample(f"flight-recorder/{name}"), "--hosts", "gpu[1-4]")
    assert origins(result) == [(cause, rank) for rank in ranks]
    (finding,) = findings(result, "hang")
    assert (finding["ranks"], finding["hosts"]) == (ranks, sorted({f"gpu{rank // 4 + 1}" for rank in ranks}))
    assert summary("report", "f.h5")["hang"] == result["hang"]


def test_a_victims_missing_dump_does_not_make_it_a_culprit():
    shutil.copytree(sample("flight-recorder/lock_gil_1st"), "dumps")
    os.remove("dumps/_dump_3")
    result = imported("dumps")
    assert [rank for _, rank in origins(result)] == [9, 14]
    assert "3" in findings(result, "missing_ranks")[0]["text"]


@pytest.mark.parametrize(
    "calls, expected",
    [
        (ONE_IS_ABSENT, [("stuck", 2)]),
        ([WAITS, None, WAITS, WAITS], [("dead", 1)]),
        ([WAITS, None, None, None], [("dead", None)]),
        ([WAITS] * 3 + [[done("0", 6), call("0", 7, "broadcast")]], [("mismatch", 3)]),
        ([[done("0", 6), call("0", 7, size=9)]] + [WAITS] * 3, [("mismatch", 0)]),
        ([WAITS] * 2 + [[done("0", 6), call("0", 7, "broadcast")]] * 2, [("mismatch", None)]),
        ([WAITS] * 4, [("network", None)]),
        # Rank 0 waits for 2, which waits in another group for 3.
        (
            [[call("3", 5)], [call("4", 5)], [done("3", 4), call("2", 9)], [done("4", 4), done("2", 8)]],
            [("stuck", 3)],
        ),
    ],
)
def test_the_waits_are_followed_to_their_origin(calls, expected):
    assert origins(imported(write(calls))) == expected


def batches(rank, count, last="completed", closed=True):
    """Of a send and a receive, between ranks 0 and 1 or 2 and 3. NCCL updates only the closing entry."""
    group, own, entries = str(1 + rank // 2), rank % 2, []
    for number in range(1, count + 1):
        for name in (f"send {own}->{1 - own}", f"recv {own}<-{1 - own}"):
            entries.append(call(group, 3, name) | {"is_p2p": True, "p2p_seq_id": number})
        state = last if number == count else "completed"
        entries += [call(group, 3, "coalesced", state) | {"is_p2p": False, "p2p_seq_id": number}] * closed
    return [done(group, 3), *entries]


def test_a_batch_of_messages_ends_with_the_entry_that_closes_it():
    calls = [batches(0, 200) + WAITS, batches(1, 200) + WAITS, batches(2, 201, "scheduled"), batches(3, 200)]
    assert origins(imported(write(calls))) == [("stuck", 3)]


def test_messages_whose_ends_are_not_recorded_give_no_culprit():
    result = imported(write([batches(rank, 200, closed=False) + WAITS[: 1 + (rank != 3)] for rank in range(4)]))
    assert origins(result) == [("unknown", None)] and "batched" in findings(result, "hang")[0]["text"]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5, "json", "floats"])
def test_every_form_gives_one_answer(protocol):
    def form(dump):
        if protocol == "floats":
            return json.dumps(json.loads(json.dumps(dump), parse_int=float)).encode()
        return json.dumps(dump).encode() if protocol == "json" else pickle.dumps(dump, protocol)

    (row,) = imported(write(ONE_IS_ABSENT, form))["hang"]
    assert (row["rank"], row["operation"], row["sequence"], row["stack"]) == (
        2,
        "all_reduce",
        7,
        "job.py:6 in step\n",
    )


def test_a_job_that_is_at_rest_has_no_hang():
    result = imported(write([[done("0", 6)]] * 4), status=0)
    assert result["hang"] == [] and not findings(result, "hang")


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    "content, reason",
    [
        (pickle.dumps({"entries": [MakesAFolder()]}), "code"),
        (pickle.dumps({"entries": WAITS})[:-20], "cut"),
        (pickle.dumps({"weights": [1, 2]}), "no dump"),
        (b'{"entries": ' + b"[" * 100_000, "deep"),
        (b"Traceback (most recent call last):", "neither"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_dump_is_refused_alone_and_listed_among_others(content, reason):
    bad = Path(write(ONE_IS_ABSENT), "trace_0")
    bad.write_bytes(content)
    alone = stallmap("import", "flight-recorder", bad)
    assert alone.returncode == 2 and reason in errors(alone)[0] and "trace_0" in errors(alone)[0]
    result = imported("dumps")
    assert origins(result) == [("stuck", 2)] and reason in findings(result, "unread_files")[0]["text"]
    assert not Path("made").exists()


def test_a_huge_dump_is_refused_unread():
    with open("trace_0", "wb") as file:
        file.truncate(100 << 30)
    assert "64 MiB" in errors(stallmap("import", "flight-recorder", "trace_0", timeout=20))[0]


@pytest.mark.long
@pytest.mark.parametrize("what, cause", [("asleep", "stuck"), ("in_another_collective", "mismatch")])
def test_the_dumps_of_a_real_job(what, cause):
    Path("dumps").mkdir()
    line = [*torchrun(python(), 3), JOBS / "hangs.py", what, "--rank", 1, "--dumps", "dumps"]
    finish(start(line, env=os.environ | {"TORCH_FR_BUFFER_SIZE": "200"}))
    assert origins(imported("dumps", "--ranks", 3)) == [(cause, 1)]
