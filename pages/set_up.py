import streamlit as st

from fgar.ui import jobs
from fgar.ui.layout import render_page
from fgar.ui.setup import choose_setup, show_setup_buttons, start_tracking
from fgar.ui.workbench.component import show_setup_editor

with render_page(
    "Set up", "Define subjects, arenas and start times. Skip this if each video is one trial."
):
    if setup := choose_setup():
        # Fixed containers prevent the editor from being remounted when a job starts or ends.
        progress, editor = st.container(), st.container()
        with progress:
            jobs.monitor_job("tracking", is_compact=True)
        with editor:
            keys = show_setup_editor(setup)
        if keys:
            start_tracking(setup, keys)
        show_setup_buttons(setup)
