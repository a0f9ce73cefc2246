"""Read KSCGR (Actions for Cooking Eggs): directories of frames, with one code per frame."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.core.segment import Segment, Split
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.numbers import parse_integer
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.text import read_fields
from fgar.video.files import list_contents, list_numbered_frames

FRAME_RATE = 30.0
ACTIONS = dict(
    enumerate(
        ["breaking", "mixing", "baking", "turning", "cutting", "boiling", "seasoning", "peeling"], 1
    )
)
NO_ACTION_CODES = (-1000, 0)
_TRAINING_PATTERN = re.compile(
    r"/(?:boile?d-egg|ham-egg|kinshi-egg|omelette|scramble-egg)-(\d)/image_jpg$"
)
_TEST_PATTERN = re.compile(r"/(?:test_data_(\d+)|data(\d+)/test_data)_(\d+)/image_jpg$")


@dataclass(frozen=True)
class KscgrRecording:
    frames: Path
    actor: str
    split: Split
    # Test labels were released apart from their frames, in files with these stems.
    label_stems: tuple[str, ...] = ()


def contains_dataset(contents: list[Path]) -> bool:
    return any(map(_parse_recording, contents))


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    (directory,) = paths
    contents = list_contents(directory)
    label_paths = {path.stem: path for path in contents if path.suffix == ".txt"}
    unlabelled = []
    for recording in filter(None, map(_parse_recording, contents)):
        candidates = [recording.frames.with_name("labels.txt")]
        candidates += [label_paths[stem] for stem in recording.label_stems if stem in label_paths]
        name = recording.frames.parent.relative_to(directory.parent).as_posix()
        if label_path := next(filter(Path.is_file, candidates), None):
            _read_runs(recording, label_path, context, parsed)
        elif recording.split == "test":
            unlabelled.append(name)
        else:
            context.diagnostics.reject_row(
                name, "there is no labels.txt beside image_jpg. Put it back."
            )
    if unlabelled:
        context.diagnostics.warn(
            "missing_test_labels",
            directory.name,
            f"left out {format_list(unlabelled, 3)}, which have no labels. The test labels are a "
            "download of their own: put each file beside its image_jpg as labels.txt.",
        )
    parsed.drop_one_sided_split()


def _parse_recording(frames: Path) -> KscgrRecording | None:
    if match := _TRAINING_PATTERN.search(frames.as_posix()):
        return KscgrRecording(frames, match[1], "train")
    if match := _TEST_PATTERN.search(frames.as_posix()):
        actor = match[1] or match[2]
        stem = f"{actor}_{match[3]}"
        return KscgrRecording(frames, actor, "test", (f"data{stem}", f"test_data_{stem}"))
    return None


def _read_runs(
    recording: KscgrRecording, label_path: Path, context: ParseContext, parsed: ParsedLabels
) -> None:
    try:
        frame_numbers = list(list_numbered_frames(recording.frames))
    except VideoError:
        frame_numbers = [0]  # Validation reports the directory later.
    context.clocks.copied_rates[recording.frames] = FRAME_RATE
    rows = sorted(_read_codes(label_path, context))
    # Within a run of consecutive frames, frame number minus list index is constant.
    for (code, _), items in groupby(
        enumerate(rows), lambda item: (item[1][1], item[1][0] - item[0])
    ):
        run = [row for _, row in items]
        (first, _, line), (last, _, _) = run[0], run[-1]
        if code not in NO_ACTION_CODES:
            start, end = (
                _count_frames_before(frame_numbers, n) / FRAME_RATE for n in (first, last + 1)
            )
            segment = Segment(
                recording.frames, ACTIONS[code], recording.actor, start, end, recording.split
            )
            parsed.add_label(context.get_location(label_path, line), segment)


def _read_codes(label_path: Path, context: ParseContext) -> list[tuple[int, int, int]]:
    """Return the frame number, code and line number of each row."""
    rows = []
    for line, fields in read_fields(label_path):
        with context.diagnostics.catch_row_error(context.get_location(label_path, line)):
            if len(fields) != 2:
                raise RowError(f"'{' '.join(fields)}' should be a frame and a code. Correct it.")
            frame, code = parse_integer(fields[0], "frame"), parse_integer(fields[1], "code")
            if code not in ACTIONS and code not in NO_ACTION_CODES:
                raise RowError(f"the code is {code}. Use 1 to 8, or -1000 for no action.")
            rows.append((frame, code, line))
    return rows


def _count_frames_before(frame_numbers: list[int], frame_number: int) -> int:
    """Return the count of images before `frame_number`, extrapolating past the last image."""
    return bisect_left(frame_numbers, frame_number) + max(0, frame_number - frame_numbers[-1] - 1)


FORMAT = LabelFormat("KSCGR", read)
