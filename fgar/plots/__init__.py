"""Plotly figures, and overlays on video frames. This package does not depend on the app."""
