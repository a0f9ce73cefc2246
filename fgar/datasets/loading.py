"""Load a data set from any supported format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fgar.core.dataframes import DataFrame
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation, has_timeline_labels
from fgar.core.timeline import Timeline, Timelines, UnobservedReason
from fgar.datasets import in_memory
from fgar.datasets.assignment import assign_observations, select_subject
from fgar.datasets.checks import remove_invalid_labels, report_anomalies
from fgar.datasets.clocks import VideoClocks
from fgar.datasets.context import ParseContext
from fgar.datasets.coverage import Coverage
from fgar.datasets.current_table import apply_current_table
from fgar.datasets.dataset import Dataset, resolve_segments
from fgar.datasets.detection import detect_format, get_format_options
from fgar.datasets.diagnostics import DiagnosticCollector, SourceLocation
from fgar.datasets.discovery import discover_labels
from fgar.datasets.formats import ground_truth, label_store
from fgar.datasets.gaps import find_unrecorded_intervals
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.observations import Observations, find_observation_table, read_observations
from fgar.datasets.options import ReadOptions
from fgar.datasets.overlay import apply_inline_corrections
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.raters import (
    assign_raters,
    report_excluded_observations,
    require_one_rater_each,
    resolve_requested_raters,
    select_by_raters,
)
from fgar.datasets.relabelling import relabel_entries
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.video_finder import VideoFinder, normalise_path
from fgar.video import decoding
from fgar.video.sequence import HeaderReader

type Source = str | Path | DataFrame | Timeline | Iterable[Segment] | Iterable[Timeline]
type Labels = Dataset | Source
Segments = tuple[Segment, ...]


def load_dataset(
    path: Source,
    *,
    observations: Observations | None = None,
    probe: HeaderReader = decoding.probe_video,
    **options: Any,
) -> Dataset:
    """Load labels from a directory, a label file, a DataFrame, segments or timelines.

    Args:
        path: The source. The format of a file or directory is detected from its content.
        observations: The table of observations, as a path, a DataFrame or `Observation` objects.
            The default is the observations.csv beside the labels.
        probe: The function that reads a video's header, possibly from a cache.
        **options: Fields of `ReadOptions`, which are also the command-line options, such as
            `drop=("rest",)`, `merge=("slice=cut",)`, `true_rate=25` or `no_action=True`.

    Returns:
        The data set. Its `problems` list every other error and warning: invalid rows are excluded,
        and the labels of unreadable videos are kept.

    Raises:
        DataError: If the source cannot be parsed, or an option is invalid or missing.
    """
    return _add_declared_gaps(
        _load_source(path, observations, probe, options).build_for_one_rater()
    )


def load_without_gaps(path: Source, predicted: Sequence[Observation], **options: Any) -> Dataset:
    """Load labels and add no `no action` segments, whatever the options or the rows declare.

    A row may name one of the `predicted` observations instead of a video.
    """
    table = [observation for observation in predicted if observation.name] or options[
        "observations"
    ]
    options |= {"no_action": False, "partial": False, "observations": None}
    loaded = _load_source(path, table, decoding.probe_video, options)
    return replace(loaded, parsed=replace(loaded.parsed, unscored=[])).build_for_one_rater()


def load_raters(
    path: Source,
    *,
    observations: Observations | None = None,
    probe: HeaderReader = decoding.probe_video,
    **options: Any,
) -> dict[str, Dataset]:
    """Return a data set for each rater in the option `rater`, in order, or else for all raters.

    The arguments are those of `load_dataset`. Labels without raters have the key "".
    """
    loaded = _load_source(path, observations, probe, options)
    raters = (
        resolve_requested_raters(loaded.context.options, loaded.raters, loaded.source)
        or loaded.raters
    )
    datasets = {
        rater: replace(
            loaded.build_dataset(select_by_raters(loaded.parsed, [rater])),
            options=replace(loaded.context.options, rater=(rater,)),
        )
        for rater in raters
    } or {"": loaded.build_dataset(loaded.parsed)}
    return {rater: _add_declared_gaps(dataset) for rater, dataset in datasets.items()}


def as_dataset(data: Labels) -> Dataset:
    return data if isinstance(data, Dataset) else load_dataset(data)


def _add_declared_gaps(dataset: Dataset) -> Dataset:
    """Add the `no action` segments that `--no-action` or a finished recording declares.

    Gaps that only the format implies are added at training, and stay out of the data set's tables.
    """
    gaps = dataset.scored.gaps
    if not dataset.options.no_action:
        finished = {marker.observation for marker in dataset.removed if not marker.label}
        gaps = dataset.scored.select_learnable_gaps(dataset.segments) if finished else ()
    return dataset.add_gaps(gaps)


@dataclass(frozen=True)
class _LoadedSource:
    """All raters' labels, assigned to observations but not yet validated."""

    source: Path
    format: str
    is_reloadable: bool
    context: ParseContext
    parsed: ParsedLabels
    raters: list[str]

    def build_for_one_rater(self) -> Dataset:
        if selected_raters := resolve_requested_raters(
            self.context.options, self.raters, self.source
        ):
            report_excluded_observations(
                self.context.diagnostics, self.parsed, selected_raters, self.source
            )
            return self.build_dataset(select_by_raters(self.parsed, selected_raters))
        if self.raters[1:]:
            require_one_rater_each(self.parsed, self.raters, self.source)
        return self.build_dataset(self.parsed)

    def build_dataset(self, parsed: ParsedLabels) -> Dataset:
        """Validate `parsed`, which is some or all of the labels, and return it as a data set."""
        context = replace(self.context, diagnostics=self.context.diagnostics.copy())
        if unused := [observation.short_name for observation in parsed.unscored]:
            count = format_count(len(unused), "observation")
            message = f"left out {count} with no labels: {format_list(unused, 3)}."
            context.diagnostics.warn(
                "unlabelled_observations", "The table of observations", message
            )
        parsed = remove_invalid_labels(parsed, context)
        segments, points, without_labels = _split_by_type(parsed, context.clocks.get_header)
        report_anomalies(parsed.entries, has_timeline_labels(segments), context)
        segments = apply_inline_corrections(segments)
        observations = group_by_observation((*segments, *without_labels))
        unrecorded = find_unrecorded_intervals(observations, context.clocks.get_header)
        unknown = parsed.unknown + [
            ParsedSegment(SourceLocation(), segment, interval_type="unseen")
            for segment in unrecorded
        ]
        scored = Coverage.from_labels(
            replace(parsed, unknown=unknown), context, (*segments, *without_labels)
        )
        unmentioned = parsed.unscored if context.options.subject is None else ()
        classes = parsed.classes | {segment.label for segment in segments}
        dataset = Dataset(
            self.source,
            self.format,
            segments,
            problems=tuple(context.diagnostics.items),
            options=context.options,
            is_reloadable=self.is_reloadable,
            points=points,
            unlabelled_segments=without_labels,
            unobserved=(
                *(entry.segment for entry in unknown if entry.interval_type == "unseen"),
                *scored.find_unscored_intervals(),
                *(Segment(observation, UnobservedReason.UNSCORED) for observation in unmentioned),
            ),
            removed=tuple(entry.segment for entry in unknown if entry.interval_type == "removed"),
            scored=scored,
            training_videos=frozenset(parsed.training_videos),
            outdated=tuple(parsed.outdated),
            held_out_scores={
                name: parsed.held_out_scores[name]
                for name in parsed.held_out_scores.keys() & classes
            },
            absent_classes=tuple(sorted(parsed.classes)),
            has_missing_frame_rate=not all(
                info.has_header_rate for info in context.clocks.headers.values()
            ),
        )
        return dataset.report_missing_videos(can_search="videos" in get_format_options(self.format))


