"""The charts of a watched job."""

from __future__ import annotations

import pandas as pd
import plotly.graph_objects as go

from stallmap.page import hosts
from stallmap.page.parts import CALM, CAUSES, VERMILION, Section, as_text, chart, table_of, ticks
from stallmap.page.pipeline import limiter, waiting_colour
from stallmap.results import Results

UNSEEN = "#f1e9d2"


def shares(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/shares")
    if "diagnosis/causes" not in run.tables or table.empty:
        return None
    looks = {
        **CAUSES,
        "busy": ("Compute", CALM),
        "gpu": ("A slower device", CAUSES["gpu"][1]),
        "unseen": ("Unseen", UNSEEN),
    }
    table = table[[f"{share:.0%}" != "0%" for share in table["share"]]]
    figure = chart("share of a step", "", 90 + 28 * len(table))
    figure.add_bar(
        x=list(table["share"]),
        orientation="h",
        marker_color=[looks[part][1] for part in table["part"]],
        text=[f"{share:.0%}" for share in table["share"]],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{text}<extra></extra>",
    )
    figure.update_layout(xaxis={"tickformat": ".0%", "range": [0, 1.08]}, margin_t=6)
    names = [looks[part][0] for part in table["part"]]
    figure.update_yaxes(autorange="reversed", **ticks(names, list(table["part"] == limiter(run))))
    caption = "A wait in a collective is charged to whatever made the last rank late."
    apart = table_of(run, "diagnosis/apart").set_index("part")["share"]
    names_apart = {"warm_up": "start and warm-up", "compilation": "compilation", "evaluation": "evaluation"}
    if left_out := [f"{name} {apart[part]:.0%}" for part, name in names_apart.items() if apart[part] > 0.005]:
        caption += f" Left out, as shares of the whole run: {', '.join(left_out)}."
    return Section("Where a step goes", caption, [figure])


def over_time(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/causes")
    if table.empty:
        return None
    looks = {
        "compute": ("Compute", CALM),
        **{cause: CAUSES[cause] for cause in ("storage", "cpu", "loader", "host", "checkpoint")},
        "collectives": ("Collectives, and waiting for others", waiting_colour(run)),
        "apart": ("Evaluation, compilation", "#6b7b88"),
        "unseen": ("Unseen", UNSEEN),
    }
    # One compilation would flatten all the rest.
    top = 1150 * table[list(looks)].sum(axis="columns").quantile(0.98)
    host_of = table_of(run, "ranks").set_index("rank")["host"]
    named = hosts.culprits(run)
    figures: list[go.Figure] = []
    for rank, own in sorted(table.groupby("rank"), key=lambda entry: host_of[entry[0]] not in named):
        mark = "▶ " if host_of[rank] in named else ""
        figure = chart("step", "ms", 170, mark + hosts.rank_label(host_of[rank], rank))
        for column, (name, colour) in looks.items():
            if table[column].max() > 0:
                _add_bars(figure, own, column, name, colour)
        changes = table_of(run, "diagnosis/changes")
        for step in changes.get("step", []):
            figure.add_vline(step, line={"color": VERMILION, "dash": "dot", "width": 1})
        figure.update_layout(barmode="stack", bargap=0, yaxis_range=[0, top], showlegend=not figures)
        figures.append(figure)
    caption = (
        "Each rank's steps over the whole run, by what its device did or waited for. A dotted line is a change."
    )
    if len(figures) < len(host_of):
        caption += f" Shown: {len(figures)} of {len(host_of):,} ranks, with those that are named."
    return Section("The steps over time", caption, figures)


def _add_bars(figure: go.Figure, own: pd.DataFrame, column: str, name: str, colour: str) -> None:
    figure.add_bar(
        x=list(own["first_step"]),
        width=list(own["steps"]),
        offset=0,
        y=list((1000 * own[column]).round(3)),
        name=name,
        marker={"color": colour, "line": {"width": 0}},
        hovertemplate=f"from step %{{x}}: {as_text(name)}, %{{y:.3~r}} ms<extra></extra>",
    )
