"""A path input with a directory browser."""

import os
from contextlib import suppress
from pathlib import Path

import streamlit as st

from fgar.core.formatting import replace_surrogates
from fgar.ui.layout import get_workspace
from fgar.ui.widgets import persist_widget


def choose_path(label: str, key: str, placeholder: str) -> Path | None:
    row = st.container(horizontal=True, vertical_alignment="bottom", wrap=False)
    row.text_input(label, placeholder=placeholder, **persist_widget(key))
    with row.popover("Browse"):
        _show_browser(get_entered_path(key) or get_workspace().directory, key)
    return get_entered_path(key)


def get_entered_path(key: str) -> Path | None:
    """Return the path in the input `key`, resolved against the workspace, or None if empty."""
    # Paths that are copied from a file manager often come in quotes.
    text = st.session_state.get(key, "").strip().strip("\"'")
    return get_workspace().directory / os.path.expanduser(text) if text else None  # noqa: PTH111


def _show_browser(path: Path, key: str) -> None:
    directory = next(candidate for candidate in (path, *path.parents) if os.path.isdir(candidate))  # noqa: PTH112
    entries = {directory.parent: "↑ up"}
    with suppress(OSError):
        for entry in sorted(
            directory.glob("[!.]*"), key=lambda entry: (entry.is_file(), entry.name)
        ):
            entries[entry] = replace_surrogates(f"{entry.name}/" if entry.is_dir() else entry.name)

    def select_entry() -> None:
        st.session_state[key] = str(st.session_state[f"{key} {directory}"] or directory)

    st.text(replace_surrogates(str(directory)))
    st.selectbox(
        "Go to", entries, None, entries.__getitem__, f"{key} {directory}", on_change=select_entry
    )
