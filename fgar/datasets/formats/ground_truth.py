"""Read MS-TCN's groundTruth directory: one file per video, with one label per frame."""

from itertools import groupby
from pathlib import Path

from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.gaps import NO_ACTION
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.text import read_lines

MAX_COUNT_MISMATCH_FRACTION = 0.03  # between the line count and the frame count


def is_ground_truth_directory(directory: Path) -> bool:
    return directory.name.casefold() == "groundtruth"


def is_supported(path: Path, _options: ReadOptions) -> bool:
    return is_ground_truth_directory(path.parent) and path.suffix.lower() == ".txt"


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    for path in paths:
        with context.diagnostics.catch_row_error(context.get_relative_name(path)):
            video, lines = context.finder.find_by_label_file(path), read_lines(path)
            frames = context.clocks.get_frame_times(video)
            stride, first_frame = _infer_stride(len(frames.times), len(lines)), 0
            for label, run in groupby(lines, lambda line: line[1]):
                line_numbers = [line_number for line_number, _ in run]
                span = frames.get_span(
                    first_frame + 1, first_frame := first_frame + stride * len(line_numbers)
                )
                name = NO_ACTION if label == "background" else label
                parsed.add_label(
                    context.get_location(path, line_numbers[0]), Segment(video, name, None, *span)
                )


def _infer_stride(frame_count: int, line_count: int) -> int:
    """Return the frames per line. Some data sets label only every second frame."""
    if not (frame_count and line_count):
        return 1
    stride = max(1, round(frame_count / line_count))
    if (
        stride > 6
        or abs(stride * line_count - frame_count) > MAX_COUNT_MISMATCH_FRACTION * frame_count + 5
    ):
        raise RowError(
            f"it has {line_count:,} lines, and its video {frame_count:,} frames. "
            "Give the lines per second with --label-rate."
        )
    return stride


FORMAT = LabelFormat(
    "MS-TCN", read, ("videos", "label_rate"), is_supported, is_per_observation=True
)
