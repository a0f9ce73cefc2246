from dataclasses import replace

import fgar
from fgar.cache.resources import Resources
from fgar.labelling.active_learner import ActiveLearner
from fgar.labelling.index import SimilarityIndex


def test_planted_label_errors_are_disputed_first(kitchen, shared_workspace):
    full_segments, settings = [clip.full_segment for clip in kitchen.segments], fgar.Settings()
    resources = Resources.from_directory(shared_workspace)
    index = SimilarityIndex.load_or_build(full_segments, None, settings, resources)

    def find_disputes(labels):
        return ActiveLearner.from_labels(index, labels, settings).find_disputed_labels(labels)

    labels, error_indices = list(kitchen.segments), (0, 25, 50)
    for i in error_indices:
        labels[i] = replace(labels[i], label=labels[i - 24].label)
    disputes, scored_count = find_disputes(labels)
    assert scored_count == len(labels)
    assert {(clip.video, prediction) for clip, prediction, _ in disputes[:3]} == {
        (kitchen.segments[i].video, kitchen.segments[i].label) for i in error_indices
    }
    # With one label per class, no label can be held out.
    assert find_disputes(list({label.label: label for label in labels}.values())[:2]) == ([], 0)
