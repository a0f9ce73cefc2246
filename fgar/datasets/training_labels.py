"""Select the labels of a data set that a model may be trained or scored on."""

from collections.abc import Iterator
from dataclasses import replace

from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count
from fgar.core.segment import Segment, group_by_observation, has_timeline_labels
from fgar.datasets.dataset import Dataset, require_frame_rates
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.gaps import compute_gap_fraction
from fgar.datasets.loading import Labels, as_dataset


def select_training_labels(labels: Labels, include_gaps: bool = True) -> Dataset:
    """Return the data set with only confirmed labels. Applying this twice changes nothing.

    With `include_gaps`, unlabelled time that was scored exhaustively becomes `no action`.
    """
    dataset = _select_confirmed(as_dataset(labels))
    observations = set(dataset.observations)
    gaps = tuple(gap for gap in dataset.scored.gaps if gap.observation in observations)
    dataset = replace(dataset, scored=replace(dataset.scored, gaps=gaps))
    if include_gaps:
        dataset = dataset.add_gaps(dataset.scored.select_learnable_gaps(dataset.segments))
    return dataset


def compute_undeclared_fraction(dataset: Dataset) -> float:
    """Return the unlabelled fraction of the recordings whose coverage is not declared.

    It is 0 if that time is negligible, or if the data set consists of clips.
    """
    labels = dataset.present.segments
    seconds = dataset.scored.undeclared_seconds
    undeclared = [key for key in group_by_observation(labels) if key in seconds]
    gap_seconds = sum(seconds[key] for key in undeclared)
    return compute_gap_fraction(gap_seconds, undeclared) if has_timeline_labels(labels) else 0


def require_timeline_metadata(dataset: Dataset) -> None:
    """Raise a `ChoiceNeededError` unless each recording's frame rate and coverage are known.

    A data set of clips needs neither.
    """
    if not has_timeline_labels(dataset.present.segments):
        return
    require_frame_rates(dataset)
    if fraction := compute_undeclared_fraction(dataset):
        raise ChoiceNeededError(
            f"{dataset.source}: {fraction:.0%} of the recordings' time has no label, and a "
            "timeline needs to know why. Add --no-action if every bout is labelled, or --partial "
            "if that time was not scored. In Python, pass no_action=True or partial=True to "
            "load_dataset.",
            "no_action",
        )


def _select_confirmed(dataset: Dataset) -> Dataset:
    predictions = [segment for segment in dataset.segments if segment.prediction]
    if not predictions:
        return dataset
    # A prediction table omits the time on which the model abstained, so its gaps are unknown.
    undeclared = dict.fromkeys(group_by_observation(predictions), ())
    scored = replace(dataset.scored, intervals={**undeclared, **dataset.scored.intervals})
    count = format_count(len(predictions), "unconfirmed prediction")
    if dataset.options.trust_predictions:
        segments = dataset.segments
        code = "predictions_trusted"
        message = (
            f"The labels include {count}. Scores on them do not measure agreement with raters."
        )
    else:
        segments = tuple(
            part for segment in dataset.segments for part in _select_confirmed_parts(segment)
        )
        code = "predictions_excluded"
        message = f"Left out {count}. --trust-predictions uses them as labels."
        if not segments:
            raise DataError(
                f"{dataset.source} has {count} and no label by a person. Correct them on the Label "
                "page, empty the confidence of each row that you checked, or add "
                "--trust-predictions to use them all."
            )
    diagnostics = dict.fromkeys(
        [*dataset.problems, Diagnostic.warning(code, message, dataset.source.name)]
    )
    return replace(dataset, segments=segments, scored=scored, problems=tuple(diagnostics))


def _select_confirmed_parts(segment: Segment) -> Iterator[Segment]:
    """Yield a manual label, or the parts of a prediction that a rater confirmed."""
    if segment.prediction is None:
        yield segment
        return
    for start, end in segment.prediction.confirmed:
        yield replace(segment, start=start, end=min(end, segment.span[1]), prediction=None)
