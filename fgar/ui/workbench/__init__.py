"""The browser-side editors of the Label and Set up pages, and the HTTP routes that serve them.

A key press cannot wait for a Streamlit rerun, so the editors call these routes directly.
"""
