import pytest

from fgar.core.errors import DataError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": ("peel",)}, "--drop names 'peel', but the labels are 'cut'"),
        ({"drop": ("cut",)}, "--drop leaves nothing"),
        ({"drop": "cut"}, "takes several values"),
        ({"merge": ("cut",)}, "old=new"),
        ({"merge": ("peel=cut",)}, "--merge names 'peel'"),
        ({"tier": "hands", "camera": "2"}, "Leave out --camera and --tier.*label table"),
        ({"camera": "3"}, "--camera is '3'"),
        ({"label_rate": 0.0}, "above 0"),
        ({"videos": "nowhere"}, "nowhere, which is not a directory"),
    ],
)
def test_invalid_option_is_rejected(load_label_rows, options, message):
    with pytest.raises(DataError, match=message):
        load_label_rows("a.mp4,cut", **options)
