"""Read MPII Cooking 2: a MATLAB 7.3 file of frame ranges, and lists of train and test videos."""

from pathlib import Path
from typing import Any

from fgar.core.errors import DataError
from fgar.core.segment import Segment, Split
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.formats.cooking1 import FRAME_RATE
from fgar.datasets.label_format import LabelFormat, match_suffix
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.tables import MAX_ROWS
from fgar.datasets.text import read_fields
from fgar.datasets.video_finder import MAX_NEARBY_DEPTH
from fgar.video.files import list_contents

SPLIT_BY_LIST_NAME: dict[str, Split] = {
    "sequencesTrainAttr.txt": "train",
    "sequencesTest.txt": "test",
}


def is_annotations(path: Path) -> bool:
    return path.suffix == ".mat" and path.name.startswith("attributesAnnotations")


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    (path,) = paths
    rows, classes = _read_annotations(path)
    splits = _read_split_lists(path, context.diagnostics)
    for row_number, (name, activity, first_frame, last_frame) in enumerate(rows, 1):
        location = context.get_location(path, row_number)
        split = splits.get(_get_sequence_name(name))
        if activity not in classes:
            context.diagnostics.count_item(
                "unknown_classes",
                path.name,
                "segment",
                "left out {} of verbs that are not classes.",
            )
        elif splits and split is None:
            context.diagnostics.count_item(
                "videos_outside_split",
                path.name,
                "segment",
                "left out {} of videos in neither list.",
            )
        else:
            with context.diagnostics.catch_row_error(location):
                video = context.finder.find_video(path, f"videos/{name}.avi", name)
                span = context.clocks.get_frame_times(video, FRAME_RATE).get_span(
                    first_frame, last_frame
                )
                parsed.add_label(
                    location, Segment(video, activity, name.partition("-")[0], *span, split)
                )


def _read_annotations(path: Path) -> tuple[list[tuple[str, str, int, int]], set[str]]:
    """Return a (video, verb, first frame, last frame) per segment, and the class names."""
    import h5py  # Slow to import, and needed by this format alone.

    try:
        with h5py.File(path, "r") as file:
            table = file["annos"]
            names, verbs = (_read_strings(table[key]) for key in ("fileName", "activity"))
            first_frames, last_frames = (
                map(int, _read_array(table[key])) for key in ("startFrame", "endFrame")
            )
            rows = list(zip(names, verbs, first_frames, last_frames, strict=True))
            return rows, set(_read_strings(table["attributeMap"]))
    except (OSError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"{path} is not MPII Cooking 2's annotations ({error}). "
            "Use attributesAnnotations_MPII-Cooking-2.mat as it was downloaded."
        ) from error


def _read_array(array: Any) -> Any:
    if array.size > MAX_ROWS:
        raise ValueError(f"{array.name} has more than {MAX_ROWS:,} rows, which is the limit")
    return array[()].ravel()


def _read_strings(references: Any) -> list[str]:
    file = references.file
    code_arrays = (_read_array(file[reference]) for reference in _read_array(references))
    return [codes.astype("<u2").tobytes().decode("utf-16-le") for codes in code_arrays]


def _read_split_lists(path: Path, diagnostics: DiagnosticCollector) -> dict[str, Split]:
    nearby_paths = list_contents(path.parent, MAX_NEARBY_DEPTH)
    list_paths = {
        list_path.name: list_path
        for list_path in nearby_paths
        if list_path.name in SPLIT_BY_LIST_NAME
    }
    if len(list_paths) < len(SPLIT_BY_LIST_NAME):
        expected_names = " and ".join(f"experimentalSetup/{name}" for name in SPLIT_BY_LIST_NAME)
        diagnostics.warn(
            "missing_split_lists",
            path.name,
            f"the folds are grouped by subject. The official split needs {expected_names}.",
        )
        return {}
    return {
        _get_sequence_name(fields[0]): SPLIT_BY_LIST_NAME[name]
        for name, list_path in list_paths.items()
        for _, fields in read_fields(list_path)
    }


def _get_sequence_name(name: str) -> str:
    return name.partition("-cam")[0]


FORMAT = LabelFormat("MPII Cooking 2", read, ("videos",), match_suffix(".mat"))
