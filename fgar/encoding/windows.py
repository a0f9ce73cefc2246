"""Encode each time step of a recording by the windows before, around and after it.

Time steps last `hop` seconds. Their statistics are additive, so a window is a running sum.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fgar.attributes.projection import compute_principal_axes
from fgar.cache.records import Batch, RecordFile, RecordSlice
from fgar.core.arrays import FloatArray, IntArray, RecordArray
from fgar.encoding.descriptor_encoder import DescriptorEncoder, StepStatistics
from fgar.encoding.encoder import Encoder
from fgar.encoding.recordings import Recording
from fgar.encoding.step_statistics import compute_window_supervectors
from fgar.encoding.time_scales import MIN_BRIEF_RATIO, TimeScales
from fgar.runtime.parallel import map_in_threads
from fgar.storage.schema import hash_value

BLOCK_STEPS = 512  # time steps that are encoded at once
AXIS_COUNT = 64
SAMPLE_WINDOW_COUNT = 3000
MAX_BRIEF_BOUTS = 300
BRIEF_WEIGHT = 0.3  # the total weight of the brief bouts, relative to the sample windows
MAX_WIDTH_STEPS = 63
USAGE_WEIGHT = 3.0


@dataclass(frozen=True)
class WindowEncoder:
    hop: float
    widths: list[int]
    """The window widths in time steps. They are odd, so each window has a central step."""
    axes: dict[str, FloatArray]
    """For each descriptor, the principal axes of its windows, (n_values, n_axes)."""
    context: float = 0.5
    """The weight of the preceding and following windows, which overfit with few examples."""
    amount_weight: float = 0.25
    """The weight of the logarithm of a window's records per second."""
    usage_weight: float = USAGE_WEIGHT
    """The weight of each mixture component's fraction of those records."""

    @classmethod
    def fit(cls, encoder: Encoder, recordings: Sequence[Recording], seed: int) -> WindowEncoder:
        """Derive the time scales from bout durations, and fit PCA to sample windows.

        A class that is much briefer than the others gets shorter time steps and its own window.
        """
        step = float(np.median([recording.cached.step_seconds for recording in recordings]))
        scales = TimeScales.from_recordings(recordings)
        short, shortest_class = scales.short_bout, scales.shortest_class
        hop = step * max(1, round(min(short / 12, shortest_class / 3) / step))
        seconds = min(short / 4, shortest_class), short / 4, scales.median_bout / 2
        widths = sorted({min(int(duration / hop) | 1, MAX_WIDTH_STEPS) for duration in seconds})
        brief = [_find_brief_bouts(recording, scales, hop) for recording in recordings]
        cache, identities = recordings[0].cached.cache, [r.identity for r in recordings]
        axes = {
            name: cache.load_or_compute(
                cache.get_path(
                    "axes", part.digest, identities, brief, hop, widths[-1], USAGE_WEIGHT, seed
                ),
                FloatArray,
                partial(_fit_axes, part, recordings, brief, hop, widths[-1], seed),
            )
            for name, part in encoder.parts.items()
        }
        return cls(hop, widths, axes)

    @cached_property
    def digest(self) -> str:
        return hash_value(self)

    def select_descriptors(self, names: Iterable[str]) -> WindowEncoder:
        return replace(self, axes={name: self.axes[name] for name in names})

    def with_doubled_widths(self) -> WindowEncoder:
        return replace(
            self, widths=sorted({min(2 * width + 1, MAX_WIDTH_STEPS) for width in self.widths})
        )

    def encode_recording(
        self, encoder: Encoder, recording: Recording, thread_count: int = 1
    ) -> FeatureSequence:
        digests = [encoder.parts[name].digest for name in self.axes]
        value_count = sum(size for _, size in self.layout)
        vocabularies = encoder.select_descriptors(self.axes).vocabularies.values()
        attribute_count = sum(len(vocabulary.mixture.weights) for vocabulary in vocabularies)
        dtype = np.dtype(
            [("vector", np.float32, (value_count,)), ("usage", np.float16, (attribute_count,))]
        )
        path = recording.cached.cache.get_path("sequence", self.digest, digests, recording.identity)
        batches = partial(self._iterate_batches, encoder, recording, dtype, thread_count)
        return FeatureSequence(
            RecordFile.open_or_write(recording.cached.store.add_to_lease(path), dtype, batches),
            self,
        )

    @property
    def layout(self) -> list[tuple[int, int]]:
        """The width and the value count of each window within a time step's vector."""
        return [(width, axes.shape[1] + 1) for axes in self.axes.values() for width in self.widths]

    def _iterate_batches(
        self, encoder: Encoder, recording: Recording, dtype: np.dtype[Any], thread_count: int
    ) -> Iterator[Batch]:
        end = recording.count_steps(self.hop) + self.widths[-1]
        sums = {
            name: encoder.parts[name].create_step_statistics(recording, self.hop)
            for name in self.axes
        }
        encode = partial(self._encode_block, sums, encoder.vocabularies, dtype)
        for first in range(-self.widths[-1], end, thread_count * BLOCK_STEPS):
            stop = min(first + thread_count * BLOCK_STEPS, end)
            block_starts = range(first, stop, BLOCK_STEPS)
            blocks = map_in_threads(
                encode, block_starts, [*block_starts[1:], stop], thread_count=len(block_starts)
            )
            for step_index, record in enumerate(np.concatenate(blocks)[:, None], first):
                yield Batch((step_index + 0.5) * self.hop, record)

    def _encode_block(
        self,
        by_descriptor: Mapping[str, StepStatistics],
        with_mixtures: Container[str],
        dtype: np.dtype[Any],
        first: int,
        stop: int,
    ) -> RecordArray:
        radius, parts = self.widths[-1] // 2, []
        usage: list[FloatArray] = [np.empty((stop - first, 0))]
        for name, axes in self.axes.items():
            counts, sums = by_descriptor[name](first - radius, stop + radius)
            if name in with_mixtures:
                usage.append(sliding_window_view(counts, self.widths[-1], axis=0).sum(axis=2))
            for width in self.widths:
                covered = slice(radius - width // 2, len(counts) - radius + width // 2)
                vectors, totals = compute_window_supervectors(
                    counts[covered], sums[covered], width, self.usage_weight
                )
                amounts = self.amount_weight * np.log1p(totals / (width * self.hop))
                parts += [vectors @ axes, amounts[:, None]]
        records = np.empty(stop - first, dtype)
        records["vector"], records["usage"] = np.hstack(parts), np.sqrt(np.hstack(usage))
        return records


@dataclass(frozen=True)
class FeatureSequence:
    """The vector of each time step of a recording, read from the cache."""

    file: RecordFile
    """It extends past both ends of the recording by the largest window width."""
    windows: WindowEncoder

    def __len__(self) -> int:
        return self.file.record_count - 2 * self._margin

    def __getitem__(self, steps: slice) -> FloatArray:
        first, stop, _ = steps.indices(len(self))
        return self._read(first, stop)["vector"]

    def read_usage(self, first: int, stop: int) -> FloatArray:
        """Return the root of the attribute counts in the widest window, (n_steps, n_attributes)."""
        return self._read(first, stop)["usage"].astype(np.float32)

    def read_with_context(self, steps: IntArray) -> Iterator[FloatArray]:
        """Yield blocks of vectors for the sorted `steps`, with the adjacent windows appended."""
        layout, weight = self.windows.layout, self.windows.context
        ends = np.cumsum([size for _, size in layout])[:-1]
        for block in filter(
            len, np.split(steps, np.flatnonzero(np.diff(steps // BLOCK_STEPS)) + 1)
        ):
            vectors = self._read(block[0] - self._margin, block[-1] + self._margin + 1)["vector"]
            rows, parts = block - block[0] + self._margin, []
            for (width, _), window in zip(layout, np.split(vectors, ends, axis=1), strict=True):
                parts += [
                    window[rows],
                    weight * window[rows - width],
                    weight * window[rows + width],
                ]
            yield np.hstack(parts)

    @property
    def _margin(self) -> int:
        return self.windows.widths[-1]

    def _read(self, first: int, stop: int) -> RecordArray:
        return RecordSlice(self.file, first + self._margin, stop + self._margin).read_all()


def _find_brief_bouts(recording: Recording, scales: TimeScales, hop: float) -> list[list[int]]:
    """Return the first and the stop time step of each bout of a brief class."""
    is_brief = (
        scales.compute_duration_ratios([segment.label for segment in recording.segments])
        > MIN_BRIEF_RATIO
    )
    spans = [segment.span for segment in compress(recording.segments, is_brief)]
    return [
        [first, stop]
        for first, stop in np.searchsorted(recording.compute_step_times(hop), spans).tolist()
        if first < stop
    ]


def _fit_axes(
    part: DescriptorEncoder,
    recordings: Sequence[Recording],
    brief_bouts: list[list[list[int]]],
    hop: float,
    width: int,
    seed: int,
) -> FloatArray:
    """Return principal axes, scaled so a typical window's squared norm is the descriptor's weight.

    Random windows would mostly miss the `brief_bouts` of each recording, so these are added.
    """
    length, stride = 8 * width, max(1, width // 2)
    intervals = [
        (i, first)
        for i, recording in enumerate(recordings)
        for first in range(0, recording.count_steps(hop), length)
    ]
    rng = np.random.default_rng(seed)
    sampled = rng.permutation(intervals)[: SAMPLE_WINDOW_COUNT * stride // length]
    windows = []
    for index in np.unique(sampled[:, 0]):
        sums = part.create_step_statistics(recordings[index], hop)
        for first in sampled[sampled[:, 0] == index, 1].tolist():
            statistics = sums(first - width // 2, first + length + width // 2)
            windows.append(
                compute_window_supervectors(*statistics, width, USAGE_WEIGHT)[0][::stride].copy()
            )
    bouts = [
        (i, *bout) for i, recording_bouts in enumerate(brief_bouts) for bout in recording_bouts
    ]
    bouts = sorted(rng.permutation(bouts)[:MAX_BRIEF_BOUTS].tolist())
    weight = (BRIEF_WEIGHT * sum(map(len, windows)) / max(len(bouts), 1)) ** 0.5
    for index, first, stop in bouts:
        statistics = part.create_step_statistics(recordings[index], hop)(first, stop)
        windows.append(
            weight * compute_window_supervectors(*statistics, stop - first, USAGE_WEIGHT)[0]
        )
    axes, stds = compute_principal_axes(np.concatenate(windows), AXIS_COUNT)
    weight = part.descriptor.fusion_weight * part.descriptor.timeline_gain
    return axes * np.float32(weight**0.5 / (np.linalg.norm(stds) + 1e-9))
