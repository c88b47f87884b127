"""Corners of the language: each `f` ends the same way, with the same effects, once converted."""

import ast

import pytest

from tests.passes.harness import converted, load, outcome, printed

PROGRAMS = {
    "order of a subscript write": """
        def f(log, n):
            box = [0, 1, 2]
            log(box)[log(n)] = log("value")
            log(box)[log(0) : log(1)] += log([n])
            first = log(box)[log(1)] = last = log(5)
            n, (box[n], *box[2:]), first = 0, "abc", n
            return box, first, last
    """,
    "augmented write whose value rebinds the key": """
        def f(log, n):
            box, key = [1, 2], 0
            def bump():
                nonlocal key
                key = 1
                return 10
            box[key] += bump()
            box[n % 2] += (n := 3)
            return box
    """,
    "subscripts and attributes as loop and with targets": """
        import contextlib, types
        def f(log, n):
            box, owner = {}, types.SimpleNamespace()
            for box["k"], owner.v in [(1, 2), (3, 4)][:n]:
                log((box, owner))
            with contextlib.nullcontext(n) as box["w"], contextlib.nullcontext(box["w"]) as owner.w:
                owner.w += 1
            del box["w"], (owner.w,)
            return box, owner
    """,
    "chained comparison evaluates each operand once": """
        def f(log, n):
            return log(0) < log(n) < log(2) < (last := log(3)), n == 1 and last
    """,
    "comprehension scopes": """
        def f(log, n):
            x = "outer"
            late = [lambda: x for x in range(n)]
            lazy = list((lambda: x) for x in range(n))
            pairs = {log(k): log(v) for k, v in zip("ab", range(n))}
            nested = [(y := a + b) for a in range(n) for b in range(a) if a if b < 5]
            return x, [g() for g in late + lazy], pairs, nested, n > 1 and y, {c for c in "aa"}
    """,
    "generator expressions are lazy but for their first iterable": """
        def f(log, n):
            squares = (log(i * n) for i, _ in log([(1, 0), (2, 0)]) if log(i))
            grid = (a + b for a, (b, _) in [(1, "xy")] for a in "pq" if a < "q" or n)
            n = log(5)
            return next(squares), list(squares), list(grid)
    """,
    "lambda that holds a comprehension": """
        def f(log, n):
            scale = lambda xs, *rest, k=log(n): [x * k for x in xs if (m := x) > 1] + [m, *rest]
            return scale([1, 2], 9), scale([3], k=2), scale.__name__
    """,
    "global declared inside a branch": """
        def f(log, n):
            if n >= 0:
                global count
                count = 0
            for _ in range(n):
                count += 1
            [count := count + i for i in range(3)]
            return count
    """,
    "annotations": """
        def f(log, n):
            if n:
                y: undefined_name = n
            z: int
            def inner(a: log("annotation") = n): ...
            if n == 2:
                return z
            return y
    """,
    "unbound variable keeps its error type": """
        def f(log, n):
            if n == 1:
                y = 1
            for _ in range(2):
                try:
                    log(n == 0 or y)
                    y += 1
                    del y
                except UnboundLocalError:
                    log("unbound")
    """,
    "variable left unbound by a break": """
        def f(log, n):
            while True:
                if n == 1:
                    break
                y = n
                break
            if n >= 0:
                return y
    """,
    "variable that is live only through a break": """
        def f(log, n):
            for i in range(2):
                if i >= 0:
                    y = i
                if i == n:
                    break
                y = -1
            return y
    """,
    "variable that is live only through a swallowed error": """
        import contextlib
        def f(log, n):
            with contextlib.suppress(ZeroDivisionError):
                if n >= 0:
                    y = "before"
                y = 1 / n
            return y
    """,
    "return cancelled by cleanup": """
        import contextlib
        def f(log, n):
            for i in range(3):
                with contextlib.suppress(ZeroDivisionError):
                    try:
                        return i
                    finally:
                        1 / (i == n)
                log("went on")
    """,
    "jump out of finally": """
        def f(log, n):
            for i in range(3):
                try:
                    return 1 // (i - n)
                finally:
                    if i < 2:
                        continue
    """,
    "else of try is skipped by a jump": """
        def f(log, n):
            for i in range(3):
                try:
                    if i == n:
                        continue
                except KeyError:
                    pass
                else:
                    log(i)
    """,
    "break fetches no further item": """
        def f(log, n):
            items = iter(range(4))
            for item in items:
                if item == n:
                    break
            return list(items)
    """,
    "generators": """
        def f(log, n):
            def numbers():
                for i in range(5):
                    for j in range(i):
                        if j:
                            break
                    if i > n:
                        return "done"
                    log(i and (yield i))
            def outer():
                log((yield from numbers()))
            running = outer()
            return [running.send(value) for value in [None, "sent"][: n + 1]], list(running)
    """,
    "coroutines": """
        def f(log, n):
            async def source():
                for i in range(n):
                    yield i
            async def main():
                if n:
                    return [i async for i in source() if i or n == 1]
            try:
                main().send(None)
            except StopIteration as stop:
                return stop.value
    """,
    "frame builtins see only the user's variables": """
        def f(log, n):
            box = [0]
            if n:
                box[0] += eval("n + 1")
            return sorted(locals()), dir(), box
    """,
    "classes": """
        def f(log, n):
            class Base:
                size = 1 if n else 2
                if size == 1:
                    rows = [i for i in range(size)]
                def get(self):
                    return n
            class Child(Base):
                __hidden = 3
                other = lambda self: n and super().get()
                def get(self, __extra=1):
                    if n:
                        self.__hidden += __extra
                        return super().get() + self.__hidden
            return Child().get(), Child().other(), [name for name in vars(Base) if name[0] != "_"]
    """,
    "formatted strings and stars": """
        def f(log, n):
            options = {**{"sep": "é"}, "n": n}
            return f"{n!r:>{n + 2}}|{options['sep']!a}{{}}{n or 'none'}", dict(**options), [*range(n)]
    """,
    "match": """
        import dataclasses
        @dataclasses.dataclass
        class Point:
            x: int
            y: int
        def f(log, n):
            subjects = [0, None, "ab", [n], (1, 2, 3), range(10**12), {"k": n, "z": 1}, Point(n, 1), 2.5]
            for subject in subjects:
                match subject:
                    case 0 | None:
                        log("constant")
                    case str(text) | [1 as text]:
                        log(text)
                    case [0, *_, last]:
                        log(last)
                    case [head, *tail] if log(tail):
                        log(head)
                    case {"k": 1, **rest}:
                        log(rest)
                    case Point(0, y=y) | Point(y, 2):
                        log(y)
                    case float(_, _) if n:
                        pass
    """,
}

