"""Where the waits of a hang end."""

from __future__ import annotations

from stallmap.page.parts import Section, Table, table_of
from stallmap.results import Results

MOST_STACKS = 3
STEPS = {
    "dead": "Look in the job's log for why the rank ended, and see whether its node is up.",
    "storage": "Look at the file system that the stack below reads or writes, from that host.",
    "stuck": "Find what the rank was doing, from its stack or its log. Its hardware may well be sound.",
    "gpu": "Look for a CUDA error in the rank's log, and for Xid errors in its node's dmesg.",
    "mismatch": "Find the branch that only some ranks take. This is no fault of the hardware.",
    "network": "Run stallmap links on the job's nodes.",
}


def next_steps(run: Results) -> list[str]:
    causes = set(table_of(run, "diagnosis/hang").get("cause", []))
    return [step for cause, step in STEPS.items() if cause in causes]


def stacks(run: Results) -> Section | None:
    origins = table_of(run, "diagnosis/hang")
    if origins.empty or not origins["stack"].any():
        return None
    ranks: dict[str, int] = {}
    for row in origins.to_dict("records"):
        ranks.setdefault(row["stack"], row["stack_rank"])
        ranks.setdefault(row["other_stack"], row["other_rank"])
    tables = [
        Table([f"Rank {rank}"], [[line] for line in stack.splitlines()])
        for stack, rank in ranks.items()
        if stack
    ]
    where = "of each rank's last call" if run.command == "import" else "now"
    caption = f"Python's stack {where}, with the innermost call last."
    return Section("Where it hangs", caption, tables=tables[:MOST_STACKS])
