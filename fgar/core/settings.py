"""The settings that determine a model, and their presets.

The docstring of `Settings` documents every field, including those of its two base classes.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import wraps
from typing import Annotated, Any, Literal

from fgar.core.constraints import Between, check_fields, require_choice
from fgar.core.crop import Crop
from fgar.core.errors import FgarError
from fgar.core.registry import DESCRIPTORS, METHODS

WEIGHTS_VARIABLE = "FGAR_WEIGHTS"
"""Environment variable: a directory with the image network's weights, instead of a download."""

EncodingName = Literal["attribute", "supervector", "fisher"]
FollowMode = Literal["auto", "off", "upright", "head-up"]
Kernel = Literal["linear", "rbf"]
Preset = Literal["default", "fast", "thorough", "paper"]
_Fraction = Annotated[float, Between(0.0, 1.0)]
_NonNegative = Annotated[float, Between(0.0, 10_000.0)]
_Count = Annotated[int, Between(1, 10**9)]


@dataclass(frozen=True, kw_only=True)
class ExtractionSettings:
    """The settings that determine trajectories. See `Settings` for the fields."""

    size: Annotated[int, Between(32, 2160)] | None = 120
    most_aspect: Annotated[float, Between(1.0, 1000.0)] | None = 1.8
    crop: Crop | None = None
    frame_rate: Annotated[float, Between(1.0, 240.0)] | None = 25.0
    least_steps: Annotated[int, Between(15, 1000)] | None = 20
    repeat_share: _Fraction = 0.2
    steady_camera: bool = True
    flow: Literal["dis", "farneback"] = "dis"
    flow_iterations: Annotated[int, Between(1, 100)] = 3
    faint_gradient: Annotated[float, Between(0.01, 255.0)] = 3.0
    rest_bias: _Fraction = 0.6
    n_scales: _Count = 2
    block: Annotated[int, Between(1, 16)] = 4
    seeding: Literal["rotating", "vacant"] = "rotating"
    least_cornerness: _Fraction = 0.001
    most_per_step: _Count | None = 24
    static_spread: _NonNegative = 0.3
    most_spread: _NonNegative = 50.0
    most_jump: _NonNegative = 20.0
    most_jump_share: _Fraction = 0.7
    still_flow: _NonNegative = 0.15
    smoothing: Annotated[float, Between(1e-6, 100.0)] = 0.05

    def select_fields[T: ExtractionSettings](self, settings_type: type[T]) -> T:
        """Return only the fields of the base class `settings_type`.

        Cached results of an earlier stage are keyed by these, so later settings do not affect them.
        """
        return settings_type(
            **{field.name: getattr(self, field.name) for field in fields(settings_type)}
        )


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(ExtractionSettings):
    """The settings that determine a descriptor's vector. See `Settings` for the fields."""

    components: _Count | None = 48
    mixtures: Annotated[int, Between(1, 4096)] = 64
    mixture_samples: _Count = 40_000
    encoding: EncodingName = "attribute"
    rank: Annotated[int, Between(1, 1000)] = 1000
    normalise: bool = True
    usage: _Fraction = 0.5
    relevance: Annotated[float, Between(0.001, 10_000.0)] = 4.0
    second_order: _NonNegative = 0.5
    seed: Annotated[int, Between(0, 2**32 - 1)] = 0

    @property
    def uses_raw_factors(self) -> bool:
        """Whether the SVM's input is the raw factors r (eq. 13), as in the paper."""
        return self.encoding == "attribute" and not self.normalise


def _apply_preset_defaults[T: ExtractionSettings](settings_type: type[T]) -> type[T]:
    """Wrap `__init__` so that omitted fields default to the values of the method and the preset."""
    original_init = settings_type.__init__

    @wraps(original_init)
    def init_from_preset(self: T, **values: Any) -> None:
        require_choice("preset", preset := values.get("preset", "default"), PRESETS)
        method_defaults = _IDT_FV_DEFAULTS if values.get("method") == "idt-fv" else {}
        original_init(self, **PRESETS[preset] | method_defaults | values)

    settings_type.__init__ = init_from_preset  # type: ignore[assignment, method-assign]
    return settings_type


