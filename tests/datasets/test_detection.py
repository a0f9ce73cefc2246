import pytest

from fgar.core.errors import DataError
from fgar.datasets.loading import load_dataset


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.mp4", "is one video"),
        ("a.xls", "Save it as .xlsx"),
        ("a.xlsx", "not a readable workbook"),
        ("a.boris", "not valid JSON"),
        ("a.eaf", "not an ELAN file"),
        ("a.json", "not valid JSON"),
        ("a.mat", "not MPII Cooking 2's"),
    ],
)
def test_invalid_file_error_names_the_expected_format(tmp_path, name, message):
    (tmp_path / name).write_text("something else")
    with pytest.raises(DataError, match=message):
        load_dataset(tmp_path / name)
