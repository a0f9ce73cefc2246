"""Command-line options that several commands share, and the dataclasses that group them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fgar.core.crop import Crop
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import FgarError
from fgar.core.flags import parse_assignments
from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.registry import DESCRIPTORS, METHODS
from fgar.core.settings import WEIGHTS_VARIABLE, EncodingName, FollowMode, Kernel, Preset, Settings
from fgar.datasets.options import TRUE_RATE_HELP
from fgar.runtime.progress import ProgressCallback

_video_option = partial(Option, rich_help_panel="Video")
_model_option = partial(Option, rich_help_panel="Model")
create_output_option = partial(Option, "--output", "-o")

VIDEOS_HELP = "Videos, directories of videos, or tables of observations."

DataArgument = Annotated[
    Path, Argument(metavar="DATA", description="A label file or a data set directory.")
]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", description="A model file.")]
CountOption = Annotated[int, Option(metavar="N", description="The number of results.")]
CorrectionsOption = Annotated[
    Path | None,
    Option(metavar="LABELS", description="Manual labels, which override the predictions."),
]
FinishedOption = Annotated[
    bool,
    Option("--finished", description="The corrections are exhaustive for their recordings."),
]
ObservationOption = Annotated[
    str | None,
    Option("--observation", metavar="NAME", description="The observation to select from a table."),
]
TrueRateOption = Annotated[float | None, _video_option(metavar="N", description=TRUE_RATE_HELP)]
BackgroundOption = Annotated[
    Path | None,
    _model_option(
        description="Add a universal background model: a model file, or a directory of "
        "unlabelled videos."
    ),
]


@dataclass(frozen=True)
class CommonOptions:
    """Options of every command: the workspace, the process count and the output format."""

    workspace: Annotated[
        Path, Option(description="The directory for models, runs and the cache.")
    ] = Path()
    jobs: Annotated[
        int | None, Option(ge=1, description="The number of processes. Default: one per core.")
    ] = None
    json: Annotated[bool, Option("--json", description="Print the result as one JSON value.")] = (
        False
    )

    def prepare_runtime(self, progress: ProgressCallback) -> dict[str, Any]:
        """Return the keyword arguments of `Recognizer` that configure where its work runs."""
        return {"workspace": self.workspace, "jobs": self.jobs, "progress": progress}


@dataclass(frozen=True)
class ComputeOptions(CommonOptions):
    """Options of the commands that extract features."""

    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", description="Extract videos on this Dask cluster.")
    ] = None
    weights: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            description="A directory with DINOv2's model.safetensors, to use without a download.",
        ),
    ] = None

    def prepare_runtime(self, progress: ProgressCallback) -> dict[str, Any]:
        """Also set `WEIGHTS_VARIABLE` in the environment, which worker processes inherit."""
        if self.weights is not None:
            os.environ[WEIGHTS_VARIABLE] = str(self.weights.absolute())
        return super().prepare_runtime(progress) | {"scheduler": self.scheduler}


@dataclass(frozen=True)
class VideoArguments:
    """The input videos, and the frame rate that overrides their headers."""

    paths: Annotated[list[Path], Argument(metavar="VIDEO...", description=VIDEOS_HELP)]
    true_rate: TrueRateOption = None

    def load_observations(
        self, default_rate: float | None = None
    ) -> tuple[list[Observation], list[Diagnostic]]:
        """Return the observations and diagnostics. Videos without a rate get `default_rate`."""
        from fgar.datasets.dataset import apply_true_rate, collect_segments
        from fgar.video.diagnostics import check_video_inputs

        diagnostics: list[Diagnostic] = []
        segments = apply_true_rate(
            collect_segments(self.paths, diagnostics), self.true_rate, default_rate
        )
        observations = [segment.observation for segment in segments]
        diagnostics += check_video_inputs(
            self.paths, observations, None if self.true_rate else default_rate
        )
        return observations, diagnostics


@dataclass(frozen=True)
class ExtractionOptions:
    """Options that set the extraction settings. None keeps the default."""

    preset: Annotated[
        Preset | None,
        _video_option(
            description="'fast' uses motion descriptors only. 'thorough' adds a slow video "
            "network. 'paper' is the method as published."
        ),
    ] = None
    size: Annotated[
        int | None, _video_option(description="The frame height after resizing, in pixels.")
    ] = None
    crop: Annotated[
        str | None,
        _video_option(metavar="X,Y,W,H", description="The region to analyse, in source pixels."),
    ] = None
    frame_rate: Annotated[float | None, _video_option(description="Time steps per second.")] = None
    follow: Annotated[
        FollowMode | None,
        _video_option(description="Whether to crop around the tracked subject. Default: auto."),
    ] = None
    assignments: Annotated[
        list[str] | None,
        _model_option(
            "--set",
            metavar="NAME=VALUE",
            description="Any other setting, such as cost=3. Repeatable.",
        ),
    ] = None

    def build_settings(
        self, videos: Iterable[Observation | Path], base: Settings | None = None, **overrides: Any
    ) -> Settings:
        """Apply these options and `overrides` to the preset or, if none is named, to `base`."""
        changes = _drop_none_values(
            size=self.size, frame_rate=self.frame_rate, follow=self.follow, **overrides
        )
        changes["crop"] = None if self.crop is None else _parse_crop(self.crop, videos)
        changes |= parse_assignments(self.assignments or ())
        if self.preset or "preset" in changes or base is None:
            return Settings(**_drop_none_values(preset=self.preset) | changes)
        return replace(base, **changes)


@dataclass(frozen=True)
class ModelOptions(ExtractionOptions):
    """Options that set the extraction and model settings. None keeps the default."""

    method: Annotated[
        str | None,
        _model_option(description=f"One of {', '.join(METHODS)}. All but the first are baselines."),
    ] = None
    descriptors: Annotated[
        str | None,
        _model_option(
            description=f"A comma-separated subset of {', '.join(DESCRIPTORS)}. "
            "Default: selected by inner cross-validation."
        ),
    ] = None
    mixtures: Annotated[
        str | None,
        _model_option(
            metavar="N",
            description="Mixture components (attributes) per descriptor. "
            "sweep and transfer accept a comma-separated list.",
        ),
    ] = None
    rank: Annotated[
        str | None,
        _model_option(
            metavar="N",
            description="Latent factors per descriptor. sweep accepts a comma-separated list.",
        ),
    ] = None
    encoding: Annotated[
        EncodingName | None,
        _model_option(description="The clip encoding. The last two are baselines."),
    ] = None
    kernel: Annotated[Kernel | None, _model_option(description="The SVM's kernel.")] = None
    cnn_weights: Annotated[
        str | None,
        _model_option(description="For cnn3d: kinetics (the default), imagenet, or a file."),
    ] = None
    cnn_epochs: Annotated[
        int | None, _model_option(description="Fine-tuning epochs of cnn3d. 0 freezes its weights.")
    ] = None
    seed: Annotated[
        int, _model_option(description="The random seed. Equal seeds give equal results.")
    ] = 0

    def build_model_settings(
        self, videos: Iterable[Observation | Path], background: Path | None = None
    ) -> Settings:
        """Apply these options to the preset, or to the settings of the `background` model."""
        base = None
        if background is not None and not background.is_dir():
            from fgar.encoding.transfer import require_compatible
            from fgar.models.model import Model

            base = Model.load(background).features.encoder.settings
        names = "method", "descriptors", "encoding", "kernel", "cnn_weights", "cnn_epochs", "seed"
        changes = {name: getattr(self, name) for name in names}
        for name in ("mixtures", "rank"):
            if (text := getattr(self, name)) is not None:
                (changes[name],) = parse_integers(f"--{name}", text, expected_count=1)
        settings = self.build_settings(videos, base, **changes)
        if base:
            require_compatible(base, settings)
        return settings


def resolve_settings(
    settings: ModelOptions | Settings,
    videos: Iterable[Observation | Path],
    background: Path | None = None,
) -> Settings:
    """Convert `ModelOptions` to `Settings`, or return `Settings` unchanged."""
    return (
        settings
        if isinstance(settings, Settings)
        else settings.build_model_settings(videos, background)
    )


def parse_integers(flag: str, text: str, expected_count: int | None = None) -> list[int]:
    """Parse the comma-separated non-negative integers of the option `flag`."""
    parts = text.replace(",", " ").split()
    if not parts or not all(map(str.isdecimal, parts)) or expected_count not in (None, len(parts)):
        expected = f"{expected_count or 'one or more'} comma-separated non-negative integers"
        raise FgarError(
            f"{flag} is '{text}'. "
            f"Expected {'a non-negative integer' if expected_count == 1 else expected}."
        )
    return [int(part) for part in parts]


def select_observation(path: Path, name: str | None) -> Observation:
    """Return the observation of the video `path`, or the one called `name` in a table."""
    from fgar.datasets.observations import (
        find_observation_table,
        is_observation_table,
        list_observations,
    )

    if name is None and not (is_observation_table(path) or find_observation_table(path)):
        return Observation.from_video(path)
    observations = {observation.short_name: observation for observation in list_observations(path)}
    if name is None and len(observations) == 1:
        (name,) = observations
    if name not in observations:
        condition = "several observations" if name is None else f"no observation '{name}'"
        raise FgarError(
            f"{path} has {condition}. Choose with --observation from {format_list(observations)}."
        )
    return observations[name]


def _drop_none_values(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _parse_crop(text: str, videos: Iterable[Observation | Path]) -> Crop:
    """Parse X,Y,W,H. The frame size is two more values, or else the modal size of `videos`."""
    from fgar.video.view import find_modal_frame_size

    if len(values := parse_integers("--crop", text)) != 6:
        values = [*parse_integers("--crop", text, expected_count=4), *find_modal_frame_size(videos)]
    return Crop(*values)