if hasattr(ast, "TryStar"):
    PROGRAMS["exception groups"] = """
        def f(log, n):
            try:
                raise ExceptionGroup("both", [KeyError(), OSError()])
            except* KeyError:
                if n:
                    seen = n
            except* OSError:
                log(seen if n else None)
    """

if hasattr(ast, "TypeAlias"):
    PROGRAMS["type parameters"] = """
        def f[T](log, n):
            if n >= 0:
                bound = int
                type Alias[U] = list[bound]
            def first[V: bound](items: list[V]) -> V:
                return items[0] if items else T.__name__
            return Alias.__value__, first([]), first.__type_params__[0].__bound__
    """


def ladder(rungs):
    cases = "".join(f"    elif n == {i}:\n        y = {i}\n" for i in reversed(range(rungs)))
    return f"def f(log, n):\n    if n < 0:\n        y = -1\n{cases}    return y\n"


def guards(count):
    clauses = "".join(f"    if log(n) == {i}:\n        return {i}\n" for i in reversed(range(1, count)))
    return f"def f(log, n):\n{clauses}"


PROGRAMS["200 rungs"], PROGRAMS["200 guard clauses"] = ladder(200), guards(200)


def printed_then_converted(function):
    return converted(printed(function))


@pytest.mark.parametrize("form", [converted, printed, printed_then_converted])
@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept(name, form):
    original, rewritten = load(PROGRAMS[name])["f"], form(load(PROGRAMS[name])["f"])
    expected = [outcome(original, n) for n in range(3)]
    assert [outcome(rewritten, n) for n in range(3)] == expected
    assert any(isinstance(result, str) or events for result, events in expected), "the program does nothing"
