"""Read ELAN's .eaf files, each with the tiers of one recording. A directory is one data set."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment
from fgar.core.timeline import parse_reason
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.elan_export import AUTHOR
from fgar.datasets.errors import RowError
from fgar.datasets.label_format import LabelFormat, match_suffix
from fgar.datasets.numbers import parse_integer
from fgar.datasets.options import ReadOptions, resolve_choice
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.tables import list_groups
from fgar.datasets.text import read_bytes
from fgar.datasets.video_finder import VideoFinder


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    documents = [ElanDocument(path) for path in paths]
    texts_by_tier: dict[str, set[str]] = defaultdict(set)
    for document in documents:
        for name, element in document.tiers.items():
            texts_by_tier[name].update(map(_get_text, element.iterfind("ANNOTATION/*")))
    if texts_by_tier:
        source = paths[0] if len(paths) == 1 else context.directory
        tiers, use_tier_names = _choose_tiers(texts_by_tier, context.options, source)
        for document in documents:
            with context.diagnostics.catch_row_error(
                file_location := context.get_location(document.path)
            ):
                if not (present_tiers := [tier for tier in tiers if tier in document.tiers]):
                    context.diagnostics.warn(
                        "missing_tier",
                        file_location,
                        f"left out, as it has nothing on {format_list(tiers)}.",
                    )
                for tier in present_tiers:
                    location = (
                        file_location.add_part(f"tier {tier}") if len(tiers) > 1 else file_location
                    )
                    _read_tier(document, location, tier, use_tier_names, context, parsed)
    # Annotators who share no class have divided the work, so they are not separate raters.
    entries_per_class = list_groups(parsed.entries, lambda entry: entry.segment.label)
    if all(len({entry.rater for entry in members}) == 1 for members in entries_per_class):
        parsed.entries = [replace(entry, rater="") for entry in parsed.entries]


def _choose_tiers(
    texts_by_tier: dict[str, set[str]], options: ReadOptions, source: Path
) -> tuple[list[str], bool]:
    """Return the tiers to read, and whether the tier names are the class names.

    They are if several tiers all hold the same text, or no text.
    """
    parts = (
        part
        for name in options.tier
        for part in ([name] if name in texts_by_tier else name.split(","))
    )
    tiers = list(
        dict.fromkeys(resolve_choice("tier", part, list(texts_by_tier), source) for part in parts)
    )
    if not (tiers or options.tier_labels) and all(
        re.fullmatch(r"actions( \d+)?", name) for name in texts_by_tier
    ):
        return list(texts_by_tier), False  # the class groups that fgar exported
    distinct_texts = set().union(*(texts_by_tier[tier] for tier in tiers or texts_by_tier))
    if options.tier_labels or (len(tiers or texts_by_tier) > 1 and len(distinct_texts - {""}) <= 1):
        return tiers or list(texts_by_tier), True
    return tiers or [resolve_choice("tier", None, list(texts_by_tier), source)], False


class ElanDocument:
    """One parsed .eaf file. `tiers` excludes empty tiers."""

    def __init__(self, path: Path) -> None:
        try:
            root = ElementTree.fromstring(read_bytes(path).lstrip())
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise DataError(f"{path} is not an ELAN file ({error}). Save it again.") from error
        self.path = path
        self.tiers = {tier.get("TIER_ID", ""): tier for tier in root.iter("TIER") if len(tier)}
        model_property = root.findtext(f"HEADER/PROPERTY[@NAME='{AUTHOR}']")
        # Before release 0.3.0 the header listed no predictions: every annotation is one.
        self.default_prediction = (
            PredictionMetadata() if root.get("AUTHOR") == AUTHOR and not model_property else None
        )
        try:
            metadata = json.loads(model_property or "{}")
            self.is_in_training = bool(metadata.get("in_training"))
            self.classes = {
                name: dict(metrics) for name, metrics in metadata.get("classes", {}).items()
            }
            self.unobserved = [
                (parse_reason(str(text), *code), int(start), int(end))
                for text, start, end, *code in metadata.get("unseen", ())
            ]
            self.predictions = {
                (*key,): PredictionMetadata(float(confidence), bool(is_novel))
                for *key, confidence, is_novel in metadata.get("guesses", ())
            }
        except (ValueError, TypeError, AttributeError) as error:
            raise DataError(f"In {path}, the property '{AUTHOR}' is damaged. Delete it.") from error
        self._media = root.findall("HEADER/MEDIA_DESCRIPTOR")
        self._slots = {s.get("TIME_SLOT_ID"): s.get("TIME_VALUE") for s in root.iter("TIME_SLOT")}
        self._annotations = {a.get("ANNOTATION_ID"): a for a in root.iterfind("TIER/ANNOTATION/*")}
        subdivisions = (
            element for element in self._annotations.values() if element.get("PREVIOUS_ANNOTATION")
        )
        self._subdivided_ids = {element.get("ANNOTATION_REF") for element in subdivisions}

    def find_video(self, finder: VideoFinder) -> tuple[Path, int]:
        """Return the first video, and the annotations' time origin in it, in milliseconds."""
        media = min(self._media, key=_is_audio, default=Element("none"))
        urls = filter(None, (media.get("MEDIA_URL"), media.get("RELATIVE_MEDIA_URL")))
        names = [re.sub(r"^file:(//localhost|//|)(/(?=\w:))?", "", url) for url in urls]
        if not names:
            raise RowError("it is linked to no video. Add one under Linked Files in ELAN.")
        origin = parse_integer(media.get("TIME_ORIGIN", "0"), "time origin")
        # ELAN writes paths verbatim, but other programs percent-encode them.
        decoded = (unquote(name, errors="surrogateescape") for name in names)
        return finder.find_video(self.path, *names, *decoded), origin

    def resolve_times(self, annotation: Element) -> tuple[int, int]:
        """Return the start and end in milliseconds, following references to parent annotations."""
        visited = {annotation}
        while (parent := annotation.get("ANNOTATION_REF")) is not None:
            if parent not in self._annotations or self._annotations[parent] in visited:
                raise RowError(f"its parent '{parent}' has no times. Enter it again in ELAN.")
            visited.add(annotation := self._annotations[parent])
            if annotation.get("ANNOTATION_REF") in self._subdivided_ids:
                raise RowError("its parent is part of a symbolic subdivision, and has no times.")
        start, end = (self._slots.get(annotation.get(f"TIME_SLOT_REF{n}")) for n in (1, 2))
        if start is None or end is None:
            raise RowError("it is not aligned to a time. Drag its borders in ELAN to set them.")
        return parse_integer(start, "start"), parse_integer(end, "end")


