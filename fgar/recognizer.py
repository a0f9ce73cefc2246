"""`Recognizer`, the library's main class: it trains on labelled video and labels new video."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from fgar.cache.resources import Resources
from fgar.core.arrays import FloatArray
from fgar.core.errors import FgarError
from fgar.core.prediction import Predictions
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.core.timeline import BoutFilter, Timeline, Timelines
from fgar.datasets.dataset import Videos, apply_true_rate, collect_observations, collect_segments
from fgar.datasets.loading import Labels
from fgar.datasets.training_labels import require_timeline_metadata, select_training_labels
from fgar.encoding.clips import Clip, FailedClip, list_crop_warnings, load_clips, select_usable
from fgar.models.batch_segmentation import BatchSegmenter
from fgar.models.method import (
    MODEL_FILE,
    Method,
    TimelineMethod,
    format_clips_only,
    load_method_class,
    require_model_path,
)
from fgar.models.model import Model
from fgar.models.training_clips import (
    extract_requested_features,
    load_training_clips,
    require_classes,
)
from fgar.models.training_setup import plan_training
from fgar.runtime.atomic import create_backup
from fgar.runtime.progress import ProgressCallback, discard_progress
from fgar.storage.workspace import Workspace

PENDING_REASON = "The labelling has not reached this recording. If it was stopped, run it again."


class Recognizer:
    """Learns actions from labelled video, and classifies clips or segments recordings.

    In the methods, `dataset` is a `Dataset` or any source that `load_dataset` accepts. `videos` is
    a data set, a DataFrame, a video, a directory, a table of observations, or a list of paths,
    observations and segments.

    Args:
        settings: The model's settings; by default `Settings()`.
        background: A model file or a directory of unlabelled video, for transfer learning. Its
            universal background models are used in addition to those of the labelled clips. With
            the `paper` preset it is the entire encoder, and only the classifier is trained.
        workspace: The directory that holds the cache.
        jobs: The number of worker processes; by default one per core.
        scheduler: The address of a Dask scheduler, whose workers then extract the features.
        progress: Called with a stage, the work done and the total, possibly from another thread.

    Attributes:
        model_: The fitted model.
        skipped_: The training segments that could not be used, each with a `reason`.
        warnings_: Warnings about the training videos' crops, and about classes that timelines miss.
    """

    model_: Method
    skipped_: list[FailedClip]
    warnings_: list[str]

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        background: str | Path | None = None,
        workspace: str | Path = ".",
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: ProgressCallback = discard_progress,
    ) -> None:
        self.resources = Resources(Workspace(workspace), jobs, scheduler, progress)
        self.background = None if background is None else Path(background).absolute()
        if self.background and not self.background.is_dir():
            settings = plan_training(settings, self.background, self.resources).settings
        self.settings = settings or Settings()

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> Self:
        """Return a fitted recognizer from a model file.

        Args:
            path: A file that `save` or `fgar train` wrote.
            **options: The constructor's `workspace`, `jobs`, `scheduler` and `progress`.

        Raises:
            FgarError: If `path` is not a readable model file.
        """
        model = MODEL_FILE.load(Path(path))
        recognizer = cls(model.settings, **options)
        recognizer.model_ = model
        return recognizer

    def save(self, path: str | Path) -> Path | None:
        """Write the model file. An existing model is first copied to `<name>.<n>.bak`.

        Args:
            path: The model file to write.

        Returns:
            The path of the backup, or None if no model was replaced.

        Raises:
            FgarError: If the recognizer is not fitted, or `path` exists and is not a model file.
        """
        model, path = self.model, Path(path)
        require_model_path(path)
        backup = create_backup(path) if MODEL_FILE.is_format_of(path) else None
        MODEL_FILE.save(model, path)
        return backup

    def fit(self, dataset: Labels, *, timeline: bool = True) -> Self:
        """Train on every segment of `dataset`, whatever its split.

        Args:
            dataset: The labelled segments.
            timeline: Whether to also train a sequence model on the segments of longer recordings.

        Returns:
            This recognizer.

        Raises:
            FgarError: If fewer than two classes have usable clips, or if `timeline` is set and the
                meaning of unlabelled time is not declared.
        """
        vars(self).pop("model_", None)
        dataset = select_training_labels(dataset).present
        if timeline and issubclass(load_method_class(self.settings), TimelineMethod):
            require_timeline_metadata(dataset)
        require_classes(dataset.segments, dataset.problems)
        training = plan_training(
            self.settings, self.background, self.resources, dataset.observations
        )

        clips = load_training_clips(dataset, training.settings, self.resources)
        extraction_plan = training.method.plan_extraction(select_usable(clips), training)
        clips, (extracted_plan,) = extract_requested_features(
            [extraction_plan], clips, dataset, training
        )
        model = training.method.fit(
            select_usable(clips), replace(training, extraction_plan=extracted_plan)
        )
        if timeline and isinstance(model, TimelineMethod):
            model = model.fit_timeline(select_usable(clips), self.resources)
        return self._set_fitted(model, clips)

    def refit(self, dataset: Labels) -> Self:
        """Train only the classifiers, with the encoder frozen. Only new segments are encoded.

        Args:
            dataset: The labelled segments, which replace the previous training set.

        Returns:
            This recognizer.

        Raises:
            FgarError: If the recognizer is not fitted, or its method is a baseline.
        """
        previous_model = Model.require_attribute_model(self.model)
        dataset = select_training_labels(dataset).present
        require_timeline_metadata(dataset)
        clips = load_training_clips(
            dataset, previous_model.settings, self.resources, previous_model.extractors
        )
        return self._set_fitted(previous_model.refit(select_usable(clips), self.resources), clips)

    @property
    def choice_(self) -> str:
        """A sentence that states which descriptors the model uses, and why."""
        return Model.require_attribute_model(self.model).selection.reason

    def predict(self, videos: Videos, true_rate: float | None = None) -> Predictions:
        """Classify each video or segment as one clip.

        Args:
            videos: The clips to classify.
            true_rate: Their real frame rate, in frames per second. By default, a video without a
                frame rate gets the rate that such videos had in training.

        Returns:
            One prediction for each clip, in order, with `label`, `confidence` and `probabilities`,
            or with no label and a `reason`. `to_frame()` gives a DataFrame.
        """
        return Predictions(self.model.predict(self._load_clips(videos, true_rate)))

    def transform(self, videos: Videos, true_rate: float | None = None) -> FloatArray:
        """Return the classifier's input vectors.

        Args:
            videos: The clips to encode.
            true_rate: As for `predict`.

        Returns:
            An array of shape (n_clips, n_features): each descriptor's vector, then the amount of
            motion. The row of an unusable clip is NaN.
        """
        features = Model.require_attribute_model(self.model).features
        return features.transform_clips(self._load_clips(videos, true_rate))

    def segment(
        self,
        videos: Videos,
        true_rate: float | None = None,
        *,
        least_confidence: float = 0.0,
        shortest_bout: float = 0.0,
        resume: bool = False,
        on_batch: Callable[[Timelines], object] | None = None,
    ) -> Timelines:
        """Segment each observation, or the span of each segment, into labelled bouts.

        Args:
            videos: The recordings to segment.
            true_rate: As for `predict`.
            least_confidence: Bouts below this confidence, from 0 to 1, are left unlabelled.
            shortest_bout: Bouts shorter than this many seconds are left unlabelled.
            resume: Whether to save each timeline in the workspace, and reuse the saved timelines.
            on_batch: Called after each batch but the last with all timelines. Pending timelines
                have a `reason`.

        Returns:
            One timeline for each observation, in order, with its `segments` or with a `reason`.
        """
        full_segments = apply_true_rate(
            map(Segment, collect_observations(videos)), true_rate, self.model.true_rate
        )
        observations = [segment.observation for segment in full_segments]
        if not isinstance(self.model, TimelineMethod):
            reason = format_clips_only(self.model.settings)
            return Timelines(Timeline(observation, reason=reason) for observation in observations)
        segmenter = BatchSegmenter(
            self.model, BoutFilter(least_confidence, shortest_bout), self.resources, resume
        )
        timelines = {
            observation: Timeline(observation, reason=PENDING_REASON)
            for observation in observations
        }
        pending_count = len(timelines)
        for batch in segmenter.iter_batches(observations):
            timelines |= batch
            if (pending_count := pending_count - len(batch)) and batch and on_batch:
                on_batch(Timelines(map(timelines.__getitem__, observations)))
        return Timelines(map(timelines.__getitem__, observations))

    def _load_clips(self, videos: Videos, true_rate: float | None) -> list[Clip | FailedClip]:
        segments = apply_true_rate(collect_segments(videos), true_rate, self.model.true_rate)
        return load_clips(segments, self.model.settings, self.resources, self.model.extractors)

    def _set_fitted(self, model: Method, clips: Sequence[Clip | FailedClip]) -> Self:
        self.model_, self.warnings_ = model, list_crop_warnings(select_usable(clips))
        self.skipped_ = [clip for clip in clips if isinstance(clip, FailedClip)]
        if isinstance(model, TimelineMethod) and model.timeline_selection:
            self.warnings_ += model.timeline_selection.warnings
        return self

    @property
    def model(self) -> Method:
        """The fitted `model_`. Access raises `FgarError` before `fit` or `load`."""
        if not hasattr(self, "model_"):
            raise FgarError("This Recognizer has no model yet. Call fit, or use Recognizer.load.")
        return self.model_
