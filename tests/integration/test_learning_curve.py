from tests.support import SMALL_FLAGS, run_json_command


def test_curve_rises_to_the_accuracy_with_all_labels(demo, shared_workspace):
    rows = run_json_command("curve", demo / "workshop", *SMALL_FLAGS, cwd=shared_workspace)
    assert [row["clips_per_class"] for row in rows] == [1, 2, 3, 5, None]
    evaluation = run_json_command("evaluate", demo / "workshop", *SMALL_FLAGS, cwd=shared_workspace)
    assert rows[0]["accuracy"] < rows[-1]["accuracy"] == evaluation["accuracy"]