def _read_tier(
    document: ElanDocument,
    tier_location: SourceLocation,
    tier: str,
    use_tier_names: bool,
    context: ParseContext,
    parsed: ParsedLabels,
) -> None:
    annotations = document.tiers[tier].findall("ANNOTATION/*")
    if any(element.get("PREVIOUS_ANNOTATION") for element in annotations):
        raise DataError(
            f"The tier '{tier}' of {document.path} is a symbolic subdivision: its annotations have "
            "an order, but no times of their own. Choose a tier that is aligned to time."
        )
    video, origin = document.find_video(context.finder)
    participant = document.tiers[tier].get("PARTICIPANT", "").strip() or None
    rater = document.tiers[tier].get("ANNOTATOR", "").strip()
    observation = Observation((video,), subject=participant)
    parsed.training_videos.update([video] if document.is_in_training else [])
    parsed.held_out_scores |= document.classes
    parsed.classes.update(document.classes)
    for reason, *edges in document.unobserved:
        start, end = ((origin + time) / 1000 for time in edges)
        gap = Segment(observation, reason, participant, start, end)
        parsed.unknown.append(
            ParsedSegment(tier_location, gap, rater=rater, interval_type="unseen")
        )
    for annotation_number, annotation in enumerate(annotations, 1):
        with context.diagnostics.catch_row_error(
            location := tier_location.add_part(f"annotation {annotation_number}"), observation
        ):
            if label := tier if use_tier_names else _get_text(annotation):
                times = document.resolve_times(annotation)
                start, end = ((origin + time) / 1000 for time in times)
                # An edited annotation has no entry in the header, and so counts as a person's.
                prediction = document.predictions.get((label, *times), document.default_prediction)
                segment = Segment(
                    observation, label, participant, start, end, prediction=prediction
                )
                parsed.add_label(location, segment, rater=rater)
            else:
                context.diagnostics.count_item(
                    "empty_annotations", tier_location, "annotation", "skipped {} with no text."
                )


def _get_text(annotation: Element) -> str:
    return " ".join(annotation.findtext("ANNOTATION_VALUE", "").split())


def _is_audio(media: Element) -> bool:
    return media.get("MIME_TYPE", "").startswith("audio")


FORMAT = LabelFormat(
    "ELAN",
    read,
    ("tier", "tier_labels", "videos", "subject"),
    match_suffix(".eaf"),
    is_per_observation=True,
    has_player_clock=True,
)
