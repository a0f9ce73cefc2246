"""Tests of `fgar.ui.text`."""

import json

from streamlit.testing.v1 import AppTest


def test_show_table_uses_one_precision_per_column():
    def script():
        from fgar.ui.text import show_table

        show_table([{"total": 2.5, "count": 3, "video": "a"}, {"total": 1 / 3, "count": None}])

    columns = json.loads(AppTest.from_function(script).run().dataframe[0].proto.columns)
    formats = [columns[name]["type_config"]["format"] for name in ("total", "count")]
    assert formats == ["%.2f", "%.0f"]
    assert columns["video"]["label"] == "Video"  # A descriptor has that name too.
