"""Writes docs/reference.md from the declarations and docstrings in the code: `make reference`."""

import ast
import inspect
import itertools
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import jaxsemi as js
from jaxsemi.cli.main import app
from jaxsemi.core.parameters import paths, registry
from jaxsemi.core.parameters.component import REQUIRED, Declaration, declarations
from jaxsemi.core.parameters.documentation import HEADING, accepted
from jaxsemi.results.presentation import Plot, Presentation, TableLayout
from jaxsemi.stats.distributions.base import Distribution
from jaxsemi.stats.distributions.continuous import Continuous

PAGE = Path(__file__).with_suffix(".md")
REPORT_TABLES = {
    Presentation: "`[report]`",
    TableLayout: "`[report.table.NAME]`",
    Plot: "`[report.plot.NAME]`",
}
INTRODUCTION = """# Reference

`make reference` writes this page from the code. A config's keys and a class's arguments are the
same names, and a class is `js.Name` after `import jaxsemi as js`."""


def page() -> str:
    public = {name: getattr(js, name) for name in sorted(js.__all__)}
    components = [item for item in public.values() if _is_component(item)]
    families = [
        family for family in dict.fromkeys(map(_family, components)) if registry.kinds(family)
    ]
    families.sort(key=lambda family: family.__name__)
    sections = [INTRODUCTION, "## Commands", *_commands(typer.main.get_command(app), "jaxsemi")]
    sections.append("## A study and its sections")
    for component in sorted(components, key=lambda item: item is not js.Study):
        if _family(component) not in families:
            sections += _component(component)
    sections += [part for table in REPORT_TABLES for part in _component(table)]
    for family in families:
        sections += [f"## {family.__name__}", _summary(family), _example(family), _members(family)]
        sections += [part for kind in registry.kinds(family).values() for part in _component(kind)]
    sections.append("## Functions and results")
    for name, item in public.items():
        if item not in components and item not in (js.Vector, js.stats):
            sections += _callable(name, item)
    blocks = {f"stats.{name}": getattr(js.stats, name) for name in sorted(js.stats.__all__)}
    laws = {name: item for name, item in blocks.items() if isinstance(item, Distribution)}
    sections.append("## Building blocks")
    sections += [
        part for name in blocks if name not in laws for part in _callable(name, blocks[name])
    ]
    sections += ["## Distributions", _summary(Distribution), _members(Continuous)]
    sections.append("A law of whole numbers has `pmf` and `logpmf` in place of the densities.")
    for name, law in laws.items():
        sections += [f"### `js.{name}`", _summary(law), _example(law)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _is_component(item: Any) -> bool:
    return isinstance(item, type) and issubclass(item, js.Component) and item is not js.Component


def _family(component: type) -> type:
    return component.__mro__[component.__mro__.index(js.Component) - 1]


def _commands(command: Any, name: str) -> Iterator[str]:
    for part, member in getattr(command, "commands", {}).items():
        yield from _commands(member, f"{name} {part}")
    if not hasattr(command, "commands"):
        yield from (f"### `{name}`", inspect.cleandoc(command.help))
        rows = [(f"`{_usage(option)}`", option.help or "") for option in command.params]
        yield _table(("argument", "meaning"), rows)


def _usage(option: Any) -> str:
    if not option.opts[0].startswith("-"):
        return option.metavar or option.name.upper()
    return " ".join([", ".join(option.opts + option.secondary_opts), option.metavar or ""]).strip()


def _component(component: type) -> Iterator[str]:
    names = [f"`{component.kind}`"] if "kind" in vars(component) else []
    names += [f"`js.{component.__name__}`"] if component.__name__ in js.__all__ else []
    yield from (f"### {', '.join(names) or REPORT_TABLES[component]}", _summary(component))
    rows = [(f"`{key}`", *_parameter(own)) for key, own in declarations(component).items()]
    yield _table(("key", "takes", "default", "meaning"), rows)
    yield _example(component)
    if component is js.Study:
        yield _members(component)


def _parameter(declaration: Declaration) -> tuple[str, str, str]:
    takes = accepted(declaration)
    if declaration.default is REQUIRED:
        return takes, "required", declaration.help
    default = paths.describe(declaration.default)
    default = default.get("kind", "") if isinstance(default, dict) else default
    shown = "" if default in (None, "", []) else f"`{json.dumps(default, ensure_ascii=False)}`"
    return takes, shown, declaration.help


def _callable(name: str, item: Any) -> Iterator[str]:
    if isinstance(item, type):
        yield from (f"### `js.{name}`", _summary(item), _example(item), _members(item))
    else:
        call = textwrap.fill(f"js.{name}{_arguments(item)}", 96, subsequent_indent="    ")
        yield from (f"### `js.{name}`", f"```text\n{call}\n```", _summary(item), _example(item))


def _members(cls: type) -> str:
    """A table of them, and then each method that explains its arguments."""
    rows, methods = [(f"`{name}`", text) for name, text in _fields(cls).items()], []
    ours = [base for base in cls.__mro__[::-1] if base.__module__.startswith("jaxsemi.")]
    members = {name: x for base in ours for name, x in vars(base).items() if name in dir(cls)}
    for name, member in members.items():
        member = getattr(cls, name) if isinstance(member, classmethod) else member
        documented = callable(member) or hasattr(member, "fget") or hasattr(member, "attrname")
        if documented and not name.startswith("_") and inspect.getdoc(member):
            call = _arguments(member) if callable(member) else ""
            text = inspect.getdoc(member)
            rows.append((f"`{name}{call}`", " ".join(text.partition("\n\n")[0].split())))
            if "Args:" in text:
                methods += [f"#### `{cls.__name__}.{name}`", _summary(member)]
    return "\n\n".join([_table(("member", "meaning"), rows), *methods])


def _fields(cls: type) -> dict[str, str]:
    """Those of a result that a string below them explains. The rest are internal."""
    if issubclass(cls, js.Component | Distribution) or "Args:" in inspect.getdoc(cls):
        return {}
    found = {}
    for base in (base for base in cls.__mro__[::-1] if base.__module__.startswith("jaxsemi.")):
        body = ast.parse(inspect.getsource(base)).body[0].body
        for field, below in itertools.zip_longest(body, body[1:]):
            if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
                text = below.value.value if isinstance(below, ast.Expr) else ""
                found |= {field.target.id: " ".join(text.split())} if text else {}
    return found


def _arguments(function: Any) -> str:
    given = [own for own in inspect.signature(function).parameters.values() if own.name != "self"]
    shown, kinds = list(map(_argument, given)), [own.kind for own in given]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        shown.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    return f"({', '.join(shown)})"


def _argument(own: inspect.Parameter) -> str:
    if own.kind in (own.VAR_POSITIONAL, own.VAR_KEYWORD):
        return str(own.replace(annotation=own.empty))
    if own.default in (own.empty, REQUIRED):
        return own.name
    return f"{own.name}={'...' if callable(own.default) else repr(own.default)}"


def _summary(item: Any) -> str:
    """The docstring without its examples, and with its arguments as a list."""
    text = inspect.getdoc(item).partition(">>>")[0].strip()
    text = re.sub(r"Returns:\n +", "**Returns:** ", _escaped(text.partition(HEADING)[0]))
    text, _, arguments = text.partition("Args:\n")
    listed = re.sub(r"(?m)^    (\w+(?:, \w+)*):", r"- `\1`:", arguments)
    return (text + re.sub(r"(?m)^ +", "  ", listed)).strip()


def _example(item: Any) -> str:
    _, prompt, example = inspect.getdoc(item).partition(">>>")
    return f"```pycon\n{prompt}{example}\n```" if prompt else ""


def _escaped(text: str) -> str:
    """The stars of ς* and r* are not emphasis."""
    code = r"(`[^`]*`|(?<=\n\n)(?:    .*\n?)+)"
    return re.sub(code + r"|\*", lambda found: found[1] or r"\*", text)


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows] if rows else []
    cells = ([_escaped(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
