"""Read MPII Cooking 1: one table of frame ranges, with no header."""

import re
from itertools import chain, dropwhile
from pathlib import Path

from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.label_format import LabelFormat, match_header
from fgar.datasets.numbers import parse_integer
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.tables import Row, read_rows

FRAME_RATE = 29.4
BACKGROUND_CLASS = 1
_COLUMNS = ["subject", "video", "start", "end", "class number", "class name"]
_VIDEO_PATTERN = re.compile(r"s\d+-d\d+-cam-\d+")


def is_row(cells: list[str]) -> bool:
    return len(cells) >= len(_COLUMNS) and bool(_VIDEO_PATTERN.fullmatch(cells[1]))


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    for path in paths:
        _read_file(path, context, parsed)


def _read_file(path: Path, context: ParseContext, parsed: ParsedLabels) -> None:
    rows = chain.from_iterable(read_rows(path, is_row, context.get_relative_name(path)).values())
    for row in dropwhile(_is_title, (Row(location, _COLUMNS, cells) for location, cells in rows)):
        with context.diagnostics.catch_row_error(row.location):
            row.check_width()
            subject, first_frame, last_frame, class_number = (
                parse_integer(row.require_cell(name), name)
                for name in ("subject", "start", "end", "class number")
            )
            if class_number == BACKGROUND_CLASS:
                context.diagnostics.count_item(
                    "background_rows", path.name, "row", "left {} of background unlabelled."
                )
                continue
            video = context.finder.find_video(path, f"{row.require_cell('video')}.avi")
            label = row.require_cell("class name").replace(r"\&", "&")
            span = context.clocks.get_frame_times(video, FRAME_RATE).get_span(
                first_frame, last_frame
            )
            parsed.add_label(row.location, Segment(video, label, f"s{subject:02}", *span))


def _is_title(row: Row) -> bool:
    return not is_row(row.cells) and not row.get_cell("start").isdigit()


FORMAT = LabelFormat("MPII Cooking 1", read, ("videos",), match_header(is_row))
