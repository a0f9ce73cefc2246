"""Estimate the thorough preset's running time, and suggest it when accuracy is low."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from fgar.core.formatting import format_estimated_duration
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import Settings
from fgar.descriptors.devices import INSTALL_INSTRUCTION, has_torch
from fgar.descriptors.protocol import create_descriptors
from fgar.encoding.time_estimates import estimate_extraction_seconds
from fgar.evaluation.runs import Run
from fgar.jobs.training import EvaluateSpec
from fgar.model_selection.descriptor_selector import TARGET_ACCURACY
from fgar.ui import jobs
from fgar.ui.layout import get_resources, navigate_to_run
from fgar.ui.persistent_state import get_page_parameters

THOROUGH_SETTINGS = Settings.of("thorough")


def show_time_estimate(segments: Sequence[Segment], settings: Settings) -> None:
    if not has_torch():
        st.caption(f"The video network needs PyTorch. {INSTALL_INSTRUCTION}")
        return
    with st.spinner("Timing this computer"):
        descriptors = create_descriptors(settings.looks, settings, segments).values()
        seconds = estimate_extraction_seconds(
            group_by_observation(segments), descriptors, get_resources()
        )
    st.caption(
        f"If motion features are insufficient, this takes {format_estimated_duration(seconds)} on "
        "this computer, and less for cached videos. The first use downloads 1.5 GB."
    )


def suggest_thorough_preset(run: Run) -> None:
    results, settings = run.results, run.results.settings
    job = jobs.find_latest_job("evaluation")
    is_from_this_page = job is not None and job.page_context == get_page_parameters()
    if is_from_this_page and (final_state := jobs.monitor_job("evaluation", is_compact=True)):
        navigate_to_run(final_state.result["run"])
    is_default = settings.method == THOROUGH_SETTINGS.method and settings.descriptors is None
    is_untried = is_default and settings.looks != THOROUGH_SETTINGS.looks and run.has_folds
    if not is_untried or results.accuracy >= TARGET_ACCURACY or not results.source.exists():
        return
    settings = replace(settings, preset=THOROUGH_SETTINGS.preset, looks=THOROUGH_SETTINGS.looks)
    spec = EvaluateSpec.from_results(results, settings=settings, timeline=bool(results.timelines))
    with st.container(border=True):
        st.markdown(
            "**Low accuracy?** The thorough preset adds a large video network, if it helps."
        )
        show_time_estimate([outcome.segment for outcome in results.outcomes], settings)
        if has_torch():
            jobs.show_start_button(
                "Evaluate thoroughly", "evaluation", [spec], shows_commands=False
            )
