"""Detect the format of a label file from its content."""

import re
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.datasets.columns import (
    find_absent_columns,
    normalise_column_names,
    parse_column_mapping,
    rank_column_candidates,
)
from fgar.datasets.errors import ChoiceNeededError, NoLabelsError
from fgar.datasets.formats import (
    activitynet,
    boris,
    class_directories,
    cooking1,
    cooking2,
    elan,
    frame_table,
    ground_truth,
    jigsaws,
    kscgr,
    label_studio,
    label_table,
    name_pattern,
    path_list,
    via,
)
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.numbers import parse_number
from fgar.datasets.observations import SPECIFIC_COLUMNS, is_observation_table
from fgar.datasets.options import ReadOptions
from fgar.datasets.table_reader import COLUMNS_EXAMPLE
from fgar.datasets.tables import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, read_first_rows, read_preview
from fgar.datasets.text import UTF_8, read_json, read_text
from fgar.video.files import VIDEO_SUFFIXES

# The first format that recognises a file reads it, so the most general come last.
FILE_FORMATS = (
    elan.FORMAT,
    cooking2.FORMAT,
    label_studio.FORMAT,
    activitynet.FORMAT,
    label_table.SELF_CONTAINED_FORMAT,
    boris.FORMAT,
    via.FORMAT,
    cooking1.FORMAT,
    label_table.OBSERVER_FORMAT,
    label_table.OBSERVER_TEXT_FORMAT,
    frame_table.FORMAT,
    label_table.FORMAT,
    ground_truth.FORMAT,
    path_list.FORMAT,
)
DIRECTORY_FORMATS = (class_directories.FORMAT, name_pattern.FORMAT, jigsaws.FORMAT, kscgr.FORMAT)
_SAVE_AS_TABLE_ADVICE = (
    "which fgar does not read. Save it as a table with the header video,label,start,end."
)
UNSUPPORTED_FORMATS = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "cannot be read. Save it as .xlsx or CSV."),
    **dict.fromkeys((".srt", ".vtt"), f"holds subtitles, {_SAVE_AS_TABLE_ADVICE}"),
    ".jsonl": f"is JSON Lines, {_SAVE_AS_TABLE_ADVICE}",
    ".xml": f"is XML, {_SAVE_AS_TABLE_ADVICE}",
    ".annot": f"is a Bento annotation, {_SAVE_AS_TABLE_ADVICE}",
    ".textgrid": f"is a Praat TextGrid, {_SAVE_AS_TABLE_ADVICE}",
}
_REMEDIES = {
    **UNSUPPORTED_FORMATS,
    **dict.fromkeys(VIDEO_SUFFIXES, "is one video. Give a directory of videos or a label file."),
    **dict.fromkeys((".zip", ".gz", ".tar", ".7z"), "is an archive. Unpack it first."),
}


def get_format_options(name: str) -> tuple[str, ...]:
    """Return the options that are specific to the format called `name`."""
    label_formats = (*FILE_FORMATS, *DIRECTORY_FORMATS)
    return next(
        (label_format.options for label_format in label_formats if label_format.name == name), ()
    )


def detect_format(path: Path, options: ReadOptions) -> LabelFormat:
    """Return the format of the file `path`. Raise a `DataError` if the format is unknown."""
    if not path.is_file():
        raise DataError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if (suffix := path.suffix.lower()) in _REMEDIES and not boris.is_project(path):
        raise DataError(f"{path} {_REMEDIES[suffix]}")
    if suffix in (*TABLE_SUFFIXES, ".txt") and _is_ethovision_export(path):
        raise DataError(
            f"{path} is an EthoVision export, {_SAVE_AS_TABLE_ADVICE} Its times count from the "
            "start of the trial, so add the seconds from 'Video start time' to 'Start time'."
        )
    if not options.columns and _is_unambiguous_observation_table(path):
        message = (
            f"{path} is a table of observations. Give the labels, or name their column "
            "with --columns label=NAME."
        )
        raise NoLabelsError(message, "columns", table=path)
    # With --columns, any file is read as a plain table, unless its cells hold JSON.
    for label_format in FILE_FORMATS:
        is_allowed = (
            not options.columns
            or "columns" in label_format.options
            or label_format is label_studio.FORMAT
        )
        is_possible = suffix != ".json" or label_format in (label_studio.FORMAT, activitynet.FORMAT)
        if is_allowed and is_possible and label_format.recognises(path, options):
            return label_format
    raise _create_format_error(path, options)


def _is_ethovision_export(path: Path) -> bool:
    """Return whether `path` is an EthoVision text export, in UTF-8 or UTF-16."""
    first_cells = (
        head[0][0]
        for encoding in (UTF_8, "utf-16")
        for head in read_first_rows(path, encoding).values()
        if head
    )
    return any(re.match("(number of )?header lines", cell, re.IGNORECASE) for cell in first_cells)


def _is_unambiguous_observation_table(path: Path) -> bool:
    """Require a specific column or file name: any other table may hold unrecognised labels."""
    if path.suffix.lower() not in TABLE_SUFFIXES or not (rows := read_preview(path)):
        return False
    has_specific_columns = not SPECIFIC_COLUMNS.isdisjoint(normalise_column_names(rows[0]))
    return (has_specific_columns or path.stem.lower() == "observations") and is_observation_table(
        path
    )


def _create_format_error(path: Path, options: ReadOptions) -> DataError:
    if path.suffix.lower() == ".json":
        read_json(path)
        return DataError(
            f"{path} has no timeline labels. fgar reads JSON as ActivityNet has it, and as Label "
            "Studio exports TimelineLabels or labels on the sound track. From VIA, export the "
            "temporal segments as CSV."
        )
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        read_text(path)
    if not (rows := read_preview(path)):
        return DataError(f"{path} is empty. A label table starts with the header video,label.")
    cells = format_list((cell[:40] for cell in rows[0] if cell), 12)
    tokens = rows[0] if len(rows[0]) > 1 else rows[0][0].split()
    if any(parse_number(token) is not None for token in tokens):
        return DataError(
            f"{path} has no header, and begins {cells}. Add a line that names its columns, such as "
            "video,label,start,end, with commas or tabs between cells. For Audacity's labels that "
            "is start, end and label, in a file named after the video. From ELAN, give the .eaf."
        )
    missing, example = _describe_missing_columns(rows[0], parse_column_mapping(options.columns))
    message = f"{path} has the columns {cells}, and {missing}. Assign their roles, as in {example}."
    if is_observation_table(path):
        message += " If it is a table of observations, name it observations.csv."
    return ChoiceNeededError(message, "columns", table=path)


def _describe_missing_columns(header: list[str], mapping: dict[str, str]) -> tuple[str, str]:
    """Return why `header` is not that of a label table, and an example option that corrects it."""
    names = normalise_column_names(header)
    if absent := find_absent_columns(names, mapping):
        return f"not {format_list(absent)}", COLUMNS_EXAMPLE
    roles = rank_column_candidates(names, mapping).keys()
    if roles & {"video", "start", "time"}:
        return "fgar does not find the labels among them", "--columns label=NAME"
    missing = "the videos or times" if "label" in roles else "the labels, or the videos or times,"
    return f"fgar does not find {missing} among them", COLUMNS_EXAMPLE
