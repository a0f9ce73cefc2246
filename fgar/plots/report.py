"""A run's report, as a self-contained HTML document."""

import os
from html import escape
from typing import Any

import pandas as pd

from fgar.core.formatting import format_count
from fgar.evaluation.clip_results import build_outcome_row
from fgar.evaluation.results import Results
from fgar.evaluation.run_description import (
    describe_setup,
    format_methods_paragraph,
    format_setting_value,
)
from fgar.plots.catalogue import build_result_figures
from fgar.plots.documents import render_document, render_figure
from fgar.plots.tables import shorten_rows


def render_run_report(results: Results, name: str = "") -> str:
    """Return the report as HTML. Reports are shared, so the data's directory is omitted."""
    low, high = results.accuracy_interval
    scores = {
        "accuracy": results.accuracy,
        "95% interval": f"{low:.1%} to {high:.1%}",
        "chance": results.confusion.chance,
        "macro F1": results.macro_f1,
        "mAP": results.mean_ap,
    }
    figures = {entry.name: render_figure(entry.figure) for entry in build_result_figures(results)}

    def strip_directory(message: str | None) -> str:
        return (message or "").replace(f"{results.source.parent}{os.sep}", "")

    misclassified = (results.outcomes[index] for index in results.error_indices)
    errors = shorten_rows(
        build_outcome_row(error) | {"reason": strip_directory(error.reason)}
        for error in misclassified
    )
    setup = describe_setup(results) | results.versions
    caveats = results.caveats
    sections = {
        "Scores": _render_table([scores])
        + "".join(f"<p>{escape(strip_directory(text))}</p>" for text in caveats),
        "Methods": f"<p>{escape(strip_directory(format_methods_paragraph(results)))}</p>",
        "Timelines": _render_timelines(results, figures),
        "Notes": _render_table(
            [{"note": strip_directory(diagnostic.message)} for diagnostic in results.problems]
        ),
        "Confusion": figures["confusion"],
        "Classes": figures["classes"] + _render_table(results.per_class()),
        "Groups": figures["groups"],
        "Confidence": figures["confidence"] + _render_table(results.per_threshold()),
        "Errors, by descending confidence": _render_table(errors),
        "Settings and versions": _render_table(
            [{"name": k, "value": strip_directory(v)} for k, v in setup.items()]
        ),
    }
    introduction = (
        f"{format_count(len(results.test_outcomes), 'clip')}, {results.folds}, "
        f"{results.created[:10]}."
    )
    return render_document(
        f"{name} ({results.title})" if name else results.title, introduction, sections
    )


def _render_timelines(results: Results, figures: dict[str, str]) -> str:
    if not results.timelines:
        return ""
    per_class = [
        {name: f"{value:.2f}" if isinstance(value, float) else value for name, value in row.items()}
        for row in results.metrics["agreement"]
    ]
    return (
        _render_table([results.timeline_metrics])
        + figures["counts"]
        + figures["durations"]
        + _render_table(per_class)
    )


def _render_table(rows: list[dict[str, Any]]) -> str:
    def format_cell(name: str, value: Any) -> str:
        is_fraction = isinstance(value, float) and name not in ("start", "end")
        return (
            f"{value:.1%}" if is_fraction else "" if value is None else format_setting_value(value)
        )

    cells = [{k.replace("_", " "): format_cell(k, v) for k, v in row.items()} for row in rows]
    return pd.DataFrame(cells).to_html(index=False, border=0) if rows else ""
