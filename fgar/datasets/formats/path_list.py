"""Read headerless lines of a path and a label, as in UCF101 and MMAction2."""

import re
from itertools import dropwhile, filterfalse
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.segment import Segment, Split
from fgar.datasets.columns import infer_column_role
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels, rename_values
from fgar.datasets.splits import SplitParser, find_split_name
from fgar.datasets.tables import has_header, read_table
from fgar.datasets.text import read_lines, read_prefix
from fgar.video.files import VIDEO_SUFFIXES, list_contents

_SEPARATOR = r"""["\s,;|]+"""
_VIDEO_REGEX = rf"[^,;|\t]+?(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))})"
_LINE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf'"?(?P<video>{_VIDEO_REGEX})(?:{_SEPARATOR}(?P<label>\d+|[^\d\s,;|"][^,;|\t"]*|\d+[^\d\s,;|".:]+))?[",;\s]*',
        # A directory of frames, optionally followed by the frame count.
        rf'"?(?P<video>[^\s,;|"]*[/\\][^\s,;|"]+){_SEPARATOR}(?:\d+{_SEPARATOR})?(?P<label>\d+)[",;\s]*',
    )
]
_LEADING_VIDEO_PATTERN = re.compile(rf'"?(?=\S+\.\w+{_SEPARATOR}\d){_VIDEO_REGEX}', re.IGNORECASE)
# HMDB51 has one list per class, in which the numbers denote the split.
_HMDB_LIST_PATTERN = re.compile(r"(.+)_test_split\d")
_HMDB_SPLITS: dict[str, Split] = {"1": "train", "2": "test"}
_CLASS_COLUMN_PATTERN = re.compile(r"(class|label|action|category)(e?s| ?name)?|name")
_CLASS_TABLE_PATTERN = re.compile(
    r"class|label.?(map|name|ind|id)|mapping|categor|^(labels|actions)$", re.I
)


def is_supported(path: Path, _options: ReadOptions) -> bool:
    lines = [line.strip() for line in read_prefix(path).splitlines() if line.strip(" \t,;")][:50]
    matches = [match for match in map(_match_line, lines) if match]
    first_index = next((index for index, line in enumerate(lines) if _match_line(line)), 0)
    if first_index and _is_header(lines[first_index - 1]):
        return False
    # In UCF101's test lists, the directory name is the only label.
    has_labels = any(
        match["label"] or ("/" in match["video"] and find_split_name(path)) for match in matches
    )
    return has_labels and 2 * len(matches) > len(lines) - first_index


def is_class_table(path: Path) -> bool:
    has_matching_name = path.suffix.lower() in (".txt", ".csv") and _CLASS_TABLE_PATTERN.search(
        path.stem
    )
    return bool(has_matching_name) and not re.search(
        _VIDEO_REGEX + r"\b", read_prefix(path)[:2000], re.I
    )


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    splits = SplitParser(map(find_split_name, paths) if len(paths) > 1 else (), context.diagnostics)
    for path in paths:
        lines = [(line_number, line, _match_line(line)) for line_number, line in read_lines(path)]
        lines = list(
            dropwhile(lambda item: not (item[2] or _LEADING_VIDEO_PATTERN.match(item[1])), lines)
        )
        class_names = _read_class_names(
            path, {match["label"] for *_, match in lines if match and match["label"]}
        )
        hmdb_match = _HMDB_LIST_PATTERN.fullmatch(path.stem)
        for line_number, line, match in lines:
            with context.diagnostics.catch_row_error(
                location := context.get_location(path, line_number)
            ):
                if match is None:
                    raise RowError(f"'{line}' should be a video's path and one label. Correct it.")
                label = hmdb_match[1] if hmdb_match else _resolve_label(match, class_names)
                split = (
                    _HMDB_SPLITS.get(match["label"])
                    if hmdb_match
                    else splits.parse_split(find_split_name(path))
                )
                if split or not hmdb_match:
                    video = context.finder.find_video(path, match["video"])
                    parsed.add_label(location, Segment(video, label, split=split))
    if not _find_class_tables(paths[0]):
        _rename_ids_to_directories(parsed)
    parsed.drop_one_sided_split()
    pairs = _collect_label_directory_pairs(parsed)
    if len(paths) > 1 and len(pairs) == 1 == len(set(*pairs)):
        raise DataError(f"{paths[0]} lists videos without labels. Put one after each path.")


