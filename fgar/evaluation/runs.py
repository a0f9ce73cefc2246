"""A run on disk: an evaluation's results, each fold's model, and the final model."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from fgar.core.dataframes import DataFrame
from fgar.core.errors import FgarError
from fgar.core.versions import get_library_versions
from fgar.datasets.dataset import Dataset
from fgar.datasets.export import encode_csv, write_table
from fgar.datasets.options import ReadOptions
from fgar.datasets.titles import get_title
from fgar.encoding.clips import Clip, FailedClip, select_usable
from fgar.evaluation.exploration import Exploration
from fgar.evaluation.results import Results
from fgar.evaluation.summary import build_summary
from fgar.models.method import MODEL_FILE, Method
from fgar.models.model import Model
from fgar.runtime.atomic import write_atomically
from fgar.runtime.names import create_timestamped_name, get_timestamp
from fgar.storage import upgrades
from fgar.storage.container import FileFormat
from fgar.storage.workspace import Workspace

if TYPE_CHECKING:
    import plotly.graph_objects

type Figure = plotly.graph_objects.Figure

RESULTS_FILE: FileFormat[Results] = FileFormat("run", Results, upgrades.RESULTS)
EXPLORATION_FILE: FileFormat[Exploration] = FileFormat(
    "run's exploration", Exploration, upgrades.EXPLORATION
)


@dataclass(frozen=True)
class Run:
    """A saved evaluation, as `evaluate` and `score` return. Each part is loaded on first use.

    Attributes:
        folder: The run's directory, in the workspace's `runs`.
    """

    folder: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", Path(self.folder).absolute())

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def results(self) -> Results:
        """The run's setup, predictions and metrics."""
        results = RESULTS_FILE.load(self.folder / "results.fgar", self._workspace)
        with suppress(OSError, ValueError):
            summary = json.loads((self.folder / "summary.json").read_bytes())
            return replace(results, reported=results.reported | summary)
        return results

    @cached_property
    def exploration(self) -> Exploration:
        """The t-SNE layout of the clips, and the exemplars of each attribute."""
        if not (path := self.folder / "exploration.fgar").exists():
            Model.require_attribute_model(self.model)
            raise FgarError(
                "This run has no map of its clips, because none of its clips has motion."
            )
        return EXPLORATION_FILE.load(path)

    @cached_property
    def model(self) -> Method:
        """The model that was scored, or else the final model, trained on all clips."""
        return MODEL_FILE.load(self.model_path())

    @property
    def has_folds(self) -> bool:
        """Whether the run has a model for each fold. False for a run of `score`."""
        return (self.folder / "folds").is_dir()

    def model_path(self, fold: int | None = None) -> Path:
        """Return the path of a model file.

        Args:
            fold: A zero-based fold index, or None for the final model. A run of `score` has only
                the scored model, whose path is returned for every fold.
        """
        if fold is None or not self.has_folds:
            return self.folder / "model.fgar"
        return self.folder / f"folds/{fold + 1}.fgar"

    def to_frame(self) -> DataFrame:
        """Return a DataFrame with a row for each test clip: its segment and its prediction."""
        return self.results.to_frame()

    def figures(self) -> dict[str, Figure]:
        """Return the app's Plotly figures by name.

        The names are `confusion`, `classes`, `groups` and `confidence`; `attribute-space` if the
        run has an exploration; and `timelines`, `counts` and `durations` if it has timelines.
        """
        # `fgar.plots` imports this module, so it is resolved by name.
        return dict(resolve_name("fgar.plots.catalogue:build_run_figures")(self))

    def summary(self) -> dict[str, Any]:
        """Return the metrics and tables that `fgar evaluate --json` prints."""
        return build_summary(self.results) | {"run": str(self.folder)}

    def save_model(self, model: Method, clips: Sequence[Clip | FailedClip]) -> None:
        """Save the final model, and its exploration of `clips` if any of them has motion."""
        MODEL_FILE.save(model, self.model_path())
        if isinstance(model, Model) and not all(clip.is_still for clip in select_usable(clips)):
            exploration = Exploration.from_features(model.features, clips)
            EXPLORATION_FILE.save(exploration, self.folder / "exploration.fgar")

    def save_results(self, dataset: Dataset, final_directory: Path, **result_fields: Any) -> None:
        """Save the results, and write `summary.json` and `predictions.csv` for other programs.

        `final_directory` is the run's path after the atomic rename. `result_fields` are the fields
        of `Results` that do not derive from `dataset`.
        """
        source, read_options = dataset.source, dataset.options
        if not dataset.is_reloadable:  # The app must be able to read the labels again.
            write_table(dataset.segments, self.folder / "labels.csv", dataset.scored.to_markers())
            source = final_directory / "labels.csv"
            read_options = ReadOptions(
                group_by="video" if read_options.group_by == "video" else None,
                trust_predictions=read_options.trust_predictions,
            )
        results = Results(
            title=get_title(dataset),
            created=get_timestamp(),
            source=source,
            read_flags=read_options.to_arguments(),
            versions=get_library_versions(),
            **result_fields,
        )
        RESULTS_FILE.save(results, self.folder / "results.fgar", self._workspace)
        setup = {"settings": asdict(results.settings), "versions": results.versions}
        (self.folder / "summary.json").write_text(
            json.dumps(build_summary(results) | setup, indent=1)
        )
        (self.folder / "predictions.csv").write_bytes(encode_csv(results.per_clip()))

    @property
    def _workspace(self) -> Path:
        return self.folder.parent.parent


@contextmanager
def create_run(dataset: Dataset, workspace: Workspace) -> Iterator[tuple[Run, Path]]:
    """Yield a run in a temporary directory, and the path to which it is renamed on success."""
    directory = workspace.runs / create_timestamped_name(get_title(dataset))
    with write_atomically(directory) as temporary_directory:
        yield Run(temporary_directory), directory
