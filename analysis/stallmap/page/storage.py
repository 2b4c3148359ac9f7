"""The charts of `io` and `meta`."""

from __future__ import annotations

import math

from stallmap.page import hosts
from stallmap.page.parts import (
    CALM,
    SERIES,
    VERMILION,
    Section,
    Table,
    add_line,
    as_text,
    chart,
    column_ticks,
    number,
    prefixed,
    size,
    table_of,
    ticks,
)
from stallmap.results import Results

ACCESSES = ("read", "write")
PERCENTILES = {"p50": "Median", "p99": "99%", "p999": "99.9%", "most": "Longest"}


def latency(run: Results) -> Section | None:
    figure = chart("time of one transfer, ms", "share that took longer")
    rows = []
    for style, access in enumerate(ACCESSES):
        bins = table_of(run, f"probes/{access}/latency")
        if bins.empty:
            continue
        counts = bins.groupby("from_seconds")["operations"].sum()
        longer = counts[::-1].cumsum()[::-1] / counts.sum()
        figure.add_scatter(
            x=list(1000 * counts.index),
            y=list(longer),
            name=access,
            mode="lines",
            line={"color": SERIES[style], "dash": ("solid", "dash")[style], "shape": "vh"},
            hovertemplate="%{y:.3~%} took %{x:.3~r} ms or longer",
        )
        for row in table_of(run, f"diagnosis/{access}").to_dict("records"):
            cached = row["cached_fraction"]
            rows.append(
                [access, ("at least " if row["at_least"] else "") + size(row["bytes_per_s"]) + "/s"]
                + ["" if access == "write" else "unknown" if math.isnan(cached) else f"{cached:.0%}"]
                + [number(1000 * row[f"latency_{name}_seconds"]) + " ms" for name in PERCENTILES]
            )
    if not figure.data:
        return None
    figure.update_layout(showlegend=True, xaxis={"type": "log", "dtick": 1, "tickformat": "~g"})
    figure.update_yaxes(type="log", dtick=1, tickformat="~%")
    table = Table(["", "Rate", "From the page cache", *PERCENTILES.values()], rows)
    caption = "Of all ranks' transfers. The tail on the right is what stalls a synchronous job."
    return Section("Storage latency", caption, [figure], [table] if rows else [])


def rates(run: Results) -> Section | None:
    nodes, over_time = table_of(run, "diagnosis/node_rates"), table_of(run, "diagnosis/over_time")
    if nodes.empty:
        return None
    figures = []
    named = set(hosts.culprits(run))
    for access, own in nodes.groupby("access"):
        own = own.set_index("host").loc[hosts.in_switch_order(run, own["host"])]
        divisor, units = prefixed(own["bytes_per_s"].max(), "bytes/s")
        marked = [host in named for host in own.index]
        figure = chart("", units, 280, f"Each node's {access} rate")
        figure.add_bar(
            y=list(own["bytes_per_s"] / divisor),
            marker={"color": [VERMILION if flag else CALM for flag in marked], "line": {"width": 0}},
            hovertext=[as_text(host) for host in own.index],
            hovertemplate=f"%{{hovertext}}: %{{y:.4~r}} {units}<extra></extra>",
        )
        figures.append(figure.update_xaxes(column_ticks(list(own.index), marked, 16)))
    if len(over_time):
        divisor, units = prefixed(over_time["bytes_per_s"].max(), "bytes/s")
        figure = chart("seconds", f"all nodes, {units}", 280)
        for style, (access, own) in enumerate(over_time.groupby("access")):
            add_line(figure, own["to_seconds"], own["bytes_per_s"] / divisor, access, style, units)
        figures.append(figure.update_layout(showlegend=True, yaxis_rangemode="tozero"))
    return Section("Storage bandwidth", "", figures, side_by_side=len(figures) > 1)


def metadata(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/operations")
    if table.empty:
        return None
    figure = chart("operations/s", "", 80 + 26 * len(table))
    figure.add_bar(
        x=list(table["ops_per_s"]),
        orientation="h",
        marker_color=CALM,
        text=[number(rate) for rate in table["ops_per_s"]],
        hovertemplate="%{text} operations/s<extra></extra>",
    )
    figure.update_yaxes(autorange="reversed", **ticks(list(table["operation"]), [False] * len(table)))
    return Section("Metadata", "", [figure])
