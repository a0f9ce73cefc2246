"""Discover where a directory keeps its labels: in files, or in its subdirectories' names."""

import re
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.datasets.context import ParseContext
from fgar.datasets.detection import UNSUPPORTED_FORMATS, detect_format
from fgar.datasets.errors import ChoiceNeededError, NoLabelsError
from fgar.datasets.export import is_prediction_file
from fgar.datasets.formats import (
    class_directories,
    cooking2,
    frame_table,
    jigsaws,
    kscgr,
    label_table,
    name_pattern,
    path_list,
)
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.observations import find_observation_table
from fgar.datasets.splits import find_split_name
from fgar.datasets.tables import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, read_first_rows
from fgar.datasets.text import read_prefix
from fgar.datasets.video_finder import VideoIndex, has_generic_name, mask_digits
from fgar.video.files import is_video, list_contents

USE_DIRECTORY_NAMES = "folders"
"""The value of `use` that takes the classes from the subdirectories' names."""
LABEL_SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".json", ".eaf", ".boris", ".gz", *UNSUPPORTED_FORMATS)
_LABEL_NAME_PATTERN = re.compile(
    r"label|annot|ground.?truth|(?<![a-z])event|ethogram|behavio|scoring|segments"
)
_DOCUMENTATION_NAME_PATTERN = re.compile(
    r"readme|licen[cs]e|changelog|notice|synthetic", re.IGNORECASE
)
_SIMBA_LABELS = "targets_inserted"

LabelSource = tuple[LabelFormat, list[Path]]


def discover_labels(directory: Path, context: ParseContext) -> LabelSource:
    """Return the label format of `directory`, and the paths to pass to its reader."""
    options = context.options
    # Neither the table of observations nor its files of timestamps and tracks are labels.
    excluded = {
        path for row in context.table.observations for path in (*row.timestamps, row.tracks)
    }
    excluded |= {find_observation_table(directory, options.columns), options.observations}
    if options.pattern is None and not options.use:
        files = [path for path in list_contents(directory, 0) if path not in excluded]
        if source := _find_default_table(files, context):
            return source
    contents = [path for path in list_contents(directory) if path not in excluded]
    videos = list(filter(is_video, contents))
    if options.pattern is not None and videos:
        return name_pattern.FORMAT, [directory]
    if options.use == (USE_DIRECTORY_NAMES,) and videos:
        return class_directories.FORMAT, [directory]
    if options.use:
        return _select_requested_files(contents, context)
    for label_format, is_present in (
        (jigsaws.FORMAT, jigsaws.contains_dataset),
        (kscgr.FORMAT, kscgr.contains_dataset),
    ):
        if is_present(contents):
            return label_format, [directory]
    if annotations := next(filter(cooking2.is_annotations, contents), None):
        return cooking2.FORMAT, [annotations]
    return _LabelFileScanner(context, videos).select_source(contents)


def create_choice_error(
    paths: list[Path], context: ParseContext, description: str
) -> ChoiceNeededError:
    names = [context.get_relative_name(path) for path in paths]
    return ChoiceNeededError(
        f"{context.directory} holds {description}: {format_list(names, 8)}. Choose with --use, "
        "which takes wildcards, or take the classes from the directory names with --use "
        f"{USE_DIRECTORY_NAMES}.",
        "use",
        [*names, USE_DIRECTORY_NAMES],
    )


def _find_default_table(contents: list[Path], context: ParseContext) -> LabelSource | None:
    """Return labels.csv if it exists. Raise if another file is named like a version of it."""
    files = [path for path in contents if path.suffix.lower() in LABEL_SUFFIXES]
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    named = [path for path in tables if path.stem.lower() == "labels"]
    if not named or is_prediction_file(named[0]):
        return None
    scanner = _LabelFileScanner(context, None)
    scanner.scan_files([path for path in files if path not in named])
    versions = (path for path in scanner.formats if "label" in path.stem.lower())
    if len(alternatives := named + list(filterfalse(path_list.is_class_table, versions))) > 1:
        raise create_choice_error(alternatives, context, "several label files")
    if scanner.formats:
        unused_names = format_list(map(context.get_relative_name, scanner.formats), 5)
        context.diagnostics.warn(
            "unused_label_files",
            named[0].name,
            f"this is used, and not {unused_names}. To use another file, give its path.",
        )
    return detect_format(named[0], context.options), named


