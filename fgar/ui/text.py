"""Markdown escaping, tables, diagnostics and buttons that display users' text verbatim."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import streamlit as st

from fgar.core.diagnostic import Diagnostic
from fgar.core.formatting import format_count, replace_surrogates
from fgar.ui.column_help import COLUMN_DESCRIPTIONS, COLUMN_HEADINGS
from fgar.ui.option_labels import replace_flags

MAX_LISTED_DIAGNOSTICS = 8
FILE_PREFIX_KEY = "file prefix"
_PUNCTUATION_PATTERN = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit detects links, emoji and arrows after unescaping. A word joiner (U+2060) prevents that.
_AUTO_FORMAT_PATTERN = re.compile(r":(?=\S*[:/])|(?<=www)\.|@|(?<!\S)[-<>~](?=[->=]>?(?!\S))")


def escape_markdown(text: object) -> str:
    """Return Markdown that renders as `text`, with whitespace collapsed."""
    joined = _AUTO_FORMAT_PATTERN.sub(
        "\u2060\\g<0>\u2060", " ".join(replace_surrogates(str(text)).split())
    )
    return _PUNCTUATION_PATTERN.sub(r"\\\g<0>", joined)


def format_timestamp(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp):%d %b %H:%M:%S}"


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Show `diagnostics`, errors first: as messages, or as a table if there are many."""
    ordered = sorted(diagnostics, key=lambda diagnostic: not diagnostic.is_error)
    if len(ordered) <= MAX_LISTED_DIAGNOSTICS:
        for diagnostic in ordered:
            (st.error if diagnostic.is_error else st.info)(
                escape_markdown(replace_flags(diagnostic.message))
            )
        return
    error_count = sum(diagnostic.is_error for diagnostic in ordered)
    totals = (
        f"{format_count(error_count, 'error')} and "
        f"{format_count(len(ordered) - error_count, 'warning')}."
    )
    (st.error if error_count else st.info)(totals)
    show_table(
        [
            {
                "severity": "error" if diagnostic.is_error else "warning",
                "message": replace_flags(diagnostic.message),
            }
            for diagnostic in ordered
        ]
    )


def show_table(
    rows: Sequence[Mapping[str, Any]],
    percent_columns: Iterable[str] = (),
    digits: int = 2,
    **options: Any,
) -> Any:
    """Show `rows`, with `percent_columns` as percentages and other floats to `digits` decimals."""
    table = pd.DataFrame(
        [
            {
                name: replace_surrogates(cell) if isinstance(cell, str) else cell
                for name, cell in row.items()
            }
            for row in rows
        ]
    )
    columns = {name: st.column_config.Column(**_describe_column(name)) for name in table.columns}
    for name in table.select_dtypes(float):
        decimals = digits if (table[name].dropna() % 1).any() else 0
        columns[name] = st.column_config.NumberColumn(
            **_describe_column(name), format=f"%.{decimals}f"
        )
    for name in set(percent_columns) & set(table.columns):
        table[name] = table[name].astype(float) * 100
        columns[name] = st.column_config.NumberColumn(**_describe_column(name), format="%.1f%%")
    return st.dataframe(table, hide_index=True, column_config=columns, placeholder="", **options)


def _describe_column(name: str) -> dict[str, Any]:
    """Return the `label` and `help` arguments for the column `name`."""
    heading = COLUMN_HEADINGS.get(name) or name[:1].upper() + name[1:].replace("_", " ")
    return {"label": heading, "help": COLUMN_DESCRIPTIONS.get(name)}


def show_small_button(label: str, icon: str, key: str) -> bool:
    return st.button(label, key, icon=f":material/{icon}:", type="tertiary")


def prefix_file_name(name: str) -> str:
    """Return `name`, prefixed with the run's name on a page that shows a run."""
    return "-".join(filter(None, [st.session_state.get(FILE_PREFIX_KEY), name]))


def show_download_button(
    label: str, name: str, get_content: Callable[[], bytes], **options: Any
) -> None:
    """Show a download button. `get_content` is called only when the button is clicked."""
    options |= {"key": f"download {label} {name}", "icon": ":material/download:"}
    st.download_button(label, get_content, prefix_file_name(name), on_click="ignore", **options)
