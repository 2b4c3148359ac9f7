"""Where the figures came from."""

from __future__ import annotations

from typing import Any

from stallmap.page import hosts
from stallmap.page.parts import Section, Table, number, table_of
from stallmap.results import Results


def _counted(run: Results, table: str, column: str) -> str:
    values = table_of(run, table).get(column)
    counts = {} if values is None else values[values != ""].value_counts()
    return "; ".join(f"{count:,} x {name}" for name, count in counts.items())


def _pairs(title: str, values: dict[str, Any]) -> Table:
    rows = [
        [name, f"{value:.10g}" if isinstance(value, float) else str(value)] for name, value in values.items()
    ]
    return Table(["Name", "Value"], [row for row in rows if row[1] not in ("", "nan")], folded=title)


def provenance(run: Results) -> Section:
    nodes = sorted(table_of(run, "nodes").get("host", []), key=hosts.natural)
    seconds = run.metadata.get("elapsed_seconds")
    facts = {
        "Command": run.metadata.get("command_line") or run.command,
        "Started": run.metadata.get("started"),
        "Status": run.status + (f", after {number(seconds)} s" if seconds else ""),
        "Slurm job": run.environment.get("SLURM_JOB_ID"),
        "Nodes": nodes and f"{len(nodes):,}: {hosts.listed(nodes, 12)}",
        "Ranks": len(table_of(run, "ranks")),
        "Device": run.device,
        "GPUs": _counted(run, "ranks", "gpu_name"),
        "CPUs": _counted(run, "nodes", "cpu_model"),
        "Kernels": _counted(run, "nodes", "kernel"),
        "File": f"{run.path.name}, written by stallmap {run.metadata.get('tool_version')}",
    }
    probes = [
        [name, *(str(probe.get(key, "")) for key in ("status", "backend", "reason"))]
        for name, probe in run.probes.items()
    ]
    unfinished = any(row[1] in ("failed", "running", "interrupted") for row in probes)
    thresholds = ", ".join(f"{name}={value:g}" for name, value in sorted(run.thresholds.items()))
    tables = [
        Table([], [[name, str(value)] for name, value in facts.items() if value]),
        Table(["Probe", "Status", "Back end", "Reason"], probes, folded="" if unfinished else "Probes"),
        _pairs("Settings", run.settings),
        _pairs("Libraries and environment", run.environment),
        Table([], [[thresholds]] if thresholds else [], folded="Thresholds"),
    ]
    return Section("Provenance", tables=[table for table in tables if table.rows])
