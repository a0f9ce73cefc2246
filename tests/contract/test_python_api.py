"""The exported names, parameters, attributes and settings of release 0.3.0.

These lists are frozen. A later release may add to them, but must not remove or rename an entry.
"""

import inspect
import json
from functools import reduce
from pathlib import Path

import pytest

import fgar

EXPORTED_NAMES = (
    "ActionClassifier AttributeVectorizer Crop Dataset FgarError Observation Recognizer Run "
    "Segment Settings agree compare corrected curve evaluate load_dataset render render_demo "
    "score search suggest summarise sweep track transfer write_timelines"
)
RUNTIME = "workspace jobs scheduler progress"
ESTIMATOR = (
    "settings=null * preset descriptors mixtures rank encoding seed background workspace jobs"
)
# Parameters before `*` keep their position. A default is JSON, and `_` is a parameter that the
# documentation uses only by position. A keyword may be accepted through `**options`.
SIGNATURES = {
    "load_dataset": "_ * observations=null",
    "Dataset.subset": "self rows * classes groups",
    "Dataset.to_frame": "self",
    "Segment": "video label group start end split true_rate",
    "Observation": (
        "videos name subject start end crop true_rate timestamps facts tracks track zones ruler"
    ),
    "Crop": "_ _ _ _ frame_width frame_height",
    "summarise": "labels bin=null classes=[] * track=null workspace jobs progress",
    "corrected": "predictions table finished=false",
    "compare": "rows by=[]",
    "agree": "first second",
    "track": "videos true_rate=null * workspace jobs progress",
    "render_demo": "folder",
    "write_timelines": "timelines path",
    "Settings.of": "preset",
    "Recognizer": 'settings=null * background=null workspace="." jobs=null scheduler=null progress',
    "Recognizer.fit": "self dataset * timeline=true",
    "Recognizer.refit": "self dataset",
    "Recognizer.predict": "self videos * true_rate",
    "Recognizer.transform": "self videos * true_rate",
    "Recognizer.segment": (
        "self videos * true_rate least_confidence=0 shortest_bout=0 resume=false on_batch=null"
    ),
    "Recognizer.save": "self path",
    "Recognizer.load": f"path * {RUNTIME}",
    "evaluate": f"dataset settings * timeline=false background {RUNTIME}",
    "score": f"model dataset * timeline=false {RUNTIME}",
    "render": (
        'model video output * draw="nothing" timeline=null corrections=null finished=false '
        f"least_confidence shortest_bout {RUNTIME}"
    ),
    "sweep": f"dataset settings * mixtures ranks background {RUNTIME}",
    "transfer": f"dataset settings * background mixtures {RUNTIME}",
    "curve": f"dataset settings * background {RUNTIME}",
    "Run": "folder",
    "Run.model_path": "self fold=null",
    "Run.figures": "self",
    "Run.summary": "self",
    "Run.to_frame": "self",
    "suggest": (
        f"videos labels=null count=12 * seconds=null clips=false settings true_rate {RUNTIME}"
    ),
    "search": f"example videos count=10 * settings true_rate {RUNTIME}",
    "ActionClassifier": f"{ESTIMATOR} kernel cost",
    "ActionClassifier.fit": "self X y=null groups=null",
    "ActionClassifier.predict": "self X",
    "ActionClassifier.predict_proba": "self X",
    "ActionClassifier.score": "self X y",
    "AttributeVectorizer": ESTIMATOR,
    "AttributeVectorizer.fit": "self X",
    "AttributeVectorizer.transform": "self X",
    "AttributeVectorizer.get_feature_names_out": "self",
}
SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_text())
CHOICES = {
    "method": "attributes idt-fv tsn tsm",
    "follow": "auto off upright head-up",
    "encoding": "attribute supervector fisher",
    "kernel": "linear rbf",
    "flow": "dis farneback",
    "seeding": "rotating vacant",
    "sequence_model": "auto linear",
}
DESCRIPTORS = "hof mbh hog posture locomotion place appearance appearance-change video cnn3d"


def to_json_value(value):
    return json.loads(json.dumps(value))


def assert_has_attributes(value, names):
    assert [name for name in names.split() if not hasattr(value, name)] == []


def assert_has_columns(value, names):
    assert set(value.to_frame().columns) >= {"observation", "subject", *names.split()}


@pytest.fixture(scope="module")
def small_settings():
    return fgar.Settings(descriptors=("mbh",), mixtures=4, mixture_samples=2000)


@pytest.fixture(scope="module")
def runtime_options(shared_workspace):
    return {"workspace": shared_workspace, "jobs": 1}


@pytest.fixture(scope="module")
def dataset(demo):
    return fgar.load_dataset(demo).subset(
        lambda segment: segment.video.stem.endswith("a"),
        classes=["chop", "stir"],
        groups=["performer 1", "performer 2", "performer 3"],
    )


@pytest.fixture(scope="module")
def small_recognizer(dataset, small_settings, runtime_options):
    return fgar.Recognizer(small_settings, **runtime_options).fit(dataset)


def test_names_are_exported():
    assert set(fgar.__all__) >= set(EXPORTED_NAMES.split())
    assert_has_attributes(fgar, EXPORTED_NAMES)


@pytest.mark.parametrize("name", SIGNATURES)
def test_callable_has_its_parameters(name):
    signature = inspect.signature(reduce(getattr, name.split("."), fgar))
    positional, _, keywords = (part.split() for part in SIGNATURES[name].partition("*"))
    expected = [entry.partition("=") for entry in (*positional, *keywords)]
    names = [parameter for parameter, _, _ in expected]
    # `bind` raises a TypeError for a new required parameter, or for one that is not accepted.
    signature.bind(*positional, **dict.fromkeys(names[len(positional) :]))
    for expected_name, actual_name in zip(
        names[: len(positional)], signature.parameters, strict=False
    ):
        assert expected_name in ("_", actual_name)
    for parameter, _, default in expected:
        if default:
            assert to_json_value(signature.parameters[parameter].default) == json.loads(default)


