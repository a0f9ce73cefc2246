"""Record files in the cache, and slices of them."""

import os
import struct as binary
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fgar.core.arrays import FloatArray, IntArray, RecordArray
from fgar.core.errors import FgarError
from fgar.runtime.atomic import write_atomically

CHUNK_BYTES = 4 * 2**20
_FOOTER = binary.Struct("<QI")  # the step count, and the CRC-32 of the preceding bytes


@dataclass(frozen=True)
class Batch:
    """The zero or more records whose temporal midpoint is `time`, in seconds."""

    time: float
    records: RecordArray


@dataclass(frozen=True)
class RecordFile:
    """A file of records in time order, followed by an index of their batches."""

    path: Path
    dtype: np.dtype[Any]
    times: FloatArray
    """The time of each batch in seconds, shape (n_steps,)."""
    offsets: IntArray
    """The number of records before each batch, then the total: shape (n_steps + 1,)."""

    @classmethod
    def open_or_write(
        cls, path: Path, dtype: np.dtype[Any], batches: Callable[[], Iterable[Batch]]
    ) -> RecordFile:
        if file := cls.open(path, dtype):
            return file
        with open_record_writer(path, dtype) as writer:
            for batch in batches():
                writer.add_batch(batch)
        return writer.written

    @staticmethod
    def open(path: Path, dtype: np.dtype[Any]) -> RecordFile | None:
        """Return the file at `path`, or None if it is missing or corrupt."""
        try:
            return RecordFile(path, dtype, *_read_verified_index(path, path.stat().st_ctime_ns))
        except OSError, ValueError, OverflowError:
            return None

    @property
    def record_count(self) -> int:
        return int(self.offsets[-1])

    def read(self, first_step: int = 0, stop_step: int = -1) -> Iterator[RecordArray]:
        """Yield the records from `first_step` up to `stop_step`, in chunks."""
        first, stop = int(self.offsets[first_step]), int(self.offsets[stop_step])
        size = self.dtype.itemsize
        try:
            with self.path.open("rb") as file:
                file.seek(first * size)
                for start in range(first, stop, count := CHUNK_BYTES // size):
                    yield np.frombuffer(file.read(min(count, stop - start) * size), self.dtype)
        except OSError as error:
            raise FgarError(
                f"{self.path} cannot be read: {error.strerror}. The cache may have been cleared. "
                "Run again."
            ) from error

    def read_batches(self, start: float = -np.inf) -> Iterator[Batch]:
        """Yield the batches, starting with the last one before `start` seconds."""
        first = max(int(np.searchsorted(self.times, start)) - 1, 0)
        chunks, buffer = self.read(first), np.empty(0, self.dtype)
        for time, record_count in zip(
            self.times[first:], np.diff(self.offsets[first:]), strict=True
        ):
            while len(buffer) < record_count:
                buffer = concatenate_records([buffer, next(chunks)], self.dtype)
            yield Batch(float(time), buffer[:record_count])
            buffer = buffer[record_count:]

    def select_interval(self, start: float, end: float) -> RecordSlice:
        return RecordSlice(self, *find_step_range(self.times, start, end))


class RecordWriter:
    def __init__(self, path: Path, dtype: np.dtype[Any], file: BinaryIO) -> None:
        self._path, self._dtype, self._file = path, dtype, file
        self._times: list[float] = []
        self._offsets, self._checksum = [0], 0

    def add_batch(self, batch: Batch) -> None:
        self._write_bytes(batch.records.tobytes())
        self._times.append(batch.time)
        self._offsets.append(self._offsets[-1] + len(batch.records))

    def append_file(self, other: RecordFile) -> None:
        for chunk in other.read():
            self._write_bytes(chunk.tobytes())
        self._times += other.times.tolist()
        self._offsets += (self._offsets[-1] + other.offsets[1:]).tolist()

    def write_index(self) -> None:
        times, offsets = np.array(self._times, np.float64), np.array(self._offsets, np.int64)
        self._write_bytes(times.tobytes() + offsets.tobytes())
        self._file.write(_FOOTER.pack(len(times), self._checksum))
        self.written = RecordFile(self._path, self._dtype, times, offsets)

    def _write_bytes(self, content: bytes) -> None:
        self._file.write(content)
        self._checksum = zlib.crc32(content, self._checksum)


@contextmanager
def open_record_writer(path: Path, dtype: np.dtype[Any]) -> Iterator[RecordWriter]:
    """Write a record file atomically: `path` appears only if the block succeeds."""
    with (
        write_atomically(path, is_disposable=True) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        yield (writer := RecordWriter(path, dtype, file))
        writer.write_index()


class BatchWindow:
    """A sliding window over a stream of batches, which can go back by `lookback_seconds`."""

    def __init__(self, batches: Iterator[Batch], lookback_seconds: float) -> None:
        self._batches, self._lookback_seconds = batches, lookback_seconds
        self._buffer = deque([next(batches)])

    def read_interval(self, start: float, end: float) -> RecordArray:
        buffer = self._buffer
        while buffer[-1].time < end and (batch := next(self._batches, None)):
            buffer.append(batch)
        while len(buffer) > 1 and buffer[1].time < start - self._lookback_seconds:
            buffer.popleft()
        steps = find_step_range(np.array([batch.time for batch in buffer]), start, end)
        return concatenate_records(
            (batch.records for batch in islice(buffer, *steps)), buffer[0].records.dtype
        )


@dataclass(frozen=True)
class RecordSlice:
    """The records of `file` from step `first` up to step `stop`."""

    file: RecordFile
    first: int
    stop: int

    def __len__(self) -> int:
        return int(self.file.offsets[self.stop] - self.file.offsets[self.first])

    def read_chunks(self) -> Iterator[RecordArray]:
        return self.file.read(self.first, self.stop)

    def read_all(self) -> RecordArray:
        return concatenate_records(self.read_chunks(), self.file.dtype)

    def sample_records(self, size: int, rng: np.random.Generator) -> RecordArray:
        """Return at most `size` records, sampled without replacement."""
        indices = rng.choice(len(self), min(size, len(self)), replace=False)
        parts = []
        for chunk in self.read_chunks():
            parts.append(chunk.take(indices[(indices >= 0) & (indices < len(chunk))]))
            indices -= len(chunk)
        return concatenate_records(parts, self.file.dtype)

    def compute_phases(self, records: RecordArray) -> FloatArray:
        """Return the relative time of each of `records` within this slice, from 0 to 1."""
        steps = np.searchsorted(self.file.times, compute_midpoints(records))
        return (steps - self.first + 0.5) / (self.stop - self.first)


def concatenate_records(parts: Iterable[RecordArray], dtype: np.dtype[Any]) -> RecordArray:
    """Concatenate as bytes, since NumPy copies structured arrays field by field."""
    return np.frombuffer(b"".join(part.tobytes() for part in parts), dtype)


def compute_midpoints(records: RecordArray) -> FloatArray:
    return np.asarray((records["start"] + records["end"]) / 2)


def find_step_range(times: FloatArray, start: float, end: float) -> tuple[int, int]:
    """Return the range of `times` within [start, end), or the nearest step if it is empty."""
    first, stop = np.searchsorted(times, (start, end)).tolist()
    if first < stop:
        return first, stop
    nearest = int(np.maximum(times - end, start - times).argmin())
    return nearest, nearest + 1


@lru_cache(maxsize=64)
def _read_verified_index(path: Path, _version: int) -> tuple[FloatArray, IntArray]:
    with path.open("rb") as file:
        size = file.seek(-_FOOTER.size, os.SEEK_END)
        step_count, expected_checksum = _FOOTER.unpack(file.read())
        file.seek(checksum := 0)
        for start in range(0, size, CHUNK_BYTES):
            checksum = zlib.crc32(file.read(min(CHUNK_BYTES, size - start)), checksum)
        file.seek(max(0, size - 8 * (2 * step_count + 1)))
        index = file.read(size - file.tell())
    times = np.frombuffer(index, np.float64, step_count)
    offsets = np.frombuffer(index, np.int64)[step_count:]
    if checksum != expected_checksum or offsets[0] != 0 or len(offsets) != step_count + 1:
        raise ValueError(f"{path} is damaged")
    return times, offsets
