import subprocess
import sys

import pytest

from fgar.core.errors import DataError
from fgar.datasets.loading import load_dataset


def test_empty_or_absent_directory_is_an_error(tmp_path):
    with pytest.raises(DataError, match="no videos and no label file"):
        load_dataset(tmp_path)
    with pytest.raises(DataError, match="does not exist"):
        load_dataset(tmp_path / "absent")


def test_loading_imports_no_slow_module():
    script = "import sys, fgar.datasets.loading; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"h5py", "numba", "openpyxl", "sklearn", "streamlit"} & set(modules)
