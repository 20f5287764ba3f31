"""Each page's snippets run in order, among small synthetic files."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from frames import frame, pairs

from pyg_socialrec import synthetic
from pyg_socialrec.cli import main

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture
def _files(tmp_path, monkeypatch):
    shop, reviews = synthetic.shop(60, 40, topics=4), synthetic.reviews(60, 30)
    tables = {"orders": shop["interactions"][:-30], "test": shop["interactions"][-30:]}
    tables |= {
        "shares": shop["shares"],
        "ratings": reviews["interactions"],
        "friends": reviews["friends"],
    }
    tables |= {
        "today": pairs("u1 novelty"),
        "pairs": pairs("u1 i1", "u1 i2"),
        "newcomer": pairs("newcomer i1"),
    }
    tables["newcomer_friends"] = frame("user friend", "newcomer u1")
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page, request):
    if page.name == "datasets.md":
        Path("pyg_socialrec").symlink_to(request.getfixturevalue("real_data"))
    names = {}
    for language, code in snippets(page):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"(?m)^pyg-socialrec (.*)", code):
            assert main(shlex.split(line)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


def test_the_reference_is_current():
    page = runpy.run_path(str(PROJECT / "docs" / "reference.py"))["page"]()
    assert (PROJECT / "docs" / "api.md").read_text(encoding="utf-8") == f"{page}\n", (
        "run make reference"
    )
