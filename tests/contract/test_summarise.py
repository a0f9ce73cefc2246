"""`summarise` and `agree` on a fixed table must give exactly the rows that release 0.3.0 gave.

`bouts.csv` is that release's `fgar segment` output for the first two days of the demo's
experiment. `summaries.json` has the columns and rows of each command. Never regenerate them.
"""

import csv
import json
from pathlib import Path

import pytest

import fgar
from tests.support import run_json_command

BOUTS = Path(__file__).with_name("bouts.csv")
EXPECTED = json.loads(BOUTS.with_name("summaries.json").read_text())


@pytest.fixture
def run_fgar(demo, shared_workspace, tmp_path):
    """Run a command line with placeholders in `tmp_path`, and return its JSON output."""
    # The rows were recorded before the demo's labels declared their scored intervals.
    lines = (demo / "experiment/labels.csv").read_text().splitlines(keepends=True)
    (tmp_path / "labels.csv").write_text("".join(x for x in lines if ",finished" not in x))
    paths = {"bouts": BOUTS, "labels": tmp_path / "labels.csv"}

    def run_in_tmp_path(command_line):
        arguments = [argument.format(**paths) for argument in command_line.split()]
        options = "--videos", demo / "experiment", "--workspace", shared_workspace, "--jobs=1"
        return run_json_command(*arguments, *options, cwd=tmp_path)

    return run_in_tmp_path


def assert_rows_equal(rows, expected):
    for row, values in zip(rows, expected["rows"], strict=True):
        actual = row | {"video": Path(row["video"]).name} if "video" in row else row
        expected_row = dict(zip(expected["columns"], values, strict=True))
        # The tolerance covers only the order of floating-point operations.
        assert {name: actual[name] for name in expected_row} == pytest.approx(
            expected_row, abs=1e-9
        )


@pytest.mark.parametrize("command_line", EXPECTED)
def test_command_gives_the_same_rows(run_fgar, tmp_path, command_line):
    expected = EXPECTED[command_line]
    assert_rows_equal(run_fgar(f"{command_line} -o table.csv"), expected)
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8-sig") as file:
        columns, *rows = csv.reader(file)
    assert len(rows) == len(expected["rows"])
    # A written table omits the columns that are empty in every row.
    values_by_column = zip(expected["columns"], zip(*expected["rows"], strict=True), strict=True)
    assert set(columns) >= {name for name, values in values_by_column if set(values) != {None}}


def test_python_functions_give_the_same_rows(demo):
    rows = fgar.summarise(fgar.load_dataset(BOUTS, videos=demo / "experiment"))
    assert_rows_equal(rows, EXPECTED["summarise {bouts}"])
    means = fgar.compare(rows, by=["treatment"])
    assert_rows_equal(means, EXPECTED["summarise {bouts} --by treatment"])


def test_agreement_covers_only_the_scored_half_of_the_demo(demo):
    predictions = fgar.load_dataset(BOUTS, videos=demo / "experiment")
    assert min(row["kappa"] for row in fgar.agree(demo / "experiment", predictions)) > 0.9


def test_zones_add_their_columns_and_rows(demo, shared_workspace, tmp_path):
    video = demo / "overhead/synthetic_insect_19.mp4"
    observation = fgar.Observation(video, "insect", zones="left: 0,0,160,240")
    labels = fgar.load_dataset([fgar.Segment(observation, "walk", start=0.0, end=2.0)])
    rows = {row["label"]: row for row in fgar.summarise(labels, workspace=shared_workspace, jobs=1)}
    assert rows.keys() >= {"walk", "anywhere", "in left", "walk in left"}
    assert rows["walk"]["speed"] == pytest.approx(rows["walk"]["distance"] / 2, rel=0.05)
    assert rows["walk"]["unit"]
