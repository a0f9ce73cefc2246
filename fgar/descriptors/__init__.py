"""Descriptors, which turn frames or tracks into records with a time and a position."""
