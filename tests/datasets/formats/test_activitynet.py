from tests.datasets.helpers import (
    assert_diagnostics,
)


def test_database_gives_spans_splits_and_diagnostics(load_files):
    def create_entry(subset, *annotations, duration=4):
        return {"subset": subset, "duration": duration, "annotations": annotations}

    dig = {"label": "dig", "segment": [1, 2.5]}
    database = {
        "x.1": create_entry("training", dig, {"label": "rear"}),
        "y": create_entry("validation", dig),
        "z": create_entry("testing"),
        "other": create_entry("training", dig, duration=90),
    }
    dataset = load_files(
        {"anno.json": {"database": database}}, ["v_x.1.mp4", "all/y.mkv", "other.mp4"]
    )
    labels = [(s.video.name, s.span, s.split) for s in dataset.segments]
    assert labels == [("v_x.1.mp4", (1, 2.5), "train"), ("y.mkv", (1, 2.5), "test")]
    errors = [
        ("invalid_row", "anno.json, video x.1, annotation 2", "should be like"),
        ("invalid_row", "anno.json, video other", "lasts 90 s", "lasts 4 s"),
    ]
    warnings = [
        ("validation_split_reassigned", "validation", "'test'"),
        ("unlabelled_videos", "anno.json", "1 video"),
    ]
    assert_diagnostics(dataset, errors, warnings)
