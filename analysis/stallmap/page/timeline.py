"""Every rank's steps, side by side."""

from __future__ import annotations

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stallmap.page import grid, hosts
from stallmap.page.parts import CALM, DARK_IS_LOW, RESOURCES, Section, as_text, chart, table_of, ticks
from stallmap.page.pipeline import limiter, waiting_colour
from stallmap.results import Results

MOST_LANES = 16
WINDOW_STEPS = 12
BEFORE_REDUCE = ["data_wait_seconds", "copy_wait_seconds", "compute_seconds"]


def steps(run: Results) -> Section | None:
    table = table_of(run, "probes/pipeline/steps")
    if table.empty or "diagnosis/causes" in run.tables:
        return None
    ranks = table_of(run, "ranks").set_index("rank")
    place = {host: at for at, host in enumerate(hosts.in_switch_order(run, ranks["host"]))}
    ranks = ranks.iloc[np.argsort(ranks["host"].map(place).to_numpy(), kind="stable")]
    ranks = ranks.assign(
        label=[hosts.rank_label(host, rank) for rank, host in ranks["host"].items()],
        named=ranks["host"].isin(hosts.culprits(run)),
    )
    table = table.assign(own=table[BEFORE_REDUCE].sum(axis="columns"))
    own = table.pivot(index="rank", columns="step", values="own").reindex(ranks.index)
    caption = (
        f"Above, up to {WINDOW_STEPS} steps in detail. Below, how long each rank took to reach the all-reduce "
        "in every recorded step. A dark row is a straggler, and a dark column is a pause of all ranks."
    )
    return Section("Timeline of the ranks", caption, [_lanes(run, table, ranks, own), _overview(ranks, own)])


def _lanes(run: Results, table: pd.DataFrame, ranks: pd.DataFrame, own: pd.DataFrame) -> go.Figure:
    latest = np.argsort(-own.mean(axis="columns").to_numpy())
    first = [*latest[ranks["named"].to_numpy()[latest]], *latest[:2]]
    shown = ranks.iloc[hosts.sample(len(ranks), first, MOST_LANES)]
    # Around the longest step of the later half, when the queues have long been in their steady state.
    later = own.max().iloc[own.shape[1] // 2 :]
    start = max(min(later.idxmax() - WINDOW_STEPS // 2, own.columns.max() + 1 - WINDOW_STEPS), 0)
    window = table[table["rank"].isin(shown.index) & table["step"].between(start, start + WINDOW_STEPS - 1)]
    lane = window["rank"].map({rank: at for at, rank in enumerate(shown.index)})
    at = window.groupby("rank")["step_seconds"].cumsum() - window["step_seconds"]
    figure = chart(f"seconds from the start of step {start}", "", 120 + 22 * len(shown))
    for column, name, colour in (
        ("data_wait_seconds", "waits for data", RESOURCES["cpu" if limiter(run) == "cpu" else "storage"][1]),
        ("copy_wait_seconds", "waits for the copy", RESOURCES["gpu"][1]),
        ("compute_seconds", "GPU at work", CALM),
        ("reduce_wait_seconds", "all-reduce, or waits for others", waiting_colour(run)),
    ):
        figure.add_bar(
            base=list(at),
            x=list(window[column]),
            y=list(lane),
            orientation="h",
            name=name,
            marker={"color": colour, "line": {"color": "white", "width": 0.5}},
            hovertext=[
                as_text(f"{shown['label'][rank]}, step {step}: {name}, {1000 * seconds:.1f} ms")
                for rank, step, seconds in zip(window["rank"], window["step"], window[column])
            ],
            hovertemplate="%{hovertext}<extra></extra>",
        )
        at = at + window[column]
    figure.update_layout(barmode="overlay", showlegend=True)
    figure.update_yaxes(autorange="reversed", **ticks(list(shown["label"]), list(shown["named"])))
    return figure


def _overview(ranks: pd.DataFrame, own: pd.DataFrame) -> go.Figure:
    rows, columns = grid.block_size(len(own), 128), grid.block_size(own.shape[1], 300)
    # Steps are averaged and ranks are not: the slowest rank of a block must show.
    blocks = own.T.groupby(np.arange(own.shape[1]) // columns).mean().T.to_numpy()
    cells = 1000 * grid.pooled(blocks, rows, 1, np.fmax)
    labels, named = list(ranks["label"]), list(ranks["named"])
    # The colour bar needs room for its labels, however few the ranks are.
    height = 80 + int(np.clip(18 * len(cells), 110, 400))
    figure = chart("step", "", height)
    usual = float(np.nanmedian(cells))
    figure.add_heatmap(
        z=grid.compact(cells),
        x0=int(own.columns.min()),
        dx=columns,
        y=grid.categories(grid.block_labels(labels, rows)),
        colorscale=DARK_IS_LOW[::-1],
        zmin=min(usual, float(np.nanpercentile(cells, 5))),
        zmax=max(float(np.nanpercentile(cells, 99.5)), 1.3 * usual),
        colorbar={"title": {"text": "ms"}, "thickness": 12},
        hovertemplate="%{y}, step %{x}: %{z} ms<extra></extra>",
    )
    axis = ticks(grid.tick_labels(labels, named, rows), grid.blocks_marked(named, rows), (height - 80) // 18)
    figure.update_layout(yaxis={"type": "category", "autorange": "reversed", **axis}, margin_t=8)
    return figure
