"""Edits of a draft, checked on the resulting cells and observations."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fgar.datasets.observations import read_observation_cells, read_observations
from fgar.setup import edits
from fgar.setup.draft import Draft
from tests.setup.draft_helpers import list_cells, set_cells

HALVES = ["0,0,80,120", "80,0,80,60"]


def test_new_arenas_get_names_and_inherit_true_rate_but_not_subject(open_setup):
    draft = set_cells(open_setup().draft, 0, subject="m1", true_rate="2")
    draft = edits.add_arenas(draft, "a.mp4", HALVES)
    assert list_cells(draft, "observation", "subject", "crop", "true_rate")[:3] == [
        ("a-1", "m1", HALVES[0], "2"),
        ("a-2", "", HALVES[1], "2"),
        ("", "", "", ""),
    ]
    keys = [entry.key for entry in draft.entries]
    draft = edits.remove_arena(edits.remove_arena(draft, keys[1:2]), keys[:1])
    assert list_cells(draft, "subject", "crop") == [("m1", ""), ("", ""), ("", "")]


@pytest.mark.parametrize(("crops", "expected"), [(HALVES, HALVES), (HALVES[:1], HALVES[:1] * 2)])
def test_uncropped_subjects_get_one_arena_each_or_share_one(open_setup, crops, expected):
    draft = edits.add_arenas(open_setup("video,subject\na.mp4,f\na.mp4,m").draft, "a.mp4", crops)
    assert [entry["crop"] for entry in draft.find_entries("a.mp4")] == expected


def test_copied_zones_keep_their_relative_positions(open_setup):
    draft = edits.add_arenas(open_setup().draft, "a.mp4", HALVES)
    draft = set_cells(draft, 0, zones="o: 40,60,20 | box: 0,60,40,60 | tip: 0,0,80,0,40,120")
    draft = edits.copy_zones(draft, draft.entries[0].key)
    assert draft.entries[1]["zones"] == "o: 120,30,10 | box: 80,30,40,30 | tip: 80,0,160,0,120,60"


def test_copied_geometry_is_scaled_and_subjects_keep_their_arenas(open_setup):
    table = 'video,subject,crop\na.mp4,,\nb.mp4,x,"1,1,20,20"\nb.mp4,y,"50,1,20,20"'
    draft = set_cells(open_setup(table).draft, 0, zones="o: 40,60,20", ruler="0,0,100,0=5")
    draft = edits.copy_shapes(edits.add_arenas(draft, "a.mp4", HALVES), "a.mp4", ["b.mp4", "c.mp4"])
    assert list_cells(draft, "subject", "crop", "zones", "ruler")[2:] == [
        ("x", HALVES[0], "o: 40,60,20", "0,0,100,0=5"),
        ("y", HALVES[1], "", "0,0,100,0=5"),
        ("", "0,0,160,240", "o: 80,120,40", "0,0,200,0=5"),
        ("", "160,0,160,120", "", "0,0,200,0=5"),
    ]
    assert not draft.errors


def test_duplicate_names_are_errors_but_videos_can_be_joined(open_setup, directory):
    draft = open_setup().draft
    assert len(set_cells(set_cells(draft, 0, observation="x"), 1, observation="x").errors) == 2
    joined, _ = edits.join_videos(draft, "a.mp4", "b.mp4").observations.values()
    assert joined.videos == (directory / "a.mp4", directory / "b.mp4")


@settings(max_examples=40, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(st.text(" \t\n,;\"'=-#|aé1", max_size=5), min_size=4, max_size=4), st.booleans())
def test_draft_round_trips_through_csv(open_setup, directory, texts, is_joined):
    draft = edits.add_arenas(
        edits.add_metadata_column(open_setup().draft, "mouse"), "a.mp4", HALVES
    )
    draft = edits.join_videos(draft, "a.mp4", "b.mp4") if is_joined else draft
    draft = set_cells(draft, 0, observation=f"n{texts[0]}", subject=texts[1], mouse=texts[2])
    draft = set_cells(draft, -1, mouse=texts[3], start="0:01,5", end="2.345")
    (table := directory / "other.csv").write_bytes(draft.to_csv(directory))
    assert read_observations(table) == list(draft.observations.values())
    assert Draft.from_table(read_observation_cells(table), directory).entries == draft.entries
