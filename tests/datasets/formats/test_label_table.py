import csv
import datetime
import gzip
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.core.errors import DataError
from fgar.core.segment import Segment
from fgar.datasets import tables, text
from fgar.datasets.loading import load_dataset, load_raters
from fgar.datasets.workbook import read_sheets
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory, make_video):
    directory = tmp_path_factory.mktemp("table")
    make_video(directory / "clips" / "a.mp4", seconds=70, rate=2)
    make_video(directory / "clips" / "b.mp4")
    return directory


@pytest.fixture(scope="module")
def load_content(directory):
    def load_content(content, **options):
        table = directory / "table.csv"
        table.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(table, **options)

    return load_content


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        for row in rows:
            (book[title] if title in book else book.create_sheet(title)).append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        "video,label,group,start,end,split\nclips/a.mp4,cut,ann,1.5,62.5,test\n",
        "\ufeffVideo;LABEL;Group;Start (s);End (s);Split\r\nclips\\a.mp4;cut;ann;1,5;62,5;Test\r\n",
        "My study\n\nlabel\tvideo\tend\tstart\tgroup\tsplit\n\n"
        "cut\tclips/a.mp4\t1:02.5\t0:01.5\tann\ttest\n\t\t\n",
        "video, label, group, start_time, end_time, split, notes\n"
        ' clips/a.mp4 , "cut", ann, 0:00:01.5, 0:01:02.5, test, "two\nlines"',
    ],
)
def test_table_variants_give_the_same_segment(load_content, directory, content):
    dataset = load_content(content)
    assert dataset.segments == (
        Segment(directory / "clips/a.mp4", "cut", "ann", 1.5, 62.5, "test"),
    )
    assert (dataset.format, dataset.problems) == ("label table", ())


