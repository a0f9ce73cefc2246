def test_merge_and_drop_change_the_labels(load_label_rows):
    rows = ["a.mp4,Cut,0,1", "a.mp4,cut,1,2", "a.mp4,x=1,2,3", "missing.mp4,other"]
    dataset = load_label_rows(*rows, merge=("Cut=cut", "x=1=stir"), drop=("other",))
    assert [segment.label for segment in dataset.segments] == ["cut", "cut", "stir"]
    assert dataset.problems == ()
