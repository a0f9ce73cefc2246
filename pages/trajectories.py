import streamlit as st

from fgar.ui.artifacts import choose_run
from fgar.ui.layout import render_page, show_page_link
from fgar.ui.players import get_clip_name
from fgar.ui.trajectories import choose_clip, choose_colouring, show_frame_inspector

with render_page(
    "Trajectories", "The dense trajectories of a clip, and their contributions to its label."
):
    if (origin := st.session_state["previous page"]) in ("Results", "Attribute space", "Mixtures"):
        show_page_link(origin, f"Back to {origin}")
    run = choose_run()
    player, controls = st.columns(2, gap="large")
    with controls:
        overlay = choose_clip(run)
        frame_overlay = choose_colouring(overlay)
    with player:
        overlay.play_overlay(frame_overlay, get_clip_name(run, overlay.clip.segment))
    show_frame_inspector(overlay, frame_overlay)
