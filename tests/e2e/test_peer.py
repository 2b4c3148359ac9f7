"""`stallmap peer`, on simulated GPUs."""

import json
import os
import time

import pytest
from program import BUILD, MPIRUN, PROGRAM, ROOT, errors, findings, launch, stallmap, summary
from results_file import probe_status, undocumented

WITH_GPUS = ROOT / "tests/simulated/with-gpus"
STAND_INS = BUILD / "tests/simulated/lib"
pytestmark = pytest.mark.skipif(
    not list(STAND_INS.glob("libnvidia-ml.so*")), reason="the build has no stand-ins for cudart and NVML"
)

# As under srun --gpus-per-task=1.
ONE_GPU_EACH = ["sh", "-c", 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK exec "$@"', "sh"]
# The model's rates, in bytes/s.
PCIE, NVLINK = 80e6, 120e6


def settings(faults="", links="nvswitch"):
    return [f"STALLMAP_BUILD={BUILD}", f"STALLMAP_SIM_FAULTS={faults}", f"STALLMAP_SIM_LINKS={links}"]


def peer(*words, gpus, ranks=0, around=(), timeout=120, **hardware):
    launcher = [*MPIRUN, "-np", ranks] if ranks else []
    line = ["env", *settings(**hardware), WITH_GPUS, gpus, *launcher, *around, PROGRAM, "peer", *words]
    return launch([*line, "--json", "-"], timeout)


def read(done, status=0):
    assert done.returncode == status, done.stderr
    assert "misuse" not in done.stderr
    result = json.loads(done.stdout)
    assert result["device"] == "simulated"
    return result


def faults_of(result):
    return [
        (finding["severity"], finding["kind"], finding["device"], finding["direction"])
        for finding in result["findings"]
        if finding["kind"] not in ("simulated", "incomplete")
    ]


def uuids(result, *gpus):
    return ",".join(result["gpus"][gpu]["uuid"] for gpu in gpus)


def rows(result, table="copies", **wanted):
    found = [row for row in result[table] if wanted.items() <= row.items()]
    assert found, wanted
    return found


def values(result, key, table="copies", **wanted):
    return {row[key] for row in rows(result, table, **wanted)}


def near(rates, expected):
    return all(rate == pytest.approx(expected, rel=0.3) for rate in rates)


@pytest.mark.alone
def test_one_rank_measures_every_gpu_that_it_sees():
    done = peer("--time", "9s", "--size", "64K", "--output", "peer.h5", gpus=3)
    result = read(done)
    assert faults_of(result) == []
    assert values(result, "path", "paths") == {"peer_access"}
    assert values(result, "link", "paths") == {"NVSwitch"}
    assert values(result, "reason", "tests", status="skipped") == {"the job has one node"}
    plain = {"measure": "bandwidth", "load": "alone", "engine": "copy_engine"}
    assert near(values(result, "bytes_per_s", test="pairs", **plain), 2 * NVLINK)
    assert near(values(result, "bytes_per_s", test="host", memory="pinned", **plain), PCIE)
    assert values(result, "path", memory="pageable") == {"staged"}
    # Six pairs, each with eight bandwidths and two latencies.
    assert len(rows(result, test="pairs")) == 60
    assert values(result, "bytes", test="sizes") == {4096, 32768}
    assert values(result, "test", "totals") == {"at_once", "fan"}
    assert "SIMULATED" in done.stderr and "from row to column" in done.stderr
    assert summary("report", "peer.h5")["copies"] == result["copies"]

    assert probe_status("peer.h5", "host") == "passed"
    assert not undocumented("peer.h5")


@pytest.mark.alone
def test_ranks_with_one_gpu_each_use_ipc_and_name_a_slow_gpu():
    words = ["--tests", "pairs", "--time", "5s"]
    result = read(peer(*words, gpus=3, ranks=3, around=ONE_GPU_EACH, faults="slow_peer=0.3@*:1"), status=1)
    assert values(result, "path", "paths") == {"ipc"}
    assert faults_of(result) == [("fail", "slow_gpu", uuids(result, 1), "both")]
    assert "elemetry" in findings(result, "slow_gpu")[0]["text"]


@pytest.mark.long
def test_a_slow_pair_shows_against_its_own_class_of_link():
    # At half its rate, the pair with two links is as fast as the sound pairs with one.
    words = ["--tests", "pairs", "--time", "6s"]
    result = read(peer(*words, gpus=4, ranks=2, links="mesh", faults="slow_peer=0.5@*:3:2"), status=1)
    assert values(result, "link", "paths") == {"NV1", "NV2"}
    assert values(result, "path", "paths") == {"ipc", "peer_access"}
    assert faults_of(result) == [("fail", "slow_path", uuids(result, 3, 2), "send")]


@pytest.mark.alone
def test_a_narrow_pcie_link_is_named_with_its_cause():
    result = read(peer("--tests", "host", "--time", "4s", gpus=2, ranks=2, faults="pcie_width=8@*:1"), status=1)
    [slow] = findings(result, "slow_link")
    assert (slow["device"], slow["direction"]) == (uuids(result, 1), "both")
    assert "8 lanes" in slow["text"]


@pytest.mark.alone
def test_a_staged_copy_is_called_staged():
    done = peer("--tests", "pairs", "--size", "64K", gpus=2, links="none")
    result = read(done)
    assert values(result, "path") == {"staged"}
    assert values(result, "engine") == {"copy_engine"}
    assert faults_of(result) == [("warn", "no_peer_access", uuids(result, 0, 1), None)]
    assert "* staged through the host" in done.stderr


@pytest.mark.alone
def test_a_device_cgroup_skips_the_pairs_and_gives_the_cure():
    result = read(peer("--size", "64K", "--time", "4s", gpus=2, ranks=2, around=ONE_GPU_EACH, faults="no_ipc"))
    assert values(result, "obstacle", "paths") == {"hidden"}
    assert "--gpu-bind=none" in rows(result, "tests", test="pairs", status="skipped")[0]["reason"]
    assert "--gpu-bind=none" in findings(result, "pairs_not_tested")[0]["text"]
    assert rows(result, test="host")


@pytest.mark.parametrize(("fault", "cure"), [("no_ipc", "one container"), ("mig", "whole GPUs")])
def test_a_named_test_that_meets_an_obstacle_is_refused(fault, cure):
    done = peer("--tests", "pairs", "--size", "64K", gpus=2, ranks=2, faults=fault)
    assert done.returncode == 2
    assert cure in errors(done)[0]


@pytest.mark.alone
def test_no_peer_access_where_nvlink_is_wired_fails():
    words = ["--tests", "local", "--size", "64K"]
    result = read(peer(*words, gpus=3, ranks=3, around=ONE_GPU_EACH, faults="no_peer@*:0:2"), status=1)
    assert faults_of(result) == [("fail", "no_peer_access", uuids(result, 0, 2), None)]


@pytest.mark.alone
def test_two_ranks_on_one_gpu_exercise_ipc():
    result = read(peer("--tests", "pairs", "--size", "64K", gpus=1, ranks=2, around=["env", "NCCL_HOSTID=any"]))
    assert values(result, "path") == {"ipc"}
    assert values(result, "link") == {"same GPU"}
    assert faults_of(result) == []


@pytest.mark.parametrize(
    ("fault", "test", "text"),
    [
        ("flip_peer@*:1:0", "pairs", "from the GPU at 0000:25:00.0 on {0} to the GPU at 0000:1a:00.0"),
        ("flip_download=8@*:0", "host", "from the GPU at 0000:1a:00.0 on {0} to pinned host memory"),
        ("flip_kernel@*:1", "pairs", "in the memory of the GPU at 0000:25:00.0"),
    ],
)
def test_wrong_data_names_the_pair(fault, test, text):
    done = peer("--tests", test, "--size", "64K", gpus=2, ranks=2, faults=fault)
    assert done.returncode == 3
    assert "wrong data " + text.format(os.uname().nodename) in errors(done)[0]
    assert json.loads(done.stdout)["status"] == "failed"


def test_a_hung_copy_ends_in_a_time_out():
    done = peer("--tests", "host", "--timeout", "2s", gpus=1, faults="hang_copy=3", timeout=30)
    assert done.returncode == 3
    assert "copies on the GPU" in errors(done)[0]
    assert "no link has passed" in json.loads(done.stdout)["text"]


@pytest.mark.alone
def test_it_stops_at_the_time_and_says_what_is_missing():
    start = time.monotonic()
    result = read(peer("--time", "3s", "--size", "512K", gpus=4))
    assert time.monotonic() - start < 9
    assert "fan" in findings(result, "incomplete")[0]["text"]
    assert rows(result, "tests", test="fan", status="not_tested")


def test_a_dry_run_sizes_the_buffers_and_measures_nothing():
    result = read(peer("--dry-run", "--gpus", "own", "--size", "1G", gpus=2))
    assert result["settings"]["gpus"] == 1
    assert result["needs"]["memory_bytes_per_rank"] == 4 << 30
    assert "stallmap peer --size" in findings(result, "too_large")[0]["text"]
    assert "copies" not in result and os.listdir() == []


@pytest.mark.parametrize(
    ("words", "faults", "text"),
    [
        (["--tests", "pair"], "", "did you mean pairs"),
        (["--device", "emulated"], "", "needs a GPU"),
        (["--size", "1000"], "", "multiple of 4K"),
        (["--size", "1G"], "", "stallmap peer --size"),
        (["--tests", "fabric"], "", "one node"),
        (["--time", "100ms"], "", "too short"),
        (["--size", "64K"], "no_pinning", "cannot pin"),
    ],
)
def test_what_cannot_be_done_is_refused(words, faults, text):
    done = peer(*words, gpus=1, faults=faults)
    assert done.returncode == 2
    assert text in errors(done)[0]


def test_no_gpu_is_refused():
    done = stallmap("peer", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert "peer needs a GPU" in errors(done)[0]


@pytest.mark.alone
@pytest.mark.long
def test_nvlink_between_nodes(make_cluster):
    cluster = make_cluster(2)

    def on_two_nodes(faults, *words):
        line = ["env", *settings(faults), WITH_GPUS, 2, PROGRAM, "peer", "--size", "64K", *words, "--json", "-"]
        return launch(cluster.mpirun(*line))

    result = read(on_two_nodes("fabric=1 slow_peer=0.3@node1:0", "--tests", "fabric", "--time", "4s"), status=1)
    assert values(result, "path") == {"fabric"}
    assert near(values(result, "bytes_per_s", gpu=0, peer=3, measure="bandwidth", load="alone"), 2 * NVLINK)
    assert faults_of(result) == [("fail", "slow_gpu", uuids(result, 2), "both")]
    assert findings(result, "slow_gpu")[0]["hosts"] == ["node1"]

    for faults, reason in [
        ("fabric=1 no_imex@node1", "nvidia-imex"),
        ("fabric=1 no_fabric_calls", "driver 550"),
        ("fabric=1@node0 fabric=2@node1", "no NVLink domain"),
    ]:
        done = on_two_nodes(faults, "--tests", "fabric")
        assert done.returncode == 2
        assert reason in errors(done)[0]
