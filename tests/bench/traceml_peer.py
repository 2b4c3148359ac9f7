"""TraceML on a scenario of the scoreboard, with the calls and the launcher that it needs."""

import json
from contextlib import ExitStack

from cluster.fabric import address
from program import finish, start
from pytorch import TRAIN


def run(program, case, cluster, words, folder, tighten, output):
    launch = ["--nnodes", case.nodes, "--nproc-per-node", case.ranks_per_node, "--master-addr", address(0)]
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


def is_right(case, summary):
    return None
