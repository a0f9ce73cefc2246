"""Job specifications that train on labelled data, or evaluate on it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from typer import Option

import fgar
from fgar.core.diagnostic import Diagnostic
from fgar.core.flags import format_settings_flags
from fgar.core.settings import Settings
from fgar.datasets.options import ReadOptions
from fgar.jobs.command_line import parse_arguments
from fgar.jobs.legends import EVALUATION_LEGEND, TRANSFER_LEGEND
from fgar.jobs.options import (
    BackgroundOption,
    ComputeOptions,
    CountOption,
    DataArgument,
    ModelArgument,
    ModelOptions,
    VideoArguments,
    create_output_option,
    parse_integers,
    resolve_settings,
)
from fgar.jobs.outputs import log_backup
from fgar.jobs.spec import JobReport, JobSpec, ReportPart, ReportTable
from fgar.runtime.atomic import require_writable
from fgar.runtime.progress import ProgressCallback

if TYPE_CHECKING:
    from fgar.datasets.dataset import Dataset
    from fgar.evaluation.results import Results
    from fgar.evaluation.runs import Run

TimelineOption = Annotated[
    bool, Option("--timeline", description="Also predict and score the timelines of recordings.")
]


@dataclass(frozen=True, kw_only=True)
class TrainingSpec(JobSpec):
    """The base of the specifications that take labelled data and model settings."""

    list_options: ClassVar[tuple[str, ...]] = ()
    """The settings whose option takes a list of values to compare."""

    data: DataArgument
    read_options: ReadOptions = field(default_factory=ReadOptions)
    settings: ModelOptions | Settings = field(default_factory=ModelOptions)
    background: BackgroundOption = None

    @classmethod
    def from_results(cls, results: Results, **changes: Any) -> Self:
        """Return a specification with the inputs of a stored run, except for `changes`."""
        spec = cls(
            data=results.source,
            read_options=parse_arguments(ReadOptions, list(results.read_flags)),
            settings=results.settings,
            background=Path(results.background) if results.background else None,
        )
        return replace(spec, **changes)

    def format_settings(self, settings: Settings) -> list[str]:
        """Return the options that reproduce `settings`, passing `list_options` through `--set`."""
        preset = Settings(preset=settings.preset, method=settings.method)
        changed_names = [
            name for name in self.list_options if getattr(settings, name) != getattr(preset, name)
        ]
        # Without `--preset`, omitted settings would default to the background model's.
        needs_preset = self.background and settings.preset == "default"
        return [
            *(["--preset=default"] if needs_preset else []),
            *format_settings_flags(settings, excluded_fields=changed_names),
            *(f"--set={name}={getattr(settings, name)}" for name in changed_names),
        ]

    def _call_with_dataset[T](
        self,
        function: Callable[..., T],
        common_options: ComputeOptions,
        progress: ProgressCallback,
        **options: Any,
    ) -> T:
        """Load the data set, resolve the settings, and pass both to `function`."""
        dataset = _load_dataset(self.data, self.read_options, common_options)
        settings = resolve_settings(self.settings, dataset.videos, self.background)
        options |= common_options.prepare_runtime(progress)
        return function(dataset, settings, background=self.background, **options)

    def _split_list_option(self, option: str, index: int) -> tuple[Self, list[int]]:
        """Return a copy whose `option` holds only the value at `index`, and all of its values."""
        if isinstance(self.settings, Settings) or (text := getattr(self.settings, option)) is None:
            return self, []
        values = parse_integers(f"--{option}", text)
        change: dict[str, Any] = {option: str(values[index])}
        return replace(self, settings=replace(self.settings, **change)), values


@dataclass(frozen=True, kw_only=True)
class EvaluateSpec(TrainingSpec):
    """Cross-validate, and save the run."""

    timeline: TimelineOption = False

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        return _build_run_report(
            self._call_with_dataset(fgar.evaluate, common_options, progress, timeline=self.timeline)
        )


@dataclass(frozen=True, kw_only=True)
class TrainSpec(TrainingSpec):
    """Fit a model on all the data."""

    output: Annotated[
        Path | None,
        create_output_option(metavar="MODEL", description="Default: a new file in models/."),
    ] = None

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        from fgar.datasets.titles import get_title
        from fgar.datasets.training_labels import select_training_labels
        from fgar.encoding.clips import collect_diagnostics
        from fgar.models.method import TimelineMethod, require_model_path
        from fgar.models.model import Model
        from fgar.runtime.names import create_timestamped_name
        from fgar.storage.workspace import Workspace

        if self.output is not None:
            require_writable(self.output)
            require_model_path(self.output)
        dataset = select_training_labels(
            _load_dataset(self.data, self.read_options, common_options)
        )
        settings = resolve_settings(self.settings, dataset.videos, self.background)
        runtime_options = common_options.prepare_runtime(progress)
        recognizer = fgar.Recognizer(settings, background=self.background, **runtime_options).fit(
            dataset
        )
        path = self.output or (
            Workspace(common_options.workspace).models
            / f"{create_timestamped_name(get_title(dataset))}.fgar"
        )
        log_backup(path, recognizer.save(path))
        skipped_segments = {clip.segment for clip in recognizer.skipped_}
        labels = [
            segment.label for segment in dataset.present.segments if segment not in skipped_segments
        ]
        classes, clip_count = sorted(set(labels)), len(labels)
        model = recognizer.model_
        reason = model.selection.reason if isinstance(model, Model) else None
        notes = [reason] if reason else []
        if isinstance(model, TimelineMethod) and model.timeline_selection:
            notes.append(model.timeline_selection.summary)
        return JobReport(
            {"model": path.absolute(), "classes": classes, "n_clips": clip_count, "choice": reason},
            [f"Trained on {clip_count} clips of {len(classes)} classes. Saved the model as {path}"],
            collect_diagnostics(dataset, recognizer.skipped_, notes + recognizer.warnings_),
        )


class CurveSpec(TrainingSpec):
    """Report the learning curve: accuracy by the number of training clips per class."""

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        curve = self._call_with_dataset(fgar.curve, common_options, progress)
        rows = [row | {"clips_per_class": row["clips_per_class"] or "all"} for row in curve.rows()]
        return JobReport(
            curve.rows(),
            [ReportTable(rows, legend=EVALUATION_LEGEND), curve.holds_for],
            curve.problems,
        )


class SweepSpec(TrainingSpec):
    """Compare mixture sizes and ranks for each descriptor, as in the paper's Table 1."""

    list_options = ("mixtures", "rank")

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        from fgar.evaluation.study import SELECTION_BIAS_WARNING

        spec, mixtures = self._split_list_option("mixtures", -1)
        spec, ranks = spec._split_list_option("rank", -1)
        # Explicit values replace the default grid. Each axis is varied at the other's last value.
        grid = {"mixtures": mixtures, "ranks": ranks} if mixtures or ranks else {}
        study = spec._call_with_dataset(fgar.sweep, common_options, progress, **grid)
        diagnostics = [
            *study.problems,
            Diagnostic.warning("optimistic_selection", SELECTION_BIAS_WARNING),
        ]
        return JobReport(study.rows(), [ReportTable(study.to_display_rows())], diagnostics)


