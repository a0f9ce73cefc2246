"""Locate on this machine the videos that a label file names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fgar.core.errors import VideoError
from fgar.core.formatting import format_list, replace_surrogates
from fgar.core.observation import Observation
from fgar.datasets.errors import RowError
from fgar.video.decoding import probe_video
from fgar.video.files import VIDEO_SUFFIXES, is_url, is_video, list_contents
from fgar.video.info import VideoInfo
from fgar.video.tiff import TIFF_SUFFIXES

# A label file may be in a home directory, where a full search would take minutes.
MAX_NEARBY_DEPTH = 3
# Programs disagree on a video's duration by up to these seconds, or this fraction.
DURATION_TOLERANCE_SECONDS, DURATION_TOLERANCE_FRACTION = 1.0, 0.03
_LABEL_SUFFIX_PATTERN = re.compile(
    r"[ ._-]*(labels?|annotations?|events|ethogram|scor(es|ing)|gt|predictions)$", re.IGNORECASE
)

NameNormaliser = Callable[[str], str]


class VideoIndex:
    """An index of videos by file stem and parent directories."""

    def __init__(self, videos: Iterable[Path], normalise_name: NameNormaliser = str) -> None:
        self._by_tail: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_directory: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._series: set[tuple[str, str]] = set()
        self._parents: set[str] = set()
        for video in videos:
            stem, *directories = _split_reversed(
                video.with_name(normalise_name(video.name) or video.name)
            )
            for length in range(len(directories) + 1):
                self._by_tail[stem, *directories[:length]].append(video)
            for directory in set(directories):
                self._by_directory[stem, directory].append(video)
            self._parents.update(directories[:1])
            self._series.update((stem, mask_digits(directory)) for directory in directories[:1])

    def find_matches(self, declared: Path, require_same_directory: bool = False) -> list[Path]:
        """Return the videos with the stem of `declared` whose parent directories match it best."""
        stem, *directories = _split_reversed(declared)
        for length in range(len(directories), 0, -1):
            if matches := self._by_tail.get((stem, *directories[:length])):
                return matches
        if directories:
            if matches := self._by_directory.get((stem, directories[0])):
                return matches
            # A missing cut/1.mp4 is not peel/1.mp4, and day2/1.mp4 is not day1/1.mp4.
            is_in_series = (stem, mask_digits(directories[0])) in self._series
            if require_same_directory or is_in_series or directories[0] in self._parents:
                return []
        return self._by_tail.get((stem,), [])

    def find_by_label_file(self, label_file: Path) -> list[Path]:
        """Return the nearest videos after which a file such as day1/cage_labels.csv is named."""
        for name in _list_candidate_stems(label_file):
            if matches := self.find_matches(label_file.parent / name):
                return matches
        return []


@dataclass
class VideoFinder:
    """Resolve a path as declared if it exists, and otherwise search for its file name.

    The search covers `videos` or, without that, `MAX_NEARBY_DEPTH` levels below `nearby`.
    """

    videos: Path | None
    nearby: Path
    excluded_paths: frozenset[Path] = frozenset()
    """Declared paths that must not be resolved by file name."""
    _results: dict[object, Path] = field(default_factory=dict)
    _video_by_declared_path: dict[Path, Path] = field(default_factory=dict)
    _indexes: dict[object, VideoIndex] = field(default_factory=dict)

    def find_video(
        self,
        label_file: Path,
        *names: str,
        length: float | None = None,
        rate: float | None = None,
        normalise_name: NameNormaliser = str,
    ) -> Path:
        """Return the video that `label_file` calls by any of `names`, or else its expected path.

        `length` in seconds and `rate` are the values that the file declares. `normalise_name` is
        the transformation that the labelling program applies to a video's name.
        """
        key = (label_file, names, length)
        if key not in self._results:
            if any("\0" in name or "\n" in name for name in names):
                raise RowError(f"{names[0]!r} is not a file name. Correct it.")
            declared = _as_path(names[0])
            candidates = self._find_candidates(label_file, names, normalise_name)
            video = (
                _select_candidate(declared, candidates, length, rate)
                or label_file.parent / declared
            )
            self._results[key] = self._video_by_declared_path[declared] = video
        return self._results[key]

    def find_by_label_file(self, label_file: Path) -> Path:
        """Return the video with the name of `label_file`, or else the only video beside it."""
        matches = self._get_index(None).find_by_label_file(label_file)
        if not matches and has_generic_name(label_file):
            matches = list(filter(is_video, list_contents(label_file.parent, 1)))
        expected_path = label_file.with_name(_list_candidate_stems(label_file)[-1])
        return _select_candidate(expected_path, matches, None, None) or expected_path

    def find_conflicting_paths(self) -> frozenset[Path]:
        """Return declared paths such as day2/1.mp4 that resolved to a video of day1/."""
        parent_names = {
            path: parts[1]
            for path in self._video_by_declared_path
            if len(parts := _split_reversed(path)) > 1
        }
        directories, claims = set(parent_names.values()), defaultdict(set)
        for path, directory in parent_names.items():
            claims[self._video_by_declared_path[path]].add(directory)
        return frozenset(
            path
            for path, directory in parent_names.items()
            if directory
            not in (actual := _split_reversed(video := self._video_by_declared_path[path])[1:])
            and (
                len(claims[video]) > 1 or (actual[0] in directories and video.parent != self._root)
            )
        )

    @property
    def _root(self) -> Path:
        return self.nearby if self.videos is None else normalise_path(Path(self.videos))

    def _find_candidates(
        self, file: Path, names: tuple[str, ...], normalise_name: NameNormaliser
    ) -> list[Path]:
        declared = [_as_path(name) for name in names]
        # A table such as walk.csv may list what is in walk/.
        for directory in (file.parent, file.with_suffix("")):
            for path in (*declared, *map(Path, names)):
                with suppress(OSError):
                    if (direct_path := directory / path).exists() and not _is_container_directory(
                        direct_path
                    ):
                        return [normalise_path(direct_path)]
        if declared[0] in self.excluded_paths:
            return []
        for path in declared:
            with suppress(OSError):
                if matches := self._get_index(
                    normalise_path(file.parent / path.parent)
                ).find_matches(Path(path.name)):
                    return matches
        for normaliser in (str, normalise_name):
            for path in declared:
                # Without --videos, the directories of a relative path must match.
                require_same_directory = (
                    self.videos is None and len(names) == 1 and not _is_rooted(path)
                )
                # A bare file name in day2/labels.csv refers to a video in day2/.
                is_local = (
                    require_same_directory and len(path.parts) == 1 and file.parent != self.nearby
                )
                query = (file.parent / path, False) if is_local else (path, require_same_directory)
                if matches := self._get_index(None, normaliser).find_matches(*query):
                    return matches
        return []

    def _get_index(
        self, directory: Path | None, normalise_name: NameNormaliser = str
    ) -> VideoIndex:
        """Return the index of `directory`, or of the whole search tree if that is None."""
        if (directory, normalise_name) not in self._indexes:
            depth = 0 if directory else MAX_NEARBY_DEPTH if self.videos is None else 32
            contents = list_contents(directory or self._root, depth)
            self._indexes[directory, normalise_name] = VideoIndex(
                filter(is_video, contents), normalise_name
            )
        return self._indexes[directory, normalise_name]


def is_absent(video: Path) -> bool:
    """Return whether `video` does not exist. A file that cannot be opened is not absent."""
    try:
        video.stat()
    except FileNotFoundError, NotADirectoryError:
        return not is_url(video)
    except OSError, ValueError:
        pass
    return False


def probe_with_default_rate(video: Path, rate: float | None) -> VideoInfo:
    """Return the header of `video`. `rate` applies only if the header has no frame rate."""
    info = probe_video(video)
    return info if info.has_header_rate else probe_video(Observation((video,), true_rate=rate))


def has_generic_name(label_file: Path) -> bool:
    """Return whether the file's name is generic, like labels.csv, and so identifies no video."""
    return bool(_LABEL_SUFFIX_PATTERN.match(label_file.stem))


