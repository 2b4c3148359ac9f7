"""`stallmap io` and `stallmap meta`. tests/bench/against_fio_and_ior.py has the speed."""

import ctypes
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from cluster import faults
from cluster.storage import Storage
from gpus import needs_stand_in, on_gpus, summary_on_gpus
from program import PROGRAM, command, errors, findings, finish, launch, stallmap, start, summary, wait_for
from results_file import attributes, probe_status, tables, undocumented

MIB = 1 << 20


def data_files():
    return sorted(str(path) for path in Path().rglob("*") if path.suffix != ".h5")


def needs_counted_file_system():
    if subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", "."], text=True).split()[-1] not in (
        "ext4",
        "xfs",
    ):
        pytest.skip("the folder is on neither ext4 nor XFS")


@pytest.mark.parametrize("engine", [["-a", "POSIX", "--threads", 3], ["-a", "URING"], ["-a", "MPIIO"]])
def test_each_engine_writes_iors_layout_and_checks_it(engine):
    words = ["io", *engine, "-b", "64k", "-t", "4k", "-s", 2, "-z", "-G", 1000, "-o", "f"]
    done = stallmap(*words, "-w", "-W", "-k", ranks=3)
    if "io_uring cannot start" in done.stderr or "without liburing" in done.stderr:
        pytest.skip(errors(done)[0])
    assert done.returncode == 0, done.stderr
    blocks = [
        struct.pack("<512Q", *(rank << 32 | 1000 + word for word in range(512))) * 16 for rank in range(3)
    ]
    assert Path("f").read_bytes() == b"".join(blocks) * 2
    assert summary(*words, "-r", "-R", "-Z", ranks=3)["read"]["bytes"] == 6 * 64 * 1024
    with Path("f").open("r+b") as file:
        file.seek(70_000)
        file.write(b"?")
    done = stallmap(*words, "-r", "-R", ranks=3)
    assert done.returncode == 3
    assert "(rank 1): wrong data in f at byte 70000" in errors(done)[0]
    assert data_files() == ["f"]


def test_columns_definitions_and_tidying():
    done = stallmap("io", "-F", "-u", "-C", "-e", "-i", 2, "-b", "2m", "--output", "r.h5", ranks=2)
    assert done.returncode == 0, done.stderr
    assert data_files() == []
    result = summary("report", "r.h5")
    lines = [line.split() for line in done.stdout.splitlines() if line.startswith(("write ", "read "))]
    assert [len(line) for line in lines] == [11] * 4 + [27] * 2
    assert float(lines[5][3]) == pytest.approx(result["read"]["bytes_per_s"] / MIB, abs=0.01)
    stored = tables("r.h5")
    first = stored["probes/read/ranks"].query("iteration == 0")
    slowest = (first.open_seconds + first.transfer_seconds + first.close_seconds).max()
    assert result["repetitions"][1]["bytes_per_s"] == pytest.approx(4 * MIB / slowest)
    assert stored["probes/read/latency"].operations.sum() == 2 * 2 * 8
    assert stored["probes/files/ranks"].path.tolist() == ["0/testFile.00000000", "1/testFile.00000001"]
    assert not undocumented("r.h5")


def test_a_file_that_it_did_not_make_is_neither_overwritten_nor_removed():
    Path("testFile").write_bytes(b"x" * 1000)
    for words in ([], ["-w", "-E"]):
        assert "--force" in errors(stallmap("io", *words))[0]
    result = summary("io", "-r")
    assert (result["read"]["bytes"], result["write"]) == (512, None)
    assert Path("testFile").read_bytes() == b"x" * 1000
    summary("io", "-w", "-E", "--force")
    assert Path("testFile").stat().st_size == MIB


def test_a_file_that_it_kept_is_its_own_until_someone_changes_it():
    needs_counted_file_system()
    for _ in range(2):
        summary("io", "-w", "-k")
    with Path("testFile").open("ab") as file:
        file.write(b"mine")
    assert stallmap("io", "-w").returncode == 2


