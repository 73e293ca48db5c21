"""The settings of the site that `make docs` builds from these pages. It needs no network."""

import re
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert

import jaxsemi

project, release = "jaxsemi", jaxsemi.__version__
extensions = ["myst_parser", "sphinx_copybutton"]
myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_space = myst_dmath_allow_digits = False
myst_heading_anchors = 4
highlight_language, smartquotes = "none", False  # They would turn --set into a dash.
html_theme, html_title = "furo", f"jaxsemi {release}"
html_static_path, html_css_files = ["site.css"], ["site.css"]
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"
copybutton_selector = "div:not(.highlight-output, .highlight-pytb) > div.highlight > pre"


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (_typeset, None), (_typeset, None))
    app.connect("source-read", _add_navigation)
    app.connect("source-read", _hide_from_search)


def _typeset(writer: Any, node: nodes.Element) -> None:
    """Browsers set MathML themselves, with no script and no fonts to fetch."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    writer.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def _hide_from_search(app: Any, name: str, source: list[str]) -> None:
    """The gallery names every measure and key, and would bury the pages that explain them."""
    if name.startswith("gallery/"):
        source[0] = f"---\nnosearch: true\n---\n{source[0]}"


def _add_navigation(app: Any, name: str, source: list[str]) -> None:
    """The sidebar lists the pages that open the rows of a contents page's tables, by section."""
    if name not in ("index", "gallery"):
        return
    for title, text in re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", source[0]):
        if rows := re.findall(r"(?m)^\| \[([^]]+)\]\(([\w/-]+)\.md\)", text):
            entries = "\n".join(f"{label} <{page}>" for label, page in rows)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{entries}\n```\n"
