"""The charts of `run` and `prep`."""

from __future__ import annotations

import numpy as np

from stallmap.page import hosts
from stallmap.page.parts import (
    CALM,
    CAUSES,
    INK,
    PALE,
    PURPLE,
    RESOURCES,
    SYMBOLS,
    Section,
    add_line,
    as_text,
    chart,
    number,
    table_of,
    ticks,
)
from stallmap.results import Results

STAGES = {
    "fetch": ("Fetch from storage", "storage"),
    "prep": ("Prep on the CPUs", "cpu"),
    "gpu": ("GPU step", "gpu"),
    "network": ("All-reduce", "network"),
}
MOST_NODES = 24


def _cause(name: str) -> str:
    """To a reader, a host is a machine."""
    return CAUSES[name][0].lower() if name in ("host", "imbalance") else name


def limiter(run: Results) -> str:
    limits = table_of(run, "diagnosis/limits")
    return str(limits["limiter"].iloc[0]) if len(limits) else ""


def waiting_colour(run: Results) -> str:
    """Time in the all-reduce is the symptom of any stall, so it stands out only if the network is the cause."""
    return PURPLE if limiter(run) == "network" else PALE


def rates(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/rates")
    # A watched job's stages never ran alone.
    if table.empty or table["samples_per_s"].isna().all() or "diagnosis/causes" in run.tables:
        return None
    stored = table.set_index("stage")
    rows = stored.reindex(list(STAGES))
    achieved = stored["samples_per_s"]["end_to_end"]
    # A stage can be a thousand times as fast as it need be, and would flatten the rest.
    edge = min(table["samples_per_s"].max(), 3 * np.nanmin(rows["samples_per_s"].fillna(np.inf)))
    edge = np.fmax(edge, np.fmax(achieved, stored["samples_per_s"]["gpu"]))
    is_limiter = [resource == limiter(run) for _, resource in STAGES.values()]
    names = [name for name, _ in STAGES.values()]
    names[2] += " (assumed)" if run.settings.get("gpu_rate_is_input") else ""
    texts = [
        ("at least " if row["at_least"] else "")
        + number(row["samples_per_s"])
        + (" (off the scale)" if row["samples_per_s"] > edge else "")
        + (f", slowest on {row['slowest_host']}" if row["slowest_host"] and limits else "")
        for row, limits in zip(rows.to_dict("records"), is_limiter)
    ]
    figure = chart("samples/s, for the whole job", "", 230)
    figure.add_bar(
        x=[*rows["samples_per_s"].clip(upper=edge).fillna(0), np.nan_to_num(achieved)],
        orientation="h",
        marker_color=[RESOURCES[own][1] if own == limiter(run) else PALE for _, own in STAGES.values()] + [INK],
        text=[as_text(text) for text in [*texts, number(achieved)]],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{text}<extra></extra>",
    )
    if achieved > 0:
        figure.add_vline(achieved, line={"color": INK, "dash": "dot", "width": 1})
    stalls = [own and limiter(run) != "gpu" for own in is_limiter]
    figure.update_yaxes(autorange="reversed", **ticks([*names, "Achieved"], [*stalls, False]))
    figure.update_layout(xaxis_range=[0, 1.35 * edge], margin_t=6)
    caption = "The job can go no faster than its slowest stage. Each was measured alone, on all nodes at once."
    shares = table_of(run, "diagnosis/shares")
    lost = [
        f"{RESOURCES[part][0]} {share:.0%}"
        for part, share in zip(shares.get("part", []), shares.get("share", []))
        if part in RESOURCES and f"{share:.0%}" != "0%"
    ]
    if lost:
        caption += f" Shares of a step lost to stalls: {', '.join(lost)}."
    return Section("Each stage alone, and what the job achieved", caption, [figure])


def shares_by_node(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/node_shares")
    if table.empty:
        return None
    table = table.set_index("host").loc[hosts.in_switch_order(run, table["host"])]
    named = table.index.isin(hosts.culprits(run))
    first = [*np.flatnonzero(named), *np.argsort(table["reduce"].to_numpy())[:4]]
    places = hosts.sample(len(table), first, MOST_NODES)
    shown = table.iloc[places]
    figure = chart("share of a step", "", 130 + 24 * len(shown))
    for column, name, colour in (
        ("compute", "GPU at work", CALM),
        ("storage", "waits for storage", RESOURCES["storage"][1]),
        ("cpu", "waits for CPU prep", RESOURCES["cpu"][1]),
        ("copy", "waits for the copy", RESOURCES["gpu"][1]),
        ("loader", "waits for the loader", CAUSES["loader"][1]),
        ("process", "waits for the training process", CAUSES["host"][1]),
        ("checkpoint", "checkpoints", CAUSES["checkpoint"][1]),
        ("reduce", "all-reduce, or waits for others", waiting_colour(run)),
        ("other", "other", "#f6f8f9"),
    ):
        if column in ("loader", "process", "checkpoint") and not (column in shown and shown[column].max() > 0):
            continue
        figure.add_bar(
            x=list(shown[column]),
            orientation="h",
            name=name,
            marker_color=colour,
            text=[f"{name} {share:.0%}" if share > 0.3 else "" for share in shown[column]],
            textposition="inside",
            insidetextanchor="middle",
            customdata=[as_text(host) for host in shown.index],
            hovertemplate=f"%{{customdata}}: {name}, %{{x:.1%}}<extra></extra>",
        )
    figure.update_layout(barmode="stack", showlegend=True, xaxis={"tickformat": ".0%", "range": [0, 1]})
    figure.update_yaxes(
        autorange="reversed", **ticks([host or "unnamed" for host in shown.index], named[places])
    )
    caption = (
        "Training moves in lockstep, so when one node waits for its data, all the others wait for that node."
    )
    if len(shown) < len(table):
        caption += f" Shown: {len(shown)} of {len(table):,} nodes, with those that were waited for most."
    return Section("Where each node's time goes", caption, [figure])


def what_ifs(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/what_if_curves")
    if table.empty:
        table = table_of(run, "diagnosis/what_if")
    if table.empty:
        return None
    figure = chart("how many times as fast that part is, on every node", "samples/s", 340)
    unknown = []
    for style, (resource, (name, colour)) in enumerate(RESOURCES.items()):
        own = table[table["resource"] == resource]
        if own["samples_per_s"][own["factor"] > 1].isna().all():
            unknown.append(name)
            continue
        figure.add_scatter(
            x=[*own["factor"], *own["factor"][::-1]],
            y=[*own["high"], *own["low"][::-1]],
            fill="toself",
            fillcolor=colour,
            opacity=0.18,
            mode="none",
            hoverinfo="skip",
            showlegend=False,
        )
        texts = [
            f"{name} x {row['factor']:g}: {number(row['samples_per_s'])} samples/s "
            f"({number(row['low'])} to {number(row['high'])}), then limited by {_cause(row['next_limiter'])}"
            for row in own.to_dict("records")
        ]
        figure.add_scatter(
            x=list(own["factor"]),
            y=list(own["samples_per_s"]),
            name=name,
            mode="lines+markers",
            line={"color": colour, "width": 4 if resource == limiter(run) else 1.5},
            marker={"symbol": SYMBOLS[style], "size": 9},
            text=[as_text(text) for text in texts],
            hovertemplate="%{text}<extra></extra>",
        )
    figure.update_layout(showlegend=True, yaxis_rangemode="tozero", xaxis_tickprefix="x ")
    caption = "Predicted by replaying the recorded steps, with the range shaded. A flat line gains nothing."
    if unknown:
        caption += f" The recording allows no prediction for: {', '.join(unknown)}."
    return Section("What a fix would gain", caption, [figure])


def prep_sweep(run: Results) -> Section | None:
    table = table_of(run, "diagnosis/sweep")
    if table.empty:
        return None
    figure = chart("threads on each rank", "samples/s")
    add_line(figure, table["threads"], table["samples_per_s"], "prep", 0, "samples/s")
    figure.update_layout(yaxis_rangemode="tozero", xaxis_tickvals=list(table["threads"]))
    return Section("Prep against thread count", "", [figure])
