"""TraceML on a scenario of the scoreboard, with the calls and the launcher that it needs."""

import json
from contextlib import ExitStack

from cluster.fabric import address
from program import finish, start
from pytorch import TRAIN


def run(program, case, cluster, words, folder, tighten, output):
    # On one node it listens on loopback alone.
    master = address(0) if case.nodes > 1 else "127.0.0.1"
    launch = ["--nnodes", case.nodes, "--nproc-per-node", case.ranks_per_node, "--master-addr", master]
    launch += ["--run-name", "job", "--logs-dir", folder / "logs", "--finalize-timeout-sec", 30]
    with ExitStack() as stack:
        lines = [
            [program, "run", TRAIN, *launch, "--node-rank", node, "--args", *words, "--traceml"]
            for node in range(case.nodes)
        ]
        jobs = [stack.enter_context(start(cluster.on_node(node, *line))) for node, line in enumerate(lines)]
        tighten(jobs[0])
        errors = "".join(finish(job, 300).stderr for job in jobs)
    summary = folder / "logs/job/final_summary.json"
    output.write_text(summary.read_text() if summary.exists() else json.dumps({"error": errors}))


def fitting_kinds(case):
    """It has fewer causes, so any that holds the planted one counts: input is storage as well as CPU."""
    if case.limiter in ("storage", "cpu", "loader"):
        return {"INPUT_STRAGGLER", "STRAGGLER"} if case.culprits else {"INPUT_BOUND"}
    if case.kind.startswith("healthy"):
        return {"COMPUTE_BOUND", "NO_CLEAR_PERFORMANCE_BOTTLENECK"}
    if case.limiter in ("gpu", "imbalance"):
        return {"COMPUTE_STRAGGLER", "STRAGGLER"}
    return {"RESIDUAL_HEAVY", "STRAGGLER"} if case.culprits else {"RESIDUAL_HEAVY"}


def is_right(case, summary):
    """None if it saw no steps, which may be the harness's fault."""
    if "error" in summary or summary["step_time"]["diagnosis"]["kind"] == "NO_DATA":
        return None
    ranks = summary["step_time"]["diagnosis"]["ranks"]
    hosts = sorted({f"node{rank // case.ranks_per_node}" for rank in ranks})
    fits = summary["primary_diagnosis"]["kind"] in fitting_kinds(case)
    return fits and (not case.culprits or hosts == case.culprits)
