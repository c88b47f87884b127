"""Converting, splitting and printing the function behind a code object, each at most once."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import CodeType

from graphlift.passes.assembly import assemble
from graphlift.passes.build import function, located
from graphlift.passes.code_map import CodeMap
from graphlift.passes.pipeline import convert_function
from graphlift.passes.printing import to_source
from graphlift.passes.source import Definition, find_definition
from graphlift.passes.splitting import split_function
from graphlift.passes.syntax import all_code
from graphlift.passes.tree import clone

_EXTRA_FRAMES = 5000

_lock = threading.RLock()
_conversions: CodeMap[CodeType | None] = CodeMap()
_splits: CodeMap[dict[int, CodeType | None]] = CodeMap()
_sources: CodeMap[str] = CodeMap()
_parts: CodeMap[Definition] = CodeMap()
_converted: CodeMap[CodeType | None] = CodeMap()  # For a nested function, the code as the user wrote it.


@contextmanager
def rewriting() -> Iterator[None]:
    """One thread at a time, with room for a deep tree however deep the caller's stack already is."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def _definition(code: CodeType) -> Definition | None:
    if code in _converted:  # A closure that converted code made can be split and printed like any other.
        code = _converted[code] or code
    return _parts[code].copy() if code in _parts else find_definition(code)


def is_converted(code: CodeType) -> bool:
    """Whether `code` came from `convert`, as its result or nested in it."""
    return code in _converted


def convert(code: CodeType) -> CodeType | None:
    """The fully converted code of a def or lambda, or None if it has no matching source.

    The result has the same parameters, name, file and lines. Its free variables are among those of
    `code`, and `_gl`, which must hold the converters.
    """
    if code in _converted:
        return code
    if code not in _conversions:
        with rewriting():
            _conversions[code] = _convert(code)
    return _conversions[code]


def _convert(code: CodeType) -> CodeType | None:
    definition = _definition(code)
    if definition is None:
        return None
    convert_function(definition.tree, definition.names, definition.class_name, observed=True)
    converted, _ = assemble(definition, code)
    plain, rewritten = _nested_by_place(code), _nested_by_place(converted)
    for inner in all_code(converted):
        _converted[inner] = None
    for place in plain.keys() & rewritten.keys():
        _converted[rewritten[place]] = plain[place]
    return converted


def _nested_by_place(code: CodeType) -> dict[tuple[str, int], CodeType]:
    """The code objects nested in `code` that their name and first line identify."""
    _, *nested = all_code(code)
    places = [(inner.co_name, inner.co_firstlineno) for inner in nested]
    counts = Counter(places)
    return {place: inner for place, inner in zip(places, nested) if counts[place] == 1}


def split(code: CodeType, line: int) -> CodeType | None:
    """Plain code that runs the statement at `line` as Python, and the rest through `_gl.run_part`.

    The code of each part can itself be converted and split. The result is None for a generator, a
    coroutine, a function that looks at its own frame or has no source, and a line with no statement.
    """
    with rewriting():
        if code not in _splits:
            _splits[code] = {}
        if line not in _splits[code]:
            _splits[code][line] = _split(code, line)
        return _splits[code][line]


def _split(code: CodeType, line: int) -> CodeType | None:
    definition = _definition(code)
    if definition is None:
        return None
    parts = split_function(definition.tree, definition.names, line, in_class=bool(definition.class_name))
    if parts is None:
        return None
    trees = {
        name: located(function(name, clone(part.args), clone(part.body)), part)
        for name, part in parts.items()
    }
    result, generated = assemble(definition, code)
    for name in trees.keys() & generated.keys():  # The compiler drops a part that cannot be reached.
        _parts[generated[name]] = replace(definition, tree=trees[name])
    return result


def converted_source(code: CodeType) -> str:
    """The function after the structural passes, as text. Raises OSError if it has no matching source."""
    if code not in _sources:
        with rewriting():
            definition = _definition(code)
            if definition is None:
                raise OSError(f"the source of {code.co_name} is not in {code.co_filename}, or has changed")
            convert_function(definition.tree, definition.names, definition.class_name, observed=False)
            _sources[code] = to_source(definition.tree)
    return _sources[code]
