import streamlit as st

from fgar.ui import jobs
from fgar.ui.artifacts import choose_study
from fgar.ui.layout import catch_errors, render_page
from fgar.ui.transfer import show_transfer_form, show_transfer_results

with render_page(
    "Transfer",
    "With few labels, it may help to learn the universal background model from other "
    "video. See whether it does.",
):
    st.markdown(
        "In our tests, hundreds of similar unlabelled clips added 1 to 3 points with motion "
        "features, and about half a point with appearance features. Unrelated video changed "
        "little. Try it if you have few labels and much similar video."
    )
    with st.container(border=True), catch_errors():
        show_transfer_form()
    jobs.monitor_job("transfer")
    # Below a failed or running job, an earlier study's figures would be mistaken for its result.
    if study := choose_study(
        "transfer", selects_newest=jobs.is_done("transfer") or not jobs.find_latest_job("transfer")
    ):
        show_transfer_results(study)
