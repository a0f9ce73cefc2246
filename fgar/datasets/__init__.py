"""Labelled segments of video: a reader for each format, the checks, and exports."""
