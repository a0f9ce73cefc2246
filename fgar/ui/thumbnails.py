"""Thumbnails of clips."""

from collections.abc import Iterable
from contextlib import suppress

import streamlit as st

from fgar.core.arrays import Image
from fgar.core.errors import VideoError
from fgar.core.segment import Segment
from fgar.ui.text import escape_markdown
from fgar.video.content import get_observation_version
from fgar.video.decoding import probe_video
from fgar.video.previews import read_still_frame


def show_thumbnails(captioned_segments: Iterable[tuple[Segment, str]], phase: float = 0.5) -> None:
    """Show a row of thumbnails, each at the fraction `phase` of its segment's duration."""
    with st.container(horizontal=True):
        for segment, caption in captioned_segments:
            with suppress(VideoError, OSError):
                identity = repr((segment, get_observation_version(segment.observation)))
                image = _load_thumbnail(identity, segment, phase)
                is_wide = image.shape[1] > 3 * image.shape[0]
                st.image(image, escape_markdown(caption), width=460 if is_wide else 150)


def get_thumbnail_time(segment: Segment, phase: float = 0.5) -> float:
    """Return the time in seconds at the fraction `phase` of the segment's duration."""
    start, end = segment.span
    return start + phase * (min(end, probe_video(segment.observation).duration or 0.0) - start)


@st.cache_data(max_entries=64, show_spinner=False)
def _load_thumbnail(identity: str, _segment: Segment, phase: float) -> Image:
    return read_still_frame(_segment.observation, get_thumbnail_time(_segment, phase), 160)[1]
