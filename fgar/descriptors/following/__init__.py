"""Descriptors of a tracked subject: its posture, its locomotion and its position."""
