"""The main job on good input."""

import hashlib
import json
import os
import re
import shutil
import sys
import time

import pytest
from photos import picture
from program import LIGHT, ROOT, findings, launch, stallmap, summary
from results_file import attributes, tables, undocumented


@pytest.fixture(scope="module")
def cpu_bound(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpu_bound")
    began = time.monotonic()
    done = stallmap(
        *("run", "--device", "emulated", "--data", photos, "--step-time", "5ms", "--batch-size", "32"),
        *("--gradient-size", "1M", "--time", "10s", "--output", folder / "r.h5", "--json", folder / "r.json"),
        ranks=2,
    )
    assert done.returncode == 0, done.stderr
    done.seconds = time.monotonic() - began
    done.file = folder / "r.h5"
    done.json = json.loads((folder / "r.json").read_text())
    return done


@pytest.mark.alone
def test_short_steps_are_limited_by_the_cpu(cpu_bound):
    result = cpu_bound.json
    assert (result["status"], result["device"]) == ("complete", "emulated")
    assert (result["verdict"]["limiter"], result["verdict"]["hosts"]) == ("cpu", [])
    assert sum(result["time_share"].values()) == pytest.approx(1)
    assert result["samples_per_s"]["gpu"] == pytest.approx(2 * 32 / 0.005)
    assert [(row["resource"], row["factor"]) for row in result["what_if"]] == [
        (resource, 2) for resource in ("storage", "cpu", "network", "gpu")
    ]
    assert result["what_if"][1]["samples_per_s"] > 1.4 * result["samples_per_s"]["end_to_end"]


@pytest.mark.alone
def test_long_steps_are_limited_by_the_gpu(photos):
    result = summary(
        *("run", "--device", "emulated", "--data", photos, "--step-time", "500ms", "--batch-size", "8"),
        *("--gradient-size", "256K", "--time", "10s"),
        ranks=2,
    )
    assert (result["verdict"]["limiter"], result["verdict"]["hosts"]) == ("gpu", [])
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(32, rel=0.1)


@pytest.mark.alone
def test_output_leads_with_the_verdict_and_the_log_has_a_line_for_each_phase(cpu_bound):
    assert cpu_bound.stdout.splitlines()[0] == cpu_bound.json["verdict"]["text"]
    assert len(re.findall(r"^stallmap: \[ *\d+/10 s\] measuring", cpu_bound.stderr, re.MULTILINE)) == 7
    assert "\r" not in cpu_bound.stderr
    assert 7 < cpu_bound.seconds < 20


@pytest.mark.alone
def test_every_output_says_that_the_step_time_was_given(cpu_bound):
    assert "speed is assumed, and not measured" in cpu_bound.stdout
    assert findings(cpu_bound.json, "gpu_rate_is_input")
    assert attributes(cpu_bound.file, "settings")["gpu_rate_is_input"] == 1


@pytest.mark.alone
def test_h5py_reads_every_table_and_the_docs_name_each(cpu_bound):
    found = tables(cpu_bound.file)
    steps = found["probes/pipeline/steps"]
    slowest = steps.groupby("rank").step_seconds.mean().max()
    assert 2 * 32 / slowest == pytest.approx(cpu_bound.json["samples_per_s"]["end_to_end"])
    assert found["diagnosis/limits"].limiter[0] == "cpu"
    assert not undocumented(cpu_bound.file)


@pytest.mark.alone
def test_report_gives_the_same_answer_offline(cpu_bound):
    assert stallmap("report", cpu_bound.file).stdout == cpu_bound.stdout
    assert summary("report", cpu_bound.file) == cpu_bound.json


@pytest.mark.alone
def test_example_script_reads_the_file(cpu_bound):
    done = launch([sys.executable, ROOT / "analysis/step_times.py", cpu_bound.file])
    assert done.returncode == 0, done.stderr
    assert "data_wait" in done.stdout
    assert "G was an input" in done.stdout


def test_without_data_it_writes_its_own_and_cleans_up(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    result = summary(
        "run",
        "--device",
        "emulated",
        "--time",
        "5s",
        env=os.environ | {"TMPDIR": str(scratch), "SLURM_JOB_ID": "4711"},
    )
    assert result["workload"]["prep"] == "image"
    assert result["samples_per_s"]["prep"] > 0
    assert result["samples_per_s"]["network"] is None
    assert not list(scratch.glob("stallmap-*"))
    assert os.listdir() == [result["results_file"]]
    assert re.fullmatch(r"stallmap-\d{8}-\d{6}-4711\.h5", result["results_file"])


def test_odd_files_are_decoded_or_counted_and_never_changed(photos, tmp_path):
    data = tmp_path / "odd data"
    data.mkdir()
    image = picture(0)
    image.convert("L").save(data / "grey.jpg")
    image.convert("CMYK").save(data / "cmyk.jpg")
    image.save(data / "progressive.JPG", progressive=True)
    image.save(data / "really_png.JPEG", format="PNG")
    (data / "cut.jpg").write_bytes((data / "grey.jpg").read_bytes()[:3000])
    (data / "empty.jpg").touch()
    (data / "labels.txt").write_text("cat\n")
    (data / "link.jpg").symlink_to(photos / "class0/0.jpg")
    (data / "dangling.jpg").symlink_to("nowhere")
    (data / "loop").symlink_to(".")
    shutil.copy(data / "grey.jpg", os.fsencode(data) + b"/caf\xe9.jpg")

    def state():
        return {
            p: (p.stat().st_mtime_ns, hashlib.sha256(p.read_bytes()).digest())
            for p in data.iterdir()
            if p.is_file()
        }

    before = state()
    result = summary("run", *LIGHT, "--data", data, "--time", "4s", "--output", "r.h5", ranks=3)
    skipped = tables("r.h5")["probes/data/skipped"]
    assert sorted(example.rstrip("/") for example in skipped.example) == [
        "cut.jpg",
        "dangling.jpg",
        "empty.jpg",
        "labels.txt",
        "loop",
    ]
    assert list(skipped.files) == [1] * 5
    assert findings(result, "skipped_files")[0]["severity"] == "warn"
    assert state() == before


def test_files_that_are_no_images_are_only_batched(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    for number in range(8):
        (data / f"{number}.bin").write_bytes(os.urandom(50_000))
    result = summary(
        "run", *LIGHT, "--data", data, "--time", "3s", "--read-method", "evict", "--overlap", "off", ranks=2
    )
    assert (result["workload"]["prep"], result["workload"]["sample_bytes"]) == ("none", 50_000)
    assert result["fetch"]["method"] in ("evict", "memory")
    assert findings(result, "no_prep")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")
@pytest.mark.long
def test_trials_of_more_threads_and_of_one(photos):
    words = [
        "run",
        *LIGHT,
        "--data",
        photos,
        "--batch-size",
        16,
        "--step-time",
        "2ms",
        "--time",
        "6s",
        "--force",
        "--output",
        "r.h5",
    ]
    summary(*words, "--prep-threads", 1)
    assert tables("r.h5")["probes/more_prep_threads/ranks"].threads[0] >= 2
    assert summary(*words, "--prep-threads", 4)["verdict"]["property"] in ("cores", "memory_bandwidth")
    assert tables("r.h5")["probes/one_prep_thread/ranks"].threads.tolist() == [1]
