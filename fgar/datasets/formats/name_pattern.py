"""Read labels from video file names, with a pattern such as `{group}_{label}_{n}.avi`."""

import re
from collections.abc import Iterable
from pathlib import Path

from fgar.core.formatting import format_count, format_list
from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.formats.class_directories import find_split_directories
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.splits import SplitParser
from fgar.video.diagnostics import report_skipped_files
from fgar.video.files import VIDEO_SUFFIXES, find_videos

MAX_FIELDS = 8
# Only the label is greedy, so that it may contain the separator.
_FIELD_PATTERNS = {"label": "[^/]+", "group": "[^/]+?", "split": "[^/]+?"}


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    (directory,) = paths
    pattern = (context.options.pattern or "").replace("\\", "/")
    expression = _compile_pattern(pattern)
    videos = find_videos(directory)
    directory_splits = find_split_directories(directory, videos, context.diagnostics)
    relative_paths = {video: video.relative_to(directory) for video in videos}
    matches = {
        video: expression.fullmatch(_get_matchable_name(video, name, pattern))
        for video, name in relative_paths.items()
    }
    fields_by_video = {video: match.groupdict() for video, match in matches.items() if match}
    unmatched = [
        relative_paths[video].as_posix() for video in videos if video not in fields_by_video
    ]
    splits = SplitParser(
        (fields.get("split", "") for fields in fields_by_video.values()), context.diagnostics
    )
    context.diagnostics.items += report_skipped_files(directory)
    for video, fields in fields_by_video.items():
        with context.diagnostics.catch_row_error(location := context.get_location(video)):
            split = splits.parse_split(fields.get("split", "")) or directory_splits.get(
                relative_paths[video].parts[0]
            )
            segment = Segment(video, fields["label"], fields.get("group"), split=split)
            parsed.add_label(location, segment)
    if len(unmatched) == len(videos):
        raise ChoiceNeededError(
            f"No video in {directory} fits --pattern '{pattern}'. They are "
            f"{format_list(unmatched, 3)}.",
            "pattern",
        )
    if unmatched:
        context.diagnostics.warn(
            "pattern_mismatch",
            directory.name,
            f"left out {format_count(len(unmatched), 'video')} that the pattern does not fit: "
            f"{format_list(unmatched, 5)}.",
        )
    parsed.drop_one_sided_split()


def parse_groups(videos: Iterable[Path], pattern: str) -> dict[Path, str]:
    """Return the `{group}` field of each video whose name matches `pattern`."""
    expression = _compile_pattern(pattern := pattern.replace("\\", "/"), "group")
    matches = {
        video: expression.fullmatch(_get_matchable_name(video, video, pattern)) for video in videos
    }
    return {video: match["group"] for video, match in matches.items() if match}


def _get_matchable_name(video: Path, name: Path, pattern: str) -> str:
    """Return as many trailing parts of `name` as `pattern` has, with the suffix if it has one."""
    has_suffix = Path(pattern).suffix.lower() in VIDEO_SUFFIXES
    name = name if has_suffix or video.is_dir() else name.with_suffix("")
    return "/".join(name.parts[-1 - pattern.count("/") :])


def _compile_pattern(pattern: str, required_field: str = "label") -> re.Pattern[str]:
    pieces = re.split(r"(\{\w*\}|\*+)", pattern)
    fields = [field.strip("{}").lower() for field in pieces[1::2]]
    if required_field not in fields or len(fields) > MAX_FIELDS:
        raise ChoiceNeededError(
            f"--pattern '{pattern}' needs a {{{required_field}}}, and at most {MAX_FIELDS} "
            "fields in all, as in '{group}_{label}_{n}.avi'.",
            "pattern",
        )
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [
        _build_field_regex(field, field in fields[:i]) for i, field in enumerate(fields)
    ]
    return re.compile("".join(pieces), re.IGNORECASE)


def _build_field_regex(field: str, is_repeat: bool) -> str:
    if field not in _FIELD_PATTERNS:
        return "[^/]*?" if "*" in field else "[^/]+?"
    return f"(?P={field})" if is_repeat else f"(?P<{field}>{_FIELD_PATTERNS[field]})"


FORMAT = LabelFormat("name pattern", read, ("pattern",))
