"""The examples of the README and the docs run, and their links lead somewhere."""

import re
import shlex
import shutil

import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    return tmp_path


def run_examples(markdown, name):
    """Run a page's Python blocks and `$ retroarg` lines in order, and return their number."""
    names, count = {}, 0
    for language, text in BLOCK.findall(markdown):
        if language == "python":
            exec(compile(text, name, "exec"), names)
            count += 1
        elif language == "console":
            for command in re.findall(r"^\$ retroarg (.*)", text.replace("\\\n", " "), re.MULTILINE):
                assert run(shlex.split(command)) == 0, command
                count += 1
    return count


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, clone):
    run_examples(page.read_text(encoding="utf-8"), page.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor


def test_the_readme_command_finds_the_planted_locus(clone):
    (command,) = re.findall(r"\.venv/bin/retroarg (scan .*)", PAGES[0].read_text("utf-8"))
    truth = re.search(r"at 20:([\d,]+)", (ROOT / "data/README.md").read_text("utf-8"))
    arguments = shlex.split(command)
    assert run([*arguments, "--seed", "1"]) == 0
    (peak,) = ra.export.read_results(arguments[-1]).peaks.to_dicts()
    assert peak["p_adjusted"] < 0.005
    assert peak["ci_start"] < int(truth[1].replace(",", "")) < peak["ci_end"]


def test_ci_runs_the_readme_test_command():
    (command,) = re.findall(r"^.*\.venv/bin/tox$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text().splitlines()


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in ra.__all__ if f"ra.{name}" not in page] == []
