"""Faults of one RDMA port on the emulated machines, and how a sign-off should name them."""

import json

from program import PROGRAM, finish, start

# The kinds of finding that are right for each.
KINDS = {
    "slow": {"slow_link"},
    "one_way": {"slow_link"},
    "unplugged": {"unreachable", "link_flapped"},
    "silent": {"unreachable"},
    "flapping": {"link_flapped"},
    "missing": {"unreachable"},
    "delayed": {"high_latency", "slow_link"},
}


def plant(machines, kind, node, rail, mbit=None, direction="both", seconds=0.005):
    {
        "slow": lambda: machines.limit(node, rail, mbit),
        "one_way": lambda: machines.limit(node, rail, mbit, direction),
        "unplugged": lambda: machines.unplug(node, rail),
        "silent": lambda: machines.black_hole(node, rail),
        "flapping": lambda: machines.flap(node, rail),
        "missing": lambda: machines.remove_card(node, rail),
        "delayed": lambda: machines.delay(node, rail, seconds),
    }[kind]()


def run(cluster, *words, meanwhile=None, before=(), output="r.h5", **placement):
    """The summary, with `exit` and `printed`. `meanwhile` is a step's words, and what to do when it begins."""
    line = cluster.mpirun(*before, PROGRAM, *words, "--output", output, "--force", "--json", "-", **placement)
    early = ""
    with start(line) as job:
        while meanwhile and (told := job.stderr.readline()):
            early += told
            if meanwhile[0] in told:
                meanwhile[1]()
                break
        done = finish(job, 300)
    assert done.stdout.startswith("{"), early + done.stderr
    return json.loads(done.stdout) | {"exit": done.returncode, "printed": early + done.stderr}


def failures(result):
    return [finding for finding in result["findings"] if finding["severity"] == "fail"]


def ports_named(result):
    """The host and the PCI address of each failure."""
    return {(",".join(finding["hosts"]), finding["pci_address"]) for finding in failures(result)}
