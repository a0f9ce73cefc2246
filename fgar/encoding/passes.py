"""One decoding pass over a video or a part of it, which feeds all extractors of all its views."""

import heapq
import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile, repeat, takewhile, tee, zip_longest
from pathlib import Path

from fgar.cache.records import Batch, RecordFile, open_record_writer
from fgar.core.arrays import FloatArray, Image
from fgar.core.errors import UnsuitableVideoError, VideoError
from fgar.core.observation import Observation
from fgar.descriptors.protocol import DEPENDENCY_WARMUP_SECONDS, Extractor
from fgar.encoding.observation_view import FrameTransform, ObservationView
from fgar.runtime.task_progress import report_progress
from fgar.video.content import compute_content_key
from fgar.video.decoding import Frame, decode_video
from fgar.video.fingerprint import VideoFingerprint

PassOutput = tuple[dict[Path, RecordFile], dict[float, bytes]]
"""One view's record files by cache path, and its fingerprint's cells if that was not cached."""


@dataclass(frozen=True)
class VideoPart:
    """The batches from `start` up to `end` seconds. The default is the entire video."""

    start: float = 0.0
    end: float = math.inf
    first_frame_index: int = 0
    """The frame at which decoding begins."""
    frame_times: FloatArray | None = None
    """The times of all the video's frames, against which seeking is verified."""

    def decode_frames(self, observation: Observation) -> Iterator[Frame]:
        if self.frame_times is None:
            yield from decode_video(observation)
            return
        times = self.frame_times[self.first_frame_index :]
        for frame, time in zip_longest(
            decode_video(observation, times[0], self.first_frame_index), times
        ):
            if frame is None or frame.time != time:
                raise VideoError(f"{observation} cannot be read in parts.")
            yield frame

    def select_batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        from_start = dropwhile(lambda batch: batch.time < self.start, batches)
        return takewhile(lambda batch: batch.time < self.end, from_start)


class DecodingPass:
    """Runs extractors in lockstep, each on the inputs that it declares."""

    def __init__(self, views: Sequence[ObservationView], part: VideoPart) -> None:
        """`views` share their video files and frame times."""
        self._part, self._get_transform = part, cache(ObservationView.create_frame_transform)
        self.fingerprints = {
            view: VideoFingerprint() for view in views if not view.fingerprint_path.exists()
        }
        self._frames = self._decode_frames(views[0])
        self._queues: list[tuple[Extractor, FrameTransform, float, deque[Frame]]] = []
        self._streams: dict[Path, Iterator[Batch]] = {}

    def add_extractor(self, view: ObservationView, extractor: Extractor) -> None:
        """Add an extractor whose dependencies are cached or have been added."""
        inputs = [
            self._create_frame_stream(view, extractor) if name == "frames" else view.track
            for name in extractor.inputs
        ]
        dependencies = [
            self._read_dependency(view, dependency) for dependency in extractor.dependencies
        ]
        self._streams[view.store.get_path(extractor)] = extractor.extract(
            *inputs, view.settings, *dependencies
        )

    def iterate_batches(self) -> Iterator[tuple[Batch, Path]]:
        """Yield each batch with its cache path, in time order so that the queues stay short."""
        streams = (
            zip(self._part.select_batches(stream), repeat(path))
            for path, stream in self._streams.items()
        )
        return heapq.merge(*streams, key=lambda item: item[0].time)

    def _read_dependency(self, view: ObservationView, dependency: Extractor) -> Iterator[Batch]:
        if (path := view.store.get_path(dependency)) in view.store.files:
            return view.store.files[path].read_batches(self._part.start - DEPENDENCY_WARMUP_SECONDS)
        self._streams[path], copy = tee(self._streams[path])
        return copy

    def _create_frame_stream(self, view: ObservationView, extractor: Extractor) -> Iterator[Frame]:
        # An extractor without a warm-up skips the frames before the start of the part.
        start = self._part.start - 1e-6 if extractor.get_warmup_seconds(view.settings) == 0 else 0.0
        queue: deque[Frame] = deque()
        self._queues.append(
            (extractor, self._get_transform(view, extractor.uses_tracked_crop), start, queue)
        )
        return self._drain_queue(queue)

    def _drain_queue(self, queue: deque[Frame]) -> Iterator[Frame]:
        while True:
            while queue:
                yield queue.popleft()
            if (frame := next(self._frames, None)) is None:
                return
            # Extractors with the same transform share a frame, and thus its pixel conversions.
            transformed: dict[FrameTransform, Frame] = {}
            for extractor, transform, start, pending in self._queues:
                transformed[transform] = transformed.get(transform) or transform(frame)
                if frame.time >= start and extractor.needs_frame(transformed[transform]):
                    pending.append(transformed[transform])

    def _decode_frames(self, view: ObservationView) -> Iterator[Frame]:
        part = self._part
        fingerprints = [
            (fingerprint, self._get_transform(owner, False))
            for owner, fingerprint in self.fingerprints.items()
        ]
        for frame in part.decode_frames(view.observation):
            for fingerprint, transform in fingerprints:
                if part.start <= frame.time < part.end:
                    fingerprint.add_frame(transform(frame))
            report_progress(
                (frame.time - part.start) / (min(part.end, frame.info.duration) - part.start)
            )
            yield frame
        if part.frame_times is None:
            _require_unchanged(view)