def test_the_cache_is_measured_for_an_ordinary_user_on_anothers_file():
    needs_counted_file_system()
    Path("f").write_bytes(os.urandom(16 * MIB))
    Path("f").chmod(0o444)
    # Without the capabilities, root is an ordinary user to a file that it does not own.
    user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if user:
        os.chown("f", 1234, 1234)

    def cached(*words):
        done = launch([*user, *command("io", "-r", "-o", "f", *words, "--json", "-")])
        return json.loads(done.stdout)["read"]["cached_fraction"]

    assert cached() < 0.02
    assert cached("-O", "minTimeDuration=1") < 0.1
    assert cached("--cache", "warm") > 0.9
    assert cached("--posix.odirect") == 0


def test_checking_alone_writes_nothing():
    summary("io", "-w", "-k", "-G", 7, "-o", "f")
    before = Path("f").read_bytes()
    assert stallmap("io", "-W", "-G", 9, "-o", "f").returncode == 3
    assert stallmap("io", "-W", "-G", 7, "-o", "f").returncode == 0
    assert Path("f").read_bytes() == before


def test_memory_and_holes_are_not_taken_for_storage():
    result = summary("io", "-o", f"/dev/shm/stallmap-test-{os.getpid()}")
    assert result["read"]["cached_fraction"] == 1
    assert findings(result, "cached_reads")
    assert findings(result, "cached_writes")
    with Path("holes").open("wb") as file:
        file.truncate(8 * MIB)
    assert findings(summary("io", "-r", "-o", "holes"), "sparse_file")


def test_a_file_that_shrinks_gives_no_rate():
    Path("f").write_bytes(os.urandom(MIB))
    with start(command("io", "-r", "-o", "f", "-O", "minTimeDuration=60", "--output", "r.h5")) as job:
        wait_for(lambda: probe_status("r.h5", "read") == "running")
        os.truncate("f", 1000)
        done = finish(job)
    assert done.returncode == 3
    assert ": f ended at byte" in errors(done)[0]
    assert summary("report", "r.h5")["read"] is None


def test_a_file_that_vanishes_gives_no_rate():
    Path("f").write_bytes(os.urandom(MIB))
    with start(command("io", "-r", "-o", "f", "-i", 10000, "--output", "r.h5")) as job:
        wait_for(lambda: probe_status("r.h5", "read") in ("running", "passed"))
        os.remove("f")
        done = finish(job)
    assert done.returncode == 3
    assert "f: No such file" in errors(done)[0]


def forbid_io_uring():
    """As a container's seccomp profile does: system call 425 fails with EPERM."""
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 425), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


@pytest.mark.parametrize("words", [["io", "-a", "URING"], ["run", "--read-engine", "uring"]])
def test_a_forbidden_engine_is_refused(words):
    done = stallmap(*words, preexec_fn=forbid_io_uring)
    assert done.returncode == 2
    assert "io_uring" in errors(done)[0]
    assert not os.listdir()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["io", "-b", "1000k", "-t", "256k"], "must be a multiple of -t"),
        (["io", "-t", 1000, "-b", 1000, "--posix.odirect"], "multiple of the device's block size"),
        (["io", "-r", "-o", "absent"], "cannot read absent: No such file"),
        (["io", "-o", "."], "not a plain file"),
        (["io", "-o", "no/f"], "cannot write in"),
        (["io", "-b", "900000g"], "free, and the test would write"),
        (["io", "-O", "summaryFormat=JSON"], "-O summaryFormat=JSON cannot be honoured"),
        (["meta"], "give -I, or -n"),
        (["meta", "-n", 5, "-T"], "make it first"),
    ],
)
def test_bad_requests_leave_nothing(words, message):
    done = stallmap(*words)
    assert done.returncode == 2
    assert message in errors(done)[0]
    assert not os.listdir()


@pytest.fixture
def on_storage(make_cluster, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "f").write_bytes(os.urandom(24 * MIB))

    def run(nodes, planted, *words):
        cluster = make_cluster(nodes)
        storage = Storage(cluster, folder)
        for fault in planted:
            faults.plant(cluster, storage, fault)
        words = [str(word).format(data=storage.path) for word in words]
        return launch(cluster.mpirun(PROGRAM, *words, "--json", "-", "--output", "r.h5", "--force"))

    return run


