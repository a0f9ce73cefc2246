"""Warnings about readable videos, and about files that were skipped."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import VideoError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.video.decoding import probe_video
from fgar.video.files import is_video, list_contents
from fgar.video.info import ASSUMED_FRAME_RATE, VideoInfo

# Files with these suffixes are clearly not videos, so they are skipped without a warning.
_DOCUMENT_SUFFIXES = frozenset(
    {".bak", ".csv", ".eaf", ".fgar", ".json", ".md", ".npy", ".pdf", ".tsv", ".txt", ".xlsx"}
)


def check_video_headers(
    observations: Iterable[Observation], headers: Mapping[Path, VideoInfo]
) -> list[Diagnostic]:
    """Return warnings about assumed or overridden frame rates, and truncated last frames.

    `headers` has the metadata of each readable video file of `observations`.
    """
    warnings, names_without_rate, overrides = [], {}, {}
    for observation in observations:
        for video in filter(headers.__contains__, observation.videos):
            true_rate, header = observation.true_rate, headers[video]
            if not (header.has_header_rate or true_rate or observation.timestamps):
                names_without_rate[video] = video.name
            elif header.has_header_rate and observation.timestamps:
                overrides[video] = f"the times in {observation.timestamps[0].name} are"
            elif (
                header.has_header_rate
                and true_rate
                and not math.isclose(true_rate, header.frame_rate)
            ):
                overrides[video] = f"the true rate of {true_rate:g} is"
    if names_without_rate:
        warnings.append(
            Diagnostic.warning(
                "frame_rate_assumed",
                f"No frame rate is stated in {format_list(names_without_rate.values(), 3)}, so "
                f"{ASSUMED_FRAME_RATE} frames per second are assumed for clips. Timelines and "
                "tables require the true rate: --true-rate.",
            )
        )
    if overrides:
        video, override = next(iter(overrides.items()))
        warnings.append(
            Diagnostic.warning(
                "frame_rate_overridden",
                f"{video.name} states {headers[video].frame_rate:g} frames per second, but "
                f"{override} used ({format_count(len(overrides), 'video')} in total).",
            )
        )
    if truncated_names := [
        video.name for video, header in headers.items() if header.is_last_frame_truncated
    ]:
        warnings.append(
            Diagnostic.warning(
                "last_frame_truncated",
                f"The last frame of {format_list(truncated_names, 3)} is incomplete, and is "
                "dropped. If the camera split one recording into several files, list them as one "
                "observation.",
            )
        )
    return warnings


def report_skipped_files(directory: Path) -> list[Diagnostic]:
    """Return a warning that counts the files in `directory` that are neither video nor document."""
    skipped_paths = [
        path
        for path in list_contents(directory)
        if not is_video(path) and path.suffix.lower() not in _DOCUMENT_SUFFIXES
    ]
    if not skipped_paths:
        return []
    suffix_counts = Counter(path.suffix.lower() or "no suffix" for path in skipped_paths)
    summary = ", ".join(f"{count} {suffix}" for suffix, count in suffix_counts.most_common(5))
    message = (
        f"{directory.name}: skipped {format_count(len(skipped_paths), 'file')} that fgar does not "
        f"read as video ({summary}), such as "
        f"{skipped_paths[0].relative_to(directory).as_posix()}. Convert any recordings among them "
        "to MP4."
    )
    return [Diagnostic.warning("files_skipped", message)]


def check_video_inputs(
    paths: Iterable[Path], observations: Sequence[Observation], training_rate: float | None = None
) -> list[Diagnostic]:
    """Return all warnings about a command's input `paths` and the `observations` found in them.

    The observations already have their true rates. `training_rate` is the true rate that the model
    stores for videos without a frame rate.
    """
    headers = {}
    for video in (video for observation in observations for video in observation.videos):
        with suppress(VideoError):
            headers[video] = probe_video(video)
    warnings = [
        warning for path in paths if path.is_dir() for warning in report_skipped_files(path)
    ]
    if training_rate and any(
        observation.true_rate == training_rate and not headers[observation.video].has_header_rate
        for observation in observations
        if observation.video in headers
    ):
        warnings.append(
            Diagnostic.warning(
                "training_frame_rate_used",
                f"Videos that state no frame rate are read at {training_rate:g} frames per second, "
                "as in training. --true-rate sets another rate.",
            )
        )
    return warnings + check_video_headers(observations, headers)