@_apply_preset_defaults
@dataclass(frozen=True, kw_only=True)
class Settings(EncoderSettings):
    """All settings of feature extraction and training. Instances are immutable and hashable.

    Every field is a keyword argument. An omitted field takes its value from `preset` and `method`:

        Settings(mixtures=128, descriptors=("hof", "mbh"))
        Settings(preset="paper", rank=100)

    The defaults below are those of the preset "default", and all ranges are inclusive. A *step* is
    one time step of optical flow; a trajectory has 15. *Pixels* are those of the frame after it has
    been cropped and resized to `size`. docs/method.md describes the pipeline, and
    docs/benchmarks.md measures the effect of most defaults.

    Attributes:
        preset: The source of the defaults. "default"; "fast", which uses only HOF and MBH;
            "thorough", which also tries the video network; or "paper", the literal method of
            Yenduri et al. (2022).
        method: "attributes" (default), or one of the baselines "idt-fv" (improved dense
            trajectories with Fisher vectors), "tsn" and "tsm" (temporal segment networks, without
            and with temporal shift).
        descriptors: Names from "hog", "hof", "mbh", "appearance", "appearance-change", "video",
            "posture", "locomotion", "place" and "cnn3d", as a collection or a comma-separated
            string. None (default) uses HOF and MBH, and adds `looks` if they improve
            cross-validation on the training clips.
        looks: The expensive appearance descriptors that are tried if `descriptors` is None and
            motion alone is not accurate enough. Default ("appearance", "appearance-change").
        follow: Whether frames are cropped around the tracked subject. "off" uses the full frame
            or arena; "upright" follows without rotating; "head-up" also rotates the head to the
            top. "auto" (default) is resolved from the videos during training, and means "off" in
            a saved model.
        seed: The random seed, 0 to 2**32 − 1. Default 0. Results do not depend on the number of
            worker processes.

        size: The frame height after resizing, 32 to 2160 pixels. Default 120. None keeps the
            source size.
        most_aspect: The maximum aspect ratio, 1 to 1000, at which a frame is resized by its
            height. A wider or taller frame is resized by its area. Default 1.8. None always
            resizes by height.
        crop: The region of the full frame to process, or None (default) for all of it. An
            observation's own crop takes precedence.
        frame_rate: Steps per second, 1 to 240. Default 25. None takes one step per frame.
        least_steps: The minimum number of steps in a video, 15 to 1000. A shorter video is slowed
            down to this length. Default 20. With None, a video shorter than a trajectory is
            rejected.
        repeat_share: A frame is skipped as a duplicate if it changes by less than this fraction,
            0 to 1, of the changes before and after it. Default 0.2. 0 keeps all frames.

        steady_camera: Whether to subtract the camera's affine motion from the optical flow.
            Default True. Use False if the camera's motion is itself the action.
        flow: The optical flow algorithm: "dis" (dense inverse search, the default) or
            "farneback", as in the paper.
        flow_iterations: The number of flow iterations per pyramid level, 1 to 100. Default 3.
        faint_gradient: The damping of "dis", as the image gradient at which its Gauss-Newton
            updates are halved: 0.01 to 255 grey levels per pixel. Default 3.
        rest_bias: "dis" starts each patch from zero flow, unless a candidate displacement has
            less than this fraction, 0 to 1, of that error. Default 0.6, so that sensor noise on
            plain surfaces does not produce trajectories.

        n_scales: The maximum number of spatial scales, each √2 smaller than the previous one. At
            least 1. Default 2.
        block: The side of the squares over which histograms are summed, and to which patches are
            aligned: 1 to 16 pixels. Default 4. Must be even if `flow` is "dis".
        seeding: Where trajectories start. "rotating" (default) visits each grid cell in turn, so
            that short segments are sampled evenly. "vacant" uses every cell without an active
            trajectory, as in the paper.
        least_cornerness: The minimum corner response at which a trajectory starts, as a fraction,
            0 to 1, of the frame's maximum. Default 0.001.
        most_per_step: The maximum number of trajectories kept per step, at least 1. Those that
            travel further are preferred. Default 24, which bounds the cache at no measured loss
            of accuracy. None keeps all.
        static_spread: A trajectory is dropped as static if its standard deviations in both x and
            y are below this, 0 to 10,000 pixels. Default 0.3; the paper's √3 drops slow or small
            movements.
        most_spread: A trajectory is dropped if its standard deviation in x or y exceeds this, 0
            to 10,000 pixels. Default 50.
        most_jump: A trajectory is dropped if one step exceeds both this distance, 0 to 10,000
            pixels, and `most_jump_share` of its length. Default 20.
        most_jump_share: The fraction of the trajectory's length, 0 to 1, for `most_jump`.
            Default 0.7.
        still_flow: The maximum flow that HOF counts in its zero-motion bin, 0 to 10,000 pixels
            per step. Default 0.15.
        smoothing: The constant added to each histogram bin before normalisation, 1e-6 to 100.
            Default 0.05.

        components: The number of whitened PCA components per descriptor, at least 1, to which
            position and time are appended. Default 48. None uses the raw descriptors, which is
            less accurate with few labels.
        mixtures: The number of Gaussian components (attributes) per descriptor, 1 to 4096
            (eq. 2). Default 64; 128 is slightly more accurate, and doubles the encoder's size and
            time.
        mixture_samples: The number of descriptors sampled to fit the mixture, equally from each
            clip. At least 1. Default 40,000.
        encoding: How a clip's statistics become a vector: "attribute" (factor analysis, the
            default), or one of the baselines "supervector" (eq. 8) and "fisher".
        rank: The maximum number of factors per descriptor, 1 to 1000 (eq. 9). It is always
            reduced to below the number of training clips. Default 1000.
        normalise: Whether attribute vectors use the metric VᵀV and are scaled to about unit
            length. Default True. False gives the paper's raw factors r (eq. 13), which become
            equidistant as `rank` approaches the number of clips. The next three fields apply only
            if this is True.
        usage: The fraction, 0 to 1, of each component's mean that remains in a clip's centred
            sums. Default 0.5, which distinguishes a clip even by components that were learned from
            that clip alone.
        relevance: The MAP relevance factor (eq. 7), as a count of trajectories: 0.001 to 10,000.
            Default 4 rather than the usual 16, because a clip has far fewer trajectories than in
            the paper.
        second_order: The weight, 0 to 10,000, of the change in each component's variance.
            Default 0.5. 0 omits that term.

        kernel: The SVM's kernel: "linear" (default) or "rbf". Only a linear model can display
            evidence.
        cost: The SVM's regularisation parameter C, 0.001 to 100 (eq. 14-15). Default 10.
        motion_weight: The weight, 0 to 10,000, of one standard deviation in the amount of motion,
            relative to a unit vector. Default 0.1, so that stillness can be a class.
        rare_class_size: For a class of n clips, the score above −1 is scaled by
            √(1 + rare_class_size / n), since an SVM scores small classes too low. 0 to 10,000
            clips. Default 20. 0 disables the correction.
        most_nested: With at most this many clips (0 or more), the encoder is refitted in each
            calibration fold, since a shared encoder biases out-of-fold scores upward. Default 50;
            with more clips, each has little influence on the encoder.
        sequence_model: For timelines. "auto" (default) also tries mirrored recordings and a
            temporal convolutional network. "linear" skips both, and trains several times faster.

        video_side: For the descriptor "video": the side of the network's input, a multiple of 16
            from 32 to 384 pixels. Default 176. The network was trained at 256, which takes 2.5
            times as long.
        video_frames: For "video": the frames per window, an even number from 2 to 64. Default 16.
        cnn_weights: For the descriptor "cnn3d": the initial weights. "kinetics" (default),
            "imagenet", or the path of a file.
        cnn_epochs: For "cnn3d": the epochs of fine-tuning, 0 to 100. Default 3. 0 keeps the
            network frozen.

        baseline_side: For the methods "tsn" and "tsm", like the four fields below: the side of
            the network's input, 32 to 448 pixels. Default 96; the published networks use 224.
        baseline_segments: The number of equal parts of a clip, 2 to 64, from each of which one
            frame is sampled. Default 8.
        baseline_steps: The number of optimiser steps, at least 1. None (default) trains for 25
            epochs, and at least 600 steps.
        baseline_frozen: How many of the network's five stages, from the first, are frozen: 0 to
            4. Default 2.
        baseline_mirror: Whether to augment with horizontal flips. Default False, because a mirror
            image can belong to another class.

    Raises:
        FgarError: If a value has the wrong type, is out of range, or conflicts with another.
    """

    preset: Preset = "default"
    method: str = "attributes"
    descriptors: tuple[str, ...] | None = None
    looks: tuple[str, ...] = ("appearance", "appearance-change")
    follow: FollowMode = "auto"
    kernel: Kernel = "linear"
    cost: Annotated[float, Between(0.001, 100.0)] = 10.0
    motion_weight: _NonNegative = 0.1
    rare_class_size: _NonNegative = 20.0
    most_nested: Annotated[int, Between(0, 10**9)] = 50
    sequence_model: Literal["auto", "linear"] = "auto"
    video_side: Annotated[int, Between(32, 384)] = 176
    video_frames: Annotated[int, Between(2, 64)] = 16
    cnn_weights: str = "kinetics"
    cnn_epochs: Annotated[int, Between(0, 100)] = 3
    baseline_side: Annotated[int, Between(32, 448)] = 96
    baseline_segments: Annotated[int, Between(2, 64)] = 8
    baseline_steps: _Count | None = None
    baseline_frozen: Annotated[int, Between(0, 4)] = 2
    baseline_mirror: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.cnn_weights, os.PathLike):
            object.__setattr__(self, "cnn_weights", os.fspath(self.cnn_weights))
        check_fields(self)
        require_choice("method", self.method, METHODS)
        if self.descriptors is not None:
            object.__setattr__(self, "descriptors", _parse_descriptor_names(self.descriptors))
        object.__setattr__(self, "looks", _parse_descriptor_names(self.looks))
        if self.video_side % 16 or self.video_frames % 2:
            raise FgarError(
                "video_side must be a multiple of 16 and video_frames even, not "
                f"{self.video_side} and {self.video_frames}."
            )
        if self.flow == "dis" and self.block % 2:
            raise FgarError(
                f"With flow 'dis', which is computed at every second pixel, block must be even, "
                f"not {self.block}."
            )
        if self.follow == "off" and self.has_track_descriptors:
            raise FgarError(
                "The descriptors posture, locomotion and place require tracking, but follow is "
                "'off'. Set follow to 'auto'."
            )
        if self.method == "idt-fv":
            _validate_idt_fv_settings(self)

    @property
    def is_following(self) -> bool:
        """Whether frames are cropped around the tracked subject."""
        return self.follow in ("upright", "head-up")

    @property
    def has_track_descriptors(self) -> bool:
        """Whether `descriptors` includes one that is computed from the subject's track."""
        return not {"posture", "locomotion", "place"}.isdisjoint(self.descriptors or ())

    @classmethod
    def of(cls, preset: Preset = "default", **changes: Any) -> Settings:
        """Return a preset with some fields changed, as in `Settings.of("paper", mixtures=64)`.

        Args:
            preset: "default", "fast", "thorough" or "paper".
            **changes: Values for any other fields of `Settings`.

        Raises:
            FgarError: If the preset is unknown, or a value is invalid.
        """
        return cls(preset=preset, **changes)


