import streamlit as st

from fgar.ui import results, thorough_preset
from fgar.ui.artifacts import choose_run
from fgar.ui.comparison import show_comparison
from fgar.ui.layout import render_page
from fgar.ui.timelines import show_held_out_timelines
from fgar.ui.widgets import show_section_tabs

SECTIONS = {
    "Confusion": results.show_confusion,
    "Classes": results.show_class_scores,
    "Groups": results.show_group_scores,
    "Errors": results.show_errors,
    "First frames": results.show_first_frames,
    "Confidence": results.show_confidence,
    "Compare": show_comparison,
    "Export": results.show_exports,
}

with render_page(
    "Results", "The model's held-out scores, the conditions they apply to, and its errors."
):
    run = choose_run()
    results.show_result_summary(run.results)
    # Filled last, since the suggestion may need to benchmark this computer.
    suggestion = st.container()
    sections = ({"Timelines": show_held_out_timelines} if run.results.timelines else {}) | SECTIONS
    show_section_tabs(sections, run, "section")
    with suggestion:
        thorough_preset.suggest_thorough_preset(run)
