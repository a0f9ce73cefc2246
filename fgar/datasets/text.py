"""Read a label file as bytes, text or JSON, within a size limit."""

import gzip
import json
import re
import unicodedata
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fgar.core.errors import DataError

MAX_MEGABYTES = 100
PREFIX_BYTES = 2**18
UTF_8 = "utf-8-sig"


def read_bytes(path: Path) -> bytes:
    try:
        check_file_size(path, path.stat().st_size)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            content = file.read(MAX_MEGABYTES * 10**6 + 1)
        check_file_size(path, len(content))
        return content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged ({error}). Save it again.") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path, encoding: str = UTF_8) -> str:
    try:
        return read_bytes(path).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path} is not UTF-8 text (line {line}). Save it as UTF-8; "
            "in Excel, as 'CSV UTF-8' or as an .xlsx workbook."
        ) from error


def read_prefix(path: Path, encoding: str = UTF_8) -> str:
    """Return the first `PREFIX_BYTES` of any file as text, for format detection."""
    with path.open("rb") as file:
        return file.read(PREFIX_BYTES).decode(encoding, "replace")


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(read_text(path), object_hook=object_hook)
    except MemoryError:
        raise DataError(f"{path} needs more memory than is available. Split it.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON ({error}). Export it again.") from error


def check_file_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_MEGABYTES * 1e6:
        raise DataError(
            f"{path} holds at least {byte_count / 1e6:,.1f} MB, and the limit for a label file is "
            f"{MAX_MEGABYTES} MB. Check that it is the right file, or split it."
        )


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the 1-based number and the text of each line that has more than separators."""
    lines = enumerate(read_text(path).splitlines(), 1)
    return [
        (line_number, line.strip()) for line_number, line in lines if re.search(r'[^\s,;"]', line)
    ]


def get_name_key(name: str) -> str:
    """Return a key that ignores case, spaces, leading zeros and a final ".0" ("P 01" is "p1")."""
    folded = unicodedata.normalize("NFC", make_printable(name)).strip().casefold()
    return re.sub(r"\s|(?<![\d.])0+(?=\d)|(?<=\d)\.0$", "", folded)


def get_similarity_key(name: str) -> str:
    """Return a key that ignores case, whitespace, character width and final full stops."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def make_printable(name: str) -> str:
    """Return `name` with undecodable bytes escaped, and invisible characters removed."""
    if name.isprintable():
        return name
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return re.sub(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]", "", text) or text


def read_fields(path: Path) -> list[tuple[int, list[str]]]:
    """Return the 1-based number and the fields of each line of a file without a header."""
    return [(line_number, re.findall(r'[^\s,;"]+', line)) for line_number, line in read_lines(path)]
