import pytest

from fgar.core.errors import DataError

CLASS_DIRECTORIES = "cut/a.mp4 mix/b.mp4"


def test_hmdb_numbers_give_the_split(load_beside_long_videos):
    lists = {"cut_test_split1.txt": "a.mp4 1 \n", "mix_test_split1.txt": "b.mp4 2 \nc.mp4 0 \n"}
    dataset = load_beside_long_videos(lists, CLASS_DIRECTORIES, use="*split1.txt")
    assert [(segment.label, segment.split) for segment in dataset.segments] == [
        ("cut", "train"),
        ("mix", "test"),
    ]


@pytest.mark.parametrize(
    ("files", "splits"),
    [
        ({"list.txt": "dig/my a.mp4 dig\n\nrear/b.mp4\trear"}, [None, None]),
        ({"list.csv": "My study\ndig/my a.mp4,dig\nrear/b.mp4,rear"}, [None, None]),
        ({"list.txt": "dig/my a.mp4 0\nrear/b.mp4 1", "label_map.txt": "dig\nrear"}, [None, None]),
        (
            {"list.txt": "dig/my a.mp4 7\nrear/b 40 2", "classes.csv": "name,id\nrear,2\ndig,7"},
            [None, None],
        ),
        (
            {
                "trainlist01.txt": "dig/my a.mp4 2",
                "testlist01.txt": "rear/b.mp4",
                "classInd.txt": "1 rear\n2 dig",
            },
            ["train", "test"],
        ),
    ],
)
def test_list_variants_give_expected_labels_and_splits(load_files, files, splits):
    dataset = load_files(files, ["videos/dig/my a.mp4", "videos/rear/b.mp4"])
    labels = sorted((s.label, s.video.name, s.split) for s in dataset.segments)
    assert labels == [("dig", "my a.mp4", splits[0]), ("rear", "b.mp4", splits[1])]
    assert (dataset.format, dataset.problems) == ("list of paths", ())


def test_list_with_times_requires_a_header(load_files):
    with pytest.raises(DataError, match="has no header"):
        load_files({"list.csv": "a.mp4,dig,1,2\na.mp4,rear,2,3"}, path="list.csv")
