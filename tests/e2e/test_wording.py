"""Every summary leads with a short answer and with what to do, in words that a newcomer knows."""

import re
from pathlib import Path

import h5py
import pytest
from answers import FOLDER
from checks import run_check
from gpus import needs_stand_in
from messages import all_messages
from outline import DRY_RUNS
from program import ROOT, stallmap, summary
from recordings import JOBS, TIMED

MOST_WORDS = 30
HEALTHY, STALLED = FOLDER / "schema-1-run-two-nodes.h5", FOLDER / "schema-1-run.h5"
LETTER = r"(?<![\w=/<-])[FPGN](?= is\b| was\b| leaves\b| may\b|[.,](?: |$)|  [a-zA-Z])"
IN_PRINT = {
    "a plural after 1": r"(?<![\w.,=-])(?<!rank )(?<!level )1 (?:more )?[a-zA-Z]+[^\Wsaiu]s\b",
    "a rate in too large a unit": r"\b0\.\d+ [kMG]B/s|\de-\d+ ?\w*B/s",
    "a bare ratio": r"\b0\.\d+ (?:of|x)\b",
    "a stage's letter": LETTER,
    "an empty part": r"\(\)|\w ,|\w \.$|\bneed and\b|: \.(?! )|\bnan\b",
}
IN_SOURCE = {
    "a rate in a fixed unit": r"\} [kMG]B/s",
    "a bare ratio": r"\{:\.2f\} (?:of|x)\b",
    "a stage's letter": LETTER,
    "a compressed clause": r"\bit takes --|the limit is in\b|\bis an input\b",
}
# Results files hold these names, and the page shows them without their letters.
STORED_NAMES = ("src/run/figures.cpp", "analysis/stallmap/page/migration.py")
OFFLINE = [
    ["whatif", STALLED],
    ["whatif", HEALTHY, "--nodes", 64, "--cache", "50%"],
    ["whatif", STALLED, "--repair", "node1"],
    ["plan", STALLED, "--samples", "1e7"],
    ["plan", HEALTHY, "--samples", "1e9", "--nodes", 64, "--price", 2],
    ["plan", STALLED, "--samples", "1e12", "--deadline", "1h"],
    ["compare", FOLDER / "schema-1-validate.h5", FOLDER / "schema-1-validate-slow-link.h5"],
    ["compare", STALLED, STALLED],
    ["compare", STALLED, FOLDER / "schema-1-io.h5"],
    ["topology", FOLDER / "tree.conf"],
    ["topology", FOLDER / "blocks.conf"],
]


def flaws(text, patterns=IN_PRINT):
    return [
        f"{name}: {line}"
        for line in text.splitlines()
        for name, pattern in patterns.items()
        if re.search(pattern, line)
    ]


def own_lines(text):
    """Without the notice of stand-ins, and without the tables that are other tools'."""
    if "# Collective test concluded" in text:
        text = re.sub(r"(?m)^# ?", "", text.partition("concluded")[2].partition("\n")[2])
    return [line for line in text.splitlines() if line and not line.startswith(("SIMULATED", "SUMMARY"))]


def check_summary(done):
    lines = own_lines(done.stdout)
    assert len(lines) > 1, done.stderr
    assert 4 <= len(lines[0].split()) <= MOST_WORDS, lines[0]
    assert re.match(r"What to do: [A-Z]", lines[1]), lines[:2]
    assert flaws("\n".join(lines)) == []


def name_of(words):
    return " ".join(word.name if isinstance(word, Path) else str(word) for word in words)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.h5")), ids=lambda path: path.name)
def test_the_report_of_a_released_file(path):
    check_summary(stallmap("report", path))


@pytest.mark.parametrize("job", sorted(set(JOBS) - TIMED))
def test_the_report_of_a_new_file(job, recorded):
    check_summary(stallmap("report", recorded(job)))


@pytest.mark.parametrize("words", OFFLINE, ids=name_of)
def test_an_offline_command(words):
    check_summary(stallmap(*words))


