"""Plots that compare subjects by their metadata, with a panel for each action."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from fgar.datasets.tables import list_groups
from fgar.measures.subjects import average_by_subject, compare
from fgar.measures.summary import HELD_OUT_COLUMNS, SummaryRow
from fgar.plots import style

MEASURE_TITLES = {
    "count": "Number of bouts",
    "total": "Total time (s)",
    "mean": "Mean bout duration (s)",
    "latency": "Latency (s)",
    "share": "Fraction of time",
    "distance": "Distance ({unit})",
    "speed": "Speed ({unit}/s)",
}


def get_measure_title(measure: str, rows: Sequence[SummaryRow]) -> str:
    return MEASURE_TITLES[measure].format(unit=rows[0].get("unit"))


def plot_subjects(rows: Sequence[SummaryRow], measure: str, by: Sequence[str]) -> go.Figure:
    """Plot a point for each subject, beside each condition's mean and its 95% interval.

    `customdata` is (label, subject, condition name).
    """
    subjects = [row for row in average_by_subject(rows, by) if row[measure] is not None]
    means, conditions = _compute_means(rows, measure, by)
    figure, cells = _create_panels(rows, measure)
    for members in list_groups(subjects, lambda row: (row["label"], format_condition(row, by))):
        label, name = members[0]["label"], format_condition(members[0], by)
        index, jitter = conditions.index(name), min(0.04 * (len(members) - 1), 0.18)
        trace = go.Scatter(
            x=index - 0.08 + np.linspace(-jitter, jitter, len(members)),
            y=[row[measure] for row in members],
            customdata=[[label, row["subject"], name] for row in members],
            text=[style.escape_text(row["subject"]) for row in members],
            hovertemplate="%{text}: %{y}<extra></extra>",
            mode="markers",
            cliponaxis=False,
            **style.create_marker_options(color=style.get_colour(index), size=10, opacity=0.8),
        )
        figure.add_trace(trace, *cells[label])
    for members in list_groups(means, lambda row: row["label"]):
        x = [conditions.index(format_condition(row, by)) + 0.24 for row in members]
        marker = {"color": style.GREY, "symbol": "square", "size": 8}
        trace = _create_mean_trace(x, members).update(
            mode="markers", **style.create_marker_options(**marker)
        )
        figure.add_trace(trace, *cells[members[0]["label"]])
    return figure.update_xaxes(style.create_category_axis(conditions)).update_layout(
        showlegend=False
    )


def plot_time_course(rows: Sequence[SummaryRow], measure: str, by: Sequence[str]) -> go.Figure:
    """Plot the mean over subjects in each time bin, with its 95% interval."""
    means, conditions = _compute_means(rows, measure, by)
    figure, cells = _create_panels(rows, measure)
    for members in list_groups(means, lambda row: (row["label"], format_condition(row, by))):
        label, name = members[0]["label"], format_condition(members[0], by)
        members.sort(key=lambda row: row["bin_start"])
        trace = _create_mean_trace([row["bin_start"] for row in members], members).update(
            name=style.escape_text(name),
            legendgroup=name,
            showlegend=cells[label] == (1, 1) and len(conditions) > 1,
            mode="lines+markers",
            marker={"color": style.get_colour(conditions.index(name))},
        )
        figure.add_trace(trace, *cells[label])
    for row, column in list(cells.values())[-style.MAX_COLUMNS :]:
        figure.update_xaxes(title="Bin start (s)", automargin=True, row=row, col=column)
    return figure


def format_condition(row: SummaryRow, by: Sequence[str]) -> str:
    keys = dict.fromkeys([*by, *(["rater"] if "rater" in row else [])])
    return ", ".join(row[key] or f"no {key}" for key in keys) or "All subjects"


def _compute_means(
    rows: Sequence[SummaryRow], measure: str, by: Sequence[str]
) -> tuple[list[SummaryRow], list[str]]:
    """Return the means of `measure` over subjects, and their sorted condition names."""
    means = [row for row in compare(rows, by) if row["measure"] == measure and row["subjects"]]
    return means, sorted({format_condition(row, by) for row in means})


def _create_mean_trace(x: list[float], means: Sequence[SummaryRow]) -> go.Scatter:
    radii = [None if row["high"] is None else row["high"] - row["mean"] for row in means]
    return go.Scatter(
        x=x,
        y=[row["mean"] for row in means],
        error_y={"array": radii, "thickness": 1.5, "width": 4},
        text=[row["subjects"] for row in means],
        hovertemplate="Mean of %{text} subjects: %{y}<extra></extra>",
    )


def _create_panels(
    rows: Sequence[SummaryRow], measure: str
) -> tuple[go.Figure, dict[str, tuple[int, int]]]:
    """Return an empty figure, and the (row, column) of each label's panel."""
    examples = {row["label"]: row for row in rows if row[measure] is not None}
    examples = examples or {row["label"]: row for row in rows}
    names = style.shorten_labels(list(examples))
    titles = [
        name + _format_held_out_agreement(row)
        for name, row in zip(names, examples.values(), strict=True)
    ]
    figure, cells = style.create_panels(titles)
    figure.update_yaxes(rangemode="tozero", automargin=True)
    figure.update_yaxes(title=style.escape_text(get_measure_title(measure, rows)), col=1)
    if measure == "share":
        figure.update_yaxes(tickformat=".0%", hoverformat=".1%")
    return figure, dict(zip(examples, cells, strict=True))


def _format_held_out_agreement(row: SummaryRow) -> str:
    kappa, time, count = (row.get(name) for name in HELD_OUT_COLUMNS)
    ratios = {"time": time, "bouts": count}
    biases = [f"{name} {ratio - 1:+.0%}" for name, ratio in ratios.items() if ratio is not None]
    text = ", ".join([f"κ {kappa:.2f}", *biases]) if kappa is not None else ""
    return text and f"<br><sub>held out: {text}</sub>"
