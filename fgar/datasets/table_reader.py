"""Read a label table with arbitrary column names, by the role of each column."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NoReturn

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.observation import Observation, is_valid_frame_rate
from fgar.core.segment import Segment
from fgar.datasets.columns import (
    FRAMES,
    TIME_ROLES,
    Column,
    is_rater_column,
    mask_column_names,
    parse_column_mapping,
    rank_column_candidates,
)
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import ChoiceNeededError, RowError, add_error_location
from fgar.datasets.events import parse_status
from fgar.datasets.numbers import (
    MILLISECONDS_PATTERN,
    infer_decimal_mark,
    parse_integer,
    parse_number,
    parse_rate,
    parse_seconds,
    parse_time,
    parse_timecode,
)
from fgar.datasets.observation_rows import (
    MISSING_VALUES,
    find_observation_columns,
    is_self_contained,
    parse_described_observations,
)
from fgar.datasets.splits import is_split
from fgar.datasets.tables import Row, Table, require_non_empty
from fgar.datasets.video_finder import is_absent, normalise_path
from fgar.video.files import VIDEO_SUFFIXES

COLUMNS_EXAMPLE = "--columns video=Film,label=Was,start=Von,end=Bis"
_NATIVE_COLUMNS = (
    "observation",
    "video",
    "subject",
    "label",
    "group",
    "start",
    "end",
    "split",
    "true rate",
)
_DEFAULT_EVENT_LOG = "Event log"
_VIDEO_SUFFIXES = tuple(VIDEO_SUFFIXES)
DATE_PATTERN = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}")


class LabelTableReader:
    def __init__(
        self, table: Table, context: ParseContext, class_indices: Collection[int] = ()
    ) -> None:
        """`class_indices` are the columns that get no role, whatever their names."""
        self.table, self._context = table, context
        self._get_video_observation = cache(
            lambda video, subject: Observation((video,), subject=subject)
        )
        self.column_mapping = parse_column_mapping(context.options.columns)
        self.is_self_contained = is_self_contained(table.columns)
        self._names = names = mask_column_names(table.columns, class_indices)
        if self.is_self_contained:
            names[:] = (
                name if name in _NATIVE_COLUMNS or is_rater_column(name) else "" for name in names
            )
        self._candidates = rank_column_candidates(names, self.column_mapping)
        selected = {
            role: self._select_column(role, columns) for role, columns in self._candidates.items()
        }
        self.columns = {role: column for role, column in selected.items() if column}
        self._resolve_video_column()
        self._resolve_time_columns()
        self._resolve_identity_columns()
        times = [cell for role in TIME_ROLES for cell in self.get_values(role)]
        self._decimal_mark = infer_decimal_mark(times, table.layout)

    def get_values(self, role: str) -> list[str]:
        return self.table.get_values(self.columns[role].index) if role in self.columns else []

    def get_cell(self, row: Row, role: str) -> str:
        return row.get_cell_at(self.columns[role].index) if role in self.columns else ""

    def parse_segment(self, row: Row) -> Segment:
        """Return a segment with the row's observation and group, without a label or times."""
        row.check_width()
        name, subject = self.get_cell(row, "observation"), self.get_cell(row, "subject")
        observation = self.described.get(name) or self._context.table.find_by_name(name)
        if observation is None:
            observation = self._get_video_observation(self._find_video(row), subject or None)
        elif subject and not self.is_self_contained:
            observation = replace(observation, subject=subject)
        if (rate := self.get_cell(row, "rate")) and name not in self.described:
            if self._get_column_name("rate") == "true rate" and rate not in MISSING_VALUES:
                self._context.clocks.true_rates[observation.video] = parse_rate(rate)
            elif (number := parse_number(rate)) and is_valid_frame_rate(number):
                self._context.clocks.copied_rates[observation.video] = number
        return Segment(observation, group=self.get_cell(row, "group") or None)

    def get_rater(self, row: Row) -> str:
        return self._raters.get(row.location, "")

    def parse_seconds_cell(self, row: Row, role: str, video: Observation | Path) -> float | None:
        """Return the row's time for `role` in seconds. An end frame gives the end of that frame."""
        if not (text := self.get_cell(row, role)):
            return None
        if self.columns[role].unit == FRAMES:
            index = parse_integer(text, f"{role} frame")
            if role != "duration":
                index += (role == "end" and self._are_ends_included) - self.first_frame
            return self._context.clocks.get_frame_times(video).get_time(index)
        if text.count(":") + text.count(";") == 3 and not self._has_milliseconds(video):
            return parse_timecode(text, role, self._context.clocks.get_frame_times(video).rate)
        column, number = self.columns[role], parse_number(text)
        if number is not None and re.search(r"m[.,]ss", self.table.columns[column.index]):
            return parse_seconds(f"{number:.2f}".replace(".", ":"), role)
        seconds = parse_time(text, role, column.unit, self._decimal_mark)
        if (minutes := self._minute_columns.get(role)) is not None:
            return seconds + 60 * parse_integer(row.get_cell_at(minutes) or "0", f"{role} minute")
        return seconds

    @cached_property
    def first_frame(self) -> int:
        """The number of the first frame: 1 if the smallest in the table is 1, else 0."""
        numbers = map(parse_number, self.get_values("start") or self.get_values("time"))
        return int(min((number for number in numbers if number is not None), default=0) == 1)

    def parse_numbers(self, index: int) -> list[float | None]:
        return [parse_number(row.get_raw_cell(index)) for row in self.table.rows]

    def is_mostly(self, index: int, predicate: Callable[[str], object]) -> bool:
        cells = self.table.get_values(index)
        return 2 * sum(map(bool, map(predicate, cells))) > len(cells)

    def is_numeric(self, index: int) -> bool:
        return self.is_mostly(index, lambda cell: parse_number(cell) is not None)

    @property
    def unused_indices(self) -> list[int]:
        used = {column.index for column in self.columns.values()}
        return [index for index in range(len(self.table.columns)) if index not in used]

    def raise_column_choice(self, description: str) -> NoReturn:
        path = self.table.path
        raise ChoiceNeededError(f"{path} {description}", "columns", table=path)

    def _select_column(self, role: str, columns: list[Column]) -> Column | None:
        best, *others = columns
        if best.is_explicit:
            if others and others[0].is_explicit:
                name = self.table.header[best.index]
                raise DataError(f"{self.table.path} has more than one column '{name}'. Keep one.")
            return best
        # Common names such as "set" and "type" get a role only if their cells match it.
        if is_valid := {"split": is_split, "event": parse_status}.get(role):
            cells = (set(self.table.get_values(column.index)) for column in columns)
            matches = (2 * sum(map(bool, map(is_valid, values))) > len(values) for values in cells)
            return next(
                (column for column, is_match in zip(columns, matches, strict=True) if is_match),
                None,
            )
        if role == "label":
            text_columns = [
                column for column in columns if not self.is_numeric(column.index)
            ] or columns
            if len(text_columns) > 1:
                names = [self.table.header[column.index] for column in text_columns]
                self.raise_column_choice(
                    f"could have its labels in any of {format_list(names)}. "
                    f"Choose one, as in --columns 'label={names[0]}'."
                )
            return text_columns[0]
        return None if role == "time" and self.is_mostly(best.index, DATE_PATTERN.match) else best

    def _resolve_video_column(self) -> None:
        """Use any column of file names if the video column is absent or numeric."""
        video = self.columns.get("video")
        if "video" not in self.column_mapping and (video is None or self.is_numeric(video.index)):
            for index in self.unused_indices:
                if self.is_mostly(index, lambda cell: cell.lower().endswith(_VIDEO_SUFFIXES)):
                    self.columns["video"] = Column(index)
                    return

    def _resolve_identity_columns(self) -> None:
        """Add the subject and observation roles, which may share the group and video columns."""
        roles = find_observation_columns(self._names)
        if "observation" in roles:
            self.columns["observation"] = Column(roles["observation"])
        if "subject" in roles and self.column_mapping.get("group") != "":
            used_indices = (
                column.index for role, column in self.columns.items() if role != "group"
            )
            if roles["subject"] not in used_indices:
                self.columns["subject"] = Column(roles["subject"])
        # fgar writes the group in a column of its own, and only if there is one.
        if self.is_self_contained and "group" not in self._names:
            self.columns.pop("group", None)

    def _find_video(self, row: Row) -> Path:
        if "video" not in self.columns:
            return self._default_video
        name, text = self.get_cell(row, "observation"), self.get_cell(row, "video")
        video = self._context.finder.find_video(
            self.table.path, require_non_empty(text or name, "video")
        )
        if (
            name
            and text in ("", name)
            and is_absent(video)
            and (valid_names := self._observation_names)
        ):
            raise RowError(
                f"there is no observation '{name}', but {format_list(valid_names, 5)}. Correct "
                "the name, or add it to the table of observations."
            )
        return video

    @cached_property
    def _raters(self) -> dict[SourceLocation, str]:
        """The rater of each row. A name that occurs once per video is filled forward."""
        if set(self.get_values("rater")) <= {_DEFAULT_EVENT_LOG}:
            return {}
        index, rows = self.columns["rater"].index, self.table.rows
        # In fgar's own tables, a column that is constant within each observation is metadata.
        if any(
            self.table.header[index] in observation.facts for observation in self.described.values()
        ):
            return {}
        raters = [
            "" if row.get_raw_cell(index) in MISSING_VALUES else row.get_raw_cell(index)
            for row in rows
        ]
        video = self.columns.get("video")
        entered = [
            (rater, video and row.get_raw_cell(video.index))
            for rater, row in zip(raters, rows, strict=True)
            if rater
        ]
        if raters[0] and len(set(entered)) == len(entered):
            for row_index in range(1, len(raters)):
                raters[row_index] = raters[row_index] or raters[row_index - 1]
        return {row.location: rater for row, rater in zip(rows, raters, strict=True)}

    @cached_property
    def _observation_names(self) -> list[str]:
        names = (observation.name for observation in self._context.table.observations)
        return [*self.described, *filter(None, names)]

    @cached_property
    def described(self) -> dict[str, Observation]:
        """The observations that the rows describe in full, by name."""
        if not self.is_self_contained:
            return {}
        path, finder = self.table.path, self._context.finder
        return parse_described_observations(
            self.table, lambda name: normalise_path(finder.find_video(path, name))
        )

    def _resolve_time_columns(self) -> None:
        columns, roles = self.columns, self.columns.keys()
        if not roles & set(TIME_ROLES):
            columns.pop("event", None)
        # In a table with ends, "length" is the length of the video.
        if roles >= {"end", "duration"} and "length" in self._get_column_name("duration"):
            del columns["duration"]
        if "start" not in roles and "time" in roles and roles & {"end", "duration"}:
            columns["start"] = columns.pop("time")
        # Beside a start in frames, a plain "duration" is in frames too.
        for role in roles & {"end", "duration"} if "start" in roles else ():
            if self.table.header[columns[role].index].isalpha() and columns[role].unit == "s":
                columns[role] = replace(columns[role], unit=columns["start"].unit)

    def _has_milliseconds(self, video: Observation | Path) -> bool:
        """Return whether 00:00:12:020 ends in milliseconds, and not in a fast camera's frames."""
        if self._max_milliseconds is None:
            return False
        rate = self._context.clocks.get_frame_times(video).rate
        return round(rate) <= max(100, self._max_milliseconds)

    @cached_property
    def _max_milliseconds(self) -> int | None:
        cells = (cell for role in TIME_ROLES for cell in self.get_values(role))
        matches = filter(None, map(MILLISECONDS_PATTERN.fullmatch, cells))
        return max((int(match[2]) for match in matches), default=None)

    def _get_column_name(self, role: str) -> str:
        return self.table.columns[self.columns[role].index]

    @cached_property
    def _minute_columns(self) -> dict[str, int]:
        """The index of the minutes column, for each time that is split into minutes and seconds."""
        return {
            role: minutes.index
            for role, column in self.columns.items()
            for minutes in self._candidates.get(role, ())
            if (column.unit, minutes.unit) == ("s", "min")
            and all((number or 0) < 60 for number in self.parse_numbers(column.index))
            and all((number or 0) % 1 == 0 for number in self.parse_numbers(minutes.index))
        }

    @cached_property
    def _default_video(self) -> Path:
        """The video named after the worksheet, if there are several, or else after the file."""
        path, finder = self.table.path, self._context.finder
        with add_error_location(path):
            is_one_of_several = self.table.name.endswith(f"/{self.table.layout}")
            if is_one_of_several and not is_absent(
                video := finder.find_video(path, self.table.layout)
            ):
                return video
            return finder.find_by_label_file(path)

    @cached_property
    def _are_ends_included(self) -> bool:
        """Whether end frames are inclusive. False if most adjacent rows share a boundary frame."""
        if "start" not in self.columns:
            return True
        videos = [self.get_cell(row, "video") for row in self.table.rows]
        starts, ends = (
            set(zip(videos, self.parse_numbers(self.columns[role].index), strict=True))
            for role in ("start", "end")
        )
        following = {(video, end + 1) for video, end in ends if end is not None}
        return sum(bool(end) for _, end in starts & ends) <= len(starts & following)