def _validate_idt_fv_settings(settings: Settings) -> None:
    """Reject settings whose results would be wrongly reported as those of the method "idt-fv"."""
    are_histograms = settings.descriptors and {*settings.descriptors} <= {
        *_IDT_FV_DEFAULTS["descriptors"]
    }
    if not (are_histograms and settings.encoding == "fisher" and settings.steady_camera):
        raise FgarError(
            "The method 'idt-fv' needs the encoding 'fisher', steady_camera, and descriptors among "
            "hog, hof and mbh. Omit those settings, as in Settings(method='idt-fv')."
        )


def _parse_descriptor_names(descriptors: object) -> tuple[str, ...]:
    """Validate a string or collection of descriptor names, and return them in registry order."""
    if isinstance(descriptors, str):
        descriptors = descriptors.lower().replace(",", " ").split()
    if not isinstance(descriptors, Collection) or not descriptors:
        raise FgarError(f"Choose at least one descriptor: {', '.join(DESCRIPTORS)}.")
    for name in descriptors:
        require_choice("descriptor", name, DESCRIPTORS)
    return tuple(name for name in DESCRIPTORS if name in descriptors)


_IDT_FV_DEFAULTS: dict[str, Any] = {
    "steady_camera": True,
    "descriptors": ("hog", "hof", "mbh"),
    "components": 48,
    "mixtures": 256,
    "mixture_samples": 100_000,
    "encoding": "fisher",
    "cost": 100.0,
    "motion_weight": 0.0,
    "rare_class_size": 0.0,
}
"""The values that the method "idt-fv" overrides in any preset, after Wang and Schmid (2013)."""

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"descriptors": ("hof", "mbh")},
    "thorough": {"looks": (*Settings.looks, "video")},
    "paper": {
        "follow": "off",
        "size": None,
        "frame_rate": None,
        "least_steps": None,
        "repeat_share": 0.0,
        "steady_camera": False,
        "flow": "farneback",
        "flow_iterations": 2,
        "n_scales": 8,
        "block": 1,
        "seeding": "vacant",
        "most_per_step": None,
        "static_spread": 3**0.5,
        "still_flow": 0.4,
        "descriptors": ("mbh",),
        "components": None,
        "mixtures": 128,
        "mixture_samples": 100_000,
        "rank": 200,
        "normalise": False,
        "cost": 1.0,
    },
}
