"""Compute tables from bouts: corrections, counts and durations, subject means, and agreement."""
