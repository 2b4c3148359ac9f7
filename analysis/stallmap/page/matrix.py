"""A heat map of the rates from each part to each other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from stallmap.page import grid
from stallmap.page.parts import DARK_IS_LOW, as_text, chart, column_ticks, prefixed, ticks


def rate_matrix(
    pairs: pd.DataFrame, labels: Sequence[str], named: Sequence[bool], title: str, most: int
) -> tuple[go.Figure, int]:
    """`pairs` has the places `source` and `target`, and `bytes_per_s`. Also gives the places in a cell."""
    step = grid.block_size(len(labels), most)
    side = -(-len(labels) // step)
    slowest = pairs["bytes_per_s"].groupby([pairs["source"] // step, pairs["target"] // step]).min()
    cells = np.full((side, side), np.nan)
    cells[slowest.index.get_level_values(0), slowest.index.get_level_values(1)] = slowest.to_numpy()
    divisor, units = prefixed(np.nanmax(cells), "bytes/s")
    cells /= divisor
    names = grid.categories(grid.block_labels(labels, step))
    figure = chart("to", "from", int(np.clip(190 + 26 * side, 340, 680)), title)
    best = float(np.nanmax(cells))
    # A scale that began at the slowest cell would turn noise into a pattern.
    least = min(float(np.nanmin(cells)), best / 3)
    shown = grid.compact(cells)
    figure.add_heatmap(
        z=shown,
        x=names,
        y=names,
        colorscale=DARK_IS_LOW,
        zmin=least,
        zmax=best,
        xgap=int(side <= 48),
        ygap=int(side <= 48),
        colorbar={"title": {"text": as_text(units)}, "thickness": 12},
        hoverongaps=False,
        hovertemplate=f"from %{{y}}<br>to %{{x}}<br>%{{z}} {as_text(units)}<extra></extra>",
    )
    if side <= 12:
        # The heat map of Debian 12's Plotly cannot label its own cells.
        filled = np.argwhere(np.isfinite(cells))
        dark = cells[tuple(filled.T)] < (least + best) / 2
        figure.add_scatter(
            x=[names[column] for _, column in filled],
            y=[names[row] for row, _ in filled],
            text=[f"{shown[row][column]:g}" for row, column in filled],
            textfont={"color": np.where(dark, "white", "#222").tolist()},
            mode="text",
            hoverinfo="skip",
            showlegend=False,
        )
    blocks = grid.tick_labels(labels, named, step), grid.blocks_marked(named, step)
    columns, rows = column_ticks(*blocks, 28), ticks(*blocks, 28)
    axis = {"type": "category", "range": [-0.5, side - 0.5]}
    figure.update_layout(xaxis=columns | axis, yaxis=rows | axis, plot_bgcolor="#cfd6dc")
    figure.update_yaxes(range=[side - 0.5, -0.5])
    return figure, step