def _resolve_label(match: re.Match[str], class_names: dict[int, str]) -> str:
    label = (match["label"] or Path(match["video"]).parent.name).strip()
    if not label or (class_names and label.isdecimal() and int(label) not in class_names):
        raise RowError(f"'{match[0]}' has no label that the table of classes knows.")
    return class_names[int(label)] if class_names and label.isdecimal() else label


def _match_line(line: str) -> re.Match[str] | None:
    return next(
        filter(None, (pattern.fullmatch(line) for pattern in _LINE_PATTERNS if len(line) < 5000)),
        None,
    )


def _is_header(line: str) -> bool:
    cells = list(filter(None, re.split(_SEPARATOR, line.casefold())))
    roles = [infer_column_role(cell)[0] for cell in cells]
    is_delimited = re.search(r"[,;|\t]\s*\S", line)
    return bool(is_delimited or roles[0] if len(cells) == 2 else is_delimited and "video" in roles)


def _find_class_tables(path: Path) -> list[Path]:
    return [
        file for file in list_contents(path.parent, 0) if file.is_file() and is_class_table(file)
    ]


def _read_class_names(path: Path, labels: set[str]) -> dict[int, str]:
    """Return class names by id, from lines of an id and a name in either order, or of names."""
    class_ids = {int(label) for label in labels if label.isdecimal()}
    if not class_ids or not (tables := _find_class_tables(path)):
        return {}
    if len(tables) > 1:
        raise DataError(
            f"{path} has several tables of classes beside it: {format_list(tables)}. Keep one."
        )
    lines = _read_class_lines(tables[0])
    for pattern in (
        rf"(?P<n>\d+){_SEPARATOR}(?P<name>.+)",
        rf"(?P<name>.+?){_SEPARATOR}(?P<n>\d+)",
    ):
        pairs = [pair for line in lines if (pair := re.fullmatch(pattern, line))]
        if pairs and len(pairs) >= len(lines) - 1:
            return {int(pair["n"]): pair["name"] for pair in pairs}
    return dict(enumerate(lines, int(max(class_ids) == len(lines) and 0 not in class_ids)))


def _read_class_lines(path: Path) -> list[str]:
    """Return the table's lines. If it has a header, keep each row's first number and first text."""
    if not has_header(path, _is_class_header):
        return [line.strip('",; ') for _, line in read_lines(path)]
    table = read_table(path, _is_class_header, path.name)
    count_columns = {
        i for i, name in enumerate(table.columns) if re.search("count|total|clips", name)
    }
    rows = (
        [cell for i, cell in enumerate(row.cells) if cell and i not in count_columns]
        for row in table.rows
    )
    return [
        " ".join([*filter(str.isdecimal, row)][:1] + [*filterfalse(str.isdecimal, row)][:1])
        for row in rows
    ]


def _is_class_header(names: list[str]) -> bool:
    return not any(map(str.isdecimal, names)) and any(map(_CLASS_COLUMN_PATTERN.fullmatch, names))


def _rename_ids_to_directories(parsed: ParsedLabels) -> None:
    """If one list labels by class id and another by directory, use directory names for both."""
    directories = dict(pairs := _collect_label_directory_pairs(parsed))
    is_mixed = len(set(map(str.isdecimal, directories))) > 1
    if (
        is_mixed
        and len(directories) == len(pairs)
        and any(label == directory for label, directory in pairs)
    ):
        parsed.entries = rename_values(parsed.entries, "label", directories)


def _collect_label_directory_pairs(parsed: ParsedLabels) -> set[tuple[str, str]]:
    return {(segment.label, segment.video.parent.name) for segment in parsed.segments}


FORMAT = LabelFormat("list of paths", read, ("videos",), is_supported)
