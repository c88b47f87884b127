"""Finding a function's source, and what the converted code object looks like."""

import ast
import gc
import importlib.util
import linecache
import traceback
import weakref

import pytest

from graphlift import converters, passes
from tests.passes.harness import converted, load, runtime_with


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    namespace = {}
    exec(spec.loader.source_to_code(path.read_bytes(), str(path)), namespace)
    return namespace


def test_code_without_source_is_not_converted():
    code = eval("lambda x: x").__code__
    assert passes.convert(code) is None
    assert passes.split(code, 1) is None
    with pytest.raises(OSError, match="source of <lambda>"):
        passes.converted_source(code)


@pytest.mark.parametrize("edit", ["x - 1", "x + 1.0", "x + 2", "y + 1", "x +"])
def test_an_edited_file_is_not_mistaken_for_the_source(tmp_path, edit):
    path = tmp_path / "model.py"
    path.write_text("def f(x):\n    return x + 1\n")
    function = import_file(path)["f"]
    path.write_text(f"def f(x):\n    return {edit}\n")
    assert passes.convert(function.__code__) is None


def test_a_reloaded_file_is_read_again(tmp_path):
    path = tmp_path / "model.py"
    for gain in (2, 30):
        path.write_text(f"def f(x):\n    return x * {gain}\n")
        assert converted(import_file(path)["f"])(1) == gain


def test_notebook_cell_compiled_by_the_statement():
    text, namespace = "import math\ndef f(x):\n    return math.floor(x)\n", {}
    linecache.cache["<cell>"] = len(text), None, text.splitlines(keepends=True), "<cell>"
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), namespace)
    assert converted(namespace["f"])(2.5) == 2


def test_rewritten_asserts_are_not_an_edit():
    def f(x):
        assert x > 0, "positive"
        return [x + i for i in range(2)] if x < 5 else None

    assert converted(f)(1) == [1, 2]
    with pytest.raises(AssertionError, match="^positive$"):
        converted(f)(0)


def test_lambdas_on_one_line():
    add, subtract, curried = load("fs = lambda a: a + 1, lambda a: a - 1, lambda a: lambda b: a * b")["fs"]
    assert [converted(f)(5) for f in (add, subtract, curried(3))] == [6, 4, 15]
    assert converted(curried)(2)(4) == 8


def test_the_header_is_not_evaluated_again():
    events = []
    text = """
        @(log("decorator") or (lambda f: f))
        def f(x: log("annotation"), /, y=log("default"), *, z=2) -> log("result"):
            return f, x, y, z
    """
    function = load(text, log=events.append)["f"]
    assert converted(function)(1) == (function, 1, None, 2)
    assert len(events) == 4
    code = passes.convert(function.__code__)
    assert (code.co_name, code.co_firstlineno, code.co_freevars) == ("f", 1, ("_gl",))


def test_methods_keep_private_names_and_super():
    class Base:
        def size(self):
            return 1

    class Child(Base):
        __step = 10

        def size(self):
            __total = 0
            for _ in range(2):
                __total += super().size() + self.__step
            return __total if isinstance(self, Child) else None

    assert converted(Child.size)(Child()) == 22


def test_a_variable_named_like_the_converters_is_refused():
    assert passes.convert(load("def f(_gl):\n    return _gl or 1")["f"].__code__) is None


def test_tracebacks_show_the_users_names_and_lines():
    text = """
        def outer(xs):
            def inner(x):
                if x == 0:
                    return [x or (xs
                        .missing) for _ in xs]
            for x in xs:
                inner(x)
    """
    function = load(text)["outer"]
    with pytest.raises(AttributeError) as caught:
        converted(function)([0])
    frames = [frame for frame in traceback.extract_tb(caught.tb) if frame.filename.startswith("<program")]
    assert {frame.name for frame in frames} == {"outer", "inner"}
    assert (frames[-1].name, frames[-1].lineno) == ("inner", 5)


def test_nested_definitions_are_converted_and_keep_their_names():
    def f():
        if f:

            class Inner:
                def method(self): ...

            return Inner, Inner.method, lambda: 0

    assert [made.__qualname__ for made in converted(f)()] == [made.__qualname__ for made in f()]
    assert all(passes.is_converted(made.__code__) for made in converted(f)()[1:])
    assert not passes.is_converted(f.__code__)


def test_caches_answer_again_and_hold_no_code_alive():
    namespace = load("def f(x):\n    x += 1\n    return lambda: x")
    code = namespace.pop("f").__code__
    assert passes.convert(code) is passes.convert(code)
    assert passes.split(code, 2) is passes.split(code, 2)
    passes.converted_source(code)
    references = [weakref.ref(made) for made in (code, passes.convert(code), passes.split(code, 2))]
    del code
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_reads_and_writes_are_observed_in_order():
    events = []

    def spy(name):
        def converter(*args):
            events.append(":".join([name, *(arg for arg in args if isinstance(arg, str))]))
            return getattr(converters, name)(*args)

        return converter

    watched = "read get_attr set_attr get_item inplace binary unpack compare".split()
    runtime = runtime_with(**{name: spy(name) for name in watched})

    class Counter:
        total = 0

    def f(counter, pair):
        a, b = pair
        counter.total = a + pair[1]
        b *= 2
        return b is None

    assert converted(f, runtime)(Counter(), (1, 2)) is False
    expected = """
        read:pair unpack
        read:a read:pair get_item binary:add read:counter set_attr:total
        read:b inplace:mul
        read:b compare:is
    """
    assert events == expected.split()