def normalise_path(path: Path) -> Path:
    """Return a canonical absolute path. Symbolic links are kept, as their names may be labels."""
    path = _expand_user(path).absolute()
    if ".." not in path.parts:
        return path
    split_index = len(path.parts) - path.parts[::-1].index("..")
    return Path(*path.parts[:split_index]).resolve().joinpath(*path.parts[split_index:])


def _select_candidate(
    declared: Path, candidates: list[Path], length: float | None, rate: float | None
) -> Path | None:
    """Return the one candidate that matches `length` and the suffix, or None if there is none."""
    if length and candidates:
        first = candidates[0]
        candidates = [
            candidate for candidate in candidates if _has_duration(candidate, length, rate)
        ]
        if not candidates:
            raise RowError(
                f"the labels are of '{declared}', which lasts {length:g} s, but {first} lasts "
                f"{probe_with_default_rate(first, rate).duration:g} s. The right video is "
                "missing: give its directory with --videos."
            )
    if len(candidates) > 1:
        suffix = declared.suffix.lower()
        candidates = [video for video in candidates if video.suffix.lower() == suffix] or candidates
    if len(candidates) > 1:
        raise RowError(
            f"'{declared}' could be any of {format_list(candidates, 3)}. "
            "Give the directory that holds the right one with --videos."
        )
    return candidates[0] if candidates else None


def _has_duration(video: Path, length: float, rate: float | None) -> bool:
    try:
        info = probe_with_default_rate(video, rate)
    except VideoError:
        return True  # Validation reports the error.
    if not (info.has_header_rate or rate):
        return True
    tolerance = max(DURATION_TOLERANCE_SECONDS, DURATION_TOLERANCE_FRACTION * length)
    return any(
        abs(seconds - length) <= tolerance
        for seconds in (info.duration, info.file_duration)
        if seconds
    )


def _is_container_directory(path: Path) -> bool:
    """Return whether a directory such as a/ contains a.mp4, and so is not an image sequence."""
    return path.is_dir() and any(child.stem == path.name for child in path.iterdir())


def _list_candidate_stems(label_file: Path) -> list[str]:
    return list(filter(None, (label_file.stem, _LABEL_SUFFIX_PATTERN.sub("", label_file.stem))))


def _as_path(name: str) -> Path:
    return _expand_user(Path(name.replace("\\", "/")))


def _expand_user(path: Path) -> Path:
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _is_rooted(path: Path) -> bool:
    return bool(re.match(r"/|\w+:|\.\.", path.as_posix()))


def _split_reversed(path: Path) -> list[str]:
    """Return the case-folded stem of `path`, then its parent directories from the nearest."""
    # Windows ignores letter case, and macOS stores accents decomposed (NFD).
    path = Path(unicodedata.normalize("NFC", replace_surrogates(str(path))).casefold())
    has_suffix = path.suffix in VIDEO_SUFFIXES or path.suffix in TIFF_SUFFIXES
    return [path.stem if has_suffix else path.name, *reversed(path.parent.parts)]


def mask_digits(directory: str) -> str:
    return re.sub(r"\d+", "#", directory)
