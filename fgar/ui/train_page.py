"""The Train page, which `app.py` shows."""

import streamlit as st

from fgar.datasets.options import ReadOptions
from fgar.jobs.data import DemoSpec
from fgar.jobs.training import EvaluateSpec
from fgar.ui import jobs
from fgar.ui.data_form import choose_data, show_overview
from fgar.ui.dataset_cache import read_overview
from fgar.ui.layout import get_workspace, navigate_to_run, show_page_link
from fgar.ui.option_labels import OPTION_LABELS
from fgar.ui.pipeline import show_pipeline
from fgar.ui.settings_form import choose_settings
from fgar.ui.widgets import choose_inline_option, persist_widget

USER_DATA = "My own data"
DEMOS = {
    "Synthetic demo": ("", "Six similar kitchen actions by six drawn performers, in 72 clips."),
    "Synthetic long recordings": ("recordings", "Four drawn recordings of many actions each."),
    "Synthetic overlaps": ("overlaps", "Four more, in which another hand waves at any time."),
}


def show_train_page() -> None:
    if finished_job := jobs.monitor_job("evaluation", show_pipeline):
        navigate_to_run(finished_job.result["run"])
    if jobs.find_running_job("evaluation"):
        st.stop()
    show_pipeline()
    show_page_link("Label", "No labels yet? Make them on the Label page")

    source = choose_inline_option("Data", [*DEMOS, USER_DATA], "source")
    if source == USER_DATA:
        overview, prerequisites = choose_data("start"), list[DemoSpec]()
        if overview is None:
            st.stop()
        data, read_options = overview.dataset.source, overview.dataset.options
    else:
        part, description = DEMOS[source]
        data, read_options = get_workspace().demo / part, ReadOptions()
        st.caption(f"{description} From here to results takes about a minute.")
        overview = read_overview(data) if (data / "labels.csv").exists() else None
        prerequisites = [] if overview else [DemoSpec(directory=get_workspace().demo)]
    if overview:
        show_overview(overview, "start path" if source == USER_DATA else None)

    settings = choose_settings(overview.dataset if overview else None)
    has_recordings = overview.has_recordings if overview else bool(part)
    timeline = has_recordings and st.toggle(
        OPTION_LABELS["timeline"], source != USER_DATA, **persist_widget(f"timeline {source}")
    )
    if timeline and overview and overview.undeclared_fraction:
        st.warning("First select what the unlabelled time means.")
        st.stop()
    spec = EvaluateSpec(data=data, read_options=read_options, settings=settings, timeline=timeline)
    jobs.show_start_button("Train and evaluate", "evaluation", [*prerequisites, spec])
