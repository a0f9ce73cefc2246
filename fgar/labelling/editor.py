"""Validate a person's edits against the stored labels, and express each as a `Change`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fgar.core.errors import DataError
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.origins import Origin
from fgar.datasets.overlay import apply_corrections
from fgar.datasets.store.label import Change, Label
from fgar.labelling import edits
from fgar.labelling.session import LabellingSession


class LabelEditor:
    """Builds changes without applying them. Hold the store's lock until a change is applied."""

    def __init__(self, session: LabellingSession) -> None:
        self._session, self._store = session, session.store

    def label_windows(self, windows: Sequence[Segment], origin: Origin) -> Change:
        """Raise a `DataError` if nothing is added because the windows have other labels."""
        segments = list(map(self._normalise_label, windows))
        change = edits.assign_labels(self._get_rows(segments), segments, origin)
        has_conflict = (self.find_class_name(segment) != segment.label for segment in segments)
        if not change.added and any(has_conflict):
            raise DataError("That interval already has a label. Change it on the timeline.")
        return change

    def accept_prediction(self, prediction: Segment) -> Change:
        predictions = self._session.get_imported_predictions(prediction.observation)
        rows = self._get_rows([prediction])
        change = edits.accept_prediction(rows, self._normalise_label(prediction), predictions)
        return change if change.added else Change("Your existing label is kept")

    def reject_prediction(self, prediction: Segment) -> Change:
        removal = edits.create_removal_marker(self._normalise_label(prediction))
        return Change(f"Remove predicted {prediction.label}", [removal])

    def mark_bouts(self, marks: Sequence[tuple[Segment, Label | None]]) -> Change:
        """Return one change for pairs of a new bout and the label that it replaces, if any."""
        removed = [old_label for _, old_label in marks if old_label]
        rows = _exclude_labels(self._get_rows(bout for bout, _ in marks), removed)
        added, titles = list[Label](), []
        for bout, old_label in marks:
            change = edits.mark_bout(rows, self._normalise_label(bout), old_label)
            rows = [*_exclude_labels(rows, change.removed), *change.added]
            added = [*_exclude_labels(added, change.removed), *change.added]
            removed += change.removed
            titles.append(change.title)
        return self._add_removals(Change(", ".join(titles), added, [*dict.fromkeys(removed)]))

    def remove_label(self, label: Label) -> Change:
        return self._add_removals(Change(f"Remove {label.name}", removed=[label]))

    def confirm_label(self, label: Label, class_name: str) -> Change:
        """Mark `label` as checked, with `class_name` as its class."""
        name = edits.resolve_class_name(class_name, self._store.classes)
        title = f"Keep {name}" if name == label.name else f"Change {label.name} to {name}"
        return Change(title, [label.replace_fields(label=name).with_notes(checked="yes")], [label])

    def toggle_finished(self, observation: Observation) -> Change:
        if markers := edits.find_finished_markers(self._store.get_rows(observation)):
            return Change("Reopen the recording", removed=markers)
        return edits.declare_coverage([observation], is_exhaustive=True)

    def add_class(self, name: str) -> Change:
        name = edits.resolve_class_name(name, self._store.classes)
        return Change(f"Add {name}", classes=[*self._store.classes, name])

    def rename_class(self, old_name: str, new_name: str) -> Change:
        new_name = edits.resolve_class_name(new_name, set(self._store.classes) - {old_name})
        return edits.rename_class(self._store.rows, self._store.classes, old_name, new_name)

    def list_predictions(self, observation: Observation) -> list[Segment]:
        """Return the observation's predicted bouts, without the parts that were rejected."""
        removals = edits.find_removals(self._store.get_rows(observation), Segment(observation))
        return apply_corrections(self._session.predict_bouts(observation), [], removals, ())

    def find_class_name(self, window: Segment) -> str:
        """Return the class of a sample inside `window`, or else of a label around it, or ''."""
        start, end = Label.from_segment(window, {}).segment.span
        labels = [row.segment for row in self._get_rows([window]) if row.name]
        inner = (label for label in labels if start <= label.span[0] and label.span[1] <= end)
        outer = (label for label in labels if label.span[0] <= start and end <= label.span[1])
        samples = (label for label in inner if label.is_sampled)
        return next((segment.label for segment in (*samples, *outer)), "")

    def find_label(self, segment: Segment) -> Label:
        """Return the stored label with the class, times and any group of `segment`."""
        expected = Label.from_segment(self._normalise_label(segment), {}).segment
        for row in self._get_rows([expected]):
            is_same_group = segment.group in (None, row.segment.group)
            if is_same_group and (row.name, row.segment.span) == (expected.label, expected.span):
                return row
        raise DataError(
            f"The label {expected.label!r} has been changed meanwhile. Select it again."
        )

    def _add_removals(self, change: Change) -> Change:
        """Add the removal rows that stop a prediction from restoring what `change` removes."""
        segment = (change.added or change.removed)[0].segment
        predictions = self._session.get_imported_predictions(segment.observation)
        return edits.add_removal_markers(self._get_rows([segment]), change, predictions)

    def _normalise_label(self, segment: Segment) -> Segment:
        return replace(segment, label=edits.resolve_class_name(segment.label, self._store.classes))

    def _get_rows(self, segments: Iterable[Segment]) -> list[Label]:
        """Return the labels and removals of the observations of `segments`."""
        observations = dict.fromkeys(segment.observation for segment in segments)
        return [row for observation in observations for row in self._store.get_rows(observation)]


def _exclude_labels(labels: list[Label], excluded: Sequence[Label]) -> list[Label]:
    return [label for label in labels if label not in excluded] if excluded else labels
