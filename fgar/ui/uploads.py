"""Display of uploaded files under their original names."""

from collections.abc import Iterable
from pathlib import Path

from fgar.core.naming import build_display_names, deduplicate_names
from fgar.core.observation import Observation
from fgar.jobs.uploads import get_original_path
from fgar.plots.tables import Row, replace_video
from fgar.ui.layout import get_workspace, strip_upload_directories


def restore_upload_path(video: Path) -> Path:
    return get_original_path(video, get_workspace())


def get_display_names(observations: Iterable[Observation]) -> dict[Observation, str]:
    """Return unique short names for `observations`, using the original names of uploaded files."""
    originals = {
        observation: observation.with_paths(restore_upload_path) for observation in observations
    }
    names = build_display_names(originals.values())
    return deduplicate_names(
        {observation: names[originals[observation]] for observation in originals}
    )


def restore_row_paths(row: Row) -> Row:
    """Return `row` with the original names of uploaded files in all its cells."""
    row = replace_video(row, str(restore_upload_path(Path(row["video"]))))
    return {
        name: strip_upload_directories(cell) if isinstance(cell, str) else cell
        for name, cell in row.items()
    }
