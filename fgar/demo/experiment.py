"""A synthetic experiment: two insects per day in adjacent arenas, one on saline, one on a drug."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fgar.core.arrays import Image
from fgar.core.observation import Arena, Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.datasets.titles import SYNTHETIC_PREFIX
from fgar.demo.overhead import GROOM, REST, WALK, Insect
from fgar.demo.scene import FRAME_RATE, HEIGHT, WIDTH, Script, compute_action_spans

DAY_COUNT = 4
DURATION_SECONDS, LABELLED_SECONDS = 24.0, 12.0
GROOMING_TICK_RANGES = {"saline": (6, 10), "drug": (12, 18)}
"""By treatment, the half-open range of a grooming bout's duration, in ticks of 0.2 s."""


@dataclass(frozen=True)
class ExperimentDay:
    """One video of the experiment. `number` is the day, counted from 1."""

    directory: Path
    number: int

    @property
    def video(self) -> Path:
        return self.directory / f"{SYNTHETIC_PREFIX}day_{self.number}.mp4"

    @property
    def scripts(self) -> dict[Observation, Script]:
        """The script of each of the two observations. The treatments swap sides each day."""
        scripts = {}
        for side in range(2):
            subject = 2 * self.number + side - 1
            treatment = [*GROOMING_TICK_RANGES][(self.number + side) % 2]
            observation = Observation(
                (self.video,),
                name=f"insect {subject}",
                subject=f"insect {subject}",
                crop=Arena(side * WIDTH, 0, WIDTH, HEIGHT),
                facts={"treatment": treatment},
            )
            scripts[observation] = _generate_script(subject, treatment)
        return scripts

    @property
    def segments(self) -> list[Segment]:
        """The labels: the bouts that start in the first `LABELLED_SECONDS`."""
        return [
            Segment(observation, action, None, *span)
            for observation, script in self.scripts.items()
            for action, span in compute_action_spans(script)
            if span[0] < LABELLED_SECONDS
        ]

    @property
    def scored_intervals(self) -> list[Segment]:
        """The interval of each observation that `segments` cover."""
        return [
            Segment(observation, start=0.0, end=labels[-1].end)
            for observation, labels in group_by_observation(self.segments).items()
        ]

    def render_frames(self) -> Iterator[tuple[float, Image]]:
        """Yield the time and image of each frame, with the two arenas side by side."""
        first_seed = 100 + 2 * self.number
        insects = [
            Insect(seed, script) for seed, script in enumerate(self.scripts.values(), first_seed)
        ]
        for index in range(round(DURATION_SECONDS * FRAME_RATE)):
            yield index / FRAME_RATE, np.hstack([insect.render_frame(index) for insect in insects])


def build_observation_rows(directory: Path) -> list[dict[str, object]]:
    """Return the rows of the experiment's table of observations."""
    return [
        {
            "observation": observation.name,
            "video": observation.video.name,
            "subject": observation.subject,
            "crop": observation.crop,
            **observation.facts,
        }
        for day in create_days(directory)
        for observation in day.scripts
    ]


def create_days(directory: Path) -> list[ExperimentDay]:
    return [ExperimentDay(directory, index + 1) for index in range(DAY_COUNT)]


def _generate_script(subject: int, treatment: str) -> Script:
    """Return bouts of walking, grooming and resting that last `DURATION_SECONDS` in total."""
    rng = np.random.default_rng([6, subject])
    script, remaining_ticks = [], round(5 * DURATION_SECONDS)
    while remaining_ticks:
        for action in (WALK, *rng.permutation([GROOM, REST]).tolist()):
            ticks = int(
                rng.integers(*GROOMING_TICK_RANGES[treatment] if action == GROOM else (7, 12))
            )
            ticks = ticks if remaining_ticks - ticks >= 5 else remaining_ticks
            script += [(action, ticks / 5)] if ticks else []
            remaining_ticks -= ticks
    return script
