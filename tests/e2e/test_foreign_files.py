"""Other tools' logs, tables and data sets, in the forms that are easily misread."""

import gzip
import io
import json
import tarfile
from pathlib import Path

import pytest
from PIL import Image
from program import ROOT, errors, findings, stallmap, summary

CASES = ROOT / "tests/cases"


def imported(name, status=0, output="r.h5"):
    path = name if isinstance(name, Path) else CASES / name
    kind = "pairs" if path.suffix == ".csv" else "nccl-tests"
    return summary("import", kind, path, "--output", output, "--replace", status=status)


def shapes(result):
    return [(test["collective"], test["ranks"], test["nodes"]) for test in result["tests"]]


def failures(result):
    return [(f["kind"], f["hosts"]) for f in result["findings"] if f["severity"] == "fail"]


def edited(name, change):
    path = Path("edited" + Path(name).suffix)
    path.write_text(change((CASES / name).read_text()))
    return path


@pytest.mark.parametrize(
    ("name", "kind", "hosts"),
    [
        ("nccl-unfinished-a.log", "unfinished", []),
        ("nccl-timeout-a.log", "crashed", ["elm02"]),
        ("nccl-wrong-exponent-a.log", "wrong_data", []),
        ("nccl-no-hash-a.log", "wrong_data", []),
    ],
)
def test_a_run_that_went_wrong_fails_and_so_does_its_comparison(name, kind, hosts):
    result = imported(name, 1)
    assert failures(result) == [(kind, hosts)]
    assert shapes(result)[0] == ("all_reduce", 4, 2)
    imported("nccl-prefix-a.log", output="sound.h5")
    assert findings(summary("compare", "sound.h5", "r.h5", status=1), "new_run_failed")


@pytest.mark.parametrize(("end", "status"), [("  1073741824  ", 1), ("# Out of bounds", 0)])
def test_a_log_without_its_footer_is_whole_only_if_it_has_its_last_size(end, status):
    imported(edited("nccl-cputime-a.log", lambda text: text[: text.index(end)]), status)


def test_counts_and_times_are_read_in_their_own_units():
    wrong = [row["wrong"] for row in imported("nccl-wrong-exponent-a.log", 1)["rows"]]
    assert wrong == [0, 0, 4194300, 4194300, 16777200, 16777200]
    assert imported("nccl-2018-table-a.log")["rows"][-1]["seconds"] == pytest.approx(0.041943)
    assert imported("nccl-cputime-a.log")["rows"][-1]["seconds"] == pytest.approx(0.0366, rel=0.01)
    assert shapes(imported("nccl-old-alltoall-a.log")) == [("alltoall", 4, 2)]


@pytest.mark.parametrize("prefix", ["elm01: ", "[pod/test-launcher/main] ", " 0: 2026-03-04T10:15:00Z "])
def test_a_prefix_changes_nothing(prefix):
    plain = imported("nccl-cputime-a.log")
    marked = imported(edited("nccl-cputime-a.log", lambda text: prefix + text.replace("\n", "\n" + prefix)))
    assert (marked["tests"], marked["rows"]) == (plain["tests"], plain["rows"])


def test_the_jobs_that_pdsh_has_mixed_are_told_apart_and_unmarked_ones_are_refused():
    def twice(text):
        return "".join(f"a: {line}\nb: {line}\n" for line in text.splitlines())

    assert shapes(imported(edited("nccl-cputime-a.log", twice))) == [("all_reduce", 4, 2)] * 2
    done = stallmap("import", "nccl-tests", CASES / "nccl-separate-jobs-a.log")
    assert done.returncode == 2
    assert "separate jobs" in errors(done)[0]


def test_json_is_read_like_a_log():
    result = imported("nccl-json-a.json")
    assert shapes(result) == [("all_reduce", 4, 2)]
    assert [row["busbw_bytes_per_s"] for row in result["rows"]] == [44e9] * 4
    wrong = edited("nccl-json-a.json", lambda text: text.replace('"count": 0,', '"count": 2,'))
    assert failures(imported(wrong, 1)) == [("wrong_data", [])]
    cut = edited("nccl-json-a.json", lambda text: text[:900])
    assert "crashed or hung" in errors(stallmap("import", "nccl-tests", cut))[0]


def test_split_groups_are_not_compared_with_one_group():
    result = imported("nccl-split-a.log")
    assert "4 groups of 2 ranks" in result["text"]
    whole = edited("nccl-split-a.log", lambda text: text.replace("Group  ", "Group  0 "))
    imported(whole, output="whole.h5")
    assert failures(summary("compare", "whole.h5", "r.h5", status=2)) == []