@pytest.mark.alone
def test_a_slow_node_is_named_and_the_wear_out_waits_for_it(on_storage):
    words = [
        "-r",
        "-o",
        "{data}/f",
        "-t",
        "64k",
        "--posix.odirect",
        "-D",
        1,
        "-O",
        "stoneWallingWearOut=1",
        "--timeout",
        "1s",
    ]
    result = json.loads(on_storage(3, ["disk=6e6", "disk=2e6@1"], "io", *words).stdout)
    assert [finding["hosts"] for finding in findings(result, "slow_storage")] == [["node1"]]
    assert tables("r.h5")["probes/read/ranks"].bytes.nunique() == 1
    assert result["read"]["bytes_per_s"] == pytest.approx(3 * 2e6, rel=0.25)
    assert result["repetitions"][0]["stonewall_bytes_per_s"] == pytest.approx(14e6, rel=0.3)
    assert not result["read"]["at_least"]


def test_mpi_io_takes_a_long_path_and_a_read_writes_nothing_beside_the_file():
    folder = Path("d" * 150, "e" * 150)
    folder.mkdir(parents=True)
    (folder / "f").write_bytes(bytes(2**20))
    changed = folder.stat().st_mtime_ns
    assert summary("io", "-a", "MPIIO", "-r", "-b", "1m", "-o", folder / "f")["read"]["bytes"] == 2**20
    assert folder.stat().st_mtime_ns == changed


@pytest.mark.parametrize("api", ["POSIX", "MPIIO"])
def test_a_full_disk_and_a_stuck_mount_name_the_host_and_the_path(on_storage, api):
    done = on_storage(1, [], "io", "-a", api, "-w", "-F", "-b", "1g", "-D", 30, "-o", "{data}/new")
    assert done.returncode == 3
    assert errors(done)[0].startswith(
        ("stallmap: error: node0: cannot write", "stallmap: error: node0: MPI_File")
    )
    assert "data/new.00000000" in errors(done)[0]
    done = on_storage(2, ["pause=8/1@1"], "io", "-a", api, "-r", "-o", "{data}/f", "--timeout", "2s")
    assert "node1: timed out waiting for the file system" in errors(done)[0]
    assert "data/f" in errors(done)[0]
    assert attributes("r.h5")["status"] == "failed"


@needs_stand_in("cufile")
def test_cufile_says_which_way_the_data_went():
    words = ["io", "-a", "CUFILE", "-F", "-b", "1m", "-w", "-R"]
    result = summary_on_gpus(*words, faults="no_gds@*:1")
    assert "misuse" not in result["printed"]
    assert tables(result["results_file"])["probes/read/ranks"].path.tolist() in (
        ["direct", "compatibility"],
        ["unknown"] * 2,
    )
    assert findings(result, "not_gpudirect")
    assert "(rank 0): wrong data" in errors(on_gpus(*words, faults="flip_cufile@*:0"))[0]


def test_meta_does_every_phase_and_leaves_nothing():
    result = summary(
        "meta",
        "-n",
        70,
        "-z",
        2,
        "-b",
        2,
        "-w",
        100,
        "-e",
        100,
        "-N",
        1,
        "-R",
        "-i",
        2,
        "--output",
        "r.h5",
        ranks=3,
    )
    assert [row["operation"] for row in result["operations"]] == [
        *(f"Directory {what}" for what in ("creation", "stat", "removal")),
        *(f"File {what}" for what in ("creation", "stat", "read", "removal")),
        "Tree creation",
        "Tree removal",
    ]
    created = tables("r.h5")["probes/meta/phases"].query("operation == 'File creation'").groupby("iteration")
    assert created["items"].sum().tolist() == [210, 210]
    assert result["operations"][3]["ops_per_s"] == pytest.approx((210 / created.seconds.max()).mean())
    assert findings(result, "cached_metadata")
    assert data_files() == []
    assert not undocumented("r.h5")


def test_meta_removes_in_a_later_run_only_the_tree_that_it_made():
    words = ["meta", "-n", 4, "-F", "-u", "-w", 10]
    summary(*words, "-C", ranks=2)
    assert Path("out/test-dir.0-0/mdtest_tree.1.0/file.mdtest.1.3").stat().st_size == 10
    assert "exists" in errors(stallmap(*words, ranks=2))[0]
    shutil.copytree("out", "theirs", ignore=shutil.ignore_patterns(".*"))
    assert "--force" in errors(stallmap(*words, "-r", "-d", "theirs", ranks=2))[0]
    summary(*words, "-r", ranks=2)
    assert os.listdir("out") == []
    assert len(list(Path("theirs").rglob("file.*"))) == 8