@dataclass(frozen=True, kw_only=True)
class TransferSpec(TrainingSpec):
    """Compare accuracy without and with a universal background model from other videos."""

    list_options = ("mixtures",)

    background: Annotated[
        Path, Option(description="A model file, or a directory of unlabelled videos.")
    ] = field()

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        spec, mixtures = self._split_list_option("mixtures", 0)
        study = spec._call_with_dataset(
            fgar.transfer, common_options, progress, mixtures=mixtures or None
        )
        return JobReport(
            study.rows(),
            [ReportTable(study.to_display_rows(), legend=TRANSFER_LEGEND)],
            study.problems,
        )


@dataclass(frozen=True, kw_only=True)
class ScoreSpec(JobSpec):
    """Test a saved model against new labels, and save the run."""

    model: ModelArgument
    data: DataArgument
    read_options: ReadOptions = field(default_factory=ReadOptions)
    timeline: TimelineOption = False

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        dataset = _load_dataset(self.data, self.read_options, common_options)
        runtime_options = common_options.prepare_runtime(progress)
        return _build_run_report(
            fgar.score(self.model, dataset, timeline=self.timeline, **runtime_options)
        )


@dataclass(frozen=True, kw_only=True)
class SuggestSpec(JobSpec):
    """List the most informative clips or windows to label next (active learning)."""

    videos: VideoArguments
    settings: ModelOptions | Settings = field(default_factory=ModelOptions)
    labels: Annotated[Path | None, Option(metavar="TABLE", description="The existing labels.")] = (
        None
    )
    rater: Annotated[
        list[str] | None,
        Option(metavar="NAME", description="The rater to use, if the labels have several."),
    ] = None
    count: CountOption = 12
    seconds: Annotated[
        float | None,
        Option(description="The window length for long recordings, in seconds. Default: 2."),
    ] = None
    clips: Annotated[
        bool, Option("--clips", description="Treat each video as one clip, whatever its duration.")
    ] = False

    format_settings = staticmethod(format_settings_flags)

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        (observations, diagnostics), dataset = self.videos.load_observations(), None
        if self.labels:
            dataset = fgar.load_dataset(
                self.labels,
                observations=None
                if all(observation.is_plain for observation in observations)
                else observations,
                true_rate=self.videos.true_rate,
                rater=tuple(self.rater or ()),
            )
            diagnostics += dataset.problems
        rows = fgar.suggest(
            observations,
            dataset,
            self.count,
            seconds=self.seconds,
            clips=self.clips,
            settings=resolve_settings(self.settings, observations),
            **common_options.prepare_runtime(progress),
        )
        diagnostics += (Diagnostic.error("unindexed_video", reason) for reason in rows.faults)
        return JobReport(
            rows, [ReportTable.from_observation_rows(rows, ["confidence"])], diagnostics
        )


