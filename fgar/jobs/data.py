"""Job specifications that create, check or export data, without training."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import fgar
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import FgarError, VideoError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.datasets.options import ReadOptions
from fgar.jobs.options import (
    CommonOptions,
    ComputeOptions,
    DataArgument,
    ExtractionOptions,
    VideoArguments,
    create_output_option,
)
from fgar.jobs.spec import JobReport, JobSpec, ReportPart, ReportTable
from fgar.runtime.progress import ProgressCallback, Stage

if TYPE_CHECKING:
    from fgar.evaluation.overview import DatasetOverview

MAX_LISTED_OBSERVATIONS = 30


@dataclass(frozen=True, kw_only=True)
class DemoSpec(JobSpec):
    """Render a small synthetic data set."""

    directory: Annotated[Path, Argument(metavar="DIR", description="A new or empty directory.")]

    def run(self, common_options: CommonOptions, progress: ProgressCallback) -> JobReport:
        fgar.render_demo(self.directory, common_options.jobs, progress)
        message = f"Wrote the synthetic demo to {self.directory}. Pass it to `fgar evaluate`."
        return JobReport({"data": self.directory.absolute()}, [message])


@dataclass(frozen=True, kw_only=True)
class InspectSpec(JobSpec):
    """List the labels, observations and input errors, without extracting features."""

    data: DataArgument
    read_options: ReadOptions = field(default_factory=ReadOptions)

    def run(self, common_options: CommonOptions, progress: ProgressCallback) -> JobReport:
        from fgar.datasets.checks import find_video_errors
        from fgar.datasets.errors import NoLabelsError
        from fgar.datasets.observations import find_observation_table, read_observations
        from fgar.evaluation.overview import DatasetOverview

        data, read_options, diagnostics = self.data, self.read_options, list[Diagnostic]()
        table = read_options.observations or find_observation_table(
            data if data.is_dir() else data.parent, read_options.columns
        )
        try:
            overview = DatasetOverview(fgar.load_dataset(data, **asdict(read_options)))
        except NoLabelsError as error:
            if (table := error.table or table) is None:
                raise
            observations = unchecked_observations = read_observations(
                table, diagnostics, read_options.videos
            )
            value: dict[str, Any] = {"format": "observations", "segments": []}
            headline = f"{table}: {format_count(len(observations), 'observation')}, and no labels."
            parts = [headline, *_list_observations(observations)]
        else:
            observations, diagnostics = overview.dataset.observations, list(overview.diagnostics)
            # `load_dataset` validates only the observations that have labels.
            checked_names = {str(segment.observation) for segment in overview.dataset.segments}
            table_observations = (
                read_observations(table, videos=read_options.videos) if table else []
            )
            unchecked_observations = [
                observation
                for observation in table_observations
                if str(observation) not in checked_names
            ]
            value, parts = _describe_overview(overview)
        diagnostics += find_video_errors(unchecked_observations)
        value |= {
            "observations": [observation.to_full_row() for observation in observations],
            "problems": [diagnostic.message for diagnostic in diagnostics if diagnostic.is_error],
            "notes": [diagnostic.message for diagnostic in diagnostics if not diagnostic.is_error],
        }
        return JobReport(value, parts, diagnostics)


@dataclass(frozen=True, kw_only=True)
class ExtractSpec(JobSpec):
    """Write each observation's trajectories and descriptors to <name>.npz."""

    videos: VideoArguments
    output: Annotated[
        Path, create_output_option(metavar="DIR", description="The output directory.")
    ]
    extraction_options: ExtractionOptions = field(default_factory=ExtractionOptions)

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        from fgar.cache.resources import Resources
        from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
        from fgar.descriptors.trajectories.npz import get_export_name, is_export_of, write_npz
        from fgar.encoding.extraction import extract_videos

        observations, diagnostics = self.videos.load_observations()
        paths = {
            observation: self.output / get_export_name(observation) for observation in observations
        }
        name_counts = Counter(path.name.casefold() for path in paths.values())
        if duplicates := [
            observation
            for observation, path in paths.items()
            if name_counts[path.name.casefold()] > 1
        ]:
            raise FgarError(
                f"These observations have the same output file name: {format_list(duplicates, 6)}. "
                "Extract them into separate directories."
            )
        if conflicts := [
            path
            for observation, path in paths.items()
            if path.exists() and not is_export_of(path, observation)
        ]:
            raise FgarError(
                "These output files exist with other content, such as another video's "
                f"trajectories: {format_list(conflicts, 3)}. Move them, or choose another --output."
            )
        resources = Resources.from_directory(**common_options.prepare_runtime(progress))
        results = extract_videos(paths, self.extraction_options.build_settings(paths), resources)
        exports = [
            (
                result.load_records(TRAJECTORIES),
                paths[observation].absolute(),
                observation,
                result.map_to_arena,
            )
            for observation, result in results.items()
            if not isinstance(result, VideoError)
        ]
        trajectory_counts = resources.map_calls(write_npz, exports, Stage.WRITE)
        rows = [
            observation.to_row() | {"file": paths[observation], "trajectories": count}
            for (_, _, observation, _), count in zip(exports, trajectory_counts, strict=True)
        ]
        diagnostics += (
            Diagnostic.error("unreadable_video", str(error))
            for error in results.values()
            if isinstance(error, VideoError)
        )
        return JobReport(rows, [ReportTable.from_observation_rows(rows)], diagnostics)


def _describe_overview(overview: DatasetOverview) -> tuple[dict[str, Any], list[ReportPart]]:
    """Return the `value` and the `parts` of the report on `overview`."""
    dataset, plan = overview.dataset, overview.plan
    value = {
        "format": dataset.format,
        "folds": plan and plan.method,
        "coverage": dataset.coverage,
        "holds_for": plan and plan.holds_for,
        "scenes": {str(key): name for key, name in plan.scenes.items()} if plan else {},
        "segments": [label.to_row() | {"split": label.split} for label in dataset.segments],
    }
    parts: list[ReportPart] = [overview.headline, ReportTable(overview.to_class_rows())]
    if not all(observation.is_plain for observation in dataset.observations):
        parts += _list_observations(dataset.observations)
    return value, [*parts, f"Folds: {plan.method}. {plan.holds_for}" if plan else None]


def _list_observations(observations: list[Observation]) -> Iterator[ReportPart]:
    """Yield a table of the first `MAX_LISTED_OBSERVATIONS`, and the count of the others."""
    listed_observations = observations[:MAX_LISTED_OBSERVATIONS]
    yield ReportTable(
        [observation.to_full_row(lambda path: path.name) for observation in listed_observations], ()
    )
    if len(observations) > len(listed_observations):
        yield f"And {len(observations) - len(listed_observations):,} more, which --json lists."
