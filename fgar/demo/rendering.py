"""The layout and rendering of the demo's six data sets."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from pathlib import Path

import numpy as np

from fgar.core.arrays import Image
from fgar.core.errors import FgarError
from fgar.core.segment import Segment
from fgar.datasets.export import encode_csv, write_table
from fgar.datasets.origins import Origin
from fgar.datasets.titles import SYNTHETIC_PREFIX
from fgar.demo.actions import KITCHEN_ACTIONS, REST, WAVE, WORKSHOP_ACTIONS
from fgar.demo.experiment import ExperimentDay, build_observation_rows, create_days
from fgar.demo.overhead import WALK, Insect, generate_insect_script
from fgar.demo.scene import FRAME_RATE, HandScene, Script, compute_action_spans
from fgar.runtime.atomic import write_atomically
from fgar.runtime.parallel import map_in_processes
from fgar.runtime.progress import ProgressCallback, Stage, discard_progress
from fgar.video.files import DEMO_MARKER_FILE
from fgar.video.writing import write_video

CLIP_SECONDS = 2.0
_NOTICE = """Synthetic video, drawn by `fgar demo`. No real person or camera was involved.

labels.csv   72 clips of six kitchen actions by six performers
workshop/    32 clips of four related actions by four others, for trying transfer
recordings/  four longer recordings of the kitchen actions, for trying timelines
overlaps/    four more, in which another hand waves whatever the first is doing
overhead/    three recordings of a small insect from above, for trying a view that follows
experiment/  eight insects in two arenas, on saline or a drug, with the first half labelled
"""


@dataclass(frozen=True)
class DemoVideoSpec:
    """The specification of one synthetic video.

    Attributes:
        video: The output path. Its name seeds the variation between a performer's videos.
        performer: Seeds the appearance and style, and is the group of the labels.
        script: The actions. A script that starts with WALK is performed by an insect.
        secondary_script: The simultaneous actions of a second hand, if any.
    """

    video: Path
    performer: int
    script: Script
    secondary_script: Script = ()

    @property
    def scene(self) -> HandScene | Insect:
        if self.script[0][0] == WALK:
            return Insect(self.performer, self.script)
        seed = zlib.crc32(self.video.name.encode())
        return HandScene(self.performer, seed, self.script, secondary_script=self.secondary_script)

    def render_frames(self) -> Iterator[tuple[float, Image]]:
        return self.scene.render_frames()

    @property
    def segments(self) -> list[Segment]:
        """The labels: one for a whole clip, or one per bout of a recording."""
        group = f"performer {self.performer}"
        if len(self.script) == 1:
            return [Segment(self.video, self.script[0][0], group)]
        waves = [
            (name, span)
            for name, span in compute_action_spans(self.secondary_script)
            if name == WAVE
        ]
        bouts = compute_action_spans(self.script) + waves
        return [Segment(self.video, name, group, *span) for name, span in bouts]


def render_demo(
    folder: str | Path, jobs: int | None = None, progress: ProgressCallback = discard_progress
) -> None:
    """Render the synthetic demo: six small labelled data sets for trying fgar.

    Only missing files are written, so an interrupted call can be repeated.

    Args:
        folder: The output directory. It must be new or empty, or hold an earlier demo.
        jobs: The number of worker processes. None uses all cores.
        progress: Called with the stage, the completed work and the total work.

    Raises:
        FgarError: If the directory holds other files, or cannot be written.
    """
    directory = Path(folder).absolute()
    notice_path = directory / DEMO_MARKER_FILE
    if not notice_path.exists():
        if directory.is_dir() and any(
            not path.name.startswith(".") for path in directory.iterdir()
        ):
            raise FgarError(
                f"{directory} already holds other files. Choose a new or empty directory."
            )
        with write_atomically(notice_path) as temporary_path:
            temporary_path.write_text(_NOTICE)
    data_sets = create_demo_specs(directory)
    pending_calls = [
        (spec,) for specs in data_sets.values() for spec in specs if not spec.video.exists()
    ]
    list(map_in_processes(render_demo_video, pending_calls, jobs, Stage.RENDER, progress))
    for table_path, specs in data_sets.items():
        if not table_path.exists():
            labels = [segment for spec in specs for segment in spec.segments]
            days = (spec for spec in specs if isinstance(spec, ExperimentDay))
            markers = [
                (interval, Origin.FINISHED) for day in days for interval in day.scored_intervals
            ]
            write_table(labels, table_path, markers)
    if not (table_path := directory / "experiment" / "observations.csv").exists():
        with write_atomically(table_path) as temporary_path:
            temporary_path.write_bytes(encode_csv(build_observation_rows(table_path.parent)))


def create_demo_specs(directory: Path) -> dict[Path, Sequence[DemoVideoSpec | ExperimentDay]]:
    """Return the videos of each data set, by the path of its label table."""
    return {
        directory / "recordings/labels.csv": [
            _create_recording_spec(directory / "recordings", performer)
            for performer in range(11, 15)
        ],
        directory / "overlaps/labels.csv": [
            _create_overlap_spec(directory / "overlaps", performer) for performer in range(15, 19)
        ],
        directory / "overhead/labels.csv": [
            create_overhead_spec(directory / "overhead", performer) for performer in range(19, 22)
        ],
        directory / "experiment/labels.csv": create_days(directory / "experiment"),
        directory / "workshop/labels.csv": _create_clip_specs(
            directory / "workshop", WORKSHOP_ACTIONS, range(7, 11)
        ),
        directory / "labels.csv": _create_clip_specs(
            directory / "kitchen", KITCHEN_ACTIONS, range(1, 7)
        ),
    }


def render_demo_video(spec: DemoVideoSpec | ExperimentDay) -> None:
    write_video(spec.video, spec.render_frames(), FRAME_RATE)


def create_overhead_spec(directory: Path, performer: int, round_count: int = 2) -> DemoVideoSpec:
    """Return a recording in which an insect performs each action `round_count` times."""
    video = directory / f"{SYNTHETIC_PREFIX}insect_{performer}.mp4"
    return DemoVideoSpec(video, performer, generate_insect_script(performer, round_count))


def _create_clip_specs(
    directory: Path, actions: Iterable[str], performers: range
) -> list[DemoVideoSpec]:
    """Return two clips of each action by each performer."""
    return [
        DemoVideoSpec(
            directory / f"{SYNTHETIC_PREFIX}{action}_{performer}{letter}.mp4",
            performer,
            [(action, CLIP_SECONDS)],
        )
        for action, performer, letter in product(actions, performers, "ab")
    ]


def _create_recording_spec(directory: Path, performer: int) -> DemoVideoSpec:
    """Return a recording of two rounds, each a rest and then all kitchen actions shuffled."""
    rng = np.random.default_rng(performer)
    script = [
        (str(action), int(rng.integers(10, 21)) / 5)
        for _ in range(2)
        for action in [REST, *rng.permutation(list(KITCHEN_ACTIONS))]
    ]
    return DemoVideoSpec(
        directory / f"{SYNTHETIC_PREFIX}recording_{performer}.mp4", performer, script
    )


def _create_overlap_spec(directory: Path, performer: int) -> DemoVideoSpec:
    """Return a kitchen recording in which a second hand alternately rests and waves."""
    spec, rng = _create_recording_spec(directory, performer), np.random.default_rng([3, performer])
    total_seconds = sum(seconds for _, seconds in spec.script)
    end_times = np.cumsum(rng.integers(10, 26, 40) / 5)
    durations = np.diff([0, *end_times[end_times < total_seconds - 1], total_seconds]).tolist()
    return replace(spec, secondary_script=list(zip(cycle((REST, WAVE)), durations)))
