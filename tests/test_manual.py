"""The manual's examples run, its links lead somewhere, and its reference is the code's."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer

import jaxsemi as js
from docs import examples
from jaxsemi.cli.main import app

ROOT = Path(__file__).parents[1]
each_page = pytest.mark.parametrize("page", examples.pages(), ids=lambda page: page.name)


@pytest.mark.slow
@each_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    """`make examples` runs the commands too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    examples.run(page, with_commands=False)
    for config in tmp_path.glob("*.toml"):
        assert js.load(config).cells


@each_page
def test_the_commands_have_the_options_that_are_shown(page):
    for line in (x for block in examples.blocks(page, "sh") for x in examples.commands(block)):
        command, words = typer.main.get_command(app), shlex.split(line.split(" > ")[0], True)[1:]
        while hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def test_every_page_is_in_the_contents():
    listed = re.findall(r"(?m)^\| \[.*?\]\((.*?)\)", (ROOT / "docs/index.md").read_text("utf-8"))
    assert {page.name for page in examples.pages()} == {"README.md", "index.md", *listed}


@each_page
def test_links_lead_to_files_and_headings(page):
    prose = examples.BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), "run `make reference`"
