"""No command loses a file that it was not told to replace, and none trips over a damaged one."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from answers import FOLDER
from program import PROGRAM, ROOT, errors, launch, stallmap

TABLE = "source,target,GB/s\n"
IO = ["io", "-w", "-b", "64k", "-t", "64k", "-o", "data.tar", "--output", "r.h5"]


def refusal(*words):
    done = stallmap(*words)
    assert done.returncode == 2, done.stderr
    return errors(done)[0]


def test_the_advice_for_a_results_file_does_not_cost_the_data():
    data = Path("data.tar")
    data.write_text("precious")
    Path("r.h5").write_text("earlier")
    advice = refusal(*IO)
    assert ("--replace" in advice, "--force" in advice) == (True, False)
    assert "data.tar exists" in refusal(*IO, "--replace")
    data.chmod(0o444)
    assert "read-only" in refusal(*IO, "--force")
    assert (data.read_text(), Path("r.h5").read_text()) == ("precious", "earlier")
    data.chmod(0o644)
    assert "--force removes data.tar, which held 8 B" in stallmap(*IO, "--force").stderr


def test_a_refused_job_leaves_the_earlier_results():
    Path("r.h5").write_text("earlier")
    Path("tree/test-dir.0-0").mkdir(parents=True)
    assert "exists" in refusal("meta", "-n", 4, "-d", "tree", "--output", "r.h5", "--force")
    assert Path("r.h5").read_text() == "earlier"


@pytest.mark.parametrize(
    "line",
    [
        "io -r -o own --output own",
        "meta -n 1 --config own --json own",
        "check --config own --prometheus ./own",
        "prep --time 1s --config own --output own",
    ],
)
def test_an_output_never_replaces_an_input(line):
    Path("own").write_text("timeout = 30s\n")
    assert "is the file to be read" in refusal(*line.split(), "--force")
    assert Path("own").read_text() == "timeout = 30s\n"


def test_a_log_is_added_to_and_a_private_file_stays_private():
    results = FOLDER / "schema-1-io.h5"
    with Path("job.log").open("w") as log:
        print("before", file=log, flush=True)
        line = [PROGRAM, "report", results, "--json", "/dev/stderr", "--force"]
        subprocess.run(line, stdout=subprocess.DEVNULL, stderr=log, check=True)
    assert Path("job.log").read_text().startswith("before\n{")
    Path("r.h5").touch(0o600)
    assert stallmap("report", results, "--output", "r.h5", "--replace").returncode == 0
    assert stat.S_IMODE(Path("r.h5").stat().st_mode) == 0o600


def copy_of(name):
    return shutil.copyfile(FOLDER / f"schema-1-{name}.h5", "r.h5")


@pytest.mark.parametrize("block", [1, pytest.param(2, marks=pytest.mark.long)])
def test_a_zeroed_block_is_called_damage(block):
    with open(copy_of("validate"), "r+b") as file:
        file.seek(4096 * block)
        file.write(bytes(4096))
    assert "is damaged" in refusal("report", "r.h5")
    pytest.importorskip("stallmap")
    done = launch([sys.executable, "-m", "stallmap", "html", "r.h5", "--output", "p.html"])
    assert (done.returncode, "is damaged" in done.stderr) == (2, True)


def test_a_missing_table_and_a_column_that_unpacks_without_end_are_refused():
    with h5py.File(copy_of("links"), "r+") as file:
        del file["nodes"]
    assert "no table /nodes" in refusal("report", "r.h5")
    with h5py.File(copy_of("links"), "r+") as file:
        file["probes"].create_group("x/y").create_dataset("z", data=np.zeros(20_000_000), compression="gzip")
    assert "compressed too far" in refusal("report", "r.h5")


def test_a_printed_host_list_is_one_word_for_a_shell_and_a_name_forges_no_line():
    name = "n$(touch x)'\nPASS: forged"
    with h5py.File(copy_of("validate"), "r+") as file:
        columns = []
        file.visititems(lambda _, item: columns.append(item) if isinstance(item, h5py.Dataset) else None)
        for column in columns:
            if h5py.check_string_dtype(column.dtype) and b"node2" in (texts := list(column[:])):
                column[:] = [name.encode() if text == b"node2" else text for text in texts]
    lines = stallmap("report", "r.h5").stdout.splitlines()
    assert not [line for line in lines if line.startswith("PASS")]
    kept = name.replace("\n", "\\x0a")
    for start, word in (("To avoid", f"--exclude={kept}"), ("  scontrol", f"NodeName={kept}")):
        assert word in shlex.split(next(line for line in lines if line.startswith(start)))


def test_a_cut_fabric_is_told_in_a_few_lines():
    rows = (f"n{a},n{b},{int(a // 20 == b // 20)}\n" for a in range(40) for b in range(a))
    Path("t.csv").write_text(TABLE + "".join(rows))
    done = stallmap("import", "pairs", "t.csv")
    assert (done.returncode, done.stdout.count("\n") < 60) == (1, True)
    assert "360 more findings of the kind unreachable" in done.stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_a_replaced_file_keeps_its_owner_and_a_read_only_one_stays():
    line = ["import", "nccl-tests", ROOT / "tests/cases/nccl-cputime-a.log", "--output=r.h5", "--replace"]
    stallmap(*line)
    os.chown("r.h5", 1234, 5678)
    Path("r.h5").chmod(0o640)
    assert stallmap(*line).returncode == 0
    status = Path("r.h5").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)
    Path("r.h5").chmod(0o444)
    assert (stallmap(*line).returncode, Path("r.h5").stat().st_ino) == (2, status.st_ino)


def test_an_earlier_test_file_does_not_hide_the_lack_of_space_or_become_json():
    Path("f.00000000").write_bytes(bytes(65536))
    line = ["io", "-F", "-t", "16k", "-o", "f", "--force"]
    assert "free" in errors(launch(["prlimit", "--fsize=9000000", PROGRAM, *line, "-w", "-b", "900t"]))[0]
    assert "the file to be read" in errors(stallmap(*line, "-r", "--json", "f.00000000"))[0]
    assert Path("f.00000000").read_bytes() == bytes(65536)


def test_meta_removes_no_read_only_file():
    stallmap("meta", "-n", 3, "-F", "-C")
    files = sorted(Path("out").rglob("file.mdtest.*"))
    files[-1].chmod(0o444)
    assert "read-only" in errors(stallmap("meta", "-n", 3, "-F", "-r", "--force"))[0]
    assert [file.exists() for file in files] == [True] * 3
