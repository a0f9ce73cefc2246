"""Appearance features from a small pretrained image network."""
