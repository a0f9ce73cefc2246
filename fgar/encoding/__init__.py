"""Encode video as one vector per clip or time step. No code here reads class labels."""
