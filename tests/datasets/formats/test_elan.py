import pytest

from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)

DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER>
  <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/lab/sound.wav" MIME_TYPE="audio/x-wav"/>
  <MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/lab/day%201.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/>
</HEADER><TIME_ORDER>
  <TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="250"/><TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="1500"/>
  <TIME_SLOT TIME_SLOT_ID="t3"/>
</TIME_ORDER>
<TIER TIER_ID="empty"/>
<TIER TIER_ID="hands" PARTICIPANT="ann">{}{}{}</TIER>
<TIER TIER_ID="tool">{}</TIER>
<TIER TIER_ID="grip">{}</TIER>
</ANNOTATION_DOCUMENT>"""


def format_annotation(name, text, links):
    tag = "REF_ANNOTATION" if "ANNOTATION_REF" in links else "ALIGNABLE_ANNOTATION"
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    return f'<ANNOTATION><{tag} ANNOTATION_ID="{name}" {links}>{value}</{tag}></ANNOTATION>'


@pytest.fixture
def document(tmp_path, make_video):
    make_video(tmp_path / "media" / "day 1.mp4")
    text = DOCUMENT.format(
        format_annotation("a1", " cut ", 'TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2"'),
        format_annotation("a2", "peel", 'TIME_SLOT_REF1="t2" TIME_SLOT_REF2="t3"'),
        format_annotation("a3", "", 'TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2"'),
        format_annotation("a4", "knife", 'ANNOTATION_REF="a1"'),
        format_annotation("a5", "pinch", 'ANNOTATION_REF="a4"'),
    )
    (tmp_path / "day.eaf").write_text(text)
    return tmp_path / "day.eaf"


def test_several_tiers_require_a_choice(document):
    with pytest.raises(ChoiceNeededError, match="--tier") as raised:
        load_dataset(document)
    assert (raised.value.option, raised.value.choices) == ("tier", ["hands", "tool", "grip"])


def test_times_include_the_media_time_origin(document):
    dataset = load_dataset(document, tier="hands")
    assert (list_spans(dataset), dataset.groups) == ([("day 1.mp4", "cut", 0.75, 2)], ["ann"])
    assert_diagnostics(
        dataset,
        [("invalid_row", "day.eaf, annotation 2", "not aligned")],
        [("empty_annotations", "day.eaf", "1 annotation")],
    )


def test_dependent_tier_inherits_times_from_its_ancestors(document):
    assert list_spans(load_dataset(document.parent, tier="grip")) == [
        ("day 1.mp4", "pinch", 0.75, 2)
    ]


def test_real_document_gives_expected_classes_and_spans(shared):
    path = shared / "formats/elan/test.eaf"
    chunks, languages = (
        load_dataset(path, tier=f"Person1 ({tier})") for tier in ("Chunk", "ChunkLanguage")
    )
    assert languages.classes == ["en", "jp"]
    assert {row[2:] for row in list_spans(languages)} <= {row[2:] for row in list_spans(chunks)}
    assert list_spans(load_dataset(path, tier="Person1 (Utterance)"))[0][2:] == (1.04, 2.33)
    assert_diagnostics(languages, [("missing_video", "test.eaf", "test.wav")])
