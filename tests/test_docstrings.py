"""Every public name explains itself at the prompt. pytest runs the examples, as doctests."""

import builtins
import doctest
import inspect
import re
import symtable

import jaxsemi as js

# `Vector` is an annotation, and Python keeps no docstring for one.
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (js, js.stats)
    for name in module.__all__
    if name != "Vector"
}


def gaps(item):
    text = inspect.getdoc(item) or ""
    found = [] if text.partition("\n")[0].endswith(".") else ["purpose"]
    if not doctest.DocTestParser().get_examples(text):
        found.append("example")
    if hasattr(item, "rvs"):
        arguments = [*item.ranges, *item.defaults]
    elif callable(item) and not inspect.isclass(item):
        arguments = inspect.signature(item).parameters
        found += [] if "\nReturns:\n" in text else ["result"]
    else:
        arguments = []  # A component's come from their declarations.
    explained = ", ".join(re.findall(r"(?m)^    ([\w, *]+):", text)).replace("*", "").split(", ")
    return found + [name for name in arguments if name not in explained]


def unbound_names(docstring):
    code = "".join(example.source for example in doctest.DocTestParser().get_examples(docstring))
    scopes = [top := symtable.symtable(code, "example", "exec")]
    for scope in scopes:
        scopes += scope.get_children()
    used = {x.get_name() for scope in scopes for x in scope.get_symbols() if x.is_global()}
    bound = {x.get_name() for x in top.get_symbols() if x.is_assigned() or x.is_imported()}
    return used - bound - set(dir(builtins))


def test_each_public_name_has_its_purpose_arguments_result_and_an_example():
    assert {name: gaps(item) for name, item in PUBLIC.items() if gaps(item)} == {}


def test_the_examples_import_what_they_use():
    """A doctest sees its module's names, but a reader who copies it does not."""
    missing = {name: unbound_names(inspect.getdoc(item)) for name, item in PUBLIC.items()}
    assert {name: names for name, names in missing.items() if names} == {}
    assert unbound_names(">>> import jax\n>>> x = jnp.ones(2)\n>>> jax.jit(abs)(x)") == {"jnp"}


def test_a_bare_function_is_caught():
    assert gaps(lambda size: size) == ["purpose", "example", "result", "size"]
