"""Reassign labels after the table of observations has changed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from fgar.core.errors import DataError
from fgar.core.observation import Observation, format_interval
from fgar.core.segment import Segment
from fgar.datasets.resolver import ObservationIndex, is_inside_arena
from fgar.datasets.text import get_name_key


class UnassignedLabelError(DataError):
    """A label matches no observation of the edited table, or several."""

    def __init__(self, segment: Segment) -> None:
        self.observation = segment.observation
        super().__init__(
            f"{segment.observation.short_name} has labels, such as '{segment.label}' "
            f"{format_interval(segment.start, segment.end)}, that match no single observation. "
            "Select the target observation, or undo the change."
        )


class LabelMigration:
    """A mapping of labels from the observations before an edit to those after it."""

    def __init__(
        self,
        successors: Mapping[Observation, Observation | None],
        new: Sequence[Observation],
        selected_targets: Mapping[str, Observation],
    ) -> None:
        """Prepare the migration.

        Args:
            successors: The edited version of each earlier observation, or None if it was removed.
            new: All observations after the edit.
            selected_targets: The observation that the user selected, by earlier observation id.
        """
        self.successors, self.new = successors, ObservationIndex(new)
        self._selected_targets = selected_targets
        self._earlier_files = {target: old.videos for old, target in successors.items() if target}
        self._added = ObservationIndex(
            target for target in new if target.videos != self._earlier_files.get(target)
        )
        self._plan = cache(self._plan_move)

    def map_observations(self, transform: Callable[[Observation], Observation]) -> LabelMigration:
        return LabelMigration(
            {
                transform(old): target and transform(target)
                for old, target in self.successors.items()
            },
            list(map(transform, self.new.observations)),
            {name: transform(target) for name, target in self._selected_targets.items()},
        )

    def is_affected(self, old: Observation) -> bool:
        """Return whether `old` has a successor entry, or is a plain video that the table splits."""
        return old in self.successors or (old.is_plain and bool(self.new.get_by_file(old.video)))

    def find_destination(self, segment: Segment) -> Segment | None:
        """Return `segment` on its new observation, or None if that is missing or ambiguous.

        The candidates are the successor and the observations that have gained the segment's file,
        subject or interval.
        """
        preferred, index, source = self._plan(segment.observation, segment.group)
        candidates = index.find_assignments(segment.with_observation(source), preserve_frames=True)
        best, *others = [s for s in candidates if s.observation == preferred] or candidates
        is_valid = best.observation in index and best.span[0] < best.span[1]
        return best if is_valid and not others else None

    def _plan_move(
        self, old: Observation, group: str | None
    ) -> tuple[Observation | None, ObservationIndex, Observation]:
        """Return the preferred target, all candidates, and `old` without its editable identity."""
        preferred, candidates = self._find_candidates(old, group)
        source = replace(old, name=None, subject=None if preferred else old.subject)
        return preferred, ObservationIndex(candidates), source

    def _find_candidates(
        self, old: Observation, group: str | None
    ) -> tuple[Observation | None, list[Observation]]:
        if selected := self._selected_targets.get(old.id):
            return selected, [selected]
        successor = self.successors.get(old)
        added = dict.fromkeys(
            target
            for video in old.videos
            for target in self._added.get_by_file(video)
            if video not in self._earlier_files.get(target, ())
        )
        subjects = {get_name_key(name) for name in (old.subject, group) if name}
        same_subject = [
            target for target in added if get_name_key(target.subject or "") in subjects
        ]
        contained = [target for target in added if is_inside_arena(target, old)]
        if successor is None:
            return None, same_subject or [
                target for target in contained if not (old.subject and target.subject)
            ]
        other_views = [
            target
            for target in contained
            if target.video in successor.videos and target.view != successor.view
        ]
        # When a frame is split into arenas, the successor has no priority over the others.
        if other_views and successor.view != old.view:
            return None, [*dict.fromkeys([successor, *same_subject, *contained])]
        excluded = set(other_views)
        remaining = (target for target in contained if target not in excluded)
        return successor, [*dict.fromkeys([successor, *same_subject, *remaining])]
