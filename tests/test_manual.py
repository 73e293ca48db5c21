"""The manual's examples run, its links lead somewhere, and its reference is the code's."""

import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest

import jaxsemi as js

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    """A block that starts `# file: NAME` is that file; one that starts `# sketch` is skipped."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", session := ModuleType("__main__"))
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(
        r"^```(python|toml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE
    ):
        if named := re.match(r"# file: (\S+)", code):
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python" and not code.startswith("# sketch"):
            exec(compile(code, page.name, "exec"), vars(session))
    for config in tmp_path.glob("*.toml"):
        assert js.load(config).cells


@each_page
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run `make reference`"