def _select_requested_files(contents: list[Path], context: ParseContext) -> LabelSource:
    paths = []
    files = {
        context.get_relative_name(path): path
        for path in contents
        if path.suffix.lower() in LABEL_SUFFIXES
    }
    for pattern in context.options.use:
        matches = [
            path
            for name, path in files.items()
            if name == pattern or any(fnmatchcase(text, pattern) for text in (name, path.name))
        ]
        if not matches:
            raise create_choice_error(list(files.values()), context, f"no '{pattern}', but")
        paths += matches
    formats = {path: detect_format(path, context.options) for path in paths}
    if len(set(formats.values())) > 1:
        raise create_choice_error(list(formats), context, "label files of different formats")
    return formats[paths[0]], list(formats)


@dataclass
class _LabelFileScanner:
    """Classify a directory's files as labels, predictions or unrecognised label files."""

    context: ParseContext
    videos: list[Path] | None
    formats: dict[Path, LabelFormat] = field(default_factory=dict)
    predictions: list[Path] = field(default_factory=list)
    unrecognised: dict[Path, DataError] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._index = VideoIndex(self.videos or ())
        paths = (video.relative_to(self.context.directory).parts for video in self.videos or ())
        self._subdirectories = {parts[0] for parts in paths if len(parts) > 1}
        # Numbered subdirectories, such as Subject 1 and Subject 2, are unlikely to be classes.
        name_patterns = set(map(mask_digits, self._subdirectories))
        self._are_numbered = len(name_patterns) == 1 < len(self._subdirectories)

    def scan_files(self, paths: list[Path]) -> None:
        for path in paths:
            try:
                if is_prediction_file(path):
                    self.predictions.append(path)
                elif self._is_label_file(
                    path, label_format := detect_format(path, self.context.options)
                ):
                    self.formats[path] = label_format
            except DataError as error:
                if self._can_contain_labels(path):
                    self.unrecognised[path] = error

    def select_source(self, contents: list[Path]) -> LabelSource:
        context, directory = self.context, self.context.directory
        runs = {path.parent for path in contents if path.name == "results.fgar"}
        files = [
            path
            for path in contents
            if path.suffix.lower() in LABEL_SUFFIXES
            and path.parent not in runs
            and not _DOCUMENTATION_NAME_PATTERN.match(path.name)
        ]
        self.scan_files([path for path in files if path.parent.name == _SIMBA_LABELS] or files)
        has_others = bool(self.formats or self.unrecognised) or len(self._subdirectories) > 1
        # Users correct these files in place, and then load the directory.
        corrected = [
            path for path in self.predictions if path.stem == "labels" or path.suffix == ".eaf"
        ]
        if has_others and any(
            path.parent == directory and has_generic_name(path) for path in corrected
        ):
            raise create_choice_error(
                [*corrected, *self.formats], context, "fgar's predictions as labels"
            )
        if corrected and not has_others:
            self.formats = {path: detect_format(path, context.options) for path in corrected}
            context.diagnostics.warn(
                "predictions_as_labels",
                context.get_relative_name(corrected[0]),
                "fgar predicted these labels. Check that you have corrected them.",
            )
        if self.formats:
            may_be_classes = len(self._subdirectories) > 1 and not self._are_numbered
            if may_be_classes and all(map(self._is_possibly_metadata, self.formats)):
                raise create_choice_error(
                    list(self.formats), context, "class directories, or perhaps labels in"
                )
            return self._combine_files()
        if self.unrecognised:
            raise self._create_unrecognised_error()
        if not self.videos and (table := find_observation_table(directory)):
            raise NoLabelsError(
                f"{directory} holds a table of observations, but no labels.", "columns", table=table
            )
        if not self.videos:
            raise DataError(f"{directory} holds no videos and no label file. Check the path.")
        return class_directories.FORMAT, [directory]

    def _combine_files(self) -> LabelSource:
        paths, (label_format, *others) = list(self.formats), set(self.formats.values())
        if others or not (label_format.is_per_observation or self._are_complementary(paths)):
            raise create_choice_error(paths, self.context, "several label files")
        for path, error in self.unrecognised.items():
            self.context.diagnostics.warn(
                "unrecognised_label_file",
                self.context.get_relative_name(path),
                f"not used as labels. {error}",
            )
        return label_format, paths

    def _are_complementary(self, paths: list[Path]) -> bool:
        """Return whether each file is for a different video, directory or side of a split."""
        keys = [
            (path.parent, path.stem if self._is_named_after_video(path) else find_split_name(path))
            for path in paths
        ]
        file_counts = Counter(directory for directory, _ in keys)
        return len(set(keys)) == len(keys) and all(
            part or file_counts[directory] == 1 for directory, part in keys
        )

    def _create_unrecognised_error(self) -> DataError:
        (path, error), *others = self.unrecognised.items()
        message = str(error)
        if others:
            names = [self.context.get_relative_name(other) for other, _ in others]
            message += f" The same applies to {format_list(names, 3)}."
        message += f" If the classes are the directory names, add --use {USE_DIRECTORY_NAMES}."
        if isinstance(error, ChoiceNeededError):
            return ChoiceNeededError(message, error.option, error.choices, path)
        return ChoiceNeededError(message, "use", [USE_DIRECTORY_NAMES])

    def _is_label_file(self, path: Path, label_format: LabelFormat) -> bool:
        """Require further evidence for a file that may be a measurement log, which also parses."""
        is_plain = label_format is label_table.FORMAT and not self.context.options.columns
        may_be_log = label_format is frame_table.FORMAT or (
            is_plain and label_table.can_be_log(path)
        )
        return not may_be_log or self._can_contain_labels(path)

    def _is_possibly_metadata(self, path: Path) -> bool:
        """Return whether `path` may be notes, frame counts or a sensor log, which all parse."""
        label_format, name = self.formats[path], self.context.get_relative_name(path).lower()
        has_label_name = (
            _LABEL_NAME_PATTERN.search(name) or find_split_name(path) or _SIMBA_LABELS in name
        )
        if has_label_name or self.context.options.columns:
            return False
        is_permissive = label_format in (path_list.FORMAT, frame_table.FORMAT)
        return is_permissive or (
            label_format is label_table.FORMAT and not label_table.has_explicit_label_column(path)
        )

    def _is_named_after_video(self, path: Path) -> bool:
        return bool(self._index.find_by_label_file(path)) or path.with_suffix("").is_dir()

    def _can_contain_labels(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        if path_list.is_class_table(path):
            lines = map(str.strip, read_prefix(path).splitlines())
            if not has_generic_name(path) or self._subdirectories == set(filter(None, lines)):
                return False
        # Cameras write XML beside each video.
        if suffix == ".xml":
            return bool(_LABEL_NAME_PATTERN.search(read_prefix(path)[:2000].lower()))
        if self._are_numbered and suffix in TABLE_SUFFIXES:
            return True
        if _LABEL_NAME_PATTERN.search(
            self.context.get_relative_name(path).lower()
        ) or self._is_named_after_video(path):
            return True
        if suffix in UNSUPPORTED_FORMATS and suffix != ".jsonl":
            return suffix != ".numbers"
        try:
            text = str(read_first_rows(path)) if suffix in WORKBOOK_SUFFIXES else read_prefix(path)
        except DataError:
            return False
        words = set(re.split(r"""[\n\r\t,;|"'/\\]+""", text[:20_000]))
        names = (Path(word.strip()) for word in words if re.search(r"[^\W\d]", word))
        return any(
            self._index.find_matches(name)
            for name in names
            if name.suffix or suffix in TABLE_SUFFIXES
        )
