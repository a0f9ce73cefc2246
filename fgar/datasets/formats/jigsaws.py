"""Read JIGSAWS: surgical trials from two cameras, labelled by task and by gesture."""

import re
from dataclasses import dataclass
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import RowError
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.numbers import parse_integer
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.text import read_fields
from fgar.video.files import is_video, list_contents

FRAME_RATE = 30.0
_NAME_PATTERN = re.compile(r"(Suturing|Knot_Tying|Needle_Passing)_([A-Z])00(\d)(?:_capture([12]))?")


@dataclass(frozen=True, order=True)
class Trial:
    task: str
    surgeon: str
    repetition: str

    def __str__(self) -> str:
        return f"{self.task}_{self.surgeon}00{self.repetition}"


def contains_dataset(contents: list[Path]) -> bool:
    return any(_index_files(contents))


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    (directory,), options = paths, context.options
    videos, transcriptions = _index_files(list_contents(directory))
    trials = sorted({trial for trial, _ in videos} | set(transcriptions))
    target = options.target or ("task" if len({trial.task for trial in trials}) > 1 else "gesture")
    if target == "gesture" and not transcriptions:
        raise DataError(
            f"{directory} has no JIGSAWS transcriptions, so no gestures. Give a task's "
            "whole directory, or the directory that holds all three tasks."
        )
    if target == "gesture" and options.target is None:
        context.diagnostics.warn(
            "gesture_target_assumed",
            directory.name,
            "there is only one task, so the classes are its gestures.",
        )
    for trial, group in _assign_groups(trials, options).items():
        for camera in ("1", "2") if options.camera == "both" else (options.camera or "1",):
            task_directory = (
                transcriptions[trial].parents[1] if trial in transcriptions else directory
            )
            video = videos.get(
                (trial, camera), task_directory / "video" / f"{trial}_capture{camera}.avi"
            )
            if target == "task":
                parsed.add_label(SourceLocation(str(trial)), Segment(video, trial.task, group))
            elif trial in transcriptions:
                _read_gestures(transcriptions[trial], video, group, context, parsed)
    if target == "gesture" and (
        untranscribed := [trial for trial in trials if trial not in transcriptions]
    ):
        context.diagnostics.warn(
            "missing_transcriptions",
            directory.name,
            f"skipped trials without a transcription: {format_list(untranscribed)}.",
        )


def _index_files(contents: list[Path]) -> tuple[dict[tuple[Trial, str], Path], dict[Trial, Path]]:
    """Index videos and transcriptions by file name, since distributions nest them differently."""
    videos, transcriptions = {}, {}
    for path in contents:
        if match := _NAME_PATTERN.fullmatch(path.stem):
            task, surgeon, repetition, camera = match.groups()
            trial = Trial(task, surgeon, repetition)
            if camera and is_video(path):
                videos[trial, camera] = path
            elif path.parent.name.casefold() == "transcriptions":  # Kinematics share the name.
                transcriptions[trial] = path
    return videos, transcriptions


def _assign_groups(trials: list[Trial], options: ReadOptions) -> dict[Trial, str]:
    by_supertrial = options.group_by == "supertrial"
    groups = {trial: trial.repetition if by_supertrial else trial.surgeon for trial in trials}
    # With one group the folds would be by video, which separates a trial's two cameras.
    return groups if len(set(groups.values())) > 1 else {trial: str(trial) for trial in trials}


def _read_gestures(
    transcription: Path, video: Path, group: str, context: ParseContext, parsed: ParsedLabels
) -> None:
    times = context.clocks.get_frame_times(video, FRAME_RATE)
    for line_number, fields in read_fields(transcription):
        location = SourceLocation(transcription.name, row=line_number)
        with context.diagnostics.catch_row_error(location):
            if len(fields) != 3:
                raise RowError(f"'{' '.join(fields)}' should be like '80 219 G1'. Correct it.")
            span = times.get_span(
                parse_integer(fields[0], "start"), parse_integer(fields[1], "end")
            )
            parsed.add_label(location, Segment(video, fields[2].upper(), group, *span))


FORMAT = LabelFormat("JIGSAWS", read, ("target", "camera", "group_by"))
