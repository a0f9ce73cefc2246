"""Plotly charts with click handling, and SVG and CSV export."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from plotly.offline import get_plotlyjs

from fgar.datasets.export import encode_csv
from fgar.plots.catalogue import FigureWithData
from fgar.plots.style import apply_print_style
from fgar.ui.persistent_state import set_state
from fgar.ui.text import prefix_file_name, show_download_button, show_small_button
from fgar.ui.widgets import compute_checksum

Rows = Sequence[Mapping[str, Any]]
_PLOTLY_CONFIG = {
    "displaylogo": False,
    "modeBarButtonsToRemove": ["select2d", "lasso2d", "toImage"],
}
# Plotly's layout needs a browser, and Streamlit's own copy of Plotly is not a public interface.
_SAVE_SVG_SCRIPT = """
export default function ({ data: { figure, name, id } }) {
  if (globalThis.savedFigure === id) return;
  globalThis.savedFigure = id;
  const { data, layout } = JSON.parse(figure);
  const { width, height } = layout;
  Plotly.downloadImage({ data, layout }, { format: "svg", filename: name, width, height });
}"""


def show_chart(
    figure: go.Figure,
    name: str,
    rows: Rows | Callable[[], Rows] | None,
    key: str | None = None,
    shared_key: str | None = None,
) -> None:
    """Show `figure`, with buttons that export it as SVG and its `rows` as CSV.

    `name` is the stem of the exported files and must be unique on the page. With `key`, marks are
    clickable and `get_click_data(key)` returns the last click. Several figures can store their
    clicks under one `shared_key`. The zoom persists while the figure's `meta` and axis ranges are
    unchanged.
    """

    def store_click() -> None:
        # Clicking the selected mark again deselects it, so the event has no points.
        for point in st.session_state[str(key)].selection.points:
            if data := point.get("customdata"):
                values = data.values() if isinstance(data, dict) else data
                st.session_state[f"{key} last"] = list(values)
        if last_click := st.session_state.get(f"{key} last"):
            set_state(f"{shared_key or key} click", last_click)

    click_options: dict[str, Any] = (
        {"on_select": store_click, "selection_mode": "points"} if key else {}
    )
    if key:
        layout = figure.layout
        layout.uirevision = compute_checksum(
            (key, layout.meta, layout.xaxis.range, layout.yaxis.range)
        )
    with st.container(gap=None):
        st.plotly_chart(figure, key=key or f"chart {name}", config=_PLOTLY_CONFIG, **click_options)
        with st.container(horizontal=True, horizontal_alignment="right"):
            if show_small_button("SVG", "download", f"svg {name}"):
                _save_svg(figure, prefix_file_name(name))
            if rows is not None:
                get_rows = rows if callable(rows) else lambda: rows
                show_download_button(
                    "CSV", f"{name}.csv", lambda: encode_csv(get_rows()), type="tertiary"
                )


def show_figure_with_data(figure_with_data: FigureWithData, key: str | None = None) -> None:
    show_chart(figure_with_data.figure, figure_with_data.name, figure_with_data.rows, key)


def get_click_data(key: str, *default: Any) -> Any:
    """Return the `customdata` of the last clicked mark, or `default`. It survives redraws."""
    return st.session_state.get(f"{key} click", list(default))


def clear_click(key: str) -> None:
    st.session_state.pop(f"{key} click", None)


def _save_svg(figure: go.Figure, name: str) -> None:
    save = st.components.v2.component("fgar_svg", js=get_plotlyjs() + _SAVE_SVG_SCRIPT)
    data = {"figure": apply_print_style(figure).to_json(), "name": name, "id": secrets.token_hex(8)}
    save(data=data, width=1)
