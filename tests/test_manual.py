"""The walkthrough's commands, run in order, and the links of every page."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from tests.support import run_command

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_walkthrough_measures_longer_grooming_under_the_drug(demo, create_workspace, tmp_path):
    create_workspace(tmp_path)
    (tmp_path / "demo").symlink_to(demo)
    page = (ROOT / "docs/walkthrough.md").read_text("utf-8")
    for line in re.findall(r"^fgar (?!app|demo)(.*)", page, re.MULTILINE):
        result = run_command(*shlex.split(line), cwd=tmp_path)
        assert (result.returncode, "Downloading" in result.stderr) == (0, False), result.stderr
    rows = csv.DictReader((tmp_path / "means.csv").read_text().splitlines())
    means = {
        row["treatment"]: row
        for row in rows
        if (row["label"], row["measure"]) == ("groom", "total")
    }
    assert float(means["drug"]["low"]) > float(means["saline"]["high"])
    assert float(means["drug"]["mean"]) == pytest.approx(1.7 * float(means["saline"]["mean"]), 0.15)
    assert "treatment" in (tmp_path / "figures.html").read_text("utf-8")
