import io
import json
import pickle
import zipfile
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fgar
from fgar import Crop, Recognizer
from fgar.core.errors import FormatError
from tests.support import SMALL_SETTINGS


@pytest.fixture(scope="module")
def small_model_path(small_label_table, shared_workspace, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.fgar"
    Recognizer(SMALL_SETTINGS, workspace=shared_workspace).fit(
        fgar.load_dataset(small_label_table)
    ).save(path)
    return path


def copy_with_members(source, target, **members):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, members.get(name, old.read(name)))
    return target


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"encoding": "fisher", "kernel": "rbf"},
        {"encoding": "supervector", "components": None},
        {"crop": Crop(40, 30, 240, 200, 320, 240), "size": 80, "frame_rate": 20.0},
    ],
)
def test_loaded_model_predicts_as_before_saving(
    small_label_table, held_out_segments, shared_workspace, tmp_path, changes
):
    settings = replace(SMALL_SETTINGS, **changes)
    original = Recognizer(settings, workspace=shared_workspace, jobs=1).fit(
        fgar.load_dataset(small_label_table)
    )
    original.save(tmp_path / "model")
    loaded = Recognizer.load(tmp_path / "model", workspace=shared_workspace, jobs=1)
    assert loaded.settings == settings
    assert loaded.predict(held_out_segments[:3]) == original.predict(held_out_segments[:3])


def test_model_has_only_arrays_and_json_and_no_workspace_path(small_model_path, shared_workspace):
    with zipfile.ZipFile(small_model_path) as archive:
        arrays = [name for name in archive.namelist() if name != "index.json"]
        assert all(
            np.load(archive.open(name), allow_pickle=False).dtype.kind in "fu" for name in arrays
        )
        assert shared_workspace.name not in archive.read("index.json").decode()


def test_newer_version_is_rejected(small_model_path, tmp_path):
    index = json.dumps({"format": "fgar model", "version": 99, "content": None})
    with pytest.raises(FormatError, match=r"version 99.*Upgrade"):
        Recognizer.load(
            copy_with_members(small_model_path, tmp_path / "new", **{"index.json": index})
        )


def test_foreign_file_error_names_the_file(special_character_run, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps({"weights": [1]}))
    np.savez(tmp_path / "arrays.npz", weights=[1])
    others = tmp_path / "pickled", tmp_path / "arrays.npz", tmp_path / "absent", tmp_path
    for path in (*others, special_character_run.folder / "results.fgar"):
        with pytest.raises(FormatError, match=path.name):
            Recognizer.load(path)


def test_embedded_pickle_is_rejected(small_model_path, tmp_path):
    np.save(payload := io.BytesIO(), np.array([print], object))
    with pytest.raises(FormatError, match="damaged"):
        Recognizer.load(
            copy_with_members(small_model_path, tmp_path / "bad", **{"0.npy": payload.getvalue()})
        )


def test_unpacked_size_is_limited(small_model_path, tmp_path, monkeypatch):
    monkeypatch.setattr("fgar.storage.container.MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(FormatError, match="The limit"):
        Recognizer.load(
            copy_with_members(small_model_path, tmp_path / "bomb", **{"0.npy": bytes(2**21)})
        )


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (zipfile.ZIP_DEFLATED, "more than 8,000,000 values"),
        (zipfile.ZIP_LZMA, "compression method"),
    ],
)
def test_oversized_or_lzma_index_is_rejected(tmp_path, method, message):
    value_count = 4_000_001 if method == zipfile.ZIP_DEFLATED else 1
    with zipfile.ZipFile(tmp_path / "bomb", "w", method) as archive:
        archive.writestr("index.json", "[" + "[]," * value_count + "[]]")
    with pytest.raises(FormatError, match=message):
        Recognizer.load(tmp_path / "bomb")


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_corruption_is_detected_or_harmless(small_model_path, offset_fraction, is_truncated):
    content = bytearray(small_model_path.read_bytes())
    offset = int(offset_fraction * len(content))
    content[offset] ^= 0x55
    damaged = small_model_path.with_name("damaged")
    damaged.write_bytes(content[:offset] if is_truncated else content)
    try:
        Recognizer.load(damaged).save(damaged)
    except FormatError:
        return
    assert damaged.read_bytes() == small_model_path.read_bytes()


def iter_key_paths(tree, path=()):
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield (*path, key)
            yield from iter_key_paths(value, (*path, key))


def test_every_key_is_required(small_model_path, tmp_path):
    text = zipfile.ZipFile(small_model_path).read("index.json")
    paths = [
        path
        for path in iter_key_paths(json.loads(text))
        if path[-1] not in SMALL_SETTINGS.descriptors
    ]
    assert len(paths) > 100
    for *parents, key in paths:
        del reduce(dict.get, parents, index := json.loads(text))[key]
        with pytest.raises(FormatError, match="damaged"):
            Recognizer.load(
                copy_with_members(
                    small_model_path, tmp_path / "bad", **{"index.json": json.dumps(index)}
                )
            )
