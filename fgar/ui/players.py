"""Video players for single clips and paginated grids of clips."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from fgar.cache.previews import FrameSource, encode_clip, encode_frames
from fgar.core.naming import build_display_names, format_clip_name
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.runs import Run
from fgar.models.method import load_method_class
from fgar.models.model import Model
from fgar.ui.artifacts import open_run
from fgar.ui.layout import VIDEOS_PATH_KEY, catch_errors, get_resources, navigate_to
from fgar.ui.persistent_state import set_state
from fgar.ui.text import escape_markdown, show_small_button
from fgar.ui.widgets import paginate_items
from fgar.video.previews import MAX_PREVIEW_SECONDS

PLAYER_HEIGHT_PIXELS = 240


def play_clip(
    segment: Segment, title: str, frames: FrameSource | None = None, *render_options: object
) -> None:
    """Play `segment` in a loop. `title` must be unique among the players of a page.

    `frames` replaces the video's own frames, and `render_options` is then part of the cache key.
    """
    cache = get_resources().cache
    with catch_errors():
        path = (
            encode_frames(cache, segment, frames, *render_options)
            if frames
            else encode_clip(cache, segment, PLAYER_HEIGHT_PIXELS)
        )
        st.video(path, autoplay=True, muted=True, loop=True, alt=title)
    if not frames and MAX_PREVIEW_SECONDS < segment.span[1] - segment.span[0] < math.inf:
        st.caption(f"The first {MAX_PREVIEW_SECONDS:g} s.")


def show_similarity_button(segment: Segment, videos: Path, key: str) -> None:
    """Show a button that searches `videos`, a directory or table, for clips like `segment`."""
    if show_small_button("More like this", "search", f"search {key}"):
        set_state(VIDEOS_PATH_KEY, str(videos))
        st.session_state["search segment"] = segment
        navigate_to("Label")


def show_grid(
    indices: Sequence[int],
    show_card: Callable[[int], None],
    key: str,
    column_count: int = 4,
    row_count: int = 2,
) -> None:
    """Call `show_card` for each of `indices` on the selected page of a grid."""
    page_indices = paginate_items(indices, column_count * row_count, key)
    for start in range(0, len(page_indices), column_count):
        for column, index in zip(st.columns(column_count), page_indices[start:], strict=False):
            with column:
                show_card(index)


def show_clip_grid(
    run: Run, clip_indices: Sequence[int], key: str, column_count: int = 4, row_count: int = 2
) -> None:
    show_card = partial(show_clip_card, run, key=key)
    show_grid(clip_indices, show_card, f"{key} {run.folder.name}", column_count, row_count)


def show_clip_card(
    run: Run,
    clip_index: int,
    key: str,
    extra_markdown: str = "",
    player: Callable[[Segment, str], None] = play_clip,
) -> None:
    """Show a player for the run's clip at `clip_index`, with its prediction and buttons."""
    outcome = run.results.outcomes[clip_index]
    name = get_clip_name(run, outcome.segment)
    player(outcome.segment, f"{key} {clip_index}: {name}")
    with st.container(gap=None):
        st.markdown("  \n".join(filter(None, [format_outcome(outcome), extra_markdown])))
        st.caption(escape_markdown(name))
        has_evidence = outcome.predicted and issubclass(
            load_method_class(run.results.settings), Model
        )
        with st.container(horizontal=True, gap="xsmall"):
            if has_evidence and show_small_button(
                "Explain", "gesture", f"explain {key} {clip_index}"
            ):
                set_state(f"clip {run.folder.name}", clip_index)
                set_state("colour by", "Evidence")
                navigate_to("Trajectories", run=run.folder.name)
            show_similarity_button(outcome.segment, run.results.source, f"{key} {clip_index}")


def get_clip_name(run: Run, segment: Segment) -> str:
    """Return the shortest name that distinguishes `segment` from the run's other clips."""
    return format_clip_name(segment, _get_observation_names(run.folder))


@st.cache_resource(max_entries=4, show_spinner=False)
def _get_observation_names(run_directory: Path) -> dict[Observation, str]:
    return build_display_names(
        outcome.segment.observation for outcome in open_run(run_directory).results.outcomes
    )


def format_outcome(outcome: Outcome) -> str:
    """Return the true label, the prediction and its confidence as Markdown."""
    label = f"**{escape_markdown(outcome.segment.label)}**"
    if outcome.fold is None:
        return f"{label}, for training only"
    if outcome.predicted is None:
        return f"{label}, no label" + (
            f": {escape_markdown(outcome.reason)}" if outcome.reason else ""
        )
    # Cap at 99%, so that rounding does not imply certainty.
    confidence = f"({min(outcome.confidence or 0, 0.99):.0%})"
    if outcome.is_correct:
        return f":blue[✓] {label} {confidence}"
    return f":red[✗] {label} predicted as **{escape_markdown(outcome.predicted)}** {confidence}"
