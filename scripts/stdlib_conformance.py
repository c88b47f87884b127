"""Check that the passes keep Python's meaning, on standard-library modules and CPython's own tests.

Each module is tested three times, each in a process of its own: as it is, as `graphlift convert` prints
it, and with its functions fully converted as the tracer runs them. Every test must end the same way.

    python scripts/stdlib_conformance.py [MODULE ...]
"""

import argparse
import importlib
import importlib.util
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import CellType, FunctionType, ModuleType

from graphlift import converters, passes

MODULES = (
    "argparse base64 calendar colorsys configparser copy difflib fnmatch fractions graphlib ipaddress "
    "optparse plistlib pprint shlex statistics string textwrap tokenize"
).split()
FORMS = ("printed", "observed")

Outcomes = dict[str, str]


def observed(value: object, module: ModuleType) -> object:
    """`value`, with the functions of `module` that it holds replaced by their converted forms."""
    if isinstance(value, (staticmethod, classmethod)):
        return type(value)(observed(value.__func__, module))  # type: ignore[arg-type]
    if type(value) is property:
        accessors = [observed(accessor, module) for accessor in (value.fget, value.fset, value.fdel)]
        return property(*accessors, value.__doc__)  # type: ignore[arg-type, call-arg]
    if isinstance(value, FunctionType) and value.__code__.co_filename == module.__file__:
        return converted_function(value)
    return value


def converted_function(function: FunctionType) -> FunctionType:
    code = passes.convert(function.__code__)
    if code is None:
        raise LookupError(f"no source was found for {function.__qualname__}")
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()), _gl=CellType(converters))
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    for name in ("__kwdefaults__", "__qualname__", "__doc__", "__annotations__", "__dict__"):
        setattr(result, name, getattr(function, name))
    return result


def observe_members(owner: object, module: ModuleType, done: dict[int, tuple[object, object]]) -> None:
    """Convert the functions of a module or class in place. Aliases of a function stay aliases."""
    for name, value in list(vars(owner).items()):
        if id(value) not in done:
            done[id(value)] = value, observed(value, module)
            if isinstance(value, type) and value.__module__ == module.__name__:
                observe_members(value, module, done)
        if done[id(value)][1] is not value:
            setattr(owner, name, done[id(value)][1])


def install(name: str, form: str) -> None:
    """Make `import name` give a fresh copy of the module, in the given form."""
    path = Path(importlib.import_module(name).__file__ or "")
    if form == "printed":
        text, path = passes.convert_module(path), Path(f"printed_{name}.py").resolve()
        path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if form == "observed":
        observe_members(module, module, {})


class Recorder(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.outcomes: Outcomes = {}

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.outcomes[test.id()] = "passed"


def run_tests(name: str) -> Outcomes:
    from test import support

    support.use_resources = []  # type: ignore[attr-defined]  # Leaves out the slow tests.
    result = Recorder()
    unittest.defaultTestLoader.loadTestsFromName(f"test.test_{name}").run(result)
    result.outcomes.update({test.id(): "skipped" for test, _ in result.skipped})
    for test, report in result.failures + result.errors:
        result.outcomes[test.id()] = f"failed: {report}"
    return result.outcomes


def outcomes(name: str, form: str) -> Outcomes:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(Path(__file__).resolve()), "--worker", form, name]
        subprocess.run(command, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return dict(json.loads(Path(folder, "outcomes.json").read_text()))


def differences(expected: Outcomes, actual: Outcomes) -> Outcomes:
    """The tests that ended in another way, with how they ended."""

    def verdict(results: Outcomes, test: str) -> str:
        return results.get(test, "not run").partition(":")[0]

    changed = [test for test in expected | actual if verdict(expected, test) != verdict(actual, test)]
    return {test: actual.get(test, "not run") for test in changed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*", default=MODULES, metavar="MODULE")
    parser.add_argument("--worker", choices=["original", *FORMS], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        (name,) = options.modules
        report = Path("outcomes.json").resolve()
        install(name, options.worker)
        report.write_text(json.dumps(run_tests(name)))
        return 0
    total = 0
    for name in options.modules:
        expected = outcomes(name, "original")
        for form in FORMS:
            changed = differences(expected, outcomes(name, form))
            passed = list(expected.values()).count("passed")
            print(f"{name:14}{form:10}{passed:5} pass as written, {len(changed)} differ", flush=True)
            for test, outcome in changed.items():
                print(f"{test} {outcome}", file=sys.stderr)
            total += len(changed)
    return 1 if total else 0


if __name__ == "__main__":
    sys.exit(main())
