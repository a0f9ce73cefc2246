"""Synthetic video of hands with tools and of insects, for trying fgar without any data."""
