"""The order of a run's hosts, and which of them its diagnosis names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from stallmap.page.parts import table_of
from stallmap.results import Results

PAIR_KINDS = ("slow_path", "unreachable")


def natural(name: str) -> list[tuple[int, str]]:
    """Sorts node9 before node10."""
    return [(int(digits[-18:] or 0), text) for digits, text in re.findall(r"([0-9]*)([^0-9]*)", name)]


def rank_label(host: str, rank: object) -> str:
    """A trace may not name its host."""
    return f"{host}, rank {rank}" if host else f"rank {rank}"


def _switches_above(run: Results) -> dict[str, str]:
    """Slurm's "spine.leaf.node" without the node. Any of the names can have dots."""
    nodes = table_of(run, "nodes")
    return {
        host: path.removesuffix(host)[:-1] if f".{path}".endswith(f".{host}") else path.rpartition(".")[0]
        for host, path in zip(nodes.get("host", []), nodes.get("switch_path", []))
    }


def _column_by_host(run: Results, path: str, column: str) -> dict[str, str]:
    table = table_of(run, path)
    return {host: name for host, name in zip(table.get("host", []), table.get(column, [])) if name}


def leaves(run: Results) -> dict[str, str]:
    """Each host's leaf switch, from the best source. Where dots hide its name, it goes by its path."""
    return {
        **{host: path for host, path in _switches_above(run).items() if path},
        **_column_by_host(run, "ports", "leaf_switch"),
        **_column_by_host(run, "probes/topology/leaves", "leaf"),
    }


def is_switch(leaf: str, names: Iterable[str]) -> bool:
    """Whether it is one of them. Either may be a whole path, or the end of one."""
    return any(f".{leaf}".endswith(f".{name}") or name.endswith(f".{leaf}") for name in names)


def in_switch_order(run: Results, hosts: Iterable[str]) -> list[str]:
    # Slurm's paths also keep the leaves of one spine together.
    above = {host: path for host, path in _switches_above(run).items() if path}
    leaf = leaves(run) | above | _column_by_host(run, "probes/topology/leaves", "leaf")
    return sorted(set(hosts), key=lambda host: (natural(leaf.get(host, "")), natural(host)))


def split(lists: Iterable[str]) -> list[str]:
    return sorted({host for hosts in lists for host in hosts.split(",") if host}, key=natural)


def culprits(run: Results) -> list[str]:
    """The hosts of the verdict of `run`, or else those of the failures, or else those of the warnings."""
    limits = table_of(run, "diagnosis/limits")
    if len(limits):
        return split(limits["hosts"][limits["role"] != "steady_state"])
    findings = run.findings
    failures = findings[findings["severity"] == "fail"]
    return split((failures if len(failures) else findings[findings["severity"] == "warn"])["hosts"])


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def sample(places: int, first: Sequence[int], most: int) -> list[int]:
    """Up to `most` of the places 0, 1, ... in order: those of `first`, and others spread evenly."""
    if places <= most:
        return list(range(places))
    chosen = set(first[: most * 2 // 3])
    rest = [place for place in range(places) if place not in chosen]
    wanted = most - len(chosen)
    return sorted(chosen | {rest[at * len(rest) // wanted] for at in range(wanted)})
