from fgar.ui.artifacts import choose_run
from fgar.ui.layout import render_page
from fgar.ui.mixtures import show_components
from fgar.ui.sweeps import show_sweep_section
from fgar.ui.widgets import show_section_tabs

SECTIONS = {"Components": show_components, "Sweep": show_sweep_section}

with render_page("Mixtures", "The universal background model's components, and how many it needs."):
    show_section_tabs(SECTIONS, choose_run(), "mixtures")
