"""Widget state that survives a reload, a restart of the app and the Back button.

The item that a page shows (a run, model or label store) is a query parameter, so each is an entry
in the browser's history. All other state is in a JSON file in the workspace, which the URL also
names. A key should include the identity of the item that its value belongs to, as in f"zoom {run}".
"""

import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st

from fgar.core.errors import FgarError
from fgar.runtime.atomic import write_atomically

STATE_PARAMETER = "choices"
MAX_STATE_FILES = 200
_STATE_KEY = "persistent state"
_SCRIPT = f"<script>{{{Path(__file__).with_name('persistent_state.js').read_text()}}}</script>"


@dataclass
class _PersistentState:
    directory: Path
    name: str | None
    """Stem of the file that holds `saved_values`."""
    saved_values: dict[str, Any]
    keys: set[str]
    session_name: str = field(default_factory=lambda: secrets.token_hex(4))
    """Stem of the only file this session writes, so a duplicated tab cannot alter the original."""


def restore_state(directory: Path) -> None:
    """Begin a page run. In a new session, load the state file that the URL names."""
    st.html(_SCRIPT, unsafe_allow_javascript=True)
    if _STATE_KEY not in st.session_state:
        name = st.query_params.get(STATE_PARAMETER, "")
        saved_values = _load_values(directory / f"{name}.json") if name.isalnum() else {}
        state = _PersistentState(directory, name, saved_values, set(saved_values))
        st.session_state.update(saved_values | {_STATE_KEY: state})
    _save_state()


def register_key(key: str) -> None:
    """Persist the value of `key`, which must be a number, string or path, or a list of these."""
    st.session_state[_STATE_KEY].keys.add(key)


def set_state(key: str, value: Any) -> None:
    """Set and persist `key`: a widget's value before it is drawn, or a value without a widget."""
    register_key(key)
    st.session_state[key] = value
    _save_state()


def get_page_parameters() -> dict[str, str]:
    """Return the query parameters that identify the page's run, model or label store."""
    return {name: value for name, value in st.query_params.items() if name != STATE_PARAMETER}


def set_query_parameter(parameter: str, value: str) -> None:
    if st.query_params.get(parameter) != value:
        st.query_params[parameter] = value


def _load_values(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes(), object_hook=_decode_path)
    return {}


def _decode_path(values: dict[str, Any]) -> Any:
    return Path(values["$path"]) if "$path" in values else values


def _save_state() -> None:
    state: _PersistentState = st.session_state[_STATE_KEY]
    values = {key: st.session_state[key] for key in state.keys if key in st.session_state}
    if values != state.saved_values:
        state.name, state.saved_values = state.session_name, values
        text = json.dumps(values, default=lambda path: {"$path": os.fspath(path)})
        # Ignore write errors, so that a read-only workspace can be browsed.
        with suppress(OSError, FgarError):
            with write_atomically(
                state.directory / f"{state.name}.json", is_disposable=True
            ) as temporary_path:
                temporary_path.write_text(text)
            files = sorted(state.directory.glob("*.json"), key=lambda file: file.stat().st_mtime)
            for file in files[:-MAX_STATE_FILES]:
                file.unlink()
    if state.name:
        set_query_parameter(STATE_PARAMETER, state.name)
