"""The disk cache of expensive results. Any of its files can be deleted and recomputed."""
