"""Splitting a function round a graph break."""

import pytest

from graphlift import passes
from tests.passes.harness import broken_at, converted, load, outcome, rebuild, runtime_with

MODEL = """
def f(log, n):
    total = n + 1
    for i in range(3):
        doubled = total * 2
        total = doubled + i
        log(total)
        if total > 20:
            return -total
    scale = lambda v: v if v > 5 else 0
    return scale(total)
"""


def events_of_split(function, line, *args):
    events = []

    def run_part(part):
        events.append(part.__code__.co_firstlineno)
        part()

    def separately(callee):
        events.append(callee.__name__)
        return callee

    runtime = runtime_with(run_part=run_part, separately=separately)
    return rebuild(function, passes.split(function.__code__, line), runtime)(*args), events


def test_runs_around_the_break_become_parts():
    result, events = events_of_split(load(MODEL)["f"], 6, abs, 5)
    assert result == -25
    assert events == [1, 4, "abs", 7, 4, "abs", 7, 9]


def test_a_break_in_a_header_leaves_its_block_whole():
    assert events_of_split(load(MODEL)["f"], 3, abs, 0) == (12, [1, "range", 4, 4, 4, 9])


@pytest.mark.parametrize("first", range(2, 11))
def test_parts_split_again_at_every_line(first):
    function = load(MODEL)["f"]
    shattered = broken_at(function, first, *range(2, 11))
    assert [outcome(shattered, n) for n in (0, 5, 30)] == [outcome(function, n) for n in (0, 5, 30)]


def test_a_part_shares_only_live_variables():
    function, parts = load(MODEL)["f"], []
    runtime = runtime_with(run_part=lambda part: parts.append(part) or part(), separately=lambda f: f)
    rebuild(function, passes.split(function.__code__, 6), runtime)(abs, 0)
    assert parts[1].__code__.co_freevars == ("i", "total")
    assert not passes.is_converted(parts[1].__code__)


def test_a_lambda_splits_as_its_one_statement():
    assert events_of_split(load("f = lambda x: abs(x) + 1")["f"], 1, -2) == (3, ["abs"])


def test_closures_of_split_and_converted_code_can_be_converted_and_split():
    text = """
        import math
        def f(n):
            def inner(x):
                y = math.floor(x)
                return y + n
            return inner
    """
    function = load(text)["f"]
    assert converted(broken_at(function, 3)(1))(2.5) == 3
    assert broken_at(converted(function)(1), 4)(2.5) == 3


@pytest.mark.parametrize(
    "text",
    [
        "def f():\n    yield 1",
        "async def f():\n    return 1",
        "def f():\n    return locals()",
        "def f():\n\n    return 1",
    ],
)
def test_what_cannot_be_split(text):
    assert passes.split(load(text)["f"].__code__, 2) is None
