import h5py
import numpy as np

from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import (
    assert_diagnostics,
)


def write_matlab(path, **columns):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in columns.items():
            if isinstance(values[0], str):
                units = (np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None] for text in values)
                cells = [
                    file.create_dataset(f"#refs#/{name}{n}", data=text).ref
                    for n, text in enumerate(units)
                ]
                file[f"annos/{name}"] = np.array(cells, h5py.ref_dtype)[:, None]
            else:
                file[f"annos/{name}"] = np.array(values, float)[:, None]


def test_class_map_and_split_lists_select_the_segments(tmp_path, make_video):
    names = [f"s{subject}-d72-cam-002" for subject in ("07", "07", "21", "22")]
    for name in names:
        make_video(tmp_path / "videos" / f"{name}.avi", codec="mpeg4")
    file_name = "attributesAnnotations_MPII-Cooking-2.mat"
    write_matlab(
        tmp_path / file_name,
        fileName=names,
        activity=["take outV", "rareV", "addV", "addV"],
        startFrame=[1, 21, 1, 11],
        endFrame=[20, 30, 5, 40],
        attributeMap=["addV", "take outV", "knife"],
    )
    assert load_dataset(tmp_path).groups == ["s07", "s21", "s22"]
    (tmp_path / "experimentalSetup").mkdir()
    for name, sequence in (("TrainAttr", "s07-d72"), ("Val", "s21-d72"), ("Test", "s22-d72")):
        (tmp_path / f"experimentalSetup/sequences{name}.txt").write_text(sequence + "\r\n")
    dataset = load_dataset(tmp_path)
    assert [(s.label, s.group, s.start, s.end, s.split) for s in dataset.segments] == [
        ("take outV", "s07", 0, 2, "train"),
        ("addV", "s22", 1, 4, "test"),
    ]
    warnings = [
        ("unknown_classes", file_name, "1 segment"),
        ("videos_outside_split", file_name, "1 segment"),
    ]
    assert_diagnostics(dataset, warnings=warnings)
