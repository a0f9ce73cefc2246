import pytest

from fgar.datasets.errors import ChoiceNeededError
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)


def test_short_and_full_exports_give_the_same_spans(load_files):
    short = [
        "# Exported using VGG Image Annotator",
        "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata",
        '"1_a","[""a.mp4""]",1.5,3,"{""activity"":""dig""}"',
    ]
    full = [
        '# ATTRIBUTE = {"1":{"aname":"activity","options":{"0":"rear","1":"dig"}},'
        '"2":{"aname":"tool","options":{}}}',
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,"
        "spatial_coordinates,metadata",
        '"1_a","[""a.mp4""]",0,"[1.5,3]","[]","{""1"":""1"",""2"":""paw""}"',
        '"1_b","[""a.mp4""]",0,"[2]","[2,1,1,5,5]","{""1"":""0""}"',
        '"1_c","[""a.mp4""]",0,"[3.5]","[]","{""1"":""0""}"',
    ]
    assert list_spans(load_files({"via.csv": "\n".join(short)})) == [("a.mp4", "dig", 1.5, 3)]
    with pytest.raises(ChoiceNeededError, match="'activity', 'tool'"):
        load_files({"via.csv": "\n".join(full)})
    dataset = load_files({}, tier="activity")
    assert list_spans(dataset) == [("a.mp4", "dig", 1.5, 3)]
    assert [(point.label, point.span) for point in dataset.points] == [("rear", (3.5, 3.5))]
    assert_diagnostics(dataset, warnings=[("non_temporal_rows", "via.csv", "1 row")])
