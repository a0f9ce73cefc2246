"""Find videos on disk and identify them by content. A directory of numbered frames is a video."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from fgar.core.errors import VideoError
from fgar.video.tiff import is_tiff_stack

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".h265", ".m2ts", ".m4v", ".mkv", ".mov"}
    | {".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
    | {".264", ".265", ".3g2", ".divx", ".f4v", ".hevc", ".m2t", ".m2v", ".mjpeg", ".mjpg"}
    | {".tod", ".y4m"}
)
DEMO_MARKER_FILE = "SYNTHETIC.txt"
"""The marker file of a rendered demo. Searches skip a subdirectory that contains it."""
IMAGE_CODECS = {
    ".bmp": "bmp",
    ".jpeg": "mjpeg",
    ".jpg": "mjpeg",
    ".png": "png",
    ".tif": "tiff",
    ".tiff": "tiff",
}
# Hidden files, Microsoft Office lock files, and Windows' directory metadata.
_IGNORED_NAME = re.compile(r"\.|~\$|thumbs\.db$|desktop\.ini$", re.IGNORECASE)
_FRAME_NAME = re.compile(
    rf"(?:[^.].*?)??(?P<number>\d+)\D*(?:{'|'.join(map(re.escape, IMAGE_CODECS))})", re.IGNORECASE
)


def find_videos(path: Path) -> list[Path]:
    """Return the sorted videos in and below the directory `path`, or `[path]` if it is a file."""
    if not path.is_dir():
        return [path]
    return [entry for entry in list_contents(path) if is_video(entry)]


def list_contents(directory: Path, depth: int = 32) -> list[Path]:
    """Return the sorted visible files, down to `depth` levels of subdirectories.

    A directory of numbered frames is listed in place of its frames.
    """
    return sorted(_walk_directory(directory, depth, frozenset()))


def is_video(entry: Path) -> bool:
    """Return whether an entry of `list_contents` is a video."""
    return entry.suffix.lower() in VIDEO_SUFFIXES or entry.is_dir() or is_tiff_stack(entry)


def is_url(path: Path) -> bool:
    return bool(re.search(r"(^|[/\\])[a-z]{3,}:[/\\]", str(path)))


def list_numbered_frames(directory: Path) -> dict[int, Path]:
    """Return the image files of `directory`, keyed and sorted by the last number in their names."""
    frame_paths: dict[int, Path] = {}
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise _create_read_error(directory, error) from error
    for path in paths:
        if match := _FRAME_NAME.fullmatch(path.name):
            first_path = frame_paths.setdefault(int(match["number"]), path)
            if first_path != path:
                raise VideoError(
                    f"{directory} contains two frames with the same number, {first_path.name} and "
                    f"{path.name}. Keep one frame sequence in each directory."
                )
    if not frame_paths:
        raise VideoError(
            f"{directory} is a directory with no numbered frames, such as 1.jpg and 2.jpg."
        )
    return dict(sorted(frame_paths.items()))


def compute_content_digest(path: Path) -> str:
    """Return a SHA-256 prefix of the content of a file or a directory of frames."""
    try:
        if not path.is_dir():
            return _hash_file(path.absolute(), get_file_version(path))
        with os.scandir(path) as entries:
            versions = frozenset((entry.name, _to_version(entry.stat())) for entry in entries)
        return _hash_frames(path.absolute(), hash(versions))
    except OSError as error:
        raise _create_read_error(path, error) from error


def compute_partial_digest(video: Path) -> str | None:
    """Return a cheap key that identifies a moved video, or None if the video is unreadable.

    The key has the file count, and the size and a hash of the middle 16 KiB of the middle file.
    """
    try:
        files = list(list_numbered_frames(video).values()) if video.is_dir() else [video]
        middle_file = files[len(files) // 2]
        return f"{len(files)} {_hash_middle(middle_file, get_file_version(middle_file))}"
    except OSError, IndexError, VideoError:
        return None


def get_file_version(path: Path) -> tuple[int, ...]:
    """Return the file's size, modification time and change time.

    Raises:
        VideoError: If `path` is not a regular local file.
    """
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise _create_read_error(path, error) from error
    if not stat.S_ISREG(status.st_mode):
        raise VideoError(f"{path} is a device or a pipe. Save the video as a file.")
    return _to_version(status)


def _to_version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk_directory(directory: Path, depth: int, ancestors: frozenset[Path]) -> Iterator[Path]:
    # Symbolic links are followed, since people use them to assemble a data set without copying.
    if depth < 0 or (real_path := directory.resolve()) in ancestors:
        return
    _, subdirectory_names, file_names = next(os.walk(directory), ("", [], []))
    file_names = sorted(name for name in file_names if not _IGNORED_NAME.match(name))
    frame_names = set(filter(_FRAME_NAME.fullmatch, file_names))
    # Opening thousands of frames would be slow, so a sample is tested for TIFF stacks first.
    if any(
        is_tiff_stack(directory / name)
        for name in sorted(frame_names)[:: len(frame_names) // 8 + 1]
    ):
        frame_names = {name for name in frame_names if not is_tiff_stack(directory / name)}
    entries = [directory / name for name in file_names if name not in frame_names]
    for name in subdirectory_names:
        if not name.startswith(".") and not os.path.exists(directory / name / DEMO_MARKER_FILE):  # noqa: PTH110
            entries += _walk_directory(directory / name, depth - 1, ancestors | {real_path})
    yield from entries
    # Numbered images next to videos are thumbnails or figures.
    if len(frame_names) > 1 and not any(map(is_video, entries)):
        yield directory


def _create_read_error(path: Path, error: OSError | ValueError) -> VideoError:
    if is_url(path):
        return VideoError(f"{path} is a URL, and fgar reads only local files. Download it first.")
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return VideoError(f"{path} cannot be read: {error.strerror}.")
    return VideoError(f"{path} does not exist.")


@lru_cache(maxsize=100_000)
def _hash_file(path: Path, _version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@lru_cache(maxsize=100_000)
def _hash_frames(directory: Path, _version: object) -> str:
    hasher = hashlib.sha256()
    for path in list_numbered_frames(directory).values():
        hasher.update(path.read_bytes())
    return hasher.hexdigest()[:32]


@lru_cache(maxsize=100_000)
def _hash_middle(path: Path, _version: object) -> str:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(size // 2)
        return f"{size} {hashlib.sha256(file.read(1 << 14)).hexdigest()[:16]}"
