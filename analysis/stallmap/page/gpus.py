"""The GPUs: their copies, their rates and what they reported of themselves."""

from __future__ import annotations

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from stallmap.page.hosts import rank_label
from stallmap.page.matrix import rate_matrix
from stallmap.page.parts import (
    CALM,
    MOST_TABLE_ROWS,
    VERMILION,
    Section,
    Table,
    add_line,
    as_text,
    chart,
    column_ticks,
    prefixed,
    quantity,
    size,
    size_axis,
    table_of,
)
from stallmap.results import Results

MOST_NODES = 4
MOST_LINES = 64
METRICS = {
    "power_w": ("Power, W", 1),
    "temperature_c": ("Temperature, °C", 1),
    "sm_clock_hz": ("SM clock, MHz", 1e6),
    "kernel_time_share": ("Time in kernels, %", 0.01),
}


def _is_named(run: Results, hosts: Any, uuids: Any) -> list[bool]:
    findings = run.findings[run.findings["severity"] != "info"]
    devices = {uuid for device in findings["device"] for uuid in device.split(",") if uuid}
    whole = findings[(findings["device"] == "") & (findings["kind"] == "slow_gpu")]
    on_hosts = {host for names in whole["hosts"] for host in names.split(",")}
    return [uuid in devices or host in on_hosts for host, uuid in zip(hosts, uuids)]


def inventory(run: Results) -> Section | None:
    gpus = table_of(run, "diagnosis/gpu_inventory")
    if gpus.empty:
        return None
    headings = {
        "host": "Host",
        "pci_address": "PCI address",
        "name": "Model",
        "serial": "Serial",
        "uuid": "UUID",
        "vbios": "VBIOS",
    }
    faulty, others = gpus[gpus["faults"] != ""], gpus[gpus["faults"] == ""]
    tables = []
    for own, names, folded in (
        (faulty, {"faults": "Faults", **headings}, ""),
        (others, headings, "The GPUs with no failure"),
    ):
        rows = own[list(names)].iloc[:MOST_TABLE_ROWS].values.tolist()
        if rows:
            tables.append(Table(list(names.values()), rows, None, folded, len(own) - len(rows)))
    return Section("The GPUs, for a ticket", tables=tables)


def plain_copies(run: Results, test: str) -> pd.DataFrame:
    copies = table_of(run, "diagnosis/copies")
    if copies.empty:
        return copies
    plain = "measure == 'bandwidth' and engine == 'copy_engine' and load == 'alone'"
    return copies[copies["test"] == test].query(plain).dropna(subset=["bytes_per_s"])


def peer_matrix(run: Results) -> Section | None:
    copies = pd.concat([plain_copies(run, test) for test in ("pairs", "fabric")])
    if copies.empty or (copies := copies[copies["operation"] == "write"]).empty:
        return None
    gpus = table_of(run, "diagnosis/gpus" if "diagnosis/gpus" in run.tables else "probes/paths/gpus")
    gpus = gpus.set_index("gpu")
    gpus = gpus.assign(named=_is_named(run, gpus["host"], gpus["uuid"]), local=gpus.groupby("host").cumcount())
    copies = copies.assign(source=copies["gpu"].astype(int), target=copies["peer"].astype(int))
    if (copies["test"] == "fabric").any():
        parts = [("All GPUs", gpus)]
    else:
        slowest = copies.groupby("host")["bytes_per_s"].min().sort_values().index
        named = set(gpus["host"][gpus["named"]])
        order = sorted(slowest, key=lambda host: host not in named)[:MOST_NODES]
        parts = [(host, gpus[gpus["host"] == host]) for host in order]
    figures = []
    for title, own in parts:
        place = {gpu: at for at, gpu in enumerate(own.index)}
        pairs = copies[copies["source"].isin(place) & copies["target"].isin(place)]
        pairs = pairs.assign(source=pairs["source"].map(place), target=pairs["target"].map(place))
        several = own["host"].nunique() > 1
        labels = [f"{host + ' ' if several else ''}GPU {at}" for host, at in zip(own["host"], own["local"])]
        figures.append(rate_matrix(pairs, labels, list(own["named"]), title, 128)[0])
    caption = "Writes by the copy engine, one pair at a time. Dark is slow. GPUs are numbered by PCI address."
    if copies["host"].nunique() > len(parts) > 1:
        caption += f" Shown: the {len(parts)} worst of {copies['host'].nunique():,} nodes."
    return Section("Copies between GPUs", caption, figures, side_by_side=len(figures) > 1)


def copies_by_size(run: Results) -> Section | None:
    copies = plain_copies(run, "sizes")
    if copies.empty:
        return None
    divisor, units = prefixed(copies["bytes_per_s"].max(), "bytes/s")
    figure = chart("size of a copy", units)
    for style, ((memory, operation), own) in enumerate(copies.groupby(["memory", "operation"])):
        medians = own.groupby("bytes")["bytes_per_s"].median() / divisor
        name = f"{'to' if operation == 'write' else 'from'} {memory} memory"
        add_line(
            figure, medians.index, medians, name, style, units, text=[size(each) for each in medians.index]
        )
    size_axis(figure, copies["bytes"])
    figure.update_layout(showlegend=True, yaxis_rangemode="tozero")
    return Section("Copies between host and GPU, against their size", "The median GPU.", [figure])


def main_results(run: Results) -> pd.DataFrame:
    """Each GPU's memory bandwidth and sustained GEMM rates, with a `name` for each."""
    results = table_of(run, "diagnosis/results")
    if results.empty:
        return results
    triad = (results["probe"] == "stream") & (results["test"] == "triad")
    results = results[triad | (results["test"] == "sustained")]
    names = [
        "Memory (triad)" if probe == "stream" else probe.replace("gemm_", "GEMM, ")
        for probe in results["probe"]
    ]
    return results.assign(name=names)


