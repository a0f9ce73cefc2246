"""Load the training clips, and extract the records that training requests."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fgar.cache.eviction import mark_labelled
from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError, UnavailableError
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.descriptors.protocol import Extractor
from fgar.encoding.clips import Clip, FailedClip, list_failure_reasons, load_clips, select_usable
from fgar.encoding.duplicates import mark_duplicates
from fgar.models.method import ExtractionPlan, TrainingContext

MAX_REPORTED_CAUSES = 5


def require_classes(segments: Sequence[Segment], diagnostics: Sequence[Diagnostic] = ()) -> None:
    """Raise a `DataError` if there are fewer than two classes, citing errors in `diagnostics`."""
    classes = sorted({segment.label for segment in segments})
    if len(classes) < 2:
        actual = f"only '{classes[0]}'" if classes else "none"
        causes = [diagnostic.message for diagnostic in diagnostics if diagnostic.is_error]
        message = f"Training needs usable clips of at least two classes, and has {actual}."
        raise DataError("\n".join([message, *causes[:MAX_REPORTED_CAUSES]]))


def load_training_clips(
    dataset: Dataset, settings: Settings, resources: Resources, extractors: Iterable[Extractor] = ()
) -> list[Clip | FailedClip]:
    """Load the clips of `dataset`. The usable ones must have at least two classes."""
    require_classes(dataset.segments, dataset.problems)
    clips = load_clips(dataset.segments, settings, resources, extractors)
    require_classes(
        [clip.segment for clip in select_usable(clips)],
        [Diagnostic.error("unusable_clip", reason) for reason in list_failure_reasons(clips)],
    )
    mark_clips_labelled(select_usable(clips))
    return mark_duplicates(clips)


def mark_clips_labelled(clips: Sequence[Clip]) -> None:
    """Mark the records of `clips`, which share one lease, as the last to be evicted."""
    if lease := clips[0].cached.lease:
        mark_labelled(clips[0].cached.cache, lease)


def extract_requested_features(
    plans: Sequence[ExtractionPlan],
    clips: list[Clip | FailedClip],
    dataset: Dataset,
    training: TrainingContext,
) -> tuple[list[Clip | FailedClip], list[ExtractionPlan]]:
    """Extract the records of all `plans`, and return the reloaded clips and the updated plans.

    If optional records are unavailable, each returned plan holds the reason.
    """
    settings = training.settings
    extractors = {
        (extractor.file_suffix, extractor.get_cache_key(settings)): extractor
        for plan in plans
        for extractor in plan.extractors
    }
    try:
        if not all(
            clip.cached.has_records(extractor)
            for clip in select_usable(clips)
            for extractor in extractors.values()
        ):
            clips = load_training_clips(dataset, settings, training.resources, extractors.values())
    except UnavailableError as error:
        if any(plan.is_required and plan.extractors for plan in plans):
            raise
        plans = [replace(plan, unavailable_reason=str(error)) for plan in plans]
    return clips, list(plans)
