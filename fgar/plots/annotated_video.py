"""Render a video with a model's predictions, for presentations."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.arrays import Image
from fgar.core.constraints import require_choice
from fgar.core.errors import DataError, FgarError
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment, are_in_recordings
from fgar.core.timeline import BoutFilter, Timeline
from fgar.datasets.dataset import (
    apply_true_rate,
    collect_observations,
    format_missing_rate,
    is_frame_rate_missing,
)
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.observation_types import resolve_observation_types
from fgar.encoding.clips import Clip, FailedClip, load_clips
from fgar.measures.corrections import corrected
from fgar.models.evidence import compute_evidence
from fgar.models.method import MODEL_FILE, Method, TimelineMethod, format_clips_only
from fgar.models.model import Model
from fgar.plots.banner import Banner
from fgar.plots.overlay_renderer import OverlayRenderer
from fgar.plots.overlays import FrameOverlay, desaturate_image
from fgar.runtime.atomic import create_backup, require_writable
from fgar.runtime.parallel import get_worker_count
from fgar.runtime.progress import Stage
from fgar.video.decoding import decode_video, probe_video
from fgar.video.previews import compute_preview_size
from fgar.video.writing import write_video

Drawing = Literal["nothing", "trajectories", "evidence"]
HEIGHT_RANGE = 480, 1080
CHUNK_SECONDS = 10.0  # bounds the trajectories in memory


def render(
    model: str | Path,
    video: Observation | str | Path,
    output: str | Path,
    *,
    draw: Drawing = "nothing",
    timeline: bool | None = None,
    true_rate: float | None = None,
    corrections: str | Path | None = None,
    finished: bool = False,
    least_confidence: float = 0.0,
    shortest_bout: float = 0.0,
    **options: Any,
) -> Timeline:
    """Write an MP4 of one observation, with its predicted label or timeline in a banner.

    Args:
        model: A model file.
        video: An `Observation`, a video file, or a table of one observation.
        output: The path of the `.mp4` file. An existing file is backed up first.
        draw: The overlay: "nothing", "trajectories" (coloured by direction), or "evidence"
            (coloured by contribution to the predicted class).
        timeline: Whether to segment the video. By default a recording gets a timeline, and a clip
            gets one label.
        true_rate: The video's real frame rate, in frames per second.
        corrections: A label table to apply to the predictions, as in `corrected`.
        finished: Whether to drop all predictions of a recording that `corrections` has scored.
        least_confidence: The minimum confidence of a labelled bout, from 0 to 1.
        shortest_bout: The minimum duration of a labelled bout, in seconds.
        **options: `workspace`, `jobs`, `scheduler` and `progress`, as for `Recognizer`.

    Returns:
        The timeline that the video shows.

    Raises:
        FgarError: If the video cannot be read or labelled, or `output` cannot be written.
    """
    require_choice("drawing", draw, get_args(Drawing))
    bout_filter = BoutFilter(least_confidence, shortest_bout)
    observation = _get_single_observation(video)
    output = Path(output)
    resources = Resources.from_directory(**options)
    _require_output(output, observation)
    method = MODEL_FILE.load(Path(model))
    segments = apply_true_rate([Segment(observation)], true_rate, method.true_rate)
    (full_clip,) = load_clips(segments, method.settings, resources, method.extractors)
    if isinstance(full_clip, FailedClip):
        raise DataError(full_clip.reason)
    has_timeline = _is_recording(method, full_clip) if timeline is None else timeline
    predicted = (
        _segment_recording(method, full_clip, bout_filter)
        if has_timeline
        else _classify_clip(method, full_clip)
    )
    if predicted.reason:
        raise DataError(predicted.reason)
    if corrections:
        predicted = replace(
            predicted, segments=corrected(predicted, corrections, finished).segments
        )
    info = probe_video(full_clip.segment.observation)
    size = compute_preview_size(info, int(np.clip(info.height, *HEIGHT_RANGE)))
    classes = sorted({*method.classes, *(bout.label for bout in predicted.segments)})
    banner = Banner(predicted, classes, size[0], has_timeline)
    chunks = (
        iter(())
        if draw == "nothing"
        else _iter_overlays(Model.require_attribute_model(method), full_clip, predicted, draw)
    )

    def render_frames() -> Iterator[tuple[float, Image]]:
        end, overlay, legend = 0.0, None, ""
        first, last = observation.span
        for frame in takewhile(
            lambda f: f.time < last, decode_video(full_clip.segment.observation, first)
        ):
            while frame.time >= end:
                end, overlay, legend = next(chunks, (np.inf, None, ""))
                resources.progress(Stage.WRITE, frame.time - first, predicted.duration)
            image = frame.to_image(*size, "rgb24")
            if draw != "nothing":
                image = overlay.draw(image, frame.time) if overlay else desaturate_image(image)
            yield frame.time, np.vstack([image, banner.render_frame(frame.time, legend)])

    if output.exists():
        create_backup(output)
    write_video(output, render_frames(), info.frame_rate, get_worker_count(resources.jobs))
    return predicted


def _get_single_observation(video: Observation | str | Path) -> Observation:
    observation, *others = collect_observations([video])
    if others:
        raise DataError(
            f"{video} has {len(others) + 1} observations, expected 1. Select one, as in "
            f"--observation '{observation}'."
        )
    return observation.with_paths(Path.absolute)


def _require_output(output: Path, observation: Observation) -> None:
    if output.suffix.lower() != ".mp4":
        raise FgarError(f"The output {output} must be a file that ends in .mp4.")
    if output.exists() and any(v.exists() and output.samefile(v) for v in observation.videos):
        raise FgarError(f"{output} is the input video. Give another output path.")
    require_writable(output)


def _is_recording(method: Method, full_clip: Clip) -> bool:
    """Return whether `full_clip` is a recording, and over 3 times as long as a training clip."""
    if not (
        isinstance(method, TimelineMethod)
        and are_in_recordings(resolve_observation_types([full_clip.segment]))
    ):
        return False
    return (
        not isinstance(method, Model)
        or full_clip.duration_seconds > 3 * method.sliding_window.seconds
    )


def _segment_recording(method: Method, full_clip: Clip, bout_filter: BoutFilter) -> Timeline:
    if not isinstance(method, TimelineMethod):
        raise DataError(format_clips_only(method.settings))
    if is_frame_rate_missing(observation := full_clip.segment.observation):
        raise ChoiceNeededError(format_missing_rate([observation]), "true_rate")
    return method.segment_recording(full_clip, bout_filter)


def _classify_clip(method: Method, full_clip: Clip) -> Timeline:
    (prediction,), observation = method.predict([full_clip]), full_clip.segment.observation
    duration = full_clip.cached.span[1] - full_clip.cached.span[0]
    if prediction.label is None:
        return Timeline(observation, duration, reason=prediction.reason)
    metadata = PredictionMetadata(prediction.confidence, prediction.unfamiliar)
    return Timeline(
        observation,
        duration,
        (replace(full_clip.segment, label=prediction.label, prediction=metadata),),
    )


def _iter_overlays(
    model: Model, full_clip: Clip, predicted: Timeline, draw: Drawing
) -> Iterator[tuple[float, FrameOverlay | None, str]]:
    """Yield the end time, the overlay and the colour legend of each chunk of the video."""
    edges = [time for bout in predicted.segments for time in bout.span if draw == "evidence"]
    boundaries = np.unique(
        [*np.arange(*predicted.span, CHUNK_SECONDS), *edges, full_clip.segment.span[1]]
    ).tolist()
    steps = full_clip.cached.trajectories.times
    for start, end in pairwise(boundaries):
        # A trajectory that spans a boundary can have its midpoint on either side.
        margin = float(steps[0]) if draw == "trajectories" else 0.0
        first, stop = np.searchsorted(steps, (start - margin, end + margin)).tolist()
        renderer = OverlayRenderer(model, replace(full_clip, first=first, stop=stop))
        active_labels = (
            bout.label for bout in predicted.segments if bout.span[0] <= start < bout.span[1]
        )
        labels = [label for label in active_labels if label in model.classes]
        if first == stop or renderer.clip.is_still or (draw == "evidence" and not labels):
            yield end, None, ""
        elif draw == "trajectories":
            yield end, renderer.colour_by_direction(), ""
        else:
            rivals = (name for name in renderer.ranked_classes if name != labels[0])
            rival = min(rivals, key=lambda name: name in labels)
            evidence = compute_evidence(model, renderer.clip, labels[0], rival)
            yield end, renderer.colour_by_evidence(evidence), f"orange: {labels[0]}, blue: {rival}"
