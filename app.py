"""The entry point of the app: `streamlit run app.py`.

Streamlit imports this file once to get `app`, and then runs it as `__main__` for the Train page.
"""

import streamlit as st

from fgar.ui.layout import render_page
from fgar.ui.server import open_browser_on_start
from fgar.ui.workbench.component import get_workbench_server

if __name__ == "__main__":
    # Its `st.cache_data` functions must be defined after Streamlit's runtime has started.
    from fgar.ui.train_page import show_train_page

    with render_page(
        "Train", "Teach fgar to tell similar actions apart, and see how well it does."
    ):
        show_train_page()
else:
    app = st.App(__file__, routes=[get_workbench_server().route], lifespan=open_browser_on_start)
