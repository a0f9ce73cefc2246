"""Temporal segmentation: from a recording to bouts with a start, an end and a label."""
