from dataclasses import replace

import numpy as np
import pytest

from fgar.evaluation.difference import RunComparison


@pytest.mark.parametrize(
    ("step", "conclusion"), [(2, "is significant"), (36, "is not significant")]
)
def test_comparison_states_whether_the_difference_is_significant(
    special_character_run, step, conclusion
):
    def create_results_with_errors(step):
        outcomes = [
            replace(outcome, predicted=outcome.segment.label if index % step else None)
            for index, outcome in enumerate(special_character_run.results.outcomes, 1)
        ]
        return replace(special_character_run.results, outcomes=outcomes)

    # Performers are the groups, and neighbouring clips are of one performer.
    difference = RunComparison(create_results_with_errors(1000), create_results_with_errors(step))
    assert conclusion in difference.conclusion
    assert np.mean(difference.interval) == pytest.approx(1 / step)
