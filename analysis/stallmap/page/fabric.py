"""The links between nodes."""

from __future__ import annotations

import itertools
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from stallmap.page import hosts
from stallmap.page.matrix import rate_matrix
from stallmap.page.parts import (
    BLUE,
    CALM,
    INK,
    VERMILION,
    Section,
    Table,
    as_text,
    chart,
    column_ticks,
    number,
    prefixed,
    quantity,
    shortened,
    table_of,
)
from stallmap.results import Results

LINK_KINDS = ("slow_link", "slow_path", "unreachable", "miscabled", "link_flapped", "link_errors")
MEMORIES = {"host": "host memory", "gpudirect": "GPU memory (GPUDirect)", "gpu": "GPU memory (NCCL)"}


def _memory(name: str) -> str:
    return MEMORIES.get(name or "host", f"{name} memory")


def _pairs(run: Results) -> pd.DataFrame:
    pairs = table_of(run, "diagnosis/pairs")
    imported = table_of(run, "probes/imported/transfers")
    if len(imported):
        pairs = imported.assign(bytes_per_s=imported["bytes"] / imported["median_seconds"], rail=0)
    if len(trial := table_of(run, "probes/links/pairs")):
        host = table_of(run, "ranks").set_index("rank")["host"]
        ends = [trial["rank"].map(host).rename("source"), trial["partner"].map(host).rename("target")]
        best = (trial["bytes"] / trial["seconds"]).groupby(ends).max()
        pairs = best.rename("bytes_per_s").reset_index().assign(rail=0)
    if pairs.empty:
        return pairs
    if "memory" not in pairs:
        # A sign-off's pairs do not say which memory they are from, so it is known only if there was one.
        memories = {name or "host" for name in table_of(run, "diagnosis/links").get("memory", [])} or {"host"}
        pairs = pairs.assign(memory=memories.pop() if len(memories) == 1 else "")
    return pairs.dropna(subset=["bytes_per_s"])


def _faults(run: Results, nics: set[str]) -> list[dict[str, Any]]:
    """The findings about links that concern those ports, or no port in particular."""
    return [
        finding
        for finding in run.findings.to_dict("records")
        if finding["kind"] in LINK_KINDS
        and finding["severity"] != "info"
        and (not finding["device"] or not nics or finding["device"] in nics)
    ]


def heat_maps(run: Results) -> Section | None:
    pairs = _pairs(run)
    if pairs.empty:
        return None
    everyone = [*pairs["source"].unique(), *pairs["target"].unique(), *table_of(run, "nodes").get("host", [])]
    order = hosts.in_switch_order(run, everyone)
    place = {host: at for at, host in enumerate(order)}
    pairs = pairs.assign(source=pairs["source"].map(place), target=pairs["target"].map(place))
    ports = table_of(run, "probes/rails/ports")
    groups = list(pairs.groupby(["memory", "rail"]))
    maps = []
    step = 1
    for (memory, rail), own in groups:
        nics = ports["nic"][ports["rail"] == rail] if len(ports) else pd.Series(dtype=str)
        faults = _faults(run, set(nics))
        named = set(hosts.split(fault["hosts"] for fault in faults))
        source = f", from {_memory(memory)}" if memory else ""
        title = f"Rail {rail} ({nics.mode().iloc[0]}){source}" if len(nics) else ""
        title = title or (f"Rail {rail}{source}" if len(groups) > 1 else "")
        side = 256 if len(groups) <= 2 else 128
        figure, step = rate_matrix(own, order, [host in named for host in order], title, side)
        figure.update_layout(_overlay(run, order, faults, step))
        maps.append((not faults, figure))
    caption = (
        (
            "Hosts are in switch order. "
            if hosts.leaves(run)
            else "The switches are unknown, so hosts go by name. "
        )
        + "Dark is slow, and grey was not timed. A dark row is a slow sender, and "
        "a dark column a slow receiver. Blue frames mark the parts that stallmap names."
    )
    if run.command == "run":
        caption += " Here each pair sent both ways at once; stallmap links times the directions apart."
    if step > 1:
        caption += f" Each cell shows the slowest pair between two blocks of {step} hosts."
    figures = [figure for _, figure in sorted(maps, key=lambda entry: entry[0])]
    return Section("Bandwidth between the nodes", caption, figures, side_by_side=len(figures) > 2)


