from fgar.ui.artifacts import choose_run
from fgar.ui.attribute_space import show_attribute_space
from fgar.ui.layout import render_page

with render_page(
    "Attribute space", "Each point is a clip, and clips that move alike lie together. Click one."
):
    show_attribute_space(choose_run())
