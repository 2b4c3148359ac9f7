"""From an unplugged cable to a node that is back in service, as the guide has it, under a real Slurm."""

from pathlib import Path

import pytest
from cluster.slurm import Slurm
from program import PROGRAM, ROOT, launch, summary

WORDS = ["--soak=4s", "--time=20s", "--fail-loss=25%", "--warn-loss=20%", "--cpu-loss=60%", "--path-loss=50%"]


@pytest.mark.alone
@pytest.mark.long
def test_a_node_is_drained_retested_in_a_reservation_and_resumed(make_cluster):
    cluster = make_cluster(6, rails=2, link_mbit=100)
    cluster.fabric.cut_link(5, 1)
    slurm = Slurm(cluster)
    Path("site.sh").write_text(f"program={PROGRAM}\ngpus_per_node=0\nranks_per_node=2\n")

    def sign_off(output, *flags):
        line = ["sbatch", "--wait", *flags, ROOT / "jobs/signoff.sbatch", *WORDS, "--output", output]
        return launch(slurm.command("env", "STALLMAP_SITE=site.sh", *line), timeout=200).returncode

    def administer(line):
        done = launch(slurm.command("sh", "-c", line))
        assert done.returncode == 0, done.stderr

    def state():
        return slurm.output("sinfo", "-h", "-N", "-n", "node5", "-o", "%T %E").strip()

    assert sign_off("after.h5", "--nodes=6") == 1
    result = summary("report", "after.h5")
    assert result["status"] == "complete"
    assert [(f["hosts"], f["device"]) for f in result["findings"] if f["severity"] == "fail"] == [
        (["node5"], "eth1")
    ]
    (drain,) = result["actions"]
    administer(drain["command"])
    assert (
        state() == f"drained stallmap: unreachable eth1 port down or missing; see {Path('after.h5').resolve()}"
    )

    cluster.sandbox.shell("ip link set port1-5 up")
    administer(
        "scontrol create reservation ReservationName=retest Nodes='node[3-5]' Users=root"
        " StartTime=now Duration=UNLIMITED Flags=MAINT,IGNORE_JOBS"
    )
    administer("scontrol update NodeName=node5 State=RESUME")
    assert launch(slurm.command("srun", "--immediate=2", "--nodelist=node5", "true")).returncode != 0
    assert sign_off("mended.h5", "--reservation=retest", "--nodes=3") == 0
    administer("scontrol delete ReservationName=retest")
    assert launch(slurm.command("srun", "--nodelist=node5", "true")).returncode == 0
