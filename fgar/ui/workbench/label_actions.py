"""The JSON API of the Label page.

An item is a JSON object with `video` (an index into the session's observations), `start` and `end`
(seconds, or null for the observation's own), and optionally `label` and `group`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fgar.core.errors import DataError
from fgar.core.formatting import format_count
from fgar.core.naming import build_display_names
from fgar.core.segment import Segment
from fgar.datasets.gaps import NO_ACTION
from fgar.datasets.origins import Origin
from fgar.datasets.store.label import Change, Label
from fgar.labelling import edits
from fgar.labelling.editor import LabelEditor
from fgar.labelling.session import LabellingSession
from fgar.plots.style import assign_class_colours
from fgar.video.chunks import compute_chunk_seconds
from fgar.video.decoding import probe_video

SUGGESTION_COUNT, TILE_COUNT = 4, 12
Item = Mapping[str, Any]
Json = dict[str, Any]

_EDIT_ACTIONS = {
    *("label_items", "mark_bouts", "confirm_label", "remove_label", "toggle_finished"),
    *("accept_prediction", "reject_prediction", "add_class", "rename_class", "delete_class"),
}
_OTHER_ACTIONS = {
    *("get_state", "get_observation_names", "get_cluster_examples", "get_class_names"),
    *("suggest_items", "search_similar_items", "find_disputed_labels"),
    *("get_recording", "get_labels", "get_predictions", "undo", "redo"),
}
_UNCHECKED_REASON = (
    "Checking a label requires labels of its class, and of another class, in other groups, scenes "
    "or videos."
)


class LabelActions:
    """Translate requests to calls on a `LabellingSession`. Action `name` is the method `_name`."""

    def __init__(self, session: LabellingSession) -> None:
        self._session, self._store, self._editor = session, session.store, LabelEditor(session)
        self.get_tracked_crop = session.get_tracked_crop
        self._indices = {observation: i for i, observation in enumerate(session.observations)}
        # The page discards states with a lower revision. The store's own revision cannot serve,
        # as it decreases when a backup is restored.
        self._store_token, self._revision = self._store.token, 0

    def run_action(self, name: str, arguments: Json) -> Any:
        """Run the action `name`. An edit returns the state of the labels once it is on disk."""
        if name not in _EDIT_ACTIONS | _OTHER_ACTIONS:
            raise LookupError(name)
        action = getattr(self, f"_{name}")
        if name in _OTHER_ACTIONS:
            return action(**arguments)
        with self._store.lock:
            self._store.refresh()
            old_token = self._store.token
            self._store.apply_change(change := action(**arguments))
            suffix = " · saved" if self._store.token != old_token else ""
            return self._get_label_state() | {"message": change.title + suffix}

    def parse_item(self, item: Item) -> Segment:
        start, end = (
            None if item.get(key) is None else float(item[key]) for key in ("start", "end")
        )
        observation = self._session.observations[int(item["video"])]
        return Segment(observation, item.get("label") or "", start=start, end=end)

    def _get_state(self) -> Json:
        self._store.refresh()
        return self._get_label_state() | {"isIndexReady": self._session.index is not None}

    def _get_label_state(self) -> Json:
        """Return the state without `isIndexReady`, which may wait for the index to load."""
        with self._store.lock:
            if self._store_token != self._store.token:
                self._store_token, self._revision = self._store.token, self._revision + 1
            revision, counts = self._revision, self._store.counts
            action_names = [name for name in self._store.classes if name != NO_ACTION]
        keys = dict(zip(action_names, "123456789", strict=False)) | {NO_ACTION: "0"}
        class_names = [*action_names, NO_ACTION]
        classes = [
            {
                "name": name,
                "count": counts.get(name, 0),
                "shortcut": keys.get(name),
                "colour": colour,
            }
            for name, colour in zip(class_names, assign_class_colours(class_names), strict=True)
        ]
        return {"revision": revision, "classes": classes, "exportError": self._store.export_error}

    def _get_observation_names(self) -> list[str]:
        return [
            name if (observation.subject or name) in name else f"{name} ({observation.subject})"
            for observation, name in build_display_names(self._indices).items()
        ]

    def _get_cluster_examples(self, count: int) -> list[Json]:
        return [
            self._to_item(
                window, label=self._editor.find_class_name(window), clusterSize=cluster_size
            )
            for window, cluster_size in self._session.find_cluster_exemplars(count)
        ]

    def _get_class_names(self, items: list[Item]) -> list[str]:
        return [self._editor.find_class_name(self.parse_item(item)) for item in items]

    def _suggest_items(self, excluded: list[Item], prefetched: list[Item]) -> list[Json]:
        """Return the `prefetched` items that are still unlabelled, followed by new suggestions."""
        suggestions = self._session.suggest_windows(
            SUGGESTION_COUNT,
            [self.parse_item(item) for item in excluded],
            [self.parse_item(item) for item in prefetched],
        )
        return [self._to_item(window, confidence=confidence) for window, confidence in suggestions]

    def _search_similar_items(self, item: Item) -> list[Json]:
        neighbours = self._session.find_similar_windows(self.parse_item(item), TILE_COUNT)
        return [self._to_item(window, similarity=similarity) for window, similarity in neighbours]

    def _find_disputed_labels(self) -> Json:
        if self._session.index is None:
            return {"items": [], "summary": "Labels can be checked once the videos are indexed."}
        disputes, checked_count = self._session.find_disputed_labels(TILE_COUNT)
        items = [
            self._to_item(segment, prediction=prediction, confidence=confidence)
            for segment, prediction, confidence in disputes
        ]
        label_count = sum(self._store.counts.values())
        sentences = [f"{checked_count} of {format_count(label_count, 'label')} could be checked."]
        if checked_count and not disputes:
            sentences.append("Cross-validation disputes no unconfirmed label.")
        if checked_count < label_count:
            sentences.append(_UNCHECKED_REASON)
        return {"items": items, "summary": " ".join(sentences)}

    def _get_recording(self, video: int) -> Json:
        info = probe_video(observation := self._session.observations[video])
        start, end = observation.span[0], min(observation.span[1], info.duration)
        if start >= end:
            raise DataError(f"{observation} starts at {start:g} s, but its video lasts {end:g} s.")
        timing = {"frameRate": info.frame_rate, "chunkSeconds": compute_chunk_seconds(info)}
        return {"start": start, "end": end, **timing}

    def _get_labels(self, video: int) -> list[Json]:
        rows = self._store.get_rows(self._session.observations[video])
        return [self._to_item(row.segment) for row in rows if row.name]

    def _get_predictions(self, video: int) -> Json:
        observation = self._session.observations[video]
        return {
            "items": list(map(self._to_item, self._editor.list_predictions(observation))),
            "isFinished": bool(edits.find_finished_markers(self._store.get_rows(observation))),
        }

    def _undo(self) -> Json:
        with self._store.lock:
            classes_after, change = set(self._store.classes), self._store.undo()
            removed_classes = set(self._store.classes) - classes_after
            return self._describe_reversal(change, "undo", "Undone", removed_classes)

    def _redo(self) -> Json:
        with self._store.lock:
            classes_before, change = set(self._store.classes), self._store.redo()
            removed_classes = classes_before - set(self._store.classes)
            return self._describe_reversal(change, "redo", "Redone", removed_classes)

    def _describe_reversal(
        self, change: Change | None, verb: str, participle: str, removed_classes: set[str]
    ) -> Json:
        """Return the state and the `item` to show: none if `change` removed or renamed a class."""
        if change is None:
            return self._get_label_state() | {"message": f"There is nothing to {verb}."}
        labels = () if removed_classes else (*change.added, *change.removed)
        segments = (label.segment for label in labels if label.segment.observation in self._indices)
        item = next(map(self._to_item, segments), None)
        return self._get_label_state() | {"message": f"{participle}: {change.title}", "item": item}

    def _label_items(self, items: list[Item], origin: str) -> Change:
        return self._editor.label_windows(list(map(self.parse_item, items)), Origin(origin))

    def _accept_prediction(self, item: Item) -> Change:
        return self._editor.accept_prediction(self.parse_item(item))

    def _reject_prediction(self, item: Item) -> Change:
        return self._editor.reject_prediction(self.parse_item(item))

    def _mark_bouts(self, marks: list[Item]) -> Change:
        """Each mark has an `item`, and may have the `old` item that it replaces."""
        old_labels = [self._find_label(mark["old"]) if mark.get("old") else None for mark in marks]
        bouts = [self.parse_item(mark["item"]) for mark in marks]
        return self._editor.mark_bouts(list(zip(bouts, old_labels, strict=True)))

    def _remove_label(self, item: Item) -> Change:
        return self._editor.remove_label(self._find_label(item))

    def _toggle_finished(self, video: int) -> Change:
        return self._editor.toggle_finished(self._session.observations[video])

    def _confirm_label(self, item: Item, label: str) -> Change:
        return self._editor.confirm_label(self._find_label(item), label)

    def _add_class(self, name: str) -> Change:
        return self._editor.add_class(name)

    def _rename_class(self, old: str, new: str) -> Change:
        return self._editor.rename_class(old, new)

    def _delete_class(self, name: str) -> Change:
        return edits.delete_class(self._store.labels, self._store.classes, name)

    def _to_item(self, segment: Segment, **extra_fields: object) -> Json:
        fields = {name: getattr(segment, name) for name in ("label", "group", "start", "end")}
        return {"video": self._indices[segment.observation], **fields, **extra_fields}

    def _find_label(self, item: Item) -> Label:
        return self._editor.find_label(replace(self.parse_item(item), group=item.get("group")))