@pytest.mark.parametrize("words", [*DRY_RUNS.values(), ["links"]], ids=name_of)
def test_a_dry_run(words):
    check_summary(stallmap(*words, "--dry-run"))


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("links", "two"),
        ("run --data nope", "nope does not exist"),
        ("validate --data nope", "nope does not exist"),
        ("io -w -r -b 900000g -t 1m -o big", "the test would write"),
        ("io -r -b 1m -t 4k -o taken/file", "the test would read"),
        ("meta -n 1 -T -d .", "make it first"),
        ("meta -n 1 -d no/such", "cannot create"),
    ],
)
def test_a_dry_run_says_first_that_the_run_would_be_refused_and_why(words, reason):
    Path("taken").mkdir()
    Path("taken/file").write_bytes(bytes(4096))
    done = stallmap(*words.split(), "--dry-run")
    answer, advice = done.stdout.splitlines()[:2]
    assert done.returncode == 0 and "would be refused" in answer and reason in advice
    assert not re.search("gpu_rate_is_input|signature|sample_guess", done.stdout)
    assert sorted(map(str, Path().rglob("*"))) == ["taken", "taken/file"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("collective all_reduce -b 8 -e 8", "Start two or more ranks"),
        ("validate --time 3s", "Sign nothing off yet"),
    ],
)
def test_what_tested_nothing_gives_no_all_clear(words, advice):
    assert summary(*words.split(), "--device", "emulated")["next_step"].startswith(advice)


@needs_stand_in("nvidia-ml")
@pytest.mark.parametrize("faults", ["", "remap_pending@*:1"])
def test_a_check_in_full(faults):
    check_summary(run_check("--verbose", faults=faults))


def test_a_healthy_job_reads_as_healthy_and_says_that_no_gpu_ran():
    lines = stallmap("report", HEALTHY).stdout.splitlines()
    assert lines[0].startswith("This job is healthy on emulated GPUs")
    assert not re.search("limit", " ".join(lines[:3]))
    assert any("speed is assumed, and not measured" in line for line in lines)


def test_the_first_sentence_says_that_a_stall_ends_with_the_first_epoch_and_what_follows():
    answer = stallmap("report", STALLED).stdout.splitlines()[0]
    assert answer.endswith("ends with the first epoch; then it is healthy, at 239 samples/s.")
    assert ". " not in answer


def test_the_json_the_file_and_the_markdown_have_the_next_step():
    step = stallmap("report", STALLED).stdout.splitlines()[1].removeprefix("What to do: ")
    assert summary("report", STALLED, "--output", "again.h5")["next_step"] == step
    with h5py.File("again.h5") as file:
        assert file["diagnosis"].attrs["next_step"] == step
    assert stallmap("report", STALLED, "--markdown", "-").stdout.count("Have the storage of node1 checked") == 1


@pytest.mark.parametrize("log", ["nccl-timeout-a.log", "nccl-split-a.log", "nccl-prefix-a.log"])
def test_an_imported_log(log):
    check_summary(stallmap("import", "nccl-tests", ROOT / "tests/cases" / log))


def test_gpudirect_storage_without_a_gpu_names_no_flag_that_io_lacks(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = stallmap("io", "-a", "CUFILE")
    assert done.returncode == 2 and "-a CUFILE needs a GPU" in done.stderr and "--device" not in done.stderr


def test_no_message_in_the_sources_is_of_a_kind_that_was_not_understood():
    found = [
        f"{path}: {flaw}"
        for path, text in all_messages()
        if path not in STORED_NAMES and not re.search(r"rows\.[ch]pp$", path)
        for flaw in flaws(text, IN_SOURCE)
    ]
    assert found == []


@pytest.mark.parametrize(
    "phrase",
    [
        "info: G is an input: no GPU ran.",
        "a cache may flatter F.",
        "0.44 of what the other leaves' do",
        "1 values in test growing (128)",
        "Skipped 1 labels or notes",
        "node2 receives at 0.0065 GB/s",
        "This meta would need and no disk space",
    ],
)
def test_a_flaw_is_noticed(phrase):
    assert len(flaws(phrase)) == 1
