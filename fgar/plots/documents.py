"""Self-contained HTML documents."""

from collections.abc import Mapping
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; }
th, td { border-bottom: 1px solid #ddd; padding: 0.2rem 0.8rem; text-align: left; }
"""
_CONFIG = {"displaylogo": False, "toImageButtonOptions": {"format": "svg"}}


def render_document(title: str, introduction: str, sections: Mapping[str, str]) -> str:
    """Return an HTML page. The values of `sections` are HTML; all other text is escaped.

    Empty sections are omitted.
    """
    body = "".join(f"<h2>{escape(name)}</h2>{html}" for name, html in sections.items() if html)
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>fgar: {escape(title)}</title>'
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script><h1>{escape(title)}</h1>"
        f"<p>{escape(introduction)}</p>{body}</html>"
    )


def render_figure(figure: go.Figure) -> str:
    figure.update_layout(template="plotly_white")
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config=_CONFIG))
