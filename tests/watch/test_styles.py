"""watch on real PyTorch jobs of many styles: it sees their steps, and changes none of their numbers."""

import functools
import json
import os

import pytest
from program import findings, launch
from pytorch import JOBS, python, table, torchrun, watched

STEPS, BATCH, PAUSE = 16, 4, 0.05
SINGLE = [
    "plain",
    "forked_workers",
    "spawned_workers",
    "iterable",
    "accumulation",
    "grad_scaler",
    "two_optimizers",
]
SINGLE += ["no_optimizer", "own_loader", "loader_on_a_thread", "evaluation", "teacher", "checkpoints"]
SINGLE += ["compiled_model", "compiled_step", "midway_logging"]
DISTRIBUTED = ["ddp", "ddp_accumulation", "ddp_compiled", "fsdp2", "pipeline"]
FRAMEWORKS = ["hugging_face", "lightning"]
# PyTorch 2.0 has neither a GradScaler for the CPU nor FSDP2.
STYLES = {
    "": SINGLE + DISTRIBUTED,
    "oldest": [style for style in SINGLE + DISTRIBUTED if style not in ("grad_scaler", "fsdp2")],
    "newest": SINGLE + DISTRIBUTED + FRAMEWORKS,
}
QUICK = {
    "plain",
    "forked_workers",
    "accumulation",
    "own_loader",
    "evaluation",
    "checkpoints",
}
QUICK |= {"compiled_model", "ddp", "fsdp2", "midway_logging"}


def is_quick(release, style):
    return release == "" and style in QUICK


def line(release, distributed):
    return [*(torchrun(python(release), 2) if distributed else [python(release)]), JOBS / "styles.py"]


@functools.cache
def unwatched(release, distributed, quick):
    names = [
        name
        for name in STYLES[release]
        if (name in DISTRIBUTED, is_quick(release, name)) == (distributed, quick)
    ]
    done = launch([*line(release, distributed), *names], timeout=300)
    assert done.returncode == 0, done.stderr
    return {text.split()[0]: text for text in done.stdout.splitlines()}


CASES = [
    pytest.param(release, style, marks=[] if is_quick(release, style) else [pytest.mark.long])
    for release, styles in STYLES.items()
    for style in styles
]


@pytest.mark.parametrize(("release", "style"), CASES)
def test_a_style(release, style):
    distributed = style in DISTRIBUTED
    done, result = watched(*line(release, distributed), style)
    assert done.stdout.strip() == unwatched(release, distributed, is_quick(release, style))[style]
    assert findings(result, "recorder_stopped") == []
    steps = table("probes/pipeline/steps")
    assert list(steps["step"]) == list(range(STEPS)) * (1 + distributed)
    # With no loader, the first forward pass comes before anything shows that the process trains.
    assert steps["samples"].sum() == (STEPS - (result["workload"]["num_workers"] is None)) * BATCH * (
        1 + distributed
    )
    parts = [
        "data_wait",
        "copy_wait",
        "compute",
        "reduce_wait",
        "early_wait",
        "host",
        "gc",
        "cpu_wait",
        "checkpoint",
    ]
    parts += ["evaluation", "compile", "unseen"]
    assert list(sum(steps[f"{part}_seconds"] for part in parts)) == pytest.approx(list(steps["step_seconds"]))
    assert (steps["compute_seconds"] > 0).all()
    if style not in ("evaluation", *FRAMEWORKS):
        assert steps["evaluation_seconds"].sum() == 0
    if style not in ("checkpoints", *FRAMEWORKS):
        assert steps["checkpoints"].sum() == 0
    assert steps["opaque_collectives"][steps["step"] > 2].sum() == 0
    assert (steps["compile_seconds"].sum() > 0) == ("compiled" in style)
    globals().get(f"check_{style}", lambda *_: None)(steps, result)


