"""Decoding of video into timed frames, and encoding of previews that a browser can play."""