def test_each_nic_of_a_table_is_judged_by_itself():
    result = imported("pairs-per-nic-a.csv", 1)
    assert [(f["hosts"], f["device"]) for f in findings(result, "slow_link")] == [(["elm03"], "mlx5_1")]
    unnamed = edited("pairs-per-nic-a.csv", lambda text: text.replace(",nic,", ",run,"))
    assert findings(imported(unnamed), "repeated_pairs")


def test_a_host_without_any_rate_fails_and_the_rest_is_read():
    result = imported("pairs-failed-row-a.csv", 1)
    assert failures(result) == [("unreachable", ["elm04"])]
    assert findings(result, "no_rate")
    assert {row["host"] for row in result["links"]} == {"elm01", "elm02", "elm03"}
    assert imported("pairs-unit-a.csv")["links"][0]["bytes_per_s"] == 24.3e9


@pytest.mark.parametrize("name", ["topology-yaml-null-a.yaml", "topology-yaml-empty-a.yaml"])
def test_a_topology_may_have_lists_and_empty_leaves(name):
    topology = summary("topology", CASES / name)["topology"]
    assert (topology["nodes"], topology["leaves"]) == (4, 2)


def dry_run(*words):
    return summary("run", "--device=emulated", "--dry-run", *words)


def shard(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def folder(name, files):
    Path(name).mkdir()
    for file, content in files.items():
        Path(name, file).write_bytes(content)
    return name


def picture(side):
    packed = io.BytesIO()
    Image.effect_noise((side, side), 40).convert("RGB").save(packed, "JPEG")
    return packed.getvalue()


def test_labels_and_sidecars_are_no_samples():
    sounds = {f"u{n}.{kind}": bytes(size) for n in range(6) for kind, size in (("wav", 8000), ("lab", 13))}
    assert dry_run("--data", folder("sounds", sounds))["workload"]["sample_bytes"] == 8000
    tar = shard((f"{n}.jpg", picture(64)) for n in range(4))
    shards = {
        f"{n}.{kind}": content for n in range(2) for kind, content in (("tar", tar), ("parquet", b"PAR1" * 99))
    }
    assert "damaged" not in json.dumps(dry_run("--data", folder("shards", shards))["findings"])


def test_a_compressed_shard_is_known_by_its_content():
    packed = gzip.compress(shard((f"{n}.jpg", picture(64)) for n in range(4)))
    result = dry_run("--data", folder("shards", {"a": packed, "b": packed}))
    assert [result["workload"][key] for key in ("format", "samples", "prep")] == ["tar.gz", 8, "image"]


@pytest.mark.alone
def test_every_image_of_a_sample_is_decoded():
    def rate(name, *images):
        members = [(f"{n}.{at}.jpg", image) for n in range(8) for at, image in enumerate(images)]
        data = folder(name, {"0.tar": shard(members)})
        words = ["--data", data, "--prep-threads=1", "--time=2s", "--output", f"{name}.h5"]
        return summary("prep", *words)["samples_per_s"]["prep"]

    large = picture(600)
    assert rate("several", picture(16), *[large] * 6) < 0.4 * rate("one", large)


def test_a_dlio_sample_can_be_a_shape():
    assert (
        dry_run("--workload", CASES / "dlio-record-dims-a.yaml")["workload"]["sample_bytes"]
        == 24 * 360 * 720 * 4
    )


def test_a_host_that_is_slow_with_all_partners_but_one_is_named():
    pairs = [(a, b) for a in range(8) for b in range(8) if a != b]
    rows = (f"n{a},n{b},{4 if 3 in (a, b) and 0 not in (a, b) else 10}\n" for a, b in pairs)
    Path("t.csv").write_text("source,target,GB/s\n" + "".join(rows))
    result = summary("import", "pairs", "t.csv")
    assert [finding["hosts"] for finding in findings(result, "uneven_fabric")] == [["n3"]]
    assert "but see the warnings" in stallmap("import", "pairs", "t.csv").stdout


@pytest.mark.parametrize(
    ("line", "hosts"),
    [
        ("mpirun noticed that process rank 3 with PID 0 on node elm02 exited on signal 11", ["elm02"]),
        ("srun: error: elm02: task 3: Out Of Memory", ["elm02"]),
        ("pdsh@head: elm09: ssh exited with exit code 255", ["elm09"]),
        (
            "slurmstepd: error: *** STEP 12.0 ON elm01 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***",
            [],
        ),
    ],
)
def test_a_launchers_word_of_a_death_fails_the_run(line, hosts):
    Path("t.log").write_text((CASES / "nccl-cputime-a.log").read_text().partition("# Out of")[0] + line + "\n")
    assert [finding["hosts"] for finding in findings(imported(Path("t.log"), 1), "crashed")] == [hosts]
