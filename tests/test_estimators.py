"""The estimators in scikit-learn's pipelines and model selection."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import fgar
from fgar.encoding.passes import DecodingPass
from tests.support import SMALL_SETTINGS


@pytest.fixture
def options(shared_workspace):
    return {"workspace": shared_workspace, "jobs": 1}


@pytest.fixture
def table(small_label_table):
    return fgar.load_dataset(small_label_table).to_frame()


def test_cross_val_score_equals_sweep_and_reuses_the_cache(
    small_label_table, table, options, monkeypatch
):
    expected = fgar.sweep(
        small_label_table, SMALL_SETTINGS, mixtures=(16,), ranks=(), **options
    ).rows()[-1]["accuracy"]
    monkeypatch.delattr(DecodingPass, "iterate_batches")
    classifier = fgar.ActionClassifier(SMALL_SETTINGS, **options)
    scores = cross_val_score(
        classifier, table.video, table.label, groups=table.group, cv=GroupKFold(4)
    )
    assert is_classifier(classifier)
    assert scores.mean() == expected > 0.7


def test_grid_search_sets_parameters_through_a_pipeline(table, options):
    steps = fgar.AttributeVectorizer(SMALL_SETTINGS, **options), LogisticRegression()
    grid = {"attributevectorizer__rank": np.array([1, 3])}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=GroupKFold(2), error_score="raise")
    search.fit(table[["video", "start", "end"]], table.label, groups=table.group)
    rank = search.best_params_["attributevectorizer__rank"]
    assert search.best_estimator_[-1].coef_.shape == (1, 2 * rank + 1)
    assert search.best_score_ > 0.7


def test_vectorizer_without_labels_equals_recognizer_transform(
    small_label_table, table, held_out_segments, options
):
    vectorizer = fgar.AttributeVectorizer(SMALL_SETTINGS, **options).fit(list(table.video))
    expected = (
        fgar.Recognizer(SMALL_SETTINGS, **options)
        .fit(small_label_table)
        .transform(held_out_segments)
    )
    np.testing.assert_array_equal(vectorizer.transform(held_out_segments), expected)
    names = vectorizer.set_output(transform="pandas").transform(held_out_segments).columns
    assert (names[0], names[-1]) == ("hof_0", "motion")


def test_classifier_preserves_label_type_and_class_order(table, options):
    y = np.where(table.label == "chop", 10, 9)
    fitted = fgar.ActionClassifier(SMALL_SETTINGS, cost=3, **options).fit(table.video.to_numpy(), y)
    unpickled = pickle.loads(pickle.dumps(fitted))
    assert unpickled.recognizer_.model_.settings == replace(SMALL_SETTINGS, cost=3)
    np.testing.assert_array_equal(unpickled.predict(table.video), y)
    np.testing.assert_array_equal(
        unpickled.classes_[unpickled.predict_proba(table.video).argmax(axis=1)], y
    )
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(table.video)


@pytest.mark.parametrize(("label_type", "abstention_value"), [(str, ""), (int, -1)])
def test_classifier_abstains_on_an_unreadable_clip_and_scores_it_as_an_error(
    table, options, tmp_path, label_type, abstention_value
):
    (broken := tmp_path / "broken.mp4").write_text("text")
    clips = [*table.video, broken]
    y = [label_type(int(label == "chop")) for label in [*table.label, "chop"]]
    with pytest.warns(UserWarning, match="broken.mp4"):
        fitted = fgar.ActionClassifier(SMALL_SETTINGS, **options).fit(clips, y)
    with pytest.warns(UserWarning, match="No label: .*broken.mp4"):
        predictions, score = fitted.predict(clips), fitted.score(clips, y)
    assert (predictions.tolist(), score) == ([*y[:-1], abstention_value], 8 / 9)


@pytest.mark.parametrize(
    ("clips", "message"),
    [("a.mp4", "Give a list"), ([], "empty"), (np.ones((2, 3)), "segment 0"), (["a"], "`y`")],
)
def test_fit_rejects_invalid_input(clips, message, options):
    with pytest.raises(fgar.FgarError, match=message):
        fgar.ActionClassifier(**options).fit(clips)
