"""The exports of `report`, read back by other people's parsers."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from hostile import SHOWN, rename_host
from program import errors, stallmap, summary
from results_file import tables, undocumented


def export(path, *words):
    done = stallmap("report", path, *words, "-")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def metrics(path):
    parser = pytest.importorskip("prometheus_client.parser")
    families = parser.text_string_to_metric_families(export(path, "--prometheus"))
    samples = [sample for family in families for sample in family.samples]
    assert len({(name, *sorted(labels.items())) for name, labels, *_ in samples}) == len(samples)
    return lambda name, **labels: [
        sample.value
        for sample in samples
        if sample.name == f"stallmap_{name}" and labels.items() <= sample.labels.items()
    ]


def test_every_table_is_the_same_as_csv(recorded):
    stored = tables(recorded("io"))
    listed = [line.split()[0] for line in stallmap("report", recorded("io"), "--tables").stdout.splitlines()]
    assert listed == sorted(stored)
    for name, table in stored.items():
        text = export(recorded("io"), "--table", name, "--csv")
        read = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        assert (list(read), len(read)) == (list(table), len(table))
        for column, values in table.select_dtypes("number").items():
            expected = [None if pd.isna(value) or value == -1 else value for value in values]
            assert [float(cell) if cell else None for cell in read[column]] == expected


def test_csv_has_no_formulas(copy_of):
    rename_host(copy_of("slow_link"), "node2")
    text = export("slow_link.h5", "--table", "nodes", "--csv")
    assert [row[0] for row in csv.reader(io.StringIO(text))][3] == "'" + SHOWN.replace(";@", ";'@")
    assert not re.search(r'(^|[,;\n])"*[=+@-]', text)


def test_markdown_renders_names_as_text(copy_of):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    rename_host(copy_of("slow_link"), "node2")
    tokens = parser.parse(export("slow_link.h5", "--markdown"))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close", "html_inline"}
    assert {child.content for child in inline if child.type == "html_inline"} == {"<!-- -->"}
    assert [token.type for token in tokens].count("heading_open") == 1
    text = "".join(child.content for child in inline if child.type == "text")
    assert "FAIL: " + SHOWN + " receives" in text
    assert "Emulated device" in text
    assert ["--exclude" in token.content for token in tokens if token.type == "fence"] == [True, False]


def test_prometheus_has_the_sign_off_and_its_culprit(copy_of):
    rename_host(copy_of("slow_link"), "node2")
    value = metrics("slow_link.h5")
    assert value("signoff_passed") == [0]
    assert value("run_complete", run_device="emulated") == [1]
    assert value("finding_info", kind="slow_link", host=SHOWN, direction="receive", severity="fail") == [1]
    assert value("parts_failed", part="link") == [1]
    assert 3e6 < value("link_bytes_per_second", host=SHOWN, direction="receive")[0] < 12e6


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("run", "stage_samples_per_second"),
        ("collective", "collective_bus_bytes_per_second"),
        ("io", "read_latency_p99_seconds"),
        ("meta", "metadata_operations_per_second"),
        ("gpu", "gpu_rate_per_second"),
        ("peer", "copy_bytes_per_second"),
    ],
)
def test_prometheus_has_each_commands_figures(recorded, name, metric):
    assert min(metrics(recorded(name))(metric)) > 0


def test_the_trace_nests_each_steps_parts(copy_of):
    rename_host(copy_of("slow_disk"), "node1")
    events = json.loads(export("slow_disk.h5", "--trace"))["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert sorted(names.values()) == [f"{host} (emulated)" for host in (SHOWN, "node0", "node2")]
    slices = pd.DataFrame(event for event in events if event["ph"] == "X")
    steps = tables("slow_disk.h5")["probes/pipeline/steps"]
    assert (slices.name == "step").sum() == len(steps)
    assert slices.dur[slices.name == "compute"].sum() == pytest.approx(
        1e6 * steps.compute_seconds.sum(), rel=1e-3
    )
    ends = slices.ts + slices.dur
    assert (ends <= ends.where(slices.name == "step").ffill()).all()
    assert names[slices[slices.name == "wait for data"].groupby("pid").dur.sum().idxmax()].startswith(SHOWN)


def test_exports_replace_nothing_but_earlier_metrics(copy_of):
    copy_of("run")
    Path("mine.md").write_text("mine")
    for words, cause in (
        (["--prometheus", "m.prom", "--markdown", "mine.md"], "already exists"),
        (["--trace", "run.h5", "--force"], "is the results file"),
        (["--output", "run.h5", "--force"], "the file to be read"),
        (["--markdown", "-", "--json", "-"], "both go to standard output"),
        (["--markdown", "a", "--trace", "./a"], "both go to"),
        (["--csv", "a.csv"], "go together"),
        (["--csv", "a.csv", "--table", "steps"], "could be any of"),
        (["--csv", "a.csv", "--table", "stops"], "has no table 'stops'"),
    ):
        done = stallmap("report", "run.h5", *words)
        assert done.returncode == 2
        assert cause in errors(done)[0]
    assert sorted(path.name for path in Path().iterdir()) == ["mine.md", "run.h5"]
    assert [stallmap("report", "run.h5", "--prometheus", "m.prom").returncode for _ in range(2)] == [0, 0]


def test_a_copy_keeps_the_samples_and_takes_the_observed_rate(recorded):
    summary("report", recorded("run"), "--observed-rate", "7", "--output", "copy.h5")
    assert tables("copy.h5")["probes/pipeline/steps"].equals(tables(recorded("run"))["probes/pipeline/steps"])
    assert "not_reproduced" in set(tables("copy.h5")["diagnosis/findings"].kind)
    assert not undocumented("copy.h5")