def rates(run: Results) -> Section | None:
    results = main_results(run)
    if results.empty:
        return None
    ranks = table_of(run, "ranks")
    address = dict(zip(ranks["gpu_uuid"], ranks["gpu_pci_address"]))
    figures = []
    for name, own in results.groupby("name", sort=False):
        labels = [
            f"{host} {address.get(uuid, uuid[:12]).removeprefix('0000:')}" if shares_host else host
            for host, uuid, shares_host in zip(own["host"], own["device"], own["host"].duplicated(keep=False))
        ]
        named = _is_named(run, own["host"], own["device"])
        divisor, units = prefixed(own["value"].max(), own["units"].iloc[0])
        figure = chart("", units, 240, name)
        figure.add_scatter(
            y=[float(f"{value / divisor:.4g}") for value in own["value"]],
            mode="markers",
            marker={
                "color": [VERMILION if flag else CALM for flag in named],
                "size": 11 if len(own) <= 64 else 4,
            },
            text=[as_text(f"{host} {uuid[:12]}") for host, uuid in zip(own["host"], own["device"])],
            hovertemplate=f"%{{text}}: %{{y}} {as_text(units)}<extra></extra>",
        )
        top = 1.1 * own["value"].max() / divisor
        figure.update_layout(xaxis=column_ticks(labels, named, 12), yaxis_range=[0, top])
        figures.append(figure)
    return Section("Each GPU's rates", "A point for each GPU.", figures, side_by_side=True)


def roofline(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/roofline")
    if table.empty or (table := table.dropna(subset=["ridge_flops_per_byte"])).empty:
        return None
    figures = []
    for model, own in table.groupby("model"):
        divisor, units = prefixed(own["flops_per_s"].max(), "FLOP/s")
        figure = chart("operations for each byte of memory traffic", units, 360, model)
        left = min(own["ridge_flops_per_byte"].min(), *own["step_flops_per_byte"].dropna(), 1e9) / 16
        right = max(own["ridge_flops_per_byte"].max(), *own["step_flops_per_byte"].dropna(), 0) * 8
        for style, row in enumerate(own.to_dict("records")):
            ridge, top = row["ridge_flops_per_byte"], row["flops_per_s"] / divisor
            name = f"{row['precision']}: {quantity(row['flops_per_s'], 'FLOP/s')}"
            add_line(figure, [left, ridge, right], [top * left / ridge, top, top], name, style, units)
        for step in own["step_flops_per_byte"].dropna().unique():
            figure.add_scatter(
                x=[step, step],
                y=[min(line.y[0] for line in figure.data), own["flops_per_s"].max() / divisor],
                mode="lines",
                name="the workload's step",
                line={"color": CALM, "dash": "dash"},
            )
        figure.update_layout(showlegend=True, xaxis_type="log", yaxis_type="log")
        figure.update_layout(xaxis_dtick="D2", yaxis_dtick="D2", xaxis_tickformat="~g", yaxis_tickformat="~g")
        figures.append(figure)
    caption = "As measured. Work left of a corner is bound by memory, and right of it by arithmetic."
    return Section("Roofline", caption, figures)


def telemetry(run: Results) -> Section | None:
    recorded = {name: table_of(run, f"probes/{name}/telemetry_samples") for name in run.probes}
    recorded = {name: table for name, table in recorded.items() if len(table)}
    if not recorded:
        return None
    probe = (
        "pipeline"
        if "pipeline" in recorded
        else max(recorded, key=lambda name: recorded[name]["seconds"].max())
    )
    samples = recorded[probe]
    ranks = table_of(run, "ranks")
    host = dict(zip(ranks["rank"], ranks["host"]))
    named = ranks["rank"][_is_named(run, ranks["host"], ranks["gpu_uuid"])].iloc[:16]
    others = ranks["rank"][~ranks["rank"].isin(named)]
    others = others.iloc[:: len(others) // MOST_LINES + 1]
    figures = []
    for column, (title, divisor) in METRICS.items():
        if samples[column].isna().all():
            continue
        figure = chart("seconds", "", 230, title)
        for own, colour, width in ((others, CALM, 1.2), (named, VERMILION, 2.5)):
            figure.add_trace(_lines(samples[samples["rank"].isin(own)], column, divisor, host, colour, width))
        figure.update_yaxes(rangemode="tozero")
        figures.append(figure)
    caption = f"A line for each GPU during the probe '{probe}'. Those in a finding are red."
    if len(others) + len(named) < len(ranks):
        caption += f" Shown: {len(others) + len(named)} of {len(ranks):,}."
    return Section("What the GPUs reported", caption, figures, side_by_side=True) if figures else None


def _lines(
    samples: pd.DataFrame, column: str, divisor: float, host: dict[int, str], colour: str, width: float
) -> go.Scatter:
    """One trace with gaps, since a trace for each GPU is slow to draw."""
    x: list[float | None] = []
    y: list[float | None] = []
    text: list[str] = []
    for rank, own in samples.groupby("rank"):
        x += [*own["seconds"].round(3), None]
        y += [*(own[column] / divisor).round(1), None]
        text += [as_text(rank_label(host[rank], rank))] * (len(own) + 1)
    return go.Scatter(
        x=x,
        y=y,
        text=text,
        mode="lines+markers" if len(x) < 200 else "lines",
        marker={"size": 2 * width},
        line={"color": colour, "width": width},
        hovertemplate="%{text}: %{y}<extra></extra>",
    )
