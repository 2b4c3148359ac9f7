"""Planted faults on the test cluster, with wide margins. tests/bench/scoreboard.py has the accuracy."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import faults
from cluster.cgroups import Cgroups
from cluster.sandbox import Unavailable
from cluster.storage import Storage
from program import PROGRAM, ROOT, findings, finish, launch, start, summary, wait_for
from results_file import probe_status

FILE = 32 << 10
RUN = ["run", "--device", "emulated", "--batch-size", "8", "--step-time", "50ms", "--time", "8s", "--json", "-"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for number in range(64):
        (folder / f"{number}.bin").write_bytes(os.urandom(FILE))
    return folder


@pytest.fixture
def diagnose(make_cluster, files):
    def run(nodes, planted, *words):
        cluster = make_cluster(nodes)
        storage = Storage(cluster, files)
        for fault in planted:
            faults.plant(cluster, storage, fault)
        done = launch(cluster.mpirun(PROGRAM, *RUN, "--data", storage.path, "--gradient-size", "64K", *words))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def named(result):
    return tuple(result["verdict"][key] for key in ("limiter", "hosts", "property"))


@pytest.mark.long
def test_one_slow_disk(diagnose):
    result = diagnose(3, ["disk=40e6", "disk=1.75e6@1"], "--time", "10s")
    assert named(result) == ("storage", ["node1"], "bandwidth")
    assert result["samples_per_s"]["end_to_end"] == pytest.approx(3 * 1.75e6 / FILE, rel=0.25)
    assert not findings(result, "interference")
    what_if = summary("whatif", result["results_file"], "--storage", "1.5", "--nodes", "6")["what_if"]
    assert what_if[0]["samples_per_s"] == pytest.approx(1.5 * result["samples_per_s"]["end_to_end"], rel=0.2)
    assert [row["extrapolated"] for row in what_if] == [0, 1, 1]


@pytest.mark.alone
@pytest.mark.long
def test_latency_is_cured_by_threads_for_free(diagnose):
    result = diagnose(2, ["latency=0.016"], "--read-threads", "1", "--time", "10s")
    assert named(result) == ("storage", [], "latency")
    assert [remedy["cost"] for remedy in result["remedies"]] == ["free", "none"]


@pytest.mark.alone
def test_one_link_that_is_slow_one_way(diagnose):
    result = diagnose(4, ["link=800", "receive=100@2"], "--gradient-size", "1M")
    assert named(result) == ("network", ["node2"], "bandwidth")
    assert [finding["hosts"] for finding in findings(result, "slow_link")] == [["node2"]]


@pytest.mark.long
def test_reads_over_the_all_reduces_link_interfere(diagnose):
    result = diagnose(2, ["link=100", "network_storage=1"], "--gradient-size", "512K", "--time", "16s")
    assert findings(result, "interference")


def test_command_runs_on_two_rails_under_slurm_and_leaves_nothing_when_killed():
    words = ["--nodes", "2", "--rails", "2", "--fault", "cpu=0.5@1", "--launcher", "srun", "--"]
    script = "h=$(hostname); echo $SLURM_CONF $(ls /sys/class/net) > $h.tmp; mv $h.tmp $h; sleep 600"
    with start([ROOT / "tests/cluster/run", *words, "sh", "-c", script]) as job:
        wait_for(lambda: job.poll() is not None or (Path("node0").exists() and Path("node1").exists()))
        if job.returncode == 77:
            raise Unavailable(job.stderr.read())
        config, *interfaces = Path("node1").read_text().split()
        assert {"eth0", "eth1"} <= set(interfaces)
        folder = Path(config).parents[1]
        groups = [Path(line) for line in (folder / "cgroups").read_text().split()]
        assert groups[0].is_dir()
        job.kill()
        finish(job)
    wait_for(lambda: not folder.exists())
    assert not groups[0].exists()


def test_cgroup_v2_limits_go_below_the_nearest_cgroup_that_hands_them_down(tmp_path):
    class Box:
        folder = tmp_path / "box"
        removed = None

        def remove_at_end(self, group):
            self.removed = group

        def write(self, name, text):
            setattr(self, name, text)

    for path, controllers in {"": "cpu io memory", "user": "cpu io", "user/login": ""}.items():
        (tmp_path / path).mkdir(exist_ok=True)
        (tmp_path / path / "cgroup.subtree_control").write_text(controllers)
    box = Box()
    cgroups = Cgroups(box, f"cgroup2 {tmp_path} cgroup2 rw 0 0", "0::/user/login")
    cgroups.limit_cpu("node0", 0.25)
    cgroups.limit_reads(["node0", "node1"], "7:0", 5e6)
    top = tmp_path / "user/stallmap-box"
    assert box.removed == top
    assert (top / "node0/cpu.max").read_text() == "5000 20000"
    assert (top / "io.max").read_text() == "7:0 rbps=5000000"
    assert getattr(box, "node1/cgroup.io") == f"{top}/node1/cgroup.procs\n"


def test_scoreboard_builds_every_kind_of_scenario():
    script = (
        "import scenarios as s; print(len({s.scenario(seed, 0.002).setup(True)[0][-1] for seed in range(40)}))"
    )
    path = os.pathsep.join(str(ROOT / "tests" / folder) for folder in ("bench", "support"))
    assert (
        int(subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path})) > 20
    )


@pytest.mark.long
def test_overlap_is_the_free_cure_for_an_exposed_all_reduce(diagnose):
    result = diagnose(2, ["link=400"], "--gradient-size", "1M", "--overlap", "off", "--time", "10s")
    assert named(result) == ("network", [], "bandwidth")
    assert result["remedies"][0]["cost"] == "free"
    assert "Overlap the all-reduce" in result["remedies"][0]["text"]


@pytest.mark.long
def test_a_deeper_prefetch_is_tried_when_reads_come_in_bursts(diagnose):
    result = diagnose(2, ["pause=0.3/320"], "--step-time", "20ms", "--time", "12s", "--output", "r.h5")
    assert result["verdict"]["limiter"] == "storage"
    assert probe_status("r.h5", "deeper_prefetch") == "passed"
