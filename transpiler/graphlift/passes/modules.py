"""Converting a whole file to readable source."""

import os
import tokenize

import gast

from graphlift.passes.build import RUNTIME
from graphlift.passes.functions import rewriting
from graphlift.passes.pipeline import convert_function, nested_definitions
from graphlift.passes.printing import to_source
from graphlift.passes.scope import Names
from graphlift.passes.source import binds_runtime
from graphlift.passes.syntax import parse, to_gast
from graphlift.passes.tree import Block, Node, has_docstring
from graphlift.passes.usage import Usage


def convert_module(path: str | os.PathLike[str]) -> str:
    """The module at `path` with every def converted, as text to be saved in UTF-8.

    Raises SyntaxError if the file is not valid Python, and ValueError if a name in it would clash.
    """
    filename = os.fspath(path)
    with tokenize.open(filename) as file:
        text = file.read()
    with rewriting():
        parsed = parse(text, filename)
        code = compile(parsed, filename, "exec", dont_inherit=True)  # Finds the errors that parsing misses.
        module = to_gast(parsed)
        module.body = [statement for statement in module.body if not _is_runtime_import(statement)]
        if binds_runtime(code) or RUNTIME in Usage(*module.body).writes:
            raise ValueError(
                f"{filename} assigns the name `{RUNTIME}`, which converted code needs: rename it"
            )
        _convert_functions(module.body, None)
        runtime_import = gast.ImportFrom("graphlift", [gast.alias("converters", RUNTIME)], 0)
        module.body.insert(_preamble_length(module), runtime_import)
        shebang = text.partition("\n")[0] + "\n" if text.startswith("#!") else ""
        return shebang + to_source(module)


def _convert_functions(block: Block, class_name: str | None) -> None:
    for definition in nested_definitions(block):
        if isinstance(definition, gast.ClassDef):
            _convert_functions(definition.body, definition.name)
        else:
            names = Names(definition)
            if name := names.spelled_twice():
                raise ValueError(f"line {definition.lineno}: `{name}` is also written with its class prefix")
            convert_function(definition, names, class_name, observed=False, for_module=True)


def _is_runtime_import(statement: Node) -> bool:
    match statement:
        case gast.ImportFrom(module="graphlift", names=[gast.alias(name="converters", asname=alias)]):
            return bool(alias == RUNTIME)
    return False


def _preamble_length(module: Node) -> int:
    """How many statements must stay at the top: the docstring and the `__future__` imports."""
    futures = [
        node for node in module.body if isinstance(node, gast.ImportFrom) and node.module == "__future__"
    ]
    return has_docstring(module) + len(futures)
