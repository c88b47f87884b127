"""Builds functions from source text, in each of the forms that the passes produce."""

import itertools
import linecache
import textwrap
from types import CellType, FunctionType, SimpleNamespace

from graphlift import converters, passes

_serial = itertools.count()


def load(text, **namespace):
    """Run `text` as a module whose source is in `linecache` only, and return its namespace."""
    text, filename = textwrap.dedent(text).lstrip("\n"), f"<program {next(_serial)}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    exec(compile(text, filename, "exec"), namespace)
    return namespace


def rebuild(function, code, runtime=converters):
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()), _gl=CellType(runtime))
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def converted(function, runtime=converters):
    return rebuild(function, passes.convert(function.__code__), runtime)


def printed(function):
    """A module-level function, through its converted source."""
    namespace = function.__globals__ | {"_gl": converters}
    return load(passes.converted_source(function.__code__), **namespace)[function.__name__]


def runtime_with(**overrides):
    return SimpleNamespace(**vars(converters) | overrides)


def broken_at(function, line, *later_lines):
    """`function` split at `line`. Each part is split at the later lines that it holds, then converted."""

    def run_part(part):
        for later in later_lines:
            if code := passes.split(part.__code__, later):
                return rebuild(part, code, runtime)()
        return converted(part)()

    runtime = runtime_with(run_part=run_part, separately=lambda callee: callee)
    code = passes.split(function.__code__, line)
    return code and rebuild(function, code, runtime)


def outcome(function, *args):
    """What `function(log, *args)` returns or raises, and what it logs on the way."""
    events = []

    def log(value):
        events.append(repr(value))
        return value

    try:
        return repr(function(log, *args)), events
    except Exception as error:
        # The wording for an unbound variable differs between Python versions.
        return (type(error), None if isinstance(error, NameError) else str(error)), events