@pytest.mark.parametrize("name", sorted(set(fgar.__all__) - {"FgarError", "__version__"}))
def test_signatures_can_be_inspected(name):
    # This evaluates the annotations, so it fails on a name imported only under TYPE_CHECKING.
    exported = getattr(fgar, name)
    members = inspect.getmembers(exported, callable) if inspect.isclass(exported) else []
    methods = [method for method_name, method in members if not method_name.startswith("_")]
    for function in (exported, *methods):
        assert str(inspect.signature(function)).startswith("(")


@pytest.mark.parametrize("preset", SETTINGS["presets"])
def test_preset_has_its_values(preset):
    expected = SETTINGS["defaults"] | SETTINGS["presets"][preset] | {"preset": preset}
    settings = fgar.Settings.of(preset)
    assert {name: to_json_value(getattr(settings, name)) for name in expected} == expected
    assert settings == fgar.Settings(preset=preset)


def test_every_setting_is_a_keyword_with_its_default():
    values = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in SETTINGS["defaults"].items()
    }
    assert fgar.Settings(**values) == fgar.Settings()


def test_settings_accept_their_choices():
    for name, choices in CHOICES.items():
        for choice in choices.split():
            assert getattr(fgar.Settings(**{name: choice}), name) == choice
    for descriptor in DESCRIPTORS.split():
        assert fgar.Settings(descriptors=(descriptor,)).descriptors == (descriptor,)


def test_invalid_input_raises_fgar_error(tmp_path):
    with pytest.raises(fgar.FgarError):
        fgar.Settings(mixtures=0)
    with pytest.raises(fgar.FgarError):
        fgar.load_dataset(tmp_path / "missing.csv")


def test_dataset_has_its_attributes(demo):
    dataset = fgar.load_dataset(demo / "experiment")
    assert_has_attributes(dataset, "segments observations problems classes groups videos present")
    assert_has_attributes(dataset.segments[0], f"{SIGNATURES['Segment']} observation")
    assert_has_attributes(dataset.segments[0].observation, SIGNATURES["Observation"])
    assert_has_columns(dataset, "video label group start end treatment")


def test_recognizer_and_predictions_have_their_attributes(small_recognizer, dataset):
    assert_has_attributes(small_recognizer, "skipped_ choice_")
    predictions = small_recognizer.predict(dataset)
    fields = "label confidence calibrated unfamiliar new_scene reason"
    assert_has_attributes(predictions[0], f"segment probabilities {fields}")
    assert_has_columns(predictions, f"video start end {fields} p(chop) p(stir)")
    assert len(small_recognizer.transform(dataset)) == len(dataset.segments) == 6


def test_timelines_have_their_attributes(small_recognizer, dataset):
    timelines = small_recognizer.segment(dataset.segments[0].video)
    assert_has_attributes(
        timelines[0], "observation segments confidences unfamiliar unlabelled reason"
    )
    for value in (timelines, timelines[0]):
        assert_has_columns(value, "video start end label confidence unfamiliar reason")


def test_run_has_its_attributes_and_files(dataset, small_settings, runtime_options):
    directory = Path(fgar.evaluate(dataset, small_settings, **runtime_options).summary()["run"])
    run = fgar.Run(directory)
    assert_has_attributes(
        run.results,
        "accuracy macro_f1 mean_ap still_accuracy per_class per_group per_clip per_threshold "
        "coverage holds_for choice",
    )
    for value in (run, run.results):
        assert_has_columns(
            value, "video label group start end predicted confidence reason fold is_right"
        )
    assert run.figures().keys() >= {
        "confusion",
        "classes",
        "groups",
        "confidence",
        "attribute-space",
    }
    assert (run.model_path(), run.model_path(0)) == (
        directory / "model.fgar",
        directory / "folds/1.fgar",
    )
    files = (
        "summary.json predictions.csv model.fgar folds/1.fgar folds/1.npy results.fgar "
        "exploration.fgar"
    )
    assert [name for name in files.split() if not (directory / name).is_file()] == []


def test_studies_have_their_attributes(dataset, small_settings, runtime_options):
    study = fgar.sweep(dataset, small_settings, mixtures=[4], ranks=[], **runtime_options)
    assert_has_attributes(study, "rows per_clip")
    curve = fgar.curve(dataset, small_settings, **runtime_options)
    assert_has_attributes(curve, "rows holds_for problems")


def test_query_results_have_their_keys(dataset, small_settings, runtime_options):
    options = {"settings": small_settings, "count": 2, **runtime_options}
    suggestions = fgar.suggest(dataset.videos, clips=True, **options)
    matches = fgar.search(dataset.segments[0], dataset.videos, **options)
    assert suggestions[0].keys() >= {"video", "start", "end", "guess", "confidence"}
    assert matches[0].keys() >= {"video", "start", "end", "similarity"}
    assert not suggestions.faults
    assert not matches.faults


def test_tracks_have_their_attributes(demo, runtime_options):
    tracks = fgar.track(demo / "overhead/synthetic_insect_19.mp4", **runtime_options)
    assert (len(tracks.found), len(tracks.reasons)) == (1, 0)
    assert set(tracks.to_frame().columns) >= {"observation", "video", "time", "x", "y", "heading"}


def test_classifier_exposes_its_recognizer(dataset, small_settings, runtime_options):
    classifier = fgar.ActionClassifier(small_settings, **runtime_options).fit(dataset.segments)
    assert isinstance(classifier.recognizer_, fgar.Recognizer)