def _overlay(run: Results, order: list[str], faults: list[dict[str, Any]], step: int) -> dict[str, Any]:
    """The leaves' borders and names, and a frame round each culprit."""
    end = -(-len(order) // step) - 0.5
    place = {host: at // step for at, host in enumerate(order)}
    # A frame round one of many cells would hide it.
    reach = 0.5 + (1.5 if end > 64 else 0)
    shapes: list[dict[str, Any]] = []
    notes: list[dict[str, Any]] = []

    def frame(row: float | None, column: float | None) -> None:
        x = (-0.5, end) if column is None else (column - reach, column + reach)
        y = (-0.5, end) if row is None else (row - reach, row + reach)
        line = {"color": BLUE, "width": 3 if end <= 64 else 1.5}
        shapes.append({"type": "rect", "x0": x[0], "x1": x[1], "y0": y[0], "y1": y[1], "line": line})

    leaf = hosts.leaves(run)
    blocks = [(name, len(list(own))) for name, own in itertools.groupby(order, lambda host: leaf.get(host, ""))]
    slow = hosts.split(run.findings["switch"][run.findings["severity"] != "info"])
    edge = -0.5
    for name, count in blocks if len(blocks) > 1 else []:
        if len(blocks) <= 32:
            line = {"color": INK, "width": 1}
            shapes.append({"type": "line", "x0": edge, "x1": edge, "y0": -0.5, "y1": end, "line": line})
            shapes.append({"type": "line", "y0": edge, "y1": edge, "x0": -0.5, "x1": end, "line": line})
        is_slow = hosts.is_switch(name, slow)
        if name and (len(blocks) <= 8 or is_slow):
            text = as_text(shortened(name))
            # page.js stacks them, and gives the first the best places.
            notes.insert(
                0 if is_slow else len(notes),
                {"x": edge + count / step / 2, "y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
                | {"text": f"<b>▼ {text}</b>" if is_slow else text, "xanchor": "center"}
                | {"font": {"color": VERMILION if is_slow else INK}},
            )
        edge += count / step
    for fault in faults[:40]:
        ends = [place[host] for host in fault["hosts"].split(",") if host in place]
        if fault["kind"] in hosts.PAIR_KINDS and len(ends) == 2:
            frame(ends[0], ends[1])
            if fault["kind"] == "unreachable" or fault["direction"] in ("", "both"):
                frame(ends[1], ends[0])
            continue
        for at in ends[:8]:
            if fault["direction"] != "receive":
                frame(at, None)
            if fault["direction"] != "send":
                frame(None, at)
    return {"shapes": shapes, "annotations": notes}


def host_links(run: Results) -> Section | None:
    links = table_of(run, "diagnosis/links")
    if links.empty:
        return None
    order = hosts.in_switch_order(run, [*links["host"], *table_of(run, "nodes").get("host", [])])
    named = set(
        hosts.split(fault["hosts"] for fault in _faults(run, set()) if fault["kind"] not in hosts.PAIR_KINDS)
    )
    missing = sorted(set(order) - set(links["host"]))
    named |= set(missing) & set(hosts.culprits(run))
    memories = list(links.groupby("memory", sort=False))
    figures = [_host_rates(own, order, named, f"From {_memory(memory)}") for memory, own in memories]
    caption = "Sending (▲) and receiving (▼) with the host's best partner, on its slowest port."
    if missing:
        caption += f" There is no rate for {hosts.listed(missing)}."
    for memory, own in memories:
        if lacking := sorted(set(links["host"]) - set(own["host"]), key=hosts.natural):
            caption += f" From {_memory(memory)}, there is no rate for {hosts.listed(lacking)}."
    return Section("Each host's link", caption, figures)


def _host_rates(links: pd.DataFrame, order: list[str], named: set[str], title: str) -> go.Figure:
    place = {host: at for at, host in enumerate(order)}
    divisor, units = prefixed(links["bytes_per_s"].max(), "bytes/s")
    figure: go.Figure = chart("", units, 290, title)
    slowest = links.sort_values("bytes_per_s").drop_duplicates(["host", "direction"])
    for direction, symbol in (("send", "triangle-up"), ("receive", "triangle-down")):
        own = slowest[slowest["direction"] == direction]
        figure.add_scatter(
            x=[place[host] for host in own["host"]],
            y=list(own["bytes_per_s"] / divisor),
            name=direction,
            mode="markers",
            marker={
                "symbol": symbol,
                "size": [14 if host in named else 10 if len(order) <= 64 else 5 for host in own["host"]],
                "color": [VERMILION if host in named else CALM for host in own["host"]],
                "line": {"width": 0},
            },
            text=[as_text(f"{host} {nic}, {direction}") for host, nic in zip(own["host"], own["nic"])],
            hovertemplate=f"%{{text}}: %{{y:.4~r}} {units}<extra></extra>",
        )
    figure.update_xaxes(column_ticks(order, [host in named for host in order], 32))
    figure.update_xaxes(range=[-0.5 - len(order) / 200, len(order) * 1.005 - 0.5])
    return figure.update_yaxes(range=[0, 1.1 * slowest["bytes_per_s"].max() / divisor])


def rails(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/rails")
    if table.empty:
        return None
    rates = {
        "bytes_per_s": "Median pair",
        "least_bytes_per_s": "Slowest pair",
        "host_bytes_per_s": "Median host",
        "line_bytes_per_s": "Stated",
    }
    rows = [
        [
            f"{row['rail']} ({row['nic']})" if row["nic"] else str(row["rail"]),
            _memory(row["memory"]),
            row["path"],
            row["status"].replace("_", " "),
            *(quantity(row[name], "bytes/s") if pd.notna(row[name]) else "" for name in rates),
            f"{number(1e6 * row['latency_seconds'])} µs" if pd.notna(row["latency_seconds"]) else "",
        ]
        for row in table.to_dict("records")
    ]
    caption = "A host's rate is the one with its best partner. The stated rate is what the port is rated for."
    untested = table[table["reason"] != ""]
    for (memory, reason), own in untested.groupby(["memory", "reason"], sort=False):
        which = f"Rail{'s' if len(own) > 1 else ''} {hosts.listed([str(rail) for rail in own['rail']])}"
        caption += f" {which} from {_memory(memory)}: {reason.rstrip('.')}."
    headings = ["Rail", "From", "Path", "Status", *rates.values(), "Latency"]
    return Section("Each rail", caption, tables=[Table(headings, rows, marked=3)])
