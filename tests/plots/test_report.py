import re
from dataclasses import replace

from fgar.evaluation.run_description import format_methods_paragraph
from fgar.plots.catalogue import build_result_figures
from fgar.plots.report import render_run_report


def test_report_describes_the_methods_without_paths_or_python_values(timeline_run):
    results = replace(
        timeline_run.results, read_flags=["--merge=a=b", "--drop=c", "--videos=/home/x"]
    )
    methods = format_methods_paragraph(results)
    for expected_text in (
        "a into b",
        "left out: c",
        "16 components",
        results.folds,
        results.versions["av"],
    ):
        assert expected_text in methods
    text = re.sub(r"<script.*?</script>", "", render_run_report(results), flags=re.DOTALL)
    assert "a into b" in text
    assert not re.search(r"None|True|False|\(&#x27;|\('|/home/x", text)


def test_every_run_figure_has_its_data_rows(timeline_run):
    figures = build_result_figures(timeline_run.results)
    names = ["confusion", "classes", "groups", "confidence", "counts", "durations"]
    assert [item.name for item in figures if item.rows and item.figure.data] == names
    assert list(timeline_run.figures()) == [*names, "timelines", "attribute-space"]


def test_report_is_self_contained_and_names_no_directory(special_character_run, shared_workspace):
    page = render_run_report(special_character_run.results)
    markup = re.sub(r"<script.*?</script>", "", page, flags=re.DOTALL)
    assert "<td>&lt;b&gt;</td>" in markup
    assert f"{special_character_run.results.accuracy:.1%}" in markup
    assert not re.search(r"<b>|src=|href=", markup)
    assert not re.search(r"<script[^>]* src=", page)
    assert str(shared_workspace) not in page