def check_forked_workers(steps, result):
    assert list(steps.index[steps["epochs"] > 0]) == [0, STEPS // 2]
    assert (steps["prep_cpu_seconds"] > 0).all() and (steps["elements"] == BATCH * 9).all()
    assert steps["restart_seconds"][STEPS // 2] > 0
    assert (result["workload"]["num_workers"], result["workload"]["prefetch_factor"]) == (2, 2)


def check_spawned_workers(steps, result):
    assert (steps["prep_cpu_seconds"] > 0).all()
    assert table("probes/job/trainers")[["start_method", "persistent_workers"]].values.tolist() == [
        ["spawn", 1]
    ]


def check_iterable(steps, result):
    assert (steps["prep_cpu_seconds"] > 0).all()


def check_accumulation(steps, result):
    assert (steps["batches"] == 2).all() and result["workload"]["batch_size"] == BATCH


def check_midway_logging(steps, result):
    assert steps["host_seconds"].median() > 1.5 * PAUSE and steps["compute_seconds"].median() > 0.9 * PAUSE


def check_own_loader(steps, result):
    assert steps["unseen_seconds"].median() > PAUSE / 2
    assert steps["host_seconds"].sum() + steps["data_wait_seconds"].sum() == 0
    assert findings(result, "no_loader") and result["time_share"]["unseen"] > 0.3
    assert result["verdict"]["limiter"] in (
        "inconclusive",
        "cpu",
    )  # on a crowded machine it does wait for a CPU


check_loader_on_a_thread = check_own_loader


def check_evaluation(steps, result):
    evaluated = steps[steps["evaluation_seconds"] > 0]
    assert list(evaluated["step"]) == [5, 10, 15] and (evaluated["evaluation_seconds"] > 3 * PAUSE).all()
    assert {row["part"]: row["seconds"] for row in result["apart"]}["evaluation"] > 9 * PAUSE
    without = (steps["step_seconds"] - steps["evaluation_seconds"])[3:].mean()
    assert result["judged"]["step_seconds"] == pytest.approx(without)


def check_checkpoints(steps, result):
    assert list(steps["step"][steps["checkpoint_seconds"] > 0]) == [5, 10, 15]


def check_hugging_face(steps, result):
    check_checkpoints(steps, result)
    assert (
        list(steps["step"][steps["evaluation_seconds"] > 0]) == [5, 10, 15]
        and (steps["batches"][:-1] >= 2).all()
    )


def check_lightning(steps, result):
    assert list(steps["step"][steps["checkpoint_seconds"] > 0]) == [4, 8, 12]
    assert list(steps["step"][steps["evaluation_seconds"] > 0]) == [0, 4, 8, 12]


def check_ddp(steps, result):
    assert (steps["reduce_wait_seconds"] > 0).all()
    assert table("probes/job/process_groups")[["backend", "ranks"]].values.tolist() == [["gloo", "0,1"]]
    assert result["workload"]["gradient_bytes"] == 4 * (8 * 16 + 16 + 2 * 16 + 16 + 1)


def check_fsdp2(steps, result):
    assert (result["verdict"]["limiter"], result["verdict"]["ranks"]) == ("host", [1])
    assert {"all_gather", "reduce_scatter"} <= {
        "_".join(name.split("_")[:2]) for name in table("probes/job/collectives")["operation"]
    }


def check_pipeline(steps, result):
    assert [row["stage"] for row in result["stages"]] == [0, 1] and result["verdict"]["ranks"] == []
    assert findings(result, "slow_gpu") == []


@pytest.mark.long
def test_inductor_gives_the_same_losses():
    words, settings = (
        [*line("", False), "compiled_model"],
        {"env": os.environ | {"BACKEND": "inductor"}, "timeout": 400},
    )
    done, result = watched(*words, **settings)
    assert done.stdout == launch(words, **settings).stdout
    assert {row["part"]: row["seconds"] for row in result["apart"]}["compilation"] > 0.5


def test_collectives_are_those_of_pytorchs_own_flight_recorder(tmp_path):
    script = tmp_path / "dump.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {str(JOBS)!r})\n"
        "import styles, torch\n"
        "list(styles.ddp())\n"
        "if styles.RANK == 0: sys.stdout.buffer.write(torch._C._distributed_c10d._dump_fr_trace_json())\n"
        "styles.dist.barrier()\n"
    )
    done, _ = watched(*torchrun(python(), 2), script, env=os.environ | {"TORCH_FR_BUFFER_SIZE": "2000"})
    theirs = {
        entry["collective_seq_id"]: (
            entry["profiling_name"].removeprefix("gloo:"),
            4 * entry["input_sizes"][0][0],
        )
        for entry in json.loads(done.stdout)["entries"]
    }
    ours = table("probes/job/collectives").query("rank == 0 and step > 2 and operation == 'all_reduce'")
    assert len(ours) >= 2 * (STEPS - 3)
    assert [theirs[number] for number in ours["sequence"]] == list(
        zip(ours["operation"], ours["bytes"], strict=True)
    )


@pytest.mark.long
def test_a_gather_has_the_whole_size_on_every_rank(tmp_path):
    script = tmp_path / "gather.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {str(JOBS)!r})\n"
        "import styles, torch\n"
        "for _ in styles.ddp():\n"
        "    parts = [torch.zeros(100), torch.zeros(100)] if styles.RANK == 1 else None\n"
        "    styles.dist.gather(torch.ones(100), parts, dst=1)\n"
    )
    watched(*torchrun(python(), 2), script)
    gathers = table("probes/job/collectives").query("operation == 'gather'")
    assert set(zip(gathers["rank"], gathers["bytes"], strict=True)) == {(0, 800), (1, 800)}
