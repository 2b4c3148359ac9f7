"""`run --from`, against the real job that was watched."""

import json
import os
from pathlib import Path

import pytest
from cluster import faults
from cluster.storage import Storage
from PIL import Image
from program import PROGRAM, errors, launch, stallmap, summary
from pytorch import TRAIN, python, use_own_links, watched

RUN = ["run", "--device", "emulated", "--from", "w.h5"]


def own_rate():
    return json.loads(Path("rate").read_text())["samples_per_s"]


@pytest.mark.alone
def test_a_job_without_workers_is_reproduced_and_is_at_fault(photos):
    words = ["--data", photos, "--workers", 0, "--transform", 0.008, "--steps", 20, "--result", "rate"]
    watched(python(), TRAIN, *words)
    result = summary(*RUN, "--time", "4s", "--write-workload", "job.yaml")
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(own_rate(), rel=0.2)
    assert (result["verdict"]["limiter"], result["watched"]["at_fault"]) == ("cpu", "job")
    assert result["verdict"]["text"].startswith("The job is at fault.")
    assert (result["workload"]["data"], result["workload"]["num_workers"]) == (str(photos), 0)

    written = summary("run", "--workload", "job.yaml", "--device", "emulated", "--dry-run")["workload"]
    assert (written["batch_size"], written["step_seconds"]) == (4, result["workload"]["step_seconds"])
    changed = summary(*RUN, "--workers", 3, "--batch-size", 8, "--prep", "image", "--dry-run")["workload"]
    assert (changed["num_workers"], changed["sample_cpu_seconds"]) == (3, None)
    assert changed["step_seconds"] == pytest.approx(2 * written["step_seconds"], rel=0.001)

    before = Path("w.h5").read_bytes()
    assert "is the file of --from" in errors(stallmap(*RUN, "--output", "w.h5", "--force"))[0]
    assert Path("w.h5").read_bytes() == before


@pytest.mark.long
def test_a_costly_transform_is_not_laid_on_the_hardware_nor_on_other_samples(photos):
    workers = min(len(os.sched_getaffinity(0)), 2)
    words = ["--data", photos, "--workers", workers, "--transform", 0.1, "--steps", 16]
    cores = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:workers]))]
    watched(*cores, python(), TRAIN, *words)
    result = json.loads(launch([*cores, PROGRAM, *RUN, "--time", "12s", "--json", "-"]).stdout)
    assert (result["verdict"]["limiter"], result["watched"]["at_fault"]) == ("cpu", "unknown")

    result = summary(*RUN, "--time", "6s", "--sample-cpu", "1ms", ranks=2)
    assert " with 1 rank" in result["watched"]["text"] and " with 2 ranks" in result["watched"]["text"]

    Path("large").mkdir()
    for number in range(40):
        Image.effect_noise((1200, 1200), 90).save(f"large/{number}.jpg")
    result = summary(*RUN, "--time", "12s", "--data", "large")
    assert result["verdict"]["limiter"] == "inconclusive" and "Give --prep" in result["next_step"]


@pytest.mark.long
@pytest.mark.parametrize("epochs", [[], ["--epoch-steps", 12]])
def test_later_epochs_are_not_called_cached_if_the_jobs_were_not(make_cluster, photos, epochs):
    cluster = make_cluster(1)
    use_own_links(cluster)
    storage = Storage(cluster, photos)
    faults.plant(cluster, storage, "disk=1000000")
    job = [python(), TRAIN, "--data", storage.path, "--cold", "--steps", 30, *epochs]
    launch(cluster.mpirun(PROGRAM, "watch", "--output", "w.h5", "--", *job))
    launch(cluster.mpirun(PROGRAM, *RUN, "--time", "12s", "--output", "r.h5"))
    result = summary("report", "r.h5")
    assert result["verdict"]["limiter"] == "storage"
    assert (result["steady_state"] is None) == bool(epochs)


def test_a_command_with_no_steps_is_no_workload():
    watched("true")
    assert "no steps were seen" in errors(stallmap(*RUN, "--dry-run"))[0]


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "options", "limiter", "hosts", "at_fault"),
    [
        ("disk=1000000@1", ["--cold"], "storage", ["node1"], "hardware"),
        ("link=80", ["--gradient", 1 << 20], "network", [], "hardware"),
        ("link=800", ["--logging", "0.08@1"], "host", ["node1"], "job"),
        ("link=800", ["--longer", "2@0"], "imbalance", ["node0"], "job"),
    ],
)
def test_two_nodes_stall_as_they_did(make_cluster, photos, fault, options, limiter, hosts, at_fault):
    cluster = make_cluster(2)
    use_own_links(cluster)
    storage = Storage(cluster, photos)
    faults.plant(cluster, storage, fault)
    job = [python(), TRAIN, "--data", storage.path, "--meet", Path("meet").resolve(), "--result", "rate"]
    launch(cluster.mpirun(PROGRAM, "watch", "--output", "w.h5", "--", *job, "--steps", 32, *options))
    launch(cluster.mpirun(PROGRAM, *RUN, "--time", "12s", "--output", "r.h5"))
    result = summary("report", "r.h5")
    assert (result["verdict"]["limiter"], result["verdict"]["hosts"]) == (limiter, hosts)
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(own_rate(), rel=0.2)
    assert (result["watched"]["reproduced"], result["watched"]["at_fault"]) == (1, at_fault)
