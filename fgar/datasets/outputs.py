"""Write result tables without overwriting labels, tables of observations or corrections."""

from collections.abc import Sequence
from pathlib import Path

from fgar.core.errors import DataError, FgarError
from fgar.core.timeline import Timeline
from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.export import encode_timeline_table, is_prediction_file
from fgar.datasets.observations import is_observation_table
from fgar.datasets.tables import WORKBOOK_SUFFIXES
from fgar.datasets.video_finder import normalise_path
from fgar.runtime.atomic import write_with_backup


def require_replaceable(path: Path) -> None:
    """Raise an `FgarError` if `path` is a table of observations, or a directory's own labels."""
    if is_observation_table(path):
        raise FgarError(f"{path} is a table of observations. Name another file.")
    if path.exists() and path.stem.lower() == "labels" and not is_prediction_file(path):
        raise FgarError(f"{path} holds the labels of its directory. Name another file.")


def write_timelines(timelines: Sequence[Timeline], path: str | Path) -> Path | None:
    """Write timelines as a CSV label table or, for one video, as an ELAN file.

    Args:
        timelines: The timelines, as `Recognizer.segment` returns them.
        path: The output file. The suffix `.eaf` selects ELAN.

    Returns:
        The backup `<name>.<n>.bak` of the file that was replaced, or None if there was none.

    Raises:
        FgarError: If `path` is a workbook, a table of observations or a manually labelled
            `labels.csv`, or if ELAN cannot represent the timelines.
    """
    path = normalise_path(Path(path))
    require_replaceable(path)
    return write_with_backup(path, encode_timelines(timelines, path))


def encode_timelines(timelines: Sequence[Timeline], path: Path) -> bytes:
    """Return the content of the file `path`, in the format that its suffix names."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise DataError(f"Label tables are written as CSV. Name it {path.with_suffix('.csv')}.")
    if path.suffix.lower() != ".eaf":
        return encode_timeline_table(timelines, path.parent)
    if not (segments := [segment for timeline in timelines for segment in timeline.segments]):
        reasons = filter(None, (timeline.reason or timeline.warning_text for timeline in timelines))
        raise DataError(" ".join([f"No interval has a label to write to {path}.", *reasons]))
    labelled = next(timeline for timeline in timelines if timeline.segments)
    return format_elan_document(segments, path.parent, timeline=labelled).encode()
