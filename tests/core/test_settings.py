from pathlib import Path

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from fgar import FgarError, Settings
from fgar.core.crop import Crop
from fgar.core.flags import format_settings_flags
from fgar.core.settings import PRESETS
from fgar.datasets.dataset import Dataset
from fgar.jobs.command_line import expand_option_groups
from fgar.jobs.options import ModelOptions


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("default", {"cost": 0}, "cost must be from"),
        ("default", {"cost": float("nan")}, "cost must be from"),
        ("default", {"block": 3}, "block must be even, not 3"),
        ("default", {"flow": "bogus"}, "no flow 'bogus'"),
        ("default", {"seeding": "often"}, "no seeding 'often'"),
        ("default", {"n_scales": 0}, "n_scales must be from 1"),
        ("default", {"mixtures": 2.5}, "mixtures must be an integer"),
        ("default", {"rank": "many"}, "rank must be from"),
        ("default", {"crop": (0, 0, 50, 50)}, "crop must be a Crop"),
        ("default", {"method": "magic"}, "no method 'magic'"),
        ("best", {}, "no preset 'best'"),
        ("paper", {"flow": "dis"}, "block must be even, not 1"),
    ],
)
def test_invalid_settings_are_rejected(preset, changes, message):
    with pytest.raises(FgarError, match=message):
        Settings.of(preset, **changes)


def test_preset_argument_equals_settings_of():
    assert Settings(preset="paper", rank=9) == Settings.of("paper", rank=9)
    assert (Settings(preset="paper").flow, Settings().flow) == ("farneback", "dis")


CHANGES = {
    "size": st.none() | st.integers(32, 500),
    "crop": st.just(Crop(1, 2, 30, 40, 333, 222)),
    "frame_rate": st.none() | st.floats(1, 60),
    "n_scales": st.integers(1, 8),
    "seeding": st.sampled_from(["rotating", "vacant"]),
    "components": st.none() | st.integers(1, 99),
    "normalise": st.booleans(),
    "descriptors": st.sampled_from([("hog",), ("hof", "cnn3d")]),
    "cost": st.floats(0.01, 100),
    "cnn_weights": st.sampled_from(["My File.pth", "null"]),
    "seed": st.integers(0, 99),
}


@given(st.sampled_from(list(PRESETS)), st.fixed_dictionaries({}, optional=CHANGES))
def test_settings_round_trip_through_command_line_flags(preset, changes):
    settings, parsed = Settings.of(preset, **changes), []

    def record_settings(model_options: ModelOptions):
        parsed.append(model_options.build_model_settings(Dataset(Path(), "", ())))

    (app := typer.Typer()).command()(expand_option_groups(record_settings))
    app(format_settings_flags(settings), standalone_mode=False)
    assert parsed == [settings]
