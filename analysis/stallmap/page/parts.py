"""What the page is built of, and the look that all its charts share."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import plotly.io

from stallmap.results import Results

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
ORANGE, SKY, GREEN, BLUE, VERMILION, PURPLE = "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7"
INK, CALM, PALE = "#1c2630", "#a3b2bf", "#e3e8ec"
SERIES = [BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, INK]
SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x"]
RESOURCES = {
    "storage": ("Storage", ORANGE),
    "cpu": ("CPU prep", BLUE),
    "network": ("Network", PURPLE),
    "gpu": ("GPU", GREEN),
}
# A watched job has further causes, which are no hardware.
CAUSES = {
    **RESOURCES,
    "checkpoint": ("Checkpointing", VERMILION),
    "host": ("The training process", SKY),
    "imbalance": ("Uneven work", INK),
    "loader": ("The loader", "#8c6d1f"),
}
# From bad to good, darkest first, so that it reads in grey too.
DARK_IS_LOW = ["#4a1503", "#a63603", "#f16913", "#fdd0a2", "#fff5eb"]
MOST_TABLE_ROWS = 200
MOST_MARKED_TICKS = 256
LONGEST_LABEL = 120


@dataclass
class Table:
    headings: list[str]
    rows: list[list[str]]
    marked: int | None = None
    """The column whose words are statuses."""
    folded: str = ""
    """If set, the table is closed under this title, except in print."""
    left_out: int = 0

    def __post_init__(self) -> None:
        self.left_out += max(len(self.rows) - MOST_TABLE_ROWS, 0)
        self.rows = self.rows[:MOST_TABLE_ROWS]


@dataclass
class Section:
    title: str
    caption: str = ""
    figures: list[go.Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    side_by_side: bool = False


def table_of(run: Results, path: str) -> pd.DataFrame:
    """Empty if the run has none. pandas copies attrs deeply in every operation, so they are left behind."""
    table = run.tables.get(path, pd.DataFrame()).copy(deep=False)
    table.attrs = {}
    return table


def as_text(label: object) -> str:
    """Plotly reads tags, entities and templates in every label."""
    return html.escape(str(label), quote=False).replace("%{", "&#37;{")


def number(value: Any) -> str:
    if pd.isna(value):
        return "not measured"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def counted(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    power = min(int(math.log2(max(count, 1)) // 10), 4)
    return f"{count / 1024**power:.4g} {['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}"


def prefixed(largest: float, units: str) -> tuple[float, str]:
    """A divisor and its units, such as 1e9 and GB/s."""
    if units not in ("bytes/s", "FLOP/s") or not 1 <= largest < math.inf:
        return 1, units
    power = min(int(math.log10(largest) // 3), 5)
    return 1000.0**power, ["", "k", "M", "G", "T", "P"][power] + units.replace("bytes", "B")


def quantity(value: float, units: str) -> str:
    divisor, name = prefixed(value, units)
    return number(value) if pd.isna(value) else f"{number(value / divisor)} {name}"


def chart(x: str, y: str, height: int = 320, title: str = "") -> go.Figure:
    axis = {"automargin": True, "gridcolor": "#edf0f3", "zerolinecolor": "#c9d1d8", "linecolor": "#c9d1d8"}
    # They keep the first label below the plot clear of the lowest one beside it.
    marks = {"ticks": "outside", "ticklen": 6, "tickcolor": "#c9d1d8"}
    top_left = {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 10}}
    return go.Figure(
        layout={
            "template": {},
            "height": height,
            "title": {"text": as_text(title), "font": {"size": 14}, **top_left},
            "margin": {"l": 10, "r": 20, "t": 36, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
            "showlegend": False,
            "hovermode": "closest",
            "xaxis": {**axis, **marks, "title": {"text": as_text(x), "font": {"size": 13}, "standoff": 8}},
            "yaxis": {**axis, "title": {"text": as_text(y), "font": {"size": 13}, "standoff": 8}},
        }
    )


def add_line(figure: go.Figure, x: Any, y: Any, name: str, style: int, units: str, **more: Any) -> None:
    """Each style has its own colour and its own marker."""
    figure.add_scatter(
        x=list(x),
        y=list(y),
        name=as_text(name),
        mode="lines+markers",
        line={"color": SERIES[style % len(SERIES)], "width": 2},
        marker={"symbol": SYMBOLS[style % len(SYMBOLS)], "size": 7},
        hovertemplate=f"{'%{text}' if 'text' in more else '%{x}'}: %{{y:,.4~r}} {as_text(units)}",
        **more,
    )


def size_axis(figure: go.Figure, sizes: Any) -> None:
    ticks = sorted({float(each) for each in sizes if each > 0})
    ticks = ticks[:: len(ticks) // 10 + 1]
    figure.update_xaxes(type="log", tickvals=ticks, ticktext=[size(tick) for tick in ticks])


def log_axis(values: Any) -> dict[str, Any]:
    return {"type": "log", "dtick": 1 if values.max() > 100 * values.min() else "D2", "tickformat": ",~r"}


def shortened(label: str) -> str:
    """Only what is far longer than a host's name can be loses its middle."""
    half = LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"


def ticks(labels: Sequence[str], marked: Sequence[bool], most: int = 40) -> dict[str, Any]:
    """An axis whose places 0, 1, ... have these labels: the marked ones in bold, and about `most` of the rest.

    The marked ones come first, since page.js drops the later of two that would touch.
    """
    first = np.flatnonzero(marked).tolist()
    first = first[:: len(first) // MOST_MARKED_TICKS + 1]
    places = list(dict.fromkeys([*first, *range(0, len(labels), math.ceil(len(labels) / most))]))
    texts = [
        f'<span style="color:{VERMILION}"><b>▶ {as_text(shortened(labels[at]))}</b></span>'
        if marked[at]
        else as_text(shortened(labels[at]))
        for at in places
    ]
    return {
        "tickvals": places,
        "ticktext": texts,
        "ticklabeloverflow": "allow",
        "showgrid": False,
        "zeroline": False,
    }


def column_ticks(labels: Sequence[str], marked: Sequence[bool], most: int = 40) -> dict[str, Any]:
    """As `ticks`, below a chart. page.js lays them flat if they fit, and else adds their height to it."""
    return {**ticks(labels, marked, most), "tickangle": -90}


def script_json(figure: go.Figure) -> str:
    """Nothing in it can end the script element that holds it."""
    return str(plotly.io.to_json(figure, validate=False)).replace("<", "\\u003c")