def _load_source(
    path: Source, table: Observations | None, probe: HeaderReader, keywords: dict[str, Any]
) -> _LoadedSource:
    if isinstance(table, str | os.PathLike):
        keywords["observations"] = table = normalise_path(Path(table))
    options = ReadOptions(**keywords)
    try:
        parse = _parse_path if isinstance(path, str | os.PathLike) else _parse_objects
        label_format, source, context, parsed = parse(path, options, table, probe)
    except OSError as error:
        raise DataError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    context.diagnostics.report_counts()
    context.clocks.has_player_clock = label_format.has_player_clock
    if not (
        parsed.entries or parsed.unlabelled_entries or parsed.unknown or context.diagnostics.errors
    ):
        warnings = (diagnostic.message for diagnostic in context.diagnostics.items)
        raise DataError(
            " ".join([f"{source} ({label_format.name}) holds no labelled segments.", *warnings])
        )
    parsed, current_table = apply_current_table(relabel_entries(parsed, context, source), context)
    parsed = assign_observations(parsed, replace(context, table=current_table))
    if options.subject is not None:
        parsed = select_subject(parsed, options.subject, source)
    is_as_read = label_format is not in_memory.FORMAT and table is options.observations
    return _LoadedSource(source, label_format.name, is_as_read, context, *assign_raters(parsed))