def _load_dataset(data: Path, read_options: ReadOptions, common_options: ComputeOptions) -> Dataset:
    """Load `data`, reading the headers of previously probed videos from the workspace's cache."""
    from fgar.cache.resources import Resources

    probe = Resources.from_directory(common_options.workspace).cache.probe_video
    return fgar.load_dataset(data, probe=probe, **asdict(read_options))


def _build_run_report(run: Run) -> JobReport:
    return JobReport(run.summary(), _format_scores(run), run.results.problems)


def _format_scores(run: Run) -> Iterator[ReportPart]:
    results = run.results
    low, high = results.accuracy_interval
    yield f"{results.title}: {len(results.test_outcomes)} clips, {results.folds}"
    yield ReportTable(results.per_class(), legend=EVALUATION_LEGEND)
    yield f"Accuracy {results.accuracy:.1%} (95% confidence interval {low:.1%} to {high:.1%})"
    yield f"Chance accuracy {results.confusion.chance:.1%}"
    yield f"Macro F1 {results.macro_f1:.1%}, mean average precision {results.mean_ap:.1%}"
    yield from results.caveats
    yield ReportTable(results.per_threshold(), legend=EVALUATION_LEGEND)
    if results.head_accuracy is not None:
        yield f"Baseline, the network's own classification head: {results.head_accuracy:.1%}"
    if results.timeline_scores:
        yield ReportTable([results.timeline_metrics], legend=EVALUATION_LEGEND)
        yield ReportTable(results.metrics["agreement"], ["frame_f1"], EVALUATION_LEGEND)
        yield str(results.timeline_choice or "")
    for reason in dict.fromkeys(
        outcome.reason for outcome in results.test_outcomes if outcome.predicted is None
    ):
        yield f"No prediction, counted as an error: {reason}"
    yield f"Saved as {run.folder}. Explore it with `fgar app`."
