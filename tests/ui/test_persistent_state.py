"""Tests of `fgar.ui.persistent_state`."""

import re
from importlib.resources import files


def test_inline_script_has_no_text_that_resembles_a_tag():
    # DOMPurify, which sanitises `st.html`, removes an element whose text matches this pattern.
    script = files("fgar.ui").joinpath("persistent_state.js").read_text("utf-8")
    assert re.findall(r"<[/\w!].*", script) == []
