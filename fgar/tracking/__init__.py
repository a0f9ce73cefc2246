"""Tracks, computed by background subtraction or read from another tracker's file."""
