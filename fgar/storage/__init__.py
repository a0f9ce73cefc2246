"""Persistent storage: the file container, its schemas and upgrades, and the label database."""
