"""Help, settings files and dry runs."""

import os
import re
from pathlib import Path

import pytest
from program import ROOT, errors, findings, stallmap, summary

DRY = ("run", "--dry-run", "--device", "emulated")


def command_names():
    return re.findall(r"^  (\w+) ", stallmap("--help").stdout, re.MULTILINE)


def test_version_is_printed_once():
    assert re.fullmatch(r"stallmap \d+\.\d+\.\d+\n", stallmap("--version", ranks=2).stdout)


def test_every_command_has_an_example_and_every_option_is_in_the_docs():
    manual = (ROOT / "docs/reference/options.md").read_text()
    assert {"run", "report"} <= set(command_names())
    for name in command_names():
        done = stallmap(name, "--help")
        assert done.returncode == 0
        assert re.search(rf"Examples:\n.*stallmap {name}", done.stdout)
        options = re.findall(r"^  (?:-\w \[ )?(--[\w.-]+)", done.stdout, re.MULTILINE)
        assert options
        assert not [option for option in options if f"`{option}" not in manual]


def test_command_line_beats_config_beats_workload():
    Path("w.yaml").write_text("batch_size: 10\nstep_time: 50ms\ngradient_size: 1K\nread_threads: 3\n")
    Path("site.conf").write_text("workload = w.yaml\ngradient-size = 2K\n[run]\nread-threads = 4\n")
    workload = summary(*DRY, "--config", "site.conf", "--read-threads", "5", ranks=2)["workload"]
    assert [workload[key] for key in ("batch_size", "step_seconds", "gradient_bytes", "read_threads")] == [
        10,
        0.05,
        2048,
        5,
    ]


def test_step_time_follows_the_batch_size_unless_it_is_given():
    assert summary(*DRY, "--batch-size", "128")["workload"]["step_seconds"] == pytest.approx(0.072)
    assert summary(*DRY, "--batch-size", "128", "--step-time", "1ms")["workload"]["step_seconds"] == 0.001


def test_example_config_is_valid():
    assert summary(*DRY, "--config", ROOT / "jobs/example.conf")["workload"]["batch_size"] == 256


def test_dry_run_gives_the_needs_and_writes_nothing():
    result = summary(*DRY, "--step-time", "3s")
    assert result["needs"]["seconds"] == 120
    assert result["needs"]["memory_bytes_per_rank"] > 3 * 64 * 3 * 224 * 224 * 4
    assert result["needs"]["disk_bytes_per_node"] > 0
    assert set(result["samples_per_s"].values()) == {None}
    assert not os.listdir()


def test_dry_run_turns_problems_into_findings():
    Path("taken.h5").touch()
    result = summary(
        *DRY,
        "--data",
        "absent",
        "--batch-size",
        "1000000",
        "--step-time",
        "1s",
        "--output",
        "taken.h5",
        ranks=2,
    )
    assert "absent" in findings(result, "data_unusable")[0]["text"]
    assert findings(result, "too_large")
    assert findings(result, "output_unusable")
    assert result["workload"]["sample_bytes"] is None


def test_json_replaces_only_an_earlier_summary():
    for _ in range(2):
        assert stallmap(*DRY, "--json", "out.json").returncode == 0
    Path("out.json").write_text('{"mine": 1}')
    assert "--replace" in errors(stallmap(*DRY, "--json", "out.json"))[0]
    assert Path("out.json").read_text() == '{"mine": 1}'


def test_dry_run_tries_the_samples(photos):
    assert (
        summary(*DRY, "--data", photos, "--batch-size", "5000", "--step-time", "1ms")["needs"]["seconds"] > 60
    )
    Path("junk.jpg").write_text("no image")
    assert "decoded" in findings(summary(*DRY, "--data", ".", ranks=2), "data_unusable")[0]["text"]
