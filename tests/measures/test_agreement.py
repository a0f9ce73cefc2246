import pytest

import fgar
from tests.support import run_command, run_json_command


@pytest.fixture
def directory(tmp_path, make_video):
    for name in "ab":
        make_video(tmp_path / f"{name}.mp4", seconds=20)
    ann = ["a.mp4,dig,0,4", "a.mp4,dig,10,14", "a.mp4,yawn,5,5", "b.mp4,dig,1,2"]
    bob = ["a.mp4,dig,1,4", "a.mp4,dig,13,18", "a.mp4,yawn,5.4,5.4", "a.mp4,yawn,9,9"]
    rows = [*(f"{row},ann" for row in ann), *(f"{row},bob" for row in bob)]
    (tmp_path / "both.csv").write_text("\n".join(["video,label,start,end,rater", *rows]))
    return tmp_path


def test_two_raters_match_hand_computed_scores(directory):
    result = run_command("agree", directory / "both.csv")
    assert ("Only the first has scored 'b.mp4'" in result.stderr, result.returncode) == (True, 0)
    dig, yawn = run_json_command("agree", directory / "both.csv")
    # Each has 8 s of 20, and they overlap by 4 s, against 3.2 s by chance.
    assert dig == pytest.approx(dig | {"first": "ann", "kappa": 1 / 6, "bout_f1": 0.5})
    assert (yawn["kappa"], yawn["bout_f1"], yawn["count_bias"]) == (None, pytest.approx(2 / 3), 1)


def test_model_is_compared_with_each_rater_over_its_observed_time(directory):
    rows = ["a.mp4,dig,0,4,0.9,False,", "a.mp4,,8,20,,,the picture is blank"]
    header = "video,label,start,end,confidence,unfamiliar,reason"
    (directory / "predictions.csv").write_text("\n".join([header, *rows]))
    rows = run_json_command("agree", directory / "both.csv", directory / "predictions.csv")
    kappas = {(row["first"], row["second"]): row["kappa"] for row in rows if row["label"] == "dig"}
    expected = {
        ("ann", "bob"): 1 / 6,
        ("ann", "predictions.csv"): 1,
        ("bob", "predictions.csv"): 0.75,
    }
    assert kappas == pytest.approx(expected)


def test_only_time_scored_by_both_is_compared(directory):
    early, late = (
        fgar.Observation((directory / "a.mp4",), start=a, end=b) for a, b in [(0, 10), (5, 20)]
    )
    first = [fgar.Segment(early, "dig", None, *span) for span in ((0, 2), (6, 8))]
    second = [fgar.Segment(late, "dig", None, *span) for span in ((6, 8), (15, 19))]
    for pair in (first, second), (second, first):
        (row,) = fgar.agree(*pair)
        assert (row["kappa"], row["bout_f1"], row["count_bias"]) == (1, 1, 0)
    with pytest.raises(fgar.FgarError, match="no scored time in common"):
        fgar.agree(first, [fgar.Segment(directory / "b.mp4", "dig", None, 1, 2)])
