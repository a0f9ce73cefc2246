"""Job specifications that track new videos, or label them with a saved model."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import fgar
from fgar.core.diagnostic import Diagnostic
from fgar.core.formatting import format_count
from fgar.jobs.legends import TRACK_LEGEND
from fgar.jobs.options import (
    CommonOptions,
    ComputeOptions,
    CorrectionsOption,
    FinishedOption,
    ModelArgument,
    ObservationOption,
    TrueRateOption,
    VideoArguments,
    create_output_option,
    select_observation,
)
from fgar.jobs.outputs import (
    IncrementalTimelineWriter,
    require_distinct_output,
    require_valid_output,
    write_output,
)
from fgar.jobs.spec import JobReport, JobSpec, ReportTable
from fgar.runtime.progress import ProgressCallback

OverlayType = Literal["nothing", "trajectories", "evidence"]


@dataclass(frozen=True)
class BoutOptions:
    """The thresholds below which a predicted bout is left unlabelled."""

    least_confidence: Annotated[
        float,
        Option(metavar="P", description="Leave bouts below this confidence (0 to 1) unlabelled."),
    ] = 0.0
    shortest_bout: Annotated[
        float, Option(metavar="SECONDS", description="Leave bouts below this duration unlabelled.")
    ] = 0.0


@dataclass(frozen=True, kw_only=True)
class TrackSpec(JobSpec):
    """Track each subject's position and heading."""

    videos: VideoArguments
    output: Annotated[
        Path | None,
        create_output_option(metavar="FILE.csv", description="Write one row per frame."),
    ] = None

    def run(self, common_options: CommonOptions, progress: ProgressCallback) -> JobReport:
        from fgar.datasets.export import encode_csv, format_portable_path

        require_valid_output(self.output, ".csv")
        observations, diagnostics = self.videos.load_observations()
        track_files = (observation.tracks for observation in observations)
        require_distinct_output(self.output, track_files, "the input tracks")
        tracks = fgar.track(observations, **common_options.prepare_runtime(progress))
        rows = [
            observation.to_row()
            | {"found": float(track.is_found.mean()), "size": round(track.size, 1)}
            for observation, track in tracks.found.items()
        ]
        message = None
        if self.output and rows:
            write_output(
                self.output,
                lambda directory: encode_csv(
                    list(tracks.iterate_rows(partial(format_portable_path, directory=directory)))
                ),
            )
            message = f"Wrote {format_count(len(rows), 'track')} to {self.output}"
        diagnostics += (Diagnostic.error("no_track", reason) for reason in tracks.reasons.values())
        return JobReport(
            rows,
            [ReportTable.from_observation_rows(rows, ["found"], TRACK_LEGEND), message],
            diagnostics,
        )


@dataclass(frozen=True, kw_only=True)
class PredictSpec(JobSpec):
    """Predict a label for each clip."""

    model: ModelArgument
    videos: VideoArguments
    output: Annotated[
        Path | None,
        create_output_option(metavar="FILE.csv", description="Also write a label table."),
    ] = None

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        from fgar.datasets.export import encode_predictions

        require_valid_output(self.output, ".csv")
        recognizer = fgar.Recognizer.load(self.model, **common_options.prepare_runtime(progress))
        observations, diagnostics = self.videos.load_observations(recognizer.model_.true_rate)
        predictions = recognizer.predict(observations)
        rows = [prediction.to_json() for prediction in predictions]
        if self.output is not None:
            write_output(self.output, partial(encode_predictions, rows))
        table_rows = [
            prediction.segment.observation.to_row()
            | {
                "label": prediction.label,
                "confidence": prediction.confidence,
                "remark": prediction.warning_text,
            }
            for prediction in predictions
        ]
        diagnostics += (
            Diagnostic.error("no_prediction", prediction.reason)
            for prediction in predictions
            if prediction.reason
        )
        return JobReport(
            rows, [ReportTable.from_observation_rows(table_rows, ["confidence"])], diagnostics
        )


@dataclass(frozen=True, kw_only=True)
class SegmentSpec(JobSpec):
    """Predict the bouts (start, end and label) of recordings, reusing earlier results."""

    model: ModelArgument
    videos: VideoArguments
    output: Annotated[
        Path,
        create_output_option(
            metavar="FILE.csv", description="A label table, or FILE.eaf for ELAN."
        ),
    ]
    bout_options: BoutOptions = BoutOptions()

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        from fgar.datasets.dataset import collect_observations
        from fgar.datasets.elan_export import require_one_file

        require_valid_output(self.output, ".csv", ".eaf")
        if is_elan := self.output.suffix.lower() == ".eaf":
            require_one_file(collect_observations(self.videos.paths))
        recognizer = fgar.Recognizer.load(self.model, **common_options.prepare_runtime(progress))
        observations, diagnostics = self.videos.load_observations(recognizer.model_.true_rate)
        writer, message = IncrementalTimelineWriter(self.output), None
        timelines = recognizer.segment(
            observations,
            resume=True,
            on_batch=None if is_elan else writer.write_intermediate,
            **asdict(self.bout_options),
        )
        segment_count = sum(len(timeline.segments) for timeline in timelines)
        if segment_count if is_elan else any(timeline.duration for timeline in timelines):
            writer.write(timelines)
            message = f"Wrote {segment_count} segments to {self.output}"
        diagnostics += (
            Diagnostic.error("no_bouts_to_export", timeline.warning_text, timeline.observation)
            if is_elan and not timeline.segments
            else Diagnostic.warning(
                "doubtful_timeline", timeline.warning_text, timeline.observation
            )
            for timeline in timelines
            if timeline.warning_text
        )
        if is_elan and (observations[0].crop or observations[0].span != (0, math.inf)):
            description = (
                f"{self.output} cannot hold the crop, start and end. "
                "Keep observations.csv in the same directory."
            )
            diagnostics.append(Diagnostic.warning("elan_omits_crop_and_span", description))
        diagnostics += (
            Diagnostic.error("no_timeline", timeline.reason)
            for timeline in timelines
            if timeline.reason
        )
        return JobReport([timeline.to_json() for timeline in timelines], [message], diagnostics)


@dataclass(frozen=True, kw_only=True)
class RenderSpec(JobSpec):
    """Write a copy of the video, with its predicted label or timeline overlaid."""

    model: ModelArgument
    video: Annotated[
        Path, Argument(metavar="VIDEO", description="A video, or a table of observations.")
    ]
    output: Annotated[
        Path, create_output_option(metavar="OUT.mp4", description="The video to write.")
    ]
    draw: Annotated[OverlayType, Option(description="The overlay to draw on each frame.")] = (
        "nothing"
    )
    timeline: Annotated[
        bool | None,
        Option(
            "--timeline/--clip",
            description="Predict a timeline, or one label. Default: chosen by the duration.",
        ),
    ] = None
    true_rate: TrueRateOption = None
    observation_name: ObservationOption = None
    corrections: CorrectionsOption = None
    finished: FinishedOption = False
    bout_options: BoutOptions = BoutOptions()

    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        timeline = fgar.render(
            self.model,
            select_observation(self.video, self.observation_name),
            self.output,
            draw=self.draw,
            timeline=self.timeline,
            true_rate=self.true_rate,
            corrections=self.corrections,
            finished=self.finished,
            **asdict(self.bout_options),
            **common_options.prepare_runtime(progress),
        )
        return JobReport(
            timeline.to_json() | {"file": self.output.absolute()},
            [f"Wrote {self.output}"],
            [Diagnostic.warning("doubtful_timeline", message) for message in timeline.notes],
        )
