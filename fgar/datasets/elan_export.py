"""Write one video's segments as an ELAN annotation file (.eaf)."""

import json
import mimetypes
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from fgar.core.class_groups import ClassGroups
from fgar.core.errors import DataError
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.timeline import Timeline
from fgar.datasets.video_finder import normalise_path
from fgar.video.decoding import probe_video
from fgar.video.sequence import VideoSequence

AUTHOR = "fgar"


def format_elan_document(
    segments: Sequence[Segment],
    directory: Path | None = None,
    timeline: Timeline | None = None,
) -> str:
    """Return an ELAN document with a tier for each class group, and times in milliseconds.

    The video's path is relative to `directory`, if given. The confidences and unobserved intervals
    of `timeline` are stored in a header property, which ELAN preserves.
    """
    observations = list(group_by_observation(segments))
    require_one_file(observations)
    observation, add_element = observations[0], ElementTree.SubElement
    info = probe_video(observation)
    document = _create_document(normalise_path(observation.video), directory)
    # ELAN's player uses the header's rate and counts from the start of the file. If the header
    # has no rate, only the true rate is available.
    (file,) = VideoSequence.from_observation(observation).files
    to_player_time = file.to_header_time if info.has_header_rate else float

    def to_milliseconds(time: float) -> int:
        return round(1000 * (info.start_offset + to_player_time(min(time, info.duration))))

    if timeline:
        unobserved = [interval for interval in timeline.unlabelled if interval.is_unobserved]
        predictions = zip(timeline.segments, timeline.confidences, timeline.unfamiliar, strict=True)
        metadata = {
            "classes": timeline.classes,
            "in_training": timeline.is_in_training,
            "unseen": [
                [gap.reason, to_milliseconds(gap.start), to_milliseconds(gap.end), gap.reason_code]
                for gap in unobserved
            ],
            "guesses": [
                [bout.label, *map(to_milliseconds, bout.span), round(confidence, 3), is_novel]
                for bout, confidence, is_novel in predictions
            ],
        }
        add_element(document[0], "PROPERTY", NAME=AUTHOR).text = json.dumps(metadata)
    slots = add_element(document, "TIME_ORDER")
    class_groups = ClassGroups.from_segments(segments, strict=True)
    tiers = dict[str, ElementTree.Element]()
    for tier_number, members in enumerate(class_groups.members, 1):
        name = f"actions {tier_number}" if tier_number > 1 else "actions"
        annotations = add_element(document, "TIER", LINGUISTIC_TYPE_REF="action", TIER_ID=name)
        if participant := observation.subject or segments[0].group:
            annotations.set("PARTICIPANT", participant)
        tiers |= {class_groups.classes[index]: annotations for index in members}
    for index, segment in enumerate(sorted(segments, key=lambda segment: segment.span), 1):
        aligned = add_element(
            add_element(tiers[segment.label], "ANNOTATION"), "ALIGNABLE_ANNOTATION"
        )
        aligned.set("ANNOTATION_ID", f"a{index}")
        for side, time in enumerate(segment.span, 1):
            slot = f"ts{len(slots) + 1}"
            add_element(
                slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(to_milliseconds(time))
            )
            aligned.set(f"TIME_SLOT_REF{side}", slot)
        add_element(aligned, "ANNOTATION_VALUE").text = segment.label
    add_element(document, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="action", TIME_ALIGNABLE="true")
    ElementTree.indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(document, "unicode")}\n'


def require_one_file(observations: Sequence[Observation]) -> None:
    remedy = "Write a .csv file."
    if len(observations) != 1:
        raise DataError(
            f"An ELAN file can hold only one video, not {len(observations)} observations. {remedy}"
        )
    if len(observations[0].videos) > 1:
        raise DataError(f"ELAN cannot play the files of {observations[0]} in turn. {remedy}")


def _create_document(video: Path, directory: Path | None) -> ElementTree.Element:
    schema = {
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
    }
    now = datetime.now(UTC).isoformat(timespec="seconds")
    document = ElementTree.Element(
        "ANNOTATION_DOCUMENT", schema, AUTHOR=AUTHOR, DATE=now, FORMAT="3.0", VERSION="3.0"
    )
    has_same_anchor = directory is not None and directory.anchor == video.anchor
    relative = Path(os.path.relpath(video, directory)).as_posix() if has_same_anchor else video.name
    relative = relative if relative.startswith("../") else f"./{relative}"
    mime_type = mimetypes.guess_type(video)[0] or ""
    ElementTree.SubElement(
        ElementTree.SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds"),
        "MEDIA_DESCRIPTOR",
        MEDIA_URL=_escape_path(unquote(video.as_uri(), errors="surrogateescape")),
        MIME_TYPE=mime_type if mime_type.startswith("video/") else "video/*",
        RELATIVE_MEDIA_URL=_escape_path(relative),
    )
    return document


def _escape_path(path: str) -> str:
    """Percent-encode only the characters that XML forbids, as ELAN does not decode the path."""
    return re.sub(r"[\0-\x1f\udc80-\udcff]", lambda match: quote(os.fsencode(match[0])), path)
