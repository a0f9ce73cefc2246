"""A form that assigns roles to the columns of a label table, below a preview."""

from pathlib import Path

import pandas as pd
import streamlit as st

from fgar.datasets.columns import FRAMES, TIME_ROLES, normalise_column_names, rank_column_candidates
from fgar.datasets.tables import read_preview
from fgar.ui.widgets import persist_widget

PREVIEW_ROW_COUNT = 5
_ROLE_TITLES = {
    "video": "Video",
    "label": "Label",
    "group": "Person or animal",
    "rater": "Rater",
    "time": "Time or frame of the row",
    "start": "Start",
    "end": "End",
    "duration": "Duration",
}
_UNIT_TITLES = {"s": "seconds", FRAMES: "frames", "ms": "milliseconds", "min": "minutes"}


def choose_columns(table: Path, key: str, is_required: bool) -> str | None:
    """Return a value for `ReadOptions.columns`, or None to keep the detected roles.

    If `is_required`, return None until the user confirms the selection.
    """
    header, *rows = read_preview(table) or [[]]
    names = list(dict.fromkeys(filter(None, header)))
    preview_rows = [dict(zip(header, row, strict=False)) for row in rows[:PREVIEW_ROW_COUNT]]
    st.dataframe(pd.DataFrame(preview_rows, columns=names), hide_index=True, placeholder="")
    detected_columns = {
        role: columns[0]
        for role, columns in rank_column_candidates(normalise_column_names(header), {}).items()
    }
    defaults: dict[str, str | None] = {
        role: header[detected_columns[role].index] if role in detected_columns else None
        for role in _ROLE_TITLES
    }
    defaults["unit"] = next(
        (detected_columns[role].unit for role in TIME_ROLES if role in detected_columns), "s"
    )
    cells, selection = [*st.columns(5), *st.columns(4)], dict[str, str | None]()
    for cell, (role, title) in zip(cells, _ROLE_TITLES.items(), strict=False):
        selection[role] = cell.selectbox(
            title,
            names,
            names.index(name) if (name := defaults[role]) else None,
            placeholder="none",
            **persist_widget(f"{key} column {role}"),
        )
    index = list(_UNIT_TITLES).index(defaults["unit"] or "s")
    selection["unit"] = cells[-1].selectbox(
        "Time unit",
        _UNIT_TITLES,
        index,
        _UNIT_TITLES.__getitem__,
        **persist_widget(f"{key} unit"),
    )
    is_confirmed = is_required and st.toggle(
        "Confirm the columns", **persist_widget(f"{key} confirmed")
    )
    if not (is_confirmed if is_required else selection != defaults):
        return None
    # An empty `start=` declares that the table has no times, so it is emitted only in that case.
    has_times = any(selection[role] for role in TIME_ROLES)
    return ",".join(
        f"{role}={name or ''}"
        for role, name in selection.items()
        if (name and (role != "unit" or has_times))
        or (role == "start" and not has_times)
        or (role != "start" and role != "unit" and defaults[role])
    )
