"""The Streamlit components of the Label and Set up pages."""

import time
from functools import cache, partial
from typing import Any

import streamlit as st

from fgar.core.segment import Segment
from fgar.labelling.session import LabellingSession
from fgar.setup.session import SetupSession
from fgar.ui.layout import get_resources
from fgar.ui.workbench.label_actions import Json, LabelActions
from fgar.ui.workbench.server import STATIC_DIRECTORY, WorkbenchServer
from fgar.ui.workbench.setup_actions import SetupActions


@cache
def get_workbench_server() -> WorkbenchServer:
    """Return this process's server, whose route `app.py` mounts."""
    return WorkbenchServer(st.get_option("server.baseUrlPath"))


def show_workbench(session: LabellingSession, query: Segment | None, tab: str | None) -> None:
    """Show the Label page's editor, on a similarity search for `query` or on `tab` if given."""
    search_item = None
    if (
        query
        and (query := session.assign_to_observation(query)).observation in session.observations
    ):
        index = session.observations.index(query.observation)
        search_item = {"video": index, "start": query.start, "end": query.end}
    props = {
        "view": "Workbench",
        "baseUrl": get_workbench_server().register_session(
            session, LabelActions, get_resources().cache
        ),
        "storageKey": str(session.store.directory),
        "searchItem": search_item,
        "tab": tab,
    }
    _mount_component(["workbench"], props)


def show_setup_editor(setup: SetupSession) -> list[str]:
    """Show the Set up page's editor, and return the keys of any entries to start tracking."""
    video_cache = get_resources().cache
    create_actions = partial(SetupActions, cache=video_cache)
    base_url = get_workbench_server().register_session(setup, create_actions, video_cache)
    props = {"view": "Setup", "baseUrl": base_url, "storageKey": str(setup.source)}
    result = _mount_component(["workbench", "setup"], props, on_track_change=lambda: None)
    return result.get("track") or []


def _mount_component(stylesheets: list[str], props: Json, **callbacks: Any) -> Any:
    css = "".join((STATIC_DIRECTORY / f"{name}.css").read_text("utf-8") for name in stylesheets)
    script = (STATIC_DIRECTORY / "mount.js").read_text("utf-8")
    mount = st.components.v2.component(f"fgar_{stylesheets[-1]}", css=css, js=script)
    # Streamlit calls the script only if `data` changes, but any run may follow the end of a job.
    return mount(key=stylesheets[-1], data=props | {"runTime": time.time()}, **callbacks)
