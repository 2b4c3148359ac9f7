"""Collectives and bubbles that follow from a model's size and parallel degrees."""

import pytest
from program import errors, findings, stallmap, summary

SHAPE = ["--layers", 8, "--hidden-size", 256, "--sequence-length", 64, "--batch-size", 1]
SMALL = ["--device", "emulated", "--parameters", "8e6", *SHAPE]
SAMPLE = 64 * 256 * 2  # bytes of one sample's activations


@pytest.mark.parametrize(
    "degrees, collectives, bubble",
    [
        ([], "all_reduce:16000000:all:on:1", None),
        (["--sharding", "full"], "all_gather:2000000:all:on:16,reduce_scatter:2000000:all:on:8", None),
        (["--tensor-parallel", 2], f"all_reduce:{2 * SAMPLE}:2:off:32,all_reduce:8000000:every-2:on:1", None),
        (
            ["--pipeline-parallel", 2, "--batch-size", 4, "--interleave", 2],
            f"sendrecv:{SAMPLE}:every-2:off:32,all_reduce:8000000:every-1-of-2:on:1",
            1 / 16,
        ),
    ],
)
def test_the_collectives_are_the_textbooks(degrees, collectives, bubble):
    workload = summary("run", *SMALL, *degrees, "--dry-run", "--write-workload", "m.yaml", ranks=4)["workload"]
    assert (workload["collectives"], workload["bubble_ratio"], workload["prep"]) == (
        collectives,
        bubble,
        "none",
    )
    assert workload["step_seconds"] == pytest.approx(6 * 8e6 * 64 * workload["batch_size"] / 400e12, rel=1e-3)
    assert any("400 TFLOP/s" in text for text in workload["assumed"])


@pytest.mark.parametrize(
    "words, reason",
    [
        ([*SMALL, "--tensor-parallel", 8], "a multiple of 8 ranks"),
        (["--parameters", "7B", "--interleave", 2], "needs --pipeline-parallel"),
        (["--parameters", 7], "too few"),
        (["--pipeline-parallel", 2], "needs --parameters"),
        ([*SMALL, "--micro-batches", 9], "more than the 1 sample that"),
    ],
)
def test_degrees_that_do_not_fit_are_refused(words, reason):
    assert reason in errors(stallmap("run", *words, "--dry-run"))[0]


@pytest.mark.long
def test_a_bubble_is_the_limit_and_more_micro_batches_give_what_was_predicted():
    words = ["run", *SMALL, "--pipeline-parallel", 2, "--batch-size", 2, "--step-time", "200ms", "--time", "8s"]
    result = summary(*words, "--micro-batches", 2, "--write-workload", "m.yaml", ranks=2)
    assert (result["verdict"]["limiter"], result["verdict"]["property"]) == ("imbalance", "bubble")
    assert findings(result, "pipeline_bubble")[0]["figures"]["step_fraction"] == pytest.approx(1 / 3, abs=0.05)
    assert sum(result["time_share"].values()) == pytest.approx(1)
    again = ["run", "--workload", "m.yaml", "--device", "emulated", "--time", "8s", "--micro-batches", 4]
    rate = summary(*again, ranks=2)["samples_per_s"]["end_to_end"]
    assert result["remedies"][0]["samples_per_s"] == pytest.approx(rate, rel=0.1)