@given(
    labels=st.lists(
        st.sampled_from(["NA", "None", "007", "1e3", "nan", "a,b;c", 'say "x"', "切る"]),
        min_size=1,
        max_size=6,
    ),
    order=st.permutations(range(4)),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    title_count=st.integers(0, 3),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_dialects_preserve_labels(
    load_content, labels, order, separator, mark, case, title_count, quoting
):
    rows = [[case(name) for name in ("video", "label", "start", "end")]]
    rows += [["clips/a.mp4", label, f"{n}{mark}25", n + 1] for n, label in enumerate(labels)]
    content = io.StringIO("Trial 3; video, first day\n" * title_count)
    content.seek(0, io.SEEK_END)
    writer = csv.writer(content, delimiter=separator, quoting=quoting)
    writer.writerows([row[index] for index in order] for row in rows)
    expected = [("a.mp4", label, n + 0.25, n + 1) for n, label in enumerate(labels)]
    assert list_spans(load_content(content.getvalue())) == expected


@given(st.text('ab./\\,;"\n\r\t:-019e~\0', max_size=40))
def test_arbitrary_text_gives_valid_segments_or_data_error(load_content, rows):
    try:
        dataset = load_content(f"video,label,start,end\nclips/b.mp4,cut,{rows}\n{rows},cut,0,1")
    except DataError:
        return
    assert all(segment.span[0] < segment.span[1] for segment in dataset.segments)


def test_workbook_cells_are_read_as_displayed(directory):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("labels")
    sheet.append(["My study"])
    sheet.append([])
    sheet.append(["Video", "Label", "Start", "End"])
    sheet.append(["clips/a.mp4", "007", 0, 1.5])
    sheet.append(["clips/a.mp4", 7, datetime.time(0, 2), datetime.time(0, 1, 2, 500_000)])
    sheet.append(["clips/a.mp4", 8, datetime.timedelta(seconds=63), 64])
    sheet["C5"].number_format, sheet["B6"].number_format = "h:mm", "000"
    book.save(directory / "book.xlsx")
    assert list_spans(load_dataset(directory / "book.xlsx")) == [
        ("a.mp4", "007", 0, 1.5),
        ("a.mp4", "7", 2, 62.5),
        ("a.mp4", "008", 63, 64),
    ]
    book.create_sheet("totals").append(["Video", "Label", "Count"])
    book.save(directory / "book.xlsx")
    with pytest.raises(DataError, match="several sheets: 'labels', 'totals'"):
        load_dataset(directory / "book.xlsx")


def test_sheets_identify_videos_raters_or_splits(directory):
    def write_sheets(name, header, **rows):
        return write_workbook(
            directory / name, **{title: [header, row] for title, row in rows.items()}
        )

    header = ["label", "start", "end"]
    by_video = load_dataset(write_sheets("study.xlsx", header, a=["cut", 1, 2], b=["mix", 1, 3]))
    assert list_spans(by_video) == [("a.mp4", "cut", 1, 2), ("b.mp4", "mix", 1, 3)]
    by_rater = load_raters(write_sheets("a.xlsx", header, Ann=["cut", 1, 2], Bob=["cut", 1, 3]))
    assert list_spans(by_rater["Bob"]) == [("a.mp4", "cut", 1, 3)]
    by_split = write_sheets(
        "sides.xlsx", ["video", "label"], train=["a.mp4", "cut"], test=["b.mp4", "mix"]
    )
    assert [segment.split for segment in load_dataset(by_split).segments] == ["train", "test"]


def test_workbook_omits_empty_columns_and_limits_cell_count(directory):
    rows = [["video", "label", "start", "end"]]
    rows += [{1: "a.mp4", 2: "cut", 3: n / 10, 4: (n + 1) / 10, "XFD": "note"} for n in range(300)]
    path = write_workbook(directory / "wide.xlsx", labels=rows)
    assert {len(row) for row in read_sheets(path)["labels"]} == {5}
    assert len(list_spans(load_dataset(path))) == 300
    write_workbook(path, labels=[*rows, *({column: 1} for column in range(1, 5000))])
    with pytest.raises(DataError, match="more than 20,000,000 cells"):
        load_dataset(path)


def test_invalid_rows_are_reported_with_location_and_value(load_content):
    dataset = load_content(
        "video,label,start,end,split\n\n"
        "clips/a.mp4,cut,0,1\n"
        "clips/a.mp4,,1,2\n"
        "clips/a.mp4,cut,soon,3\n"
        "clips/a.mp4,cut,3,nan\n"
        "clips/a.mp4,cut,4,5,spare\n"
        "clips/a.mp4,cut,5,5,6,5\n"
        'clips/a.mp4,cut,"1,234",8\n'
    )
    assert list_spans(dataset) == [("a.mp4", "cut", 0, 1)]
    errors = [
        ("invalid_row", "table.csv, row 4", "label is empty"),
        ("invalid_row", "table.csv, row 5", "start 'soon'"),
        ("invalid_row", "table.csv, row 6", "end 'nan'"),
        ("invalid_row", "table.csv, row 7", "split is 'spare'"),
        ("invalid_row", "table.csv, row 8", "more cells than columns"),
        ("invalid_row", "table.csv, row 9", "start '1,234'", "thousands"),
    ]
    assert_diagnostics(dataset, errors)


def test_comma_is_the_decimal_mark_in_semicolon_tables(load_content):
    dataset = load_content("video;label;start;end\nclips/a.mp4;cut;1,234;2,500\n")
    assert list_spans(dataset) == [("a.mp4", "cut", 1.234, 2.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("video,label\n", "no labelled segments"),
        ("Film;Was\na.mp4;cut\n", "has the columns 'Film', 'Was'.* --columns"),
        ("video,label\nclips/a.mp4,émincer\n".encode("cp1252"), r"not UTF-8 text \(line 2\)"),
        ("video,label,label\nclips/a.mp4,cut,peel\n", "more than one column 'label'"),
        ('video,label\nclips/a.mp4,"cut\nclips/b.mp4,peel\n', "row 2 .* quotation marks"),
    ],
)
def test_unreadable_table_error_names_the_cause(load_content, content, message):
    with pytest.raises(DataError, match=message):
        load_content(content)


def test_empty_start_or_end_gives_a_warning(load_content):
    dataset = load_content("video,label,start,end\nclips/a.mp4,cut,,2\nclips/a.mp4,peel,3,")
    assert list_spans(dataset) == [("a.mp4", "cut", None, 2), ("a.mp4", "peel", 3, None)]
    assert_diagnostics(
        dataset, warnings=[("empty_start", "table.csv, row 2"), ("empty_end", "table.csv, row 3")]
    )


@pytest.mark.slow
def test_files_above_size_limits_are_rejected(load_content, directory):
    with pytest.raises(DataError, match="more than 500,000 rows"):
        load_content("video,label\n" + "a,b\n" * (tables.MAX_ROWS + 1))
    with (directory / "huge.csv").open("wb") as file:
        file.truncate((text.MAX_MEGABYTES + 1) * 10**6)
    with zipfile.ZipFile(
        directory / "huge.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as book:
        book.write(directory / "huge.csv", "xl/sharedStrings.xml")
    with zipfile.ZipFile(directory / "dense.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", "<c/>" * 10**6)
    with pytest.raises(DataError, match="100 times its size"):
        load_dataset(directory / "dense.xlsx")
    with gzip.open(directory / "huge.boris.gz", "wb", 1) as file:
        file.write(bytes((text.MAX_MEGABYTES + 1) * 10**6))
    for name in ("huge.csv", "huge.xlsx", "huge.boris.gz"):
        with pytest.raises(DataError, match="limit for a label file is 100 MB"):
            load_dataset(directory / name)


@pytest.mark.parametrize(
    ("name", "segment_count", "class_count", "group_count"),
    [("ut-interaction", 120, 6, 10), ("egogestar", 217, 10, 5), ("grid-lips", 900, 12, 5)],
)
def test_real_tables_give_expected_counts(shared, name, segment_count, class_count, group_count):
    dataset = load_dataset(shared / "data" / name)
    sizes = map(len, (dataset.segments, dataset.classes, dataset.groups, dataset.problems))
    warning_count = int(name == "grid-lips")  # It has a second, unused label table.
    assert list(sizes) == [segment_count, class_count, group_count, warning_count]
