"""Read one directory per class, optionally inside train/ and test/."""

from pathlib import Path

from fgar.core.segment import Segment, Split
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.errors import NoLabelsError
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.splits import SPLIT_BY_NAME, SplitParser, is_split
from fgar.video.diagnostics import report_skipped_files
from fgar.video.files import find_videos


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    (directory,) = paths
    videos = {video: video.relative_to(directory).parts for video in find_videos(directory)}
    if all(len(parts) < 2 for parts in videos.values()):
        raise NoLabelsError(
            f"The videos in {directory} have no labels. Put them in a directory per class, add "
            "a labels.csv, or say where their names hold the label, such as "
            f"--pattern '{{group}}_{{label}}_{{n}}'. The first is named {next(iter(videos)).name}.",
            "pattern",
        )
    context.diagnostics.items += report_skipped_files(directory)
    splits = find_split_directories(directory, list(videos), context.diagnostics)
    for video, parts in videos.items():
        location = context.get_location(video)
        split = splits.get(parts[0])
        class_parts = parts[1:-1] if split else parts[:-1]
        if class_parts and (split or not splits):
            parsed.add_label(location, Segment(video, class_parts[0], split=split))
        else:
            suffix = " under train or test" if splits else ""
            context.diagnostics.reject_row(
                location, f"the video has no label. Move it into a class directory{suffix}."
            )
    parsed.drop_one_sided_split()


def find_split_directories(
    directory: Path, videos: list[Path], diagnostics: DiagnosticCollector
) -> dict[str, Split | None]:
    """Return the split of each subdirectory, or {} if the subdirectories are classes."""
    paths = [video.relative_to(directory).parts for video in videos]
    subdirectories = {parts[0] for parts in paths if len(parts) > 1}
    split_names = {name for name in subdirectories if name.casefold() in SPLIT_BY_NAME}
    # Next to walk/ and run/, a directory of clips named train/ is a class.
    is_nested = any(len(parts) > 2 and parts[0] in split_names for parts in paths)
    if not split_names or not (is_nested or all(map(is_split, subdirectories))):
        return {}
    splits = SplitParser(subdirectories, diagnostics)
    return {name: splits.parse_split(name) for name in filter(is_split, subdirectories)}


FORMAT = LabelFormat("class folders", read)