def _split_by_type(
    parsed: ParsedLabels, read_header: HeaderReader
) -> tuple[Segments, Segments, Segments]:
    """Return the bouts, the point events, and a full segment for each observation without bouts.

    Every observation has `is_recording` set.
    """
    labels = [segment for segment in parsed.segments if not segment.is_point]
    points = [segment for segment in parsed.segments if segment.is_point]
    labelled = group_by_observation(labels)
    scored_segments = [entry.segment for entry in parsed.unlabelled_entries]
    scored_segments += [
        point.with_observation(replace(point.observation, is_recording=True)) for point in points
    ]
    full_segments = {
        segment.observation: replace(segment.full_segment, group=segment.group)
        for segment in scored_segments
        if segment.observation not in labelled
    }
    resolved = tuple(resolve_segments([*labels, *full_segments.values()], read_header=read_header))
    typed_observations = {segment.observation: segment.observation for segment in resolved}
    points = [point.with_observation(typed_observations[point.observation]) for point in points]
    return resolved[: len(labels)], tuple(points), resolved[len(labels) :]


def _create_context(
    directory: Path, options: ReadOptions, table: Observations | None, probe: HeaderReader
) -> ParseContext:
    diagnostics = DiagnosticCollector()
    rows = [] if table is None else read_observations(table, diagnostics.items, options.videos)
    finder = VideoFinder(
        options.videos,
        directory.parent if ground_truth.is_ground_truth_directory(directory) else directory,
    )
    return ParseContext(
        directory, options, finder, ObservationIndex(rows), VideoClocks(options, probe), diagnostics
    )


def _parse_objects(
    items: Any, options: ReadOptions, table: Observations | None, probe: HeaderReader
) -> tuple[LabelFormat, Path, ParseContext, ParsedLabels]:
    options.require_applicable(in_memory.FORMAT.options, in_memory.FORMAT_NAME)
    items = [items] if isinstance(items, Timeline) else items
    if isinstance(items, list | tuple) and items and isinstance(items[0], Timeline):
        items = Timelines(items).to_frame()
    context, parsed = _create_context(Path.cwd(), options, table, probe), ParsedLabels()
    in_memory.read_labels(items, context, parsed)
    return in_memory.FORMAT, in_memory.find_common_directory(parsed.segments), context, parsed


def _parse_path(
    source_path: Any, options: ReadOptions, table: Observations | None, probe: HeaderReader
) -> tuple[LabelFormat, Path, ParseContext, ParsedLabels]:
    path = normalise_path(Path(source_path))
    if store_table := label_store.find_table(path):
        path = store_table
    directory = path if path.is_dir() else path.parent
    if (
        table is None
        and (adjacent_table := find_observation_table(directory, options.columns)) != path
    ):
        table = adjacent_table
    context = _create_context(directory, options, table, probe)
    if path == directory:
        label_format, paths = discover_labels(path, context)
    else:
        label_format = label_store.FORMAT if store_table else detect_format(path, options)
        paths = [path]
    is_one_file = len(paths) == 1 and paths[0].parent == directory and not options.use
    source = paths[0] if is_one_file else path
    applicable = (*label_format.options, "use") if path == directory else label_format.options
    options.require_applicable(applicable, f"{source} ({label_format.name})")
    diagnostics = context.diagnostics.copy()
    label_format.read(paths, context, parsed := ParsedLabels())
    # Conflicts between declared paths show only after all are resolved, so parse again.
    if conflicts := context.finder.find_conflicting_paths():
        finder = VideoFinder(options.videos, context.finder.nearby, conflicts)
        context = replace(
            context, finder=finder, clocks=VideoClocks(options, probe), diagnostics=diagnostics
        )
        label_format.read(paths, context, parsed := ParsedLabels())
    return label_format, source, context, parsed
