"""Build job specifications from a workspace's contents: their inputs, outputs and order."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation, has_timeline_labels
from fgar.core.settings import Settings
from fgar.datasets.dataset import apply_true_rate
from fgar.datasets.export import encode_csv
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.video_finder import normalise_path
from fgar.jobs.inference import BoutOptions, OverlayType, PredictSpec, RenderSpec, SegmentSpec
from fgar.jobs.options import VideoArguments
from fgar.jobs.spec import JobSpec
from fgar.jobs.training import CurveSpec, EvaluateSpec, TrainSpec
from fgar.jobs.uploads import sanitise_name, store_upload
from fgar.labelling.store import LabelStore
from fgar.labelling.store_directories import find_export_path, list_store_sources
from fgar.storage.workspace import Workspace


def to_video_arguments(
    observations: Sequence[Observation],
    workspace: Workspace,
    paths: Sequence[Path] = (),
    default_rate: float | None = None,
) -> VideoArguments:
    """Return the arguments for `observations`. Observations without a rate get `default_rate`.

    Plain videos with one true rate are passed as `paths`, or else as their video files. Otherwise
    the observations are written to a table in `workspace`, and its path is passed.
    """
    rated_observations = group_by_observation(
        apply_true_rate(map(Segment, observations), None, default_rate)
    )
    rate, *other_rates = {observation.true_rate for observation in rated_observations}
    if not other_rates and all(observation.is_plain for observation in rated_observations):
        return VideoArguments(
            [*paths] or [observation.video for observation in rated_observations], rate
        )
    rows = [row for observation in rated_observations for row in _to_table_rows(observation)]
    return VideoArguments([store_upload("observations.csv", encode_csv(rows), workspace)])


def plan_label_jobs(
    store: LabelStore, videos: VideoArguments, settings: Settings, workspace: Workspace
) -> dict[str, list[JobSpec]]:
    """Return the specifications, by job type, of the jobs that train on the labels of `store`."""
    table, model = store.export_path, get_store_model_path(store, workspace)
    output = workspace.directory / "timelines" / f"{store.directory.name}.csv"
    has_timeline = has_timeline_labels(resolve_observation_types(store.sample_segments))
    return {
        "curve": [CurveSpec(data=table, settings=settings)],
        "evaluation": [EvaluateSpec(data=table, settings=settings, timeline=has_timeline)],
        "prediction": [
            TrainSpec(data=table, settings=settings, output=model),
            SegmentSpec(model=model, videos=videos, output=output)
            if has_timeline
            else PredictSpec(model=model, videos=videos),
        ],
    }


def plan_rendering(
    spec: PredictSpec | SegmentSpec,
    observation: Observation,
    draw: OverlayType,
    workspace: Workspace,
) -> RenderSpec:
    """Return the job that renders the predictions of `spec`, with the workspace's corrections."""
    videos = to_video_arguments([observation], workspace)
    suffix = ".mp4" if draw == "nothing" else f", {draw}.mp4"
    return RenderSpec(
        model=spec.model,
        video=videos.paths[0],
        output=_build_output_path(
            spec.model, "videos", build_file_stem(observation), suffix, workspace
        ),
        draw=draw,
        timeline=isinstance(spec, SegmentSpec),
        true_rate=videos.true_rate,
        corrections=find_export_path([observation], workspace),
        bout_options=spec.bout_options if isinstance(spec, SegmentSpec) else BoutOptions(),
    )


def get_store_model_path(store: LabelStore, workspace: Workspace) -> Path:
    return workspace.models / f"{store.directory.name}.fgar"


def build_file_stem(observation: Observation) -> str:
    """Return a sanitised file stem that identifies `observation`."""
    return sanitise_name(observation.format_name(lambda video: video.stem))


def build_timelines_path(model: Path, source: Path, workspace: Workspace) -> Path:
    """Return the path for the timelines that `model` predicts for the videos at `source`."""
    title = (source.parent if source.stem == "observations" else source).stem
    return _build_output_path(model, "timelines", title, ".csv", workspace)


def find_corrections_source(
    specs: Sequence[JobSpec], paths: Sequence[Path], predictions: Path, workspace: Workspace
) -> Path:
    """Return the source of the label store for corrections to the `predictions` of `paths`."""
    source = normalise_path(paths[0] if len(paths) == 1 else predictions)
    if isinstance(training_spec := specs[0], TrainSpec):
        return list_store_sources(workspace).get(training_spec.data.parent, source)
    return source


def _build_output_path(
    model: Path, directory: str, title: str, suffix: str, workspace: Workspace
) -> Path:
    """Return a path that includes the model's name, so that two models' outputs never collide."""
    model_name = model.parent.name if model.parent.parent == workspace.runs else model.stem
    return workspace.directory / directory / f"{title[:80]} by {model_name}{suffix}"


def _to_table_rows(observation: Observation) -> list[dict[str, object]]:
    """Return a row of the observation table for each video file of `observation`."""
    columns = "subject", "start", "end", "crop", "true_rate"
    shared_cells = {name: getattr(observation, name) for name in columns}
    shared_cells |= observation.format_geometry_cells() | observation.facts
    name = str(observation) if len(observation.videos) > 1 else observation.name
    return [
        {"observation": name, "video": str(video), "timestamps": timestamps, **shared_cells}
        for video, timestamps in zip_longest(observation.videos, observation.timestamps)
    ]