def extract_records(views: Sequence[ObservationView], extractors: Sequence[Extractor]) -> None:
    """Cache the missing records of all views of one video, decoding it once."""
    outputs = extract_part(views, extractors, VideoPart(), views[0].cache.directory)
    for view, (files, cells) in zip(views, outputs, strict=True):
        view.store.files.update(files)
        _save_fingerprint(view, cells)


def extract_part(
    views: Sequence[ObservationView],
    extractors: Sequence[Extractor],
    part: VideoPart,
    output_directory: Path,
) -> list[PassOutput]:
    """Write the views' missing records within `part`, and return each view's output."""
    decoding_pass, writers = DecodingPass(views, part), {}
    missing = [view.store.find_missing(extractors) for view in views]
    with ExitStack() as stack:
        try:
            for view, pending in zip(views, missing, strict=True):
                for path, extractor in pending.items():
                    decoding_pass.add_extractor(view, extractor)
                    writer = open_record_writer(output_directory / path.name, extractor.dtype)
                    writers[path] = stack.enter_context(writer)
            for batch, path in decoding_pass.iterate_batches():
                writers[path].add_batch(batch)
        except UnsuitableVideoError as error:
            raise VideoError(f"{views[0].observation.video} {error}") from error
    return [
        (
            {path: writers[path].written for path in paths},
            decoding_pass.fingerprints.get(view, VideoFingerprint()).thumbnails,
        )
        for view, paths in zip(views, missing, strict=True)
    ]


def join_parts(view: ObservationView, outputs: Sequence[PassOutput]) -> None:
    """Concatenate the outputs of consecutive parts into the view's cache files."""
    _require_unchanged(view)
    for path, first_file in outputs[0][0].items():
        with open_record_writer(path, first_file.dtype) as writer:
            for files, _ in outputs:
                writer.append_file(files[path])
        view.store.files[path] = writer.written
    if all(cells for _, cells in outputs):
        _save_fingerprint(view, {key: cells[key] for _, cells in outputs for key in cells})


def _save_fingerprint(view: ObservationView, cells: dict[float, bytes]) -> None:
    if cells:
        view.cache.save(view.fingerprint_path, Image, VideoFingerprint(cells).to_array())


def _require_unchanged(view: ObservationView) -> None:
    """Raise a `VideoError` if a file was edited, as its records would get the earlier digest."""
    if compute_content_key(view.observation) != view.content:
        raise VideoError(f"{view.observation.video} changed while it was being read. Run again.")
