"""Widgets whose values persist across pages and reloads."""

import math
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.elements.lib.mutable_tab_container import TabContainer

from fgar.core.naming import deduplicate_names
from fgar.ui.persistent_state import register_key, set_state
from fgar.ui.text import show_table


def persist_widget(key: str) -> dict[str, Any]:
    """Register `key` as persistent, and return the keyword arguments for its widget."""
    register_key(key)
    return {"key": key, "persist_state": "session"}


def choose_option[Key: Hashable](
    label: str, names: Mapping[Key, str], key: str, **options: Any
) -> Any:
    """Show a select box of `names`, and return the selected key.

    Streamlit identifies an option by its text, so duplicate names are made unique.
    """
    unique_names = deduplicate_names(names)
    return st.selectbox(
        label,
        list(unique_names),
        format_func=unique_names.__getitem__,
        **persist_widget(key),
        **options,
    )


def choose_inline_option(
    label: str, options: Iterable[str], key: str, **widget_options: Any
) -> str:
    """Show a segmented control, and return the selected option, initially the first.

    If `options` is a dict, its values are the displayed titles.
    """
    st.session_state.setdefault(key, next(iter(options)))
    get_title = options.__getitem__ if isinstance(options, dict) else str
    widget_options |= {
        "required": True,
        "wrap": True,
        "format_func": get_title,
        **persist_widget(key),
    }
    return str(st.segmented_control(label, list(options), **widget_options))


def choose_row(rows: Sequence[Mapping[str, Any]], key: str, **options: Any) -> list[int]:
    """Show a table, and return a list with the selected row's index, or an empty list."""

    def store_selection() -> None:
        set_state(f"{key} rows", st.session_state[key].selection.rows)

    selected_rows = st.session_state.get(f"{key} rows", [])
    options |= {
        "selection_mode": "single-row",
        "selection_default": {"selection": {"rows": selected_rows}},
    }
    show_table(rows, on_select=store_selection, key=key, **options)
    return selected_rows


def paginate_items[T](items: Sequence[T], page_size: int, key: str) -> Sequence[T]:
    """Show a page selector if needed, and return the items on the selected page."""
    page_count = math.ceil(len(items) / page_size)
    page = (
        st.pagination(page_count, **persist_widget(f"{key} {compute_checksum(items)}"))
        if page_count > 1
        else 1
    )
    return items[(page - 1) * page_size : page * page_size]


def create_expander(label: str, key: str) -> DeltaGenerator:
    register_key(key)
    return st.expander(label, key=key, on_change="rerun")


def compute_checksum(value: object) -> int:
    """Return a hash of `value` for widget keys. Unlike `hash`, it is stable across restarts."""
    return zlib.crc32(ascii(value).encode())


def create_tabs(names: list[str], key: str) -> dict[str, TabContainer]:
    """Return tabs by name. The open tab stays open when other tabs are added or removed."""
    widget_key, last_name = f"{key} {len(names)}", st.session_state.get(f"{key} tab")

    def store_open_tab() -> None:
        set_state(f"{key} tab", st.session_state[widget_key])

    if last_name in names:
        st.session_state[widget_key] = last_name
    return dict(zip(names, st.tabs(names, key=widget_key, on_change=store_open_tab), strict=True))


def show_section_tabs[T](
    sections: Mapping[str, Callable[[T], None]], argument: T, key: str
) -> None:
    """Show a tab for each of `sections`, and call only the open one, with `argument`."""
    name, tab = next(item for item in create_tabs(list(sections), key).items() if item[1].open)
    with tab:
        sections[name](argument)
