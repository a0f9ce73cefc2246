import numpy as np
import pytest
from PIL import ImageColor

from fgar.descriptors.trajectories.extraction import TRAJECTORY_DTYPE
from fgar.evaluation.metrics import ConfusionMatrix
from fgar.plots import style
from fgar.plots.attribute_space import plot_clip_map
from fgar.plots.overlays import FrameOverlay, compute_direction_colours, render_flow
from fgar.plots.scores import plot_class_bars, plot_confusion_matrix
from tests.support import SPECIAL_CHARACTER_NAMES


@pytest.fixture
def confusion():
    return ConfusionMatrix.from_indices(
        np.array([0, 0, 1, 2, 3, 4, 5, 5]), np.array([0, 1, 1, 2, 3, 4, 5, -1]), 6
    )


def test_confusion_cells_hold_class_indices_and_abstentions_have_a_column(confusion):
    figure = plot_confusion_matrix(confusion, SPECIAL_CHARACTER_NAMES, is_normalised=True)
    cells = dict(zip(map(tuple, figure.data[1].customdata), figure.data[1].text, strict=True))
    assert (cells[0, 1], cells[1, 1], cells[5, 6], cells[1, 0]) == ("50%", "100%", "50%", "")
    assert figure.layout.xaxis.ticktext[-1] == "(no label)"


def test_class_bars_show_total_correct_and_accuracy(confusion):
    total, correct, accuracy = plot_class_bars(confusion, SPECIAL_CHARACTER_NAMES).data
    assert (total.y[0], correct.y[0], accuracy.text[0]) == (2, 1, "50%")


def test_class_names_are_escaped_and_keep_their_colour(confusion):
    palette = {name: index for index, name in enumerate(SPECIAL_CHARACTER_NAMES)}
    scatter = plot_clip_map(np.eye(2), np.arange(2), ["<b>", "007"], palette, ["<b>", "007"])
    assert [(trace.name, trace.marker.color) for trace in scatter.data] == [
        ("&lt;b&gt;", style.get_colour(1)),
        ("007", style.get_colour(5)),
    ]
    assert scatter.data[0].hovertext == ("&lt;b&gt;",)
    ticks = plot_confusion_matrix(confusion, SPECIAL_CHARACTER_NAMES).layout.yaxis.ticktext
    assert ticks == ("![x](y)", "&lt;b&gt;", "=1+1", "a/b", "切る", "007")


def test_long_names_are_shortened_but_stay_distinct():
    names = [f"move the small square off in direction {i}, turning slowly" for i in (1, 2)]
    assert style.shorten_labels(names) == ["…1, turning slowly", "…2, turning slowly"]
    short_names = style.shorten_labels([*names, "rest"])
    assert len(set(short_names)) == 3
    assert max(map(len, short_names)) < 35


def test_sixty_four_classes_have_distinct_markers():
    assert len({(style.get_colour(index), style.get_symbol(index)) for index in range(64)}) == 64


def test_trajectory_is_drawn_along_its_path_in_its_flow_colour():
    trajectory = np.zeros(1, TRAJECTORY_DTYPE)
    trajectory["end"], trajectory["points"] = (
        1.5,
        np.column_stack([10 + 4 * np.arange(16), np.full(16, 20)]),
    )
    colours = compute_direction_colours(trajectory)
    assert (
        colours[0].tolist()
        == render_flow(np.tile(np.float32([3, 0]), (48, 48, 1)))[-1, -1].tolist()
    )
    drawn = FrameOverlay(trajectory, colours, np.ones(1), 100).draw(
        np.zeros((100, 200, 3), np.uint8), 0.5
    )
    rows, columns = np.nonzero(drawn[..., 0] > 100)
    assert (rows.mean(), columns.min(), columns.max()) == pytest.approx((40, 20, 60), abs=2.5)


def test_selection_outline_is_darker_than_any_cell():
    confusion = ConfusionMatrix.from_labels(["a", "b"], ["b", "b"], ["a", "b"])
    figure = plot_confusion_matrix(confusion, ["a", "b"], selected_cell=(0, 1))
    colours = [figure.layout.shapes[0].line.color, *(c for _, c in figure.data[0].colorscale)]
    outline, *cells = (ImageColor.getcolor(colour, "L") for colour in colours)
    assert 4 * outline < min(cells)
