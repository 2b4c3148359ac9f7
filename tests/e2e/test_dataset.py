"""`stallmap dataset`."""

import os
import signal
import tarfile
import zlib
from pathlib import Path

import numpy
import pytest
from program import LIGHT, command, errors, findings, finish, stallmap, start, summary, wait_for
from results_file import undocumented


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_shards_are_real_incompressible_and_the_same_on_any_number_of_ranks():
    words = ["dataset", "--format", "tar", "--files", 5, "--samples-per-file", 20, "--sample-size", "50K"]
    words += ["--sample-size-stdev", "10K"]
    result = summary(*words, "--data", "three", "--output", "r.h5", ranks=3)
    assert (result["dataset"]["complete"], result["dataset"]["files"]) == (True, 5)
    assert not undocumented("r.h5")
    summary(*words, "--data", "one")
    assert contents("one") == contents("three")
    members = []
    for path in Path("one").glob("*.tar"):
        with tarfile.open(path) as shard:
            members += [shard.extractfile(member).read() for member in shard]
    sizes = numpy.array([len(member) for member in members]) / 1024
    assert (len(set(members)), sizes.mean(), sizes.std()) == pytest.approx((100, 50, 10), abs=3)
    assert len(zlib.compress(b"".join(members))) > 1024 * sizes.sum()


def test_a_killed_run_is_no_data_set_until_it_has_been_resumed():
    words = ["dataset", "--files", 4200, "--sample-size", "1K", "--data", "set", "--threads"]
    with start(command(*words, 1)) as job:
        wait_for(lambda: Path("set/0000/00000020.bin").exists())
        job.send_signal(signal.SIGSTOP)
        assert "another job is writing" in errors(stallmap(*words, 1))[0]
        job.kill()
        finish(job)
    for folder in ("set", "set/0000", "."):
        done = stallmap("run", *LIGHT, "--data", folder)
        assert (done.returncode, "only partly written" in errors(done)[0]) == (2, True)
    resumed = summary(*words, 16)["dataset"]
    assert (resumed["kept_files"] > 20, resumed["kept_files"] + resumed["files"]) == (True, 4200)
    assert len(contents("set")) == 4201
    assert not findings(summary("run", "--data", "set", "--dry-run"), "data_unusable")
    os.remove("set/0000/00000007.bin")
    assert "only 4,199 of its 4,200 files" in errors(stallmap("run", *LIGHT, "--data", "set"))[0]
    os.truncate("set/0000/00000008.bin", 1000)
    assert summary(*words, 2)["dataset"]["files"] == 2


def test_it_refuses_before_it_writes():
    Path("mine").mkdir()
    Path("mine/notes").write_text("precious")
    summary("dataset", "--files", 1, "--prep", "volume", "--data", "small")
    assert numpy.isfinite(numpy.load("small/00000000.npy")).all()
    for words, message in [
        (["--data", "mine", "--force"], "is not empty"),
        (["--data", "small"], "holds another data set"),
        (["--data", "new", "--workload", "unet3d", "--files", 10**9], "the data set needs"),
        ([], "give --data"),
    ]:
        done = stallmap("dataset", *words)
        assert (done.returncode, message in errors(done)[0]) == (2, True), done.stderr
    assert os.listdir("mine") == ["notes"]
    assert not Path("new").exists()
